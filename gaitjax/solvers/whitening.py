"""Orthonormal coordinates for atoms whose features and lengths may be in any units."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax.linalg import (
    cholesky,
    cholesky_solve,
    matmul,
    power_of_two,
    solve_lower,
    svd,
    triangular_factor,
)

_GRADED_FROM = 100  # the ratio of rows' lengths from which their Gram matrix loses too much


class Columns(NamedTuple):
    """A matrix, and the mixture of another's columns that made it. Spare columns are zero."""

    matrix: Float[Array, "rows rank"]
    mixture: Float[Array, "rank rank"]


def equilibrate(rows: Float[Array, "atoms dim"]) -> tuple[Array, Array]:
    """A length for each row and a unit for each feature, that leave all of them about as large."""
    sizes, lengths = jnp.abs(rows), jnp.ones((len(rows), 1), rows.dtype)
    for _ in range(2):
        units = power_of_two((sizes / lengths).max(axis=0, keepdims=True))
        lengths = power_of_two((sizes / units).max(axis=1, keepdims=True))
    return lengths, units


def find_whitener(
    rows: Float[Array, "atoms dim"], units: Float[Array, "1 dim"]
) -> tuple[Array, Array]:
    """Makes the columns of `rows @ whitener` orthonormal. Also gives the condition number."""
    _, values, directions = svd(triangular_factor(rows) if len(rows) > rows.shape[1] else rows)
    spanned = values > _noise(rows, len(values)) * values[0]
    used = (rows != 0).any(axis=0)[:, None]
    directions = jnp.where(used & spanned[None], directions.T, 0)

    def in_own_units() -> Array:
        """Short of full rank, the features' units decide which part of a probe is fitted."""
        scale = jnp.where(used, units.T, 0)
        matrix, mixture = _rescaled(directions, scale)
        return scale * matmul(matrix, cholesky_solve(_gram_root(matrix), mixture.T))

    directions = jax.lax.cond(spanned.sum() < used.sum(), in_own_units, lambda: directions)
    inverse = jnp.where(spanned, 1 / values, 0)
    return directions * inverse[None], values[0] * inverse.max()


def rescale_rows(orthonormal: Float[Array, "rows rank"], scale: Float[Array, "rows 1"]) -> Columns:
    """Well-conditioned columns that span what `scale * orthonormal` does."""
    real = (orthonormal != 0).any(axis=1, keepdims=True)
    largest, least = jnp.where(real, scale, 0).max(), jnp.where(real, scale, jnp.inf).min()
    largest = power_of_two(largest)
    same = jnp.eye(orthonormal.shape[1], dtype=scale.dtype)
    return jax.lax.cond(
        largest > _GRADED_FROM * least,
        lambda: _rescaled(orthonormal, scale),
        lambda: Columns(orthonormal * (scale / largest), same / largest),
    )


def whiten(columns: Columns, metric: Float[Array, "rows 1"]) -> Columns:
    """Makes well-conditioned columns orthonormal under `metric`, mixing in earlier ones only."""
    root = _gram_root(columns.matrix * jnp.sqrt(metric))
    inverse = solve_lower(root, jnp.eye(len(root), dtype=root.dtype)).T
    return Columns(*(matmul(part, inverse) for part in columns))


def _gram_root(matrix: Array) -> Array:
    spare = (matrix == 0).all(axis=0).astype(matrix.dtype)
    return cholesky(matmul(matrix.T, matrix) + jnp.diag(spare))


def _noise(like: Array, rank: int) -> float:
    return 2 * max(8, rank**0.5) * float(jnp.finfo(like.dtype).eps)


def _rescaled(orthonormal: Array, scale: Array) -> Columns:
    """Gram-Schmidt from the longest row down, so that no row's rounding hides a shorter one."""
    rank = orthonormal.shape[1]
    floor = _noise(scale, rank) * jnp.linalg.norm(orthonormal, axis=1, keepdims=True)

    def take_longest(index: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        rest, matrix, axes, mixture = state
        left = jnp.linalg.norm(rest, axis=1, keepdims=True)
        rest, left = (jnp.where(left > floor, x, 0) for x in (rest, left))
        pivot, length = jnp.argmax(scale * left), jnp.max(scale * left)
        axis = rest[pivot] - matmul(axes, matmul(rest[pivot], axes))
        axis = jnp.where(length > 0, axis / jnp.linalg.norm(axis), 0)
        along, length = matmul(rest, axis), jnp.where(length > 0, length, 1)
        return (
            rest - along[:, None] * axis[None],
            matrix.at[index].set(along * scale[:, 0] / length),
            axes.at[:, index].set(axis),
            mixture.at[:, index].set(axis / length),
        )

    empty = jnp.zeros((rank, rank), scale.dtype)
    start = orthonormal, jnp.zeros_like(orthonormal.T), empty, empty
    _, matrix, _, mixture = jax.lax.fori_loop(0, rank, take_longest, start)
    return Columns(matrix.T, mixture)
