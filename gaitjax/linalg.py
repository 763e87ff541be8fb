"""Linear algebra that is safe on every backend."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

# NVIDIA GPUs round float32 products to TF32 unless told otherwise.
matmul = functools.partial(jnp.matmul, precision="highest")
einsum = functools.partial(jnp.einsum, precision="highest")


def as_float(x: ArrayLike) -> Array:
    """`x` in its own precision if that is float32 or float64, and otherwise in float32."""
    x = jnp.asarray(x)
    if jnp.iscomplexobj(x):
        raise ValueError("complex input is not supported; its imaginary part would be lost")
    return x if x.dtype == jnp.float64 else x.astype(jnp.float32)


def unit_length(x: Float[Array, "*batch dim"]) -> Float[Array, "*batch dim"]:
    """Scales each vector to length 1. Zero vectors stay zero, with a finite gradient.

    Args:
        x: `[..., dim]`.

    Returns:
        An array like `x`.

    >>> unit_length(jnp.array([[0.0, 2.0], [0.0, 0.0]])).round(3).tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    squared = jnp.sum(x * x, axis=-1, keepdims=True)
    return x * jax.lax.rsqrt(jnp.where(squared > 0, squared, 1))


def product_with_extra_bits(
    left: Float[Array, "*batch n"], right: Float[Array, "n m"]
) -> Float[Array, "*batch m"]:
    """`left @ right`, with `extra_bits` more of what its terms cancel to (Ozaki's splitting)."""

    def leading(x: Array, axis: int) -> Array:
        unit = power_of_two(jnp.abs(x).max(axis=axis, keepdims=True)) * 2.0 ** -extra_bits(right)
        return jnp.round(x / unit) * unit

    # Or XLA may fuse the product that made an operand into a difference below, unrounded.
    left, right = jax.lax.optimization_barrier((left, right))
    # These have so few digits that their product is exact.
    high_left, high_right = leading(left, -1), leading(right, 0)
    rest = matmul(high_left, right - high_right) + matmul(left - high_left, right)
    return matmul(high_left, high_right) + rest


def extra_bits(right: Float[Array, "n m"]) -> int:
    return max(jnp.finfo(right.dtype).nmant + 1 - (len(right) - 1).bit_length(), 0) // 2


def power_of_two(x: Array) -> Array:
    """The least power of two above `x`, or 1 for zero. Scaling by it rounds nothing."""
    # By its bits, as a GPU's division is not exact.
    digits = jnp.finfo(x.dtype).nmant
    bits = jax.lax.bitcast_convert_type(x, f"int{8 * x.dtype.itemsize}")
    above = jax.lax.bitcast_convert_type(((bits >> digits) + 1) << digits, x.dtype)
    return jnp.where(x > 0, above, 1)


# Batched factorisations can deadlock XLA on CPUs, so `vmap` loops over matrices. JAX's own
# derivative rules would call the batched ones again, so each rule here calls only these.
_looped = jax.custom_batching.sequential_vmap


def _factorisation(tangent: Callable[[Any, Array], Any]) -> Callable[[Callable], Callable]:
    def decorate(factorise: Callable[[Array], Any]) -> Callable[[Array], Any]:
        def rule(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
            factors = guarded(*primals)
            return factors, tangent(factors, *tangents)

        guarded = jax.custom_jvp(_looped(factorise))
        guarded.defjvp(rule)
        return guarded

    return decorate


def solve_lower(
    lower: Float[Array, "n n"], right: Float[Array, "n *k"], transposed: bool = False
) -> Float[Array, "n *k"]:
    """Solves with a lower triangular matrix, or with its transpose."""

    def substitute(trans: bool) -> Callable[[Any, Array], Array]:
        solve = functools.partial(jax.scipy.linalg.solve_triangular, trans=int(trans), lower=True)
        return lambda _, x: _looped(solve)(lower, x)

    times = functools.partial(matmul, jnp.tril(lower).T if transposed else jnp.tril(lower))
    return jax.lax.custom_linear_solve(
        times, right, substitute(transposed), substitute(not transposed)
    )


def cholesky_solve(lower: Float[Array, "n n"], right: Float[Array, "n *k"]) -> Float[Array, "n *k"]:
    return solve_lower(lower, solve_lower(lower, right), transposed=True)


def _cholesky_tangent(lower: Array, change: Array) -> Array:
    inner = solve_lower(lower, solve_lower(lower, change + change.T).T) / 2
    return matmul(lower, (jnp.tril(inner) + jnp.tril(inner, -1)) / 2)


@_factorisation(_cholesky_tangent)
def cholesky(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    return jnp.linalg.cholesky(matrix)


def _qr_tangent(factors: tuple[Array, Array], change: Array) -> tuple[Array, Array]:
    q, r = factors
    moved = solve_lower(r[:, : len(r)].T, change[:, : len(r)].T).T
    inner = matmul(q.T, moved)
    turn = jnp.tril(inner, -1) - jnp.tril(inner, -1).T
    return moved + matmul(q, turn - inner), jnp.triu(matmul(q.T, change) - matmul(turn, r))


@_factorisation(_qr_tangent)
def qr(matrix: Float[Array, "n m"]) -> tuple[Float[Array, "n k"], Float[Array, "k m"]]:
    q, r = jnp.linalg.qr(matrix)
    return q, r


@_looped
def triangular_factor(matrix: Float[Array, "n m"]) -> Float[Array, "k m"]:
    """The second half of `qr`, for less work and without a derivative."""
    return jnp.linalg.qr(matrix, mode="r")


def _over_gaps(values: Array) -> Array:
    same = jnp.eye(len(values), dtype=values.dtype)
    return 1 / (values[None] - values[:, None] + same) - same


def _svd_tangent(factors: tuple[Array, ...], change: Array) -> tuple[Array, Array, Array]:
    def turned(ours: Array, theirs: Array, change: Array) -> Array:
        moved = matmul(change, theirs)
        inner = matmul(ours.T, moved)
        scaled = inner * values[None]
        within = matmul(ours, _over_gaps(values**2) * (scaled + scaled.T))
        if len(ours) == len(values):
            return within
        return within + (moved - matmul(ours, inner)) / jnp.where(values > 0, values, jnp.inf)[None]

    left, values, right = factors
    stretched = jnp.sum(left * matmul(change, right.T), axis=0)
    return turned(left, right.T, change), stretched, turned(right.T, left, change.T).T


@_factorisation(_svd_tangent)
def svd(
    matrix: Float[Array, "n m"],
) -> tuple[Float[Array, "n k"], Float[Array, " k"], Float[Array, "k m"]]:
    left, values, right = jnp.linalg.svd(matrix, full_matrices=False)
    return left, values, right


def _eigh_tangent(factors: tuple[Array, Array], change: Array) -> tuple[Array, Array]:
    values, vectors = factors
    inner = matmul(vectors.T, matmul(change + change.T, vectors)) / 2
    return jnp.diag(inner), matmul(vectors, _over_gaps(values) * inner)


@_factorisation(_eigh_tangent)
def eigh(matrix: Float[Array, "n n"]) -> tuple[Float[Array, " n"], Float[Array, "n n"]]:
    """Eigenvalues, largest first, and their vectors as columns."""
    values, vectors = jnp.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]
