"""The one factorisation that all probes share."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from gaitjax.linalg import as_float, matmul, svd, triangular_factor

_NARROWED_FROM_ENTRIES = 200_000  # below this, compiling another width takes longer than it saves


class Dictionary(NamedTuple):
    """Atoms in coordinates that make the rows of the constraint `X b = y` orthonormal.

    Args:
        atoms: As they were given to `factorize`.
        basis: `atoms @ whitener`, with a group's members first, which makes norms cheap.
        whitener: Takes a probe to those coordinates.
    """

    atoms: Float[Array, "groups size dim"]
    basis: Float[Array, "size groups rank"]
    whitener: Float[Array, "dim rank"]


@jax.jit
def factorize(atoms: Float[ArrayLike, "groups size dim"]) -> Dictionary:
    """Factorises `atoms` once. The solvers take the result in place of the atoms.

    Args:
        atoms: `[groups, size, dim]`, in which all-zero atoms are padding.

    Returns:
        A `Dictionary`.

    >>> factorize(jnp.ones((5, 2, 3))).basis.shape
    (2, 5, 3)
    """
    atoms = as_float(atoms)
    if atoms.ndim != 3 or atoms.size == 0:
        raise ValueError(f"atoms must be a non-empty [groups, size, dim] array, not {atoms.shape}")
    groups, size, dim = atoms.shape
    # The solution does not depend on the choice of basis, so no derivative passes through it.
    rows = jax.lax.stop_gradient(atoms).swapaxes(0, 1).reshape(size * groups, dim)
    finite = jnp.isfinite(rows).all()
    rows = jnp.where(finite, rows, 0)  # LAPACK need not terminate on NaN
    whitener = _whitener(triangular_factor(rows) if len(rows) > dim else rows)

    # Rounding leaves the columns slightly skew; each Newton step squares the error.
    def straighten(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        basis, whitener = state
        correction = 1.5 * jnp.eye(basis.shape[1], dtype=atoms.dtype) - matmul(basis.T, basis) / 2
        return matmul(basis, correction), matmul(whitener, correction)

    basis, whitener = jax.lax.fori_loop(0, 2, straighten, (matmul(rows, whitener), whitener))
    return Dictionary(atoms, basis.reshape(size, groups, -1), jnp.where(finite, whitener, jnp.nan))


def _whitener(rows: Float[Array, "rank dim"]) -> Float[Array, "dim rank"]:
    """Makes the columns of `rows @ whitener` orthonormal, or zero past the rank."""

    def inverse_root(matrix: Array) -> tuple[Array, Array]:
        _, values, directions = svd(matrix)
        spanned = values > 2 * max(8, len(values) ** 0.5) * jnp.finfo(rows.dtype).eps * values[0]
        return directions.T * jnp.where(spanned, 1 / values, 0)[None], spanned.sum()

    plain, rank = inverse_root(rows)
    peaks = jnp.abs(rows).max(axis=0)
    features = jnp.count_nonzero(peaks)

    def equilibrated() -> Array:
        """A feature in large units can hide the others below rounding error."""
        scale = jnp.where(peaks > 0, peaks, 1)
        whitener, scaled_rank = inverse_root(rows / scale[None])
        # Short of full rank, units decide which part of a probe is fitted, so they must stay.
        return jnp.where(scaled_rank == features, whitener / scale[:, None], plain)

    return jax.lax.cond((rank < features) & (features <= len(rows)), equilibrated, lambda: plain)


def call_narrowed(function: Callable[..., Any], dictionary: Dictionary, *args: Any) -> Any:
    """`function(dictionary, *args)`, with the rank halved or quartered if the atoms span no more.

    A sweep over dimensions zeroes features to keep its shapes, and would otherwise pay for them.
    """
    size, groups, rank = dictionary.basis.shape
    smaller = [-(-rank // share) for share in (2, 4)]
    widths = [rank, *(w for w in smaller if size * groups * w >= _NARROWED_FROM_ENTRIES)]

    def at_width(width: int) -> Any:
        basis, whitener = dictionary.basis[..., :width], dictionary.whitener[:, :width]
        return function(Dictionary(dictionary.atoms, basis, whitener), *args)

    spanned = (dictionary.whitener != 0).any(axis=0).sum()
    narrowest = jnp.sum(jnp.array(widths) >= spanned) - 1
    return jax.lax.switch(narrowest, [functools.partial(at_width, width) for width in widths])
