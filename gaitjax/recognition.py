"""Classifiers and fusion. Each classifier gives one error a subject; the least names the probe.

A gallery is an array `[subjects, views, size, dim]` in which all-zero atoms are padding.
"""

import functools
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from gaitjax.linalg import as_float, einsum, matmul

Grouping = Literal["view", "subject", "atom"]


def group_atoms(
    gallery: Float[Array, "subjects views size dim"], by: Grouping = "view"
) -> Float[Array, "groups group_size dim"]:
    """The gallery as the solvers take it: a group is a subject in one view, a subject or an atom.

    Args:
        gallery: `[subjects, views, size, dim]`, in which all-zero atoms are padding.
        by: `"view"`, `"subject"` or `"atom"`.

    Returns:
        `[groups, group size, dim]`.

    >>> group_atoms(jnp.ones((100, 11, 4, 200)), by="subject").shape
    (100, 44, 200)
    """
    _, views, size, dim = gallery.shape
    return gallery.reshape(-1, {"view": size, "subject": views * size, "atom": 1}[by], dim)


@jax.jit
def nearest_neighbour(
    gallery: Float[ArrayLike, "subjects views size dim"], y: Float[ArrayLike, "*probes dim"]
) -> Float[Array, "*probes subjects"]:
    """The Euclidean distance from each probe to each subject's nearest atom.

    Args:
        gallery: `[subjects, views, size, dim]`, in which all-zero atoms are padding.
        y: `[..., dim]`, the probes.

    Returns:
        `[..., subjects]`, infinite for a subject without atoms.

    >>> gallery = jnp.array([[[[1.0, 0.0]]], [[[4.0, 4.0]]]])
    >>> nearest_neighbour(gallery, jnp.array([1.0, 0.0])).round(2).tolist()
    [0.0, 5.0]
    """
    gallery = as_float(gallery)
    y = jnp.asarray(y).astype(gallery.dtype)
    subjects, dim = len(gallery), gallery.shape[-1]
    atoms = gallery.reshape(-1, dim)
    real = (atoms != 0).any(axis=1, keepdims=True)
    # Distances do not depend on the origin, but their rounding error does.
    origin = atoms.sum(axis=0, keepdims=True) / jnp.maximum(real.sum(), 1).astype(atoms.dtype)
    atoms, probes = atoms - origin, y.reshape(-1, dim) - origin
    lengths = jnp.where(real[:, 0], jnp.sum(atoms**2, axis=1), jnp.inf)
    partial = (lengths[None] - 2 * matmul(probes, atoms.T)).reshape(len(probes), subjects, -1)
    squared = partial.min(axis=2) + jnp.sum(probes**2, axis=1, keepdims=True)
    return _root(squared).reshape(*y.shape[:-1], subjects)


@functools.partial(jax.jit, static_argnames="by")
def residual_errors(
    gallery: Float[ArrayLike, "subjects views size dim"],
    coef: Float[ArrayLike, "*probes groups group_size"],
    y: Float[ArrayLike, "*probes dim"],
    by: Literal["view", "subject"] = "view",
    view: Int[ArrayLike, " *probes"] | None = None,
) -> Float[Array, "*probes subjects"]:
    """`|y - X_i b_i|` for each subject `i`: equation (3) of Yin et al.

    `by="subject"` rebuilds `y` from all of a subject's atoms. `by="view"` rebuilds it from each
    view's atoms and takes the best, or the one that `view` indexes where the camera is known.
    `coef` may come from any grouping of `gallery`. A subject without atoms gets infinity.

    Args:
        gallery: `[subjects, views, size, dim]`, in which all-zero atoms are padding.
        coef: `[..., groups, size]`, from a solver's `Solution`.
        y: `[..., dim]`, the probes.
        by: `"view"` or `"subject"`.
        view: `[...]`, each probe's own view, or None.

    Returns:
        `[..., subjects]`; the least names the probe.

    >>> gallery = jnp.array([[[[3.0, 0.0]]], [[[0.0, 4.0]]]])
    >>> residual_errors(gallery, jnp.ones((2, 1)), jnp.array([3.0, 4.0])).tolist()
    [4.0, 3.0]
    """
    gallery = as_float(gallery)
    atoms = group_atoms(gallery, by)
    y = jnp.asarray(y).astype(atoms.dtype)
    probes = y.reshape(-1, atoms.shape[-1])
    coef = jnp.asarray(coef).astype(atoms.dtype).reshape(len(probes), *atoms.shape[:2])
    # Expanding the square avoids building a reconstruction for every probe and group.
    overlap = einsum("pgs,gst->pgt", coef, einsum("gsd,gtd->gst", atoms, atoms))
    overlap -= 2 * einsum("pd,gsd->pgs", probes, atoms)
    squared = jnp.sum(probes**2, axis=1, keepdims=True) + jnp.sum(coef * overlap, axis=2)
    squared = squared.reshape(len(probes), len(gallery), -1)
    if view is not None and by == "view":
        squared = jnp.take_along_axis(squared, jnp.asarray(view).reshape(-1, 1, 1), axis=2)
    errors = jnp.where(
        (gallery != 0).any(axis=(1, 2, 3))[None], _root(squared.min(axis=2)), jnp.inf
    )
    return errors.reshape(*y.shape[:-1], len(gallery))


@jax.jit
def fuse(
    errors: Float[ArrayLike, "*walks cameras subjects"],
    weights: Float[ArrayLike, "*#walks cameras"] = 1.0,
) -> Float[Array, "*walks subjects"]:
    """The weighted sum of errors over cameras: equation (4) of Yin et al.

    A missing camera has weight zero (a boolean mask will do), and its errors may be anything.

    Args:
        errors: `[..., cameras, subjects]`.
        weights: `[..., cameras]`, or one number for all.

    Returns:
        `[..., subjects]`; the least names the probe.

    >>> fuse(jnp.array([[1.0, 2.0], [jnp.nan, 0.0]]), jnp.array([2.0, 0.0])).tolist()
    [2.0, 4.0]
    """
    errors = as_float(errors)
    weights = jnp.broadcast_to(jnp.asarray(weights).astype(errors.dtype), errors.shape[:-1])
    return jnp.sum(weights[..., None] * jnp.where(weights[..., None] == 0, 0, errors), axis=-2)


def _root(squared: Array) -> Array:
    """A square root that forgives rounding below zero and has a finite gradient there."""
    return jnp.where(squared <= 0, 0, jnp.sqrt(jnp.where(squared <= 0, 1, squared)))
