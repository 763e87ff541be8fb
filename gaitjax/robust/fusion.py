"""Fuses cameras so that a few wrong ones cannot outvote the rest."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from gaitjax.linalg import as_float
from gaitjax.recognition import fuse

TOLERANCE = 0.3


def _shares(weights: Float[Array, "*batch n"]) -> Float[Array, "*batch n"]:
    total = weights.sum(axis=-1, keepdims=True)
    return weights / jnp.where(total > 0, total, 1)


def _regrets(errors: ArrayLike, weights: ArrayLike) -> tuple[Array, Array]:
    """Each subject's regret in each camera, and the cameras' shares."""
    errors = as_float(errors)
    weights = jnp.broadcast_to(jnp.asarray(weights).astype(errors.dtype), errors.shape[:-1])
    errors = jnp.where(weights[..., None] == 0, 0, errors)
    enrolled = ~jnp.isposinf(errors)
    excess = jnp.where(enrolled, errors - errors.min(axis=-1, keepdims=True), 0)
    regrets = _shares(excess) * enrolled.sum(axis=-1, keepdims=True).astype(errors.dtype)
    return jnp.where(enrolled, regrets, jnp.inf), _shares(weights)


@jax.jit
def fuse_robustly(
    errors: Float[ArrayLike, "*walks cameras subjects"],
    weights: Float[ArrayLike, "*#walks cameras"] = 1.0,
    tolerance: Float[ArrayLike, ""] = TOLERANCE,
) -> Float[Array, "*walks subjects"]:
    """`exp(mean over cameras of log(tolerance + regret)) - tolerance`.

    A subject's regret is the excess of their error over the camera's least, as a multiple of that
    camera's mean excess. So a camera gains nothing by being sure, as one that saw somebody else
    is. `weights` are as in `fuse`: zero marks a missing camera.

    Args:
        errors: `[..., cameras, subjects]`.
        weights: `[..., cameras]`, or one number for all.
        tolerance: Positive. The greater it is, the more this is like a plain mean.

    Returns:
        `[..., subjects]`; the least names the probe.

    >>> errors = jnp.array([[0.0, 0.2], [0.0, 0.2], [1.0, 0.0]])
    >>> int(fuse(errors).argmin()), int(fuse_robustly(errors).argmin())
    (1, 0)
    """
    regrets, shares = _regrets(errors, weights)
    tolerance = jnp.asarray(tolerance).astype(regrets.dtype)
    return tolerance * jnp.expm1(fuse(jnp.log1p(regrets / tolerance), shares))


@jax.jit
def consensus_weights(
    errors: Float[ArrayLike, "*walks cameras subjects"],
    weights: Float[ArrayLike, "*#walks cameras"] = 1.0,
    tolerance: Float[ArrayLike, ""] = TOLERANCE,
) -> Float[Array, "*walks cameras"]:
    """The half-quadratic weights `1 / (tolerance + regret)` of the fused best match, summing to 1.

    >>> errors = jnp.array([[0.0, 0.2], [0.0, 0.2], [1.0, 0.0]])
    >>> (100 * consensus_weights(errors)).round().tolist()
    [47.0, 47.0, 6.0]
    """
    regrets, shares = _regrets(errors, weights)
    winner = fuse_robustly(errors, weights, tolerance).argmin(axis=-1)
    regret = jnp.take_along_axis(regrets, winner[..., None, None], axis=-1)[..., 0]
    return _shares(shares / (jnp.asarray(tolerance).astype(regrets.dtype) + regret))
