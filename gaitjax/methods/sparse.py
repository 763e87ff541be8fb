"""The classifiers of Yin et al. See docs/structure-sparsity.md."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gaitjax.method import Grid, Method, bind, view_numbers
from gaitjax.methods import dictionaries
from gaitjax.methods.dictionaries import Atoms, Reduction, reduce
from gaitjax.methods.factory import takes
from gaitjax.recognition import group_atoms, nearest_neighbour, residual_errors
from gaitjax.settings import Settings, setting
from gaitjax.solvers import solve, solve_half_quadratic
from gaitjax.sweeps import sweep

SOLVERS: dict[str, Any] = {"splitting": solve, "half_quadratic": solve_half_quadratic}


class Coding(Settings):
    """How a probe is coded, and how the code is read."""

    solver: str = setting("splitting", "The fast solver, or the paper's.", choices=SOLVERS)
    eps: float = setting(0.0, "Smooths each group's norm to sqrt(eps + |b|^2).", 0)
    sigma: float = setting(0.0, "The length of what a code may leave of a probe, as noise.", 0)
    tol: float = setting(1e-3, "The proven relative gap at which a solve stops.", 1e-6, 1)
    max_steps: int = setting(20_000, "A solve that takes more counts as unconverged.", 1, 1e9)
    groups: str = setting(
        "view", "A group is a subject in one view, or in all.", choices=("view", "subject")
    )
    error: str = setting(
        "view",
        "The probe is rebuilt from a subject's best view, from all, or from its own camera's.",
        choices=("view", "subject", "camera"),
    )


class Sweep(Settings):
    """A cell of a sweep."""

    keep: int = setting(0, "Use this many leading components, so that sweeps share a PCA.", 0)


@takes(Reduction)
def nn(reduction: Reduction) -> Method:
    """Nearest neighbour among the reduced templates of all views.

    >>> nn(pca_dim=50).train is None
    True
    """
    return _classifier(reduction, _nearest)


@takes(Reduction, Coding, without="groups")
def src(reduction: Reduction, coding: Coding) -> Method:
    """Sparse representation: the probe as a mix of few templates, each a group of its own.

    >>> src().enrol is nn().enrol  # so a run reduces the gallery once for both
    True
    """
    return _classifier(reduction, bind(_coded, coding, "atom", False))


@takes(Reduction, Coding, without="groups")
def joint_sparse(reduction: Reduction, coding: Coding) -> Method:
    """Sparse representation in which a walk's cameras share their templates. With one, it is src.

    >>> joint_sparse().single == src()
    True
    """
    single = _classifier(reduction, bind(_coded, coding, "atom", False))
    return single._replace(errors=bind(_coded, coding, "atom", True), single=single)


@takes(Reduction, Coding, Sweep)
def structure_sparse(reduction: Reduction, coding: Coding, cell: Sweep) -> Method:
    """The method of Yin et al.: the probe as a mix of few groups, each one person in one view.

    >>> import gaitjax
    >>> data = gaitjax.synthetic_dataset(3, views=(90,), size=16)
    >>> gaitjax.evaluate({"ours": structure_sparse()}, data).rows[0]["rank1"]
    100.0
    """
    if not cell.keep:
        return _classifier(reduction, bind(_coded, coding, coding.groups, False))
    errors = bind(_swept, coding, cell.keep, reduction.unit_length)
    return _classifier(reduction, errors)._replace(describe=bind(_describe_cell, cell.keep))


def _classifier(reduction: Reduction, errors: Callable[[Atoms, Grid], Any]) -> Method:
    embed = bind(dictionaries.pixels, reduction.image_size)
    enrol = bind(dictionaries.enrol, reduction)
    return Method(enrol, errors, embed=embed, describe=dictionaries.describe)


def _nearest(atoms: Atoms, probes: Grid) -> jax.Array:
    return nearest_neighbour(atoms.gallery, reduce(*atoms[:2], probes.templates))


def _reading(coding: Coding, atoms: Atoms, probes: Grid) -> dict[str, Any]:
    """`coding.error` as keywords of `residual_errors`."""
    if coding.error != "camera":
        return {"by": coding.error}
    own = view_numbers(atoms.views, probes.views, "error cannot be 'camera': the gallery lacks")
    return {"by": "view", "view": np.broadcast_to(own, probes.present.shape)}


def _coded(coding: Coding, groups: Any, joint: bool, atoms: Atoms, probes: Grid) -> dict[str, Any]:
    """Not compiled as a whole, since the solver can then give each core probes of its own."""
    y = reduce(*atoms[:2], probes.templates)
    cameras = jnp.sum(probes.present, axis=1) if joint and coding.sigma else 1
    sigma = coding.sigma and coding.sigma * cameras**0.5
    accuracy = coding.eps, coding.tol, coding.max_steps
    grouped = group_atoms(atoms.gallery, groups)
    solution = SOLVERS[coding.solver](grouped, y, *accuracy, sigma=sigma, joint=joint)
    errors = residual_errors(atoms.gallery, solution.coef, y, **_reading(coding, atoms, probes))
    converged = jnp.broadcast_to(solution.converged.reshape(len(y), -1), y.shape[:2])
    return {"errors": errors, "converged": converged}


def _swept(coding: Coding, keep: int, normalise: bool, atoms: Atoms, probes: Grid) -> dict:
    """The dimension is traced, so every cell shares one compilation."""
    y, grid = reduce(*atoms[:2], probes.templates), (np.array([coding.eps]), np.array([keep]))
    options = {"solver": SOLVERS[coding.solver], "groups": coding.groups, "normalise": normalise}
    options |= _reading(coding, atoms, probes) | {"sigma": coding.sigma or None}
    swept = sweep(atoms.gallery, y, *grid, coding.tol, coding.max_steps, **options)
    return {name: values[0, 0] for name, values in swept._asdict().items()}


def _describe_cell(keep: int, atoms: Atoms) -> dict[str, Any]:
    return dictionaries.describe(atoms) | {"pca_dim": min(keep, atoms.gallery.shape[-1])}
