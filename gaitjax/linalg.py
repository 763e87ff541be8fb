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


def _one_at_a_time(factorise: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `vmap` loop over matrices: batched factorisations can deadlock XLA on CPUs."""
    looped = jax.custom_jvp(jax.custom_batching.sequential_vmap(factorise))
    looped.defjvp(functools.partial(jax.jvp, factorise))
    return looped


@_one_at_a_time
def cholesky(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    return jnp.linalg.cholesky(matrix)


@_one_at_a_time
def cholesky_solve(lower: Float[Array, "n n"], right: Float[Array, "n k"]) -> Float[Array, "n k"]:
    return jax.scipy.linalg.cho_solve((lower, True), right)


@_one_at_a_time
def qr(matrix: Float[Array, "n m"]) -> tuple[Float[Array, "n k"], Float[Array, "k m"]]:
    q, r = jnp.linalg.qr(matrix)
    return q, r


@_one_at_a_time
def triangular_factor(matrix: Float[Array, "n m"]) -> Float[Array, "k m"]:
    """The second half of `qr`, for less work."""
    return jnp.linalg.qr(matrix, mode="r")


@_one_at_a_time
def svd(
    matrix: Float[Array, "n m"],
) -> tuple[Float[Array, "n k"], Float[Array, " k"], Float[Array, "k m"]]:
    left, values, right = jnp.linalg.svd(matrix, full_matrices=False)
    return left, values, right


@_one_at_a_time
def eigh(matrix: Float[Array, "n n"]) -> tuple[Float[Array, " n"], Float[Array, "n n"]]:
    """Eigenvalues, largest first, and their vectors as columns."""
    values, vectors = jnp.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]
