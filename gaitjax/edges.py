"""The edges of a template, which both recommended methods describe it by."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_ROOT_FLOOR = 1e-4  # keeps the slope of the square root finite


def slopes(
    across: Float[Array, "n 1 h w"], down: Float[Array, "n 1 h w"], directions: int
) -> Float[Array, "n directions h w"]:
    """A gradient's strength in each direction, which answers to those between its neighbours.

    >>> slopes(jnp.ones((1, 1, 1, 1)), jnp.zeros((1, 1, 1, 1)), 4).ravel().round(3).tolist()
    [1.0, 0.0, 0.0, 0.0]
    """
    dtype = across.dtype
    strength = jnp.sqrt(across**2 + down**2 + jnp.finfo(dtype).tiny ** 0.5)
    angles = (2 * np.pi / directions * np.arange(directions)).reshape(1, -1, 1, 1)
    along = across * np.cos(angles).astype(dtype) + down * np.sin(angles).astype(dtype)
    limit = math.cos(2 * math.pi / directions)
    return jnp.maximum((along - limit * strength) / (1 - limit), 0)


def bends(padded: Float[Array, "n 1 h+2 w+2"]) -> Float[Array, "n 4 h w"]:
    """Valleys along the rows and along the columns, and then ridges."""
    twice = 2 * padded[..., 1:-1, 1:-1]
    across = padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:] - twice
    down = padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1] - twice
    return jnp.maximum(jnp.concatenate([across, down, -across, -down], axis=1), 0)


def root(pooled: Array) -> Array:
    """Makes faint edges count nearly as much as strong ones."""
    return jnp.sqrt(pooled + _ROOT_FLOOR)
