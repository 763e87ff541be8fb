"""Applies the classifiers of Yin et al. to a split, as the config reads the paper."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.typing import ArrayLike
from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
from gaitjax.linalg import unit_length
from gaitjax.recognition import Grouping, group_atoms, nearest_neighbour, residual_errors
from gaitjax.solvers import factorize, solve, solve_half_quadratic
from gaitjax.subspaces import Subspace, fit_pca, project

from .console import count
from .settings import require, require_choice, require_range
from .split import Split, arrange
from .work import Work

SOLVERS: dict[str, Callable[..., Any]] = {
    "splitting": solve,
    "half_quadratic": solve_half_quadratic,
}
METHODS = ("nn", "src", "joint_sparse", "structure_sparse")
_COEFFICIENTS_A_PIECE = 6_000_000  # bounds the solver's memory, whatever the gallery's size
_IMAGES_A_PIECE = 512


class Features(NamedTuple):
    gallery: np.ndarray  # [subjects, views, size, dim], zero where there is no template
    probes: np.ndarray  # [walks, cameras, dim], likewise

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Every camera's probe of every walk, and the number of that camera."""
        walks, cameras, _ = self.probes.shape
        return self.probes.reshape(walks * cameras, -1), np.tile(np.arange(cameras), walks)


class Classified(NamedTuple):
    errors: np.ndarray  # [walks, cameras, subjects]
    unconverged: int  # templates whose solve stopped short of `tol`


def check(config: ConfigDict) -> None:
    require_range(config, "image_size", 0)
    require_range(config, "pca_dim", 1)
    require_range(config, "camera_weights", 0)
    require(
        not config.camera_weights or any(config.camera_weights),
        "config.camera_weights are all zero",
    )
    require_choice(config, "groups", ("view", "subject"))
    require_choice(config, "error", ("view", "subject", "camera"))


def camera_weights(config: ConfigDict, split: Split) -> np.ndarray:
    weights = np.array(config.camera_weights or [1] * len(split.views), np.float32)
    require(
        len(weights) == len(split.views),
        f"config.camera_weights has {len(weights)} weights for {len(split.views)} cameras",
    )
    return weights


def pixels(data: Dataset, image_size: int) -> np.ndarray:
    """Templates as vectors, shrunk to `image_size` squared if they are larger images."""
    templates = data.templates
    if 0 < image_size**2 < templates[0].size and min(templates.shape[1:]) > 1:
        templates = np.empty((len(data), image_size, image_size), np.float32)
        for start in range(0, len(data), _IMAGES_A_PIECE):
            piece = slice(start, start + _IMAGES_A_PIECE)
            shape = templates[piece].shape
            templates[piece] = jax.image.resize(data.templates[piece], shape, "linear")
    return templates.reshape(len(data), -1)


def usable_dim(wanted: int, shape: tuple[int, ...], notes: list[str]) -> int:
    """Keeps the dimension well below the number of atoms, where sparsity has no effect."""
    templates, features = shape
    dim = min(wanted, max(templates // 2, 2), features)
    if dim < wanted:
        notes.append(
            f"The dimension is {dim}, not {wanted}: the gallery has {templates} templates "
            f"of {features} values."
        )
    return dim


def pca_features(config: ConfigDict, split: Split, notes: list[str]) -> Features:
    """Of `config.pca_dim` dimensions, or the largest of them where it lists several."""
    # Waiting frees the host's copy before the PCA needs its own memory.
    gallery = jax.device_put(pixels(split.gallery, config.image_size)).block_until_ready()
    pca = fit_pca(gallery, usable_dim(int(np.max(config.pca_dim)), gallery.shape, notes))
    return reduce(config, split, pca, gallery, pixels(split.probes, config.image_size))


def reduce(
    config: ConfigDict, split: Split, subspace: Subspace, gallery: ArrayLike, probes: ArrayLike
) -> Features:
    """Projects the gallery's and the probes' rows, and lays them out on the split's grids."""

    def features(rows: ArrayLike, grid: np.ndarray) -> np.ndarray:
        projected = project(subspace, rows, centre=config.centre)
        return arrange(
            np.asarray(unit_length(projected) if config.unit_length else projected), grid
        )

    return Features(features(gallery, split.gallery_grid), features(probes, split.probe_grid))


def classify(
    method: str, features: Features, config: ConfigDict, work: Work, name: str = ""
) -> Classified:
    """One method's errors. `name` tells apart several uses of a method in one run."""
    gallery, probes = features
    walks, cameras, _ = probes.shape
    rows, piece = features.rows(), max(_COEFFICIENTS_A_PIECE // gallery[..., 0].size, 128)
    if joint := method == "joint_sparse":
        rows, piece = (probes, rows[1].reshape(walks, cameras)), max(piece // cameras, 16)

    if method == "nn":
        errors = work.map(name or method, nearest_neighbour, gallery, rows[0], piece)
        return Classified(errors.reshape(walks, cameras, -1), 0)
    grouping: Grouping = config.groups if method == "structure_sparse" else "atom"
    dictionary = factorize(group_atoms(jax.numpy.asarray(gallery), grouping))
    shared = gallery, dictionary, (config.eps, config.tol, config.max_steps)
    coder = _coder(config.solver, joint, config.error)
    errors, converged = work.map(name or method, coder, shared, rows, piece)
    failed = ~converged.reshape(walks, -1) & probes.any(axis=-1)
    return Classified(errors.reshape(walks, cameras, -1), int(failed.sum()))


def error_options(error: str, view: jax.Array) -> dict[str, Any]:
    """`config.error` as keywords of `residual_errors`."""
    return {"by": "view", "view": view} if error == "camera" else {"by": error}


@functools.cache
def _coder(solver: str, joint: bool, error: str) -> Callable[..., Any]:
    def code(shared: Any, rows: Any) -> tuple[jax.Array, jax.Array]:
        (gallery, dictionary, accuracy), (y, view) = shared, rows
        solution = SOLVERS[solver](dictionary, y, *accuracy, joint=joint)
        errors = residual_errors(gallery, solution.coef, y, **error_options(error, view))
        return errors, solution.converged

    return code


def describe(split: Split, unconverged: dict[str, int]) -> list[str]:
    counts = ", ".join(f"{name} {number}" for name, number in unconverged.items())
    return [
        f"Gallery: {len(split.gallery):,} templates of {len(split.subjects):,} people. Probes: "
        f"{count(len(split.probes), 'template')} of {count(len(split.truth), 'walk')}, "
        f"{count(len(split.views), 'camera')}.",
        *split.notes,
        f"Probes that did not converge: {counts}.",
    ]
