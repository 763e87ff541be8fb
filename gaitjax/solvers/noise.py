"""The residuals that a noise bound allows: an ellipsoid, in whitened coordinates."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Residual = Float[Array, "rank cameras probes"]
PerProbe = Float[Array, " probes"]

_NEWTON_STEPS = 12  # from no guess


class Noise(NamedTuple):
    """A residual `z` is allowed if `|stretch * z| <= inner`, and proven not to be past `outer`."""

    stretch: Float[Array, "rank 1 1"]  # at most 1
    inner: PerProbe
    outer: PerProbe


def _lengths(x: Residual) -> PerProbe:
    return jnp.sqrt(jnp.sum(x * x, axis=(0, 1)))


def overshoot(noise: Noise, point: Residual, multiplier: PerProbe) -> tuple[Residual, PerProbe]:
    """`point` less the nearest allowed residual, after a Newton step on the bound's multiplier."""
    squares, bound = noise.stretch**2, jnp.where(noise.inner > 0, noise.inner, 1)
    kept = 1 / (1 + multiplier[None, None] * squares)
    terms = squares * (kept * point) ** 2
    total, slope = terms.sum(axis=(0, 1)), (terms * squares * kept).sum(axis=(0, 1))
    multiplier += (jnp.sqrt(total) / bound - 1) * total / slope
    multiplier = jnp.where(multiplier > 0, multiplier, 0)
    return held(noise, multiplier) * point, multiplier


def held(noise: Noise, multiplier: PerProbe) -> Float[Array, "rank 1 probes"]:
    """How firmly the bound holds each axis, from 0 to 1."""
    pull = multiplier[None, None] * noise.stretch**2
    return jnp.where(noise.inner[None, None] > 0, pull / (1 + pull), 1)


def excess(noise: Noise, point: Residual) -> Residual:
    """The least that must be taken off `point` to leave an allowed residual."""
    start = point, jnp.zeros_like(noise.inner)
    over, _ = jax.lax.fori_loop(0, _NEWTON_STEPS, lambda _, s: overshoot(noise, point, s[1]), start)
    length = _lengths(noise.stretch * (point - over))
    return (
        over
        + (point - over) * jnp.where(length > noise.inner, 1 - noise.inner / length, 0)[None, None]
    )


def dual_length(noise: Noise, dual: Residual) -> PerProbe:
    """How fast the optimum falls as the bound widens."""
    return _lengths(dual / noise.stretch)
