"""Whole grids of settings as one `jax.vmap`, with the settings traced."""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gaitjax.linalg import as_float, unit_length
from gaitjax.recognition import Grouping, group_atoms, residual_errors
from gaitjax.solvers import Dictionary, Solution, factorize, solve
from gaitjax.views import cross_view_errors, fit_vtm
from gaitjax.views.matching import Direction, Distance

_COEFFICIENTS_AT_ONCE = 40_000_000  # over all cells


class Swept(NamedTuple):
    errors: Float[Array, "eps dims *probes subjects"]
    converged: Bool[Array, "eps dims *probes"]


@functools.partial(jax.jit, static_argnames=("solver", "groups", "by", "normalise"))
def sweep(
    gallery: Float[ArrayLike, "subjects views size dim"],
    y: Float[ArrayLike, "*probes dim"],
    eps: Float[ArrayLike, " eps"],
    dims: Int[ArrayLike, " dims"],
    tol: Float[ArrayLike, ""] = 1e-3,
    max_steps: Int[ArrayLike, ""] = 20_000,
    *,
    sigma: Float[ArrayLike, ""] | None = None,
    solver: Callable[..., Solution] = solve,
    groups: Grouping = "view",
    by: Literal["view", "subject"] = "view",
    view: Int[ArrayLike, " *probes"] | None = None,
    normalise: bool = True,
) -> Swept:
    """Structure sparsity's errors for every pair of an `eps` and a number of leading features.

    `gallery` and `y` are coordinates from one PCA, of at least the largest of `dims`. A cell keeps
    its leading coordinates and, with `normalise`, scales them to length 1. `groups` is as in
    `group_atoms`, and `by` and `view` as in `residual_errors`. Each dimension is factorised once,
    and probes are taken in pieces, so that only the result grows with their number.

    Args:
        gallery: `[subjects, views, size, dim]`, in which all-zero atoms are padding.
        y: `[..., dim]`, the probes.
        eps: The values of the smoothing to try.
        dims: The numbers of leading coordinates to try.
        tol: As in `solve`.
        max_steps: As in `solve`.
        sigma: As in `solve`, for all cells. It is traced, so `vmap` can sweep it too.
        solver: `solve` or `solve_half_quadratic`.
        groups: `"view"`, `"subject"` or `"atom"`.
        by: `"view"` or `"subject"`.
        view: `[...]`, each probe's own view, or None.
        normalise: Scale each cell's atoms and probes to length 1.

    Returns:
        `errors`, `[eps, dims, ..., subjects]`, and `converged`, `[eps, dims, ...]`.

    >>> gallery = jax.random.normal(jax.random.key(0), (6, 2, 3, 8))
    >>> swept = sweep(gallery, gallery[4, 1, 0], jnp.array([0.0, 1e-4]), jnp.array([6, 7, 8]))
    >>> swept.errors.argmin(axis=-1).tolist()
    [[4, 4, 4], [4, 4, 4]]
    """
    gallery, eps, dims = as_float(gallery), jnp.asarray(eps), jnp.asarray(dims)
    y = jnp.asarray(y).astype(gallery.dtype)
    if gallery.ndim != 4 or y.shape[-1:] != gallery.shape[-1:] or {eps.ndim, dims.ndim} != {1}:
        raise ValueError(
            "sweep takes a gallery [subjects, views, size, dim], y [..., dim] and two vectors, "
            f"not shapes {gallery.shape}, {y.shape}, {eps.shape} and {dims.shape}"
        )

    def leading(x: Array, dim: Array) -> Array:
        place = jax.lax.broadcasted_iota(dims.dtype, x.shape, x.ndim - 1)
        x = jnp.where(place < dim, x, 0)
        return unit_length(x) if normalise else x

    dictionaries = jax.vmap(lambda dim: factorize(group_atoms(leading(gallery, dim), groups)))(dims)

    bound = {} if sigma is None else {"sigma": sigma}

    def one_probe(probe: tuple[Array, Array | None]) -> Swept:
        def cell(eps: Array, dim: Array, dictionary: Dictionary) -> Swept:
            y, atoms = leading(probe[0], dim), dictionary.atoms.reshape(gallery.shape)
            solution = solver(dictionary, y, eps, tol, max_steps, **bound)
            return Swept(residual_errors(atoms, solution.coef, y, by, probe[1]), solution.converged)

        return jax.vmap(jax.vmap(cell, (None, 0, 0)), (0, None, None))(eps, dims, dictionaries)

    batch, count = y.shape[:-1], y[..., 0].size
    most = max(_COEFFICIENTS_AT_ONCE // max(eps.size * dims.size * gallery[..., 0].size, 1), 1)
    pieces = max(-(-count // most), 1)
    width = -(-count // pieces)

    def cut(x: Array) -> Array:
        """Equal pieces, since a remainder would be compiled on its own."""
        return jnp.resize(x, (pieces, width, *x.shape[len(batch) :]))

    def join(x: Array) -> Array:
        x = jnp.moveaxis(x.reshape(pieces * width, *x.shape[2:])[:count], 0, 2)
        return x.reshape(*x.shape[:2], *batch, *x.shape[3:])

    views = None if view is None else jnp.broadcast_to(jnp.asarray(view), batch)
    return jax.tree.map(join, jax.lax.map(jax.vmap(one_probe), jax.tree.map(cut, (y, views))))


@functools.partial(jax.jit, static_argnames=("direction", "distance"))
def sweep_vtm_rank(
    gallery: Float[ArrayLike, "subjects views size dim"],
    probes: Float[ArrayLike, "walks views dim"],
    ranks: Int[ArrayLike, " ranks"],
    features: Float[Array, "others views dim"],
    present: Bool[Array, "others views"] | None = None,
    *,
    centre: Bool[ArrayLike, ""] = True,
    direction: Direction = "gallery_to_probe",
    distance: Distance = "euclidean",
) -> Float[Array, "ranks walks probe_view gallery_view subjects"]:
    """`cross_view_errors` under the VTM of each rank. One SVD of `features` serves them all.

    Args:
        gallery: `[subjects, views, size, dim]`, in which all-zero atoms are padding.
        probes: `[walks, views, dim]`.
        ranks: The ranks to try.
        features: `[others, views, dim]`, of the training subjects.
        present: `[others, views]`, which of those exist.
        centre: Remove each view's mean first.
        direction: `"gallery_to_probe"` or `"probe_to_gallery"`: which side is moved.
        distance: `"euclidean"` or `"l1"`.

    Returns:
        `[ranks, walks, probe view, gallery view, subjects]`.

    >>> people = jax.random.normal(jax.random.key(0), (5, 3, 40))
    >>> errors = sweep_vtm_rank(people[:, :, None], people, jnp.array([1, 4]), people)
    >>> (errors[:, 0, 0, 2, 0] < 0.1).tolist()
    [False, True]
    """

    def errors(rank: Array) -> Array:
        vtm = fit_vtm(features, present, rank=rank, centre=centre)
        return cross_view_errors(gallery, probes, vtm, direction=direction, distance=distance)

    return jax.vmap(errors)(jnp.asarray(ranks))
