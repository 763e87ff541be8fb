"""How Yin et al. reduce templates to the atoms of a dictionary."""

from collections.abc import Collection
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gaitjax.errors import require
from gaitjax.linalg import unit_length
from gaitjax.method import Grid, View
from gaitjax.settings import Settings, setting
from gaitjax.subspaces import Subspace, fit_l21, fit_lda, fit_pca, project

_REDUCTIONS = {"pca": "pca_dim", "lda": "lda_shrinkage", "l21": "l21_gamma"}


class Reduction(Settings):
    """From templates to atoms."""

    image_size: int = setting(60, "Larger templates are shrunk to this square; 0 leaves them.", 0)
    reduction: str = setting("pca", "The projection.", choices=_REDUCTIONS)
    pca_dim: int = setting(200, "Principal components; at most half the gallery's templates.", 1)
    lda_shrinkage: float = setting(0.1, "How far LDA's scatter is moved to the identity.", 1e-4, 1)
    l21_gamma: float = setting(1.0, "The weight of the l2,1 projection's penalty.", 1e-4)
    centre: bool = setting(False, "Subtract the mean template before projecting.")
    unit_length: bool = setting(True, "Scale atoms and probes to length 1.")

    def ignored(self) -> Collection[str]:
        return [name for kind, name in _REDUCTIONS.items() if kind != self.reduction]


class Atoms(NamedTuple):
    """A reduced gallery."""

    reduction: Reduction
    subspace: Subspace
    gallery: jax.Array  # [subjects, views, size, dim]
    views: tuple[View, ...]
    note: str


def pixels(image_size: int, _: Any, grid: Grid) -> Any:
    """Templates as vectors, shrunk to `image_size` squared if they are larger images."""
    templates, (height, width) = grid.templates, grid.templates.shape[-2:]
    if 0 < image_size**2 < height * width and min(height, width) > 1:
        shape = grid.present.size, image_size, image_size
        templates = jax.image.resize(templates.reshape(-1, height, width), shape, "linear")
    return templates.reshape(*grid.present.shape, -1)


def usable_dim(wanted: int, templates: int, features: int) -> tuple[int, str]:
    """Keeps the dimension well below the number of atoms, at which sparsity has no effect."""
    dim = min(wanted, max(templates // 2, 2), templates, features)
    why = f"the gallery has {templates} templates of {features} values"
    return dim, f"The dimension is {dim}, not {wanted}: {why}." * (dim < wanted)


@jax.jit
def reduce(reduction: Reduction, subspace: Subspace, x: jax.Array) -> jax.Array:
    projected = project(subspace, x, centre=reduction.centre)
    return unit_length(projected) if reduction.unit_length else projected


def enrol(reduction: Reduction, _: None, gallery: Grid) -> Atoms:
    (x, subject, _view), note = gallery.rows(), ""
    if reduction.reduction == "pca":
        dim, note = usable_dim(reduction.pca_dim, *x.shape)
        x = jax.device_put(x).block_until_ready()  # frees the host's copy before the PCA's
        subspace = fit_pca(x, dim)
    else:
        subspace = _supervised(reduction, x, subject, len(gallery.present))
    atoms = reduce(reduction, subspace, gallery.templates)
    return Atoms(reduction, subspace, atoms, gallery.views, note)


def _supervised(reduction: Reduction, x: np.ndarray, subject: np.ndarray, people: int) -> Subspace:
    require(people > 1, f"the reduction {reduction.reduction} needs 2 people in the gallery")
    # A pixel that never varies is of no use, and these fits cost the cube of their number.
    varies = np.ptp(x, axis=0) > 0
    if reduction.reduction == "lda":
        fit = fit_lda(x[:, varies], subject, people, shrinkage=reduction.lda_shrinkage)
    else:
        fit = fit_l21(x[:, varies], subject, people, reduction.l21_gamma)
    directions = np.zeros((len(varies), len(fit.strength)), x.dtype)
    directions[varies] = fit.directions
    return Subspace(jnp.asarray(x.mean(axis=0)), jnp.asarray(directions), fit.strength)


def describe(atoms: Atoms) -> dict[str, Any]:
    return {"pca_dim": atoms.gallery.shape[-1], "note": atoms.note}
