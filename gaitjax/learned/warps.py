"""Invent people by reshaping real ones."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from gaitjax.linalg import einsum

_KNOTS = 6  # places down the body that move independently
_LIFT = 0.02  # a row's typical shift, in body heights
_GIRTH = 0.06  # a row's typical change of width, as a share


def warp_person(
    key: PRNGKeyArray, images: Float[Array, "*batch size size"], strength: ArrayLike = 1.0
) -> Float[Array, "*batch size size"]:
    """Gives all of one person's images the same new proportions and girth.

    Rows move up or down and grow wider or narrower, smoothly along the body. Such a change looks
    the same from every side, so the result is another person whose views agree.

    >>> images = jax.random.uniform(jax.random.key(0), (3, 8, 8))
    >>> bool(jnp.allclose(warp_person(jax.random.key(1), images, strength=0), images))
    True
    """
    size, dtype = images.shape[-1], images.dtype
    pixel, knot = jnp.arange(size, dtype=dtype), jnp.linspace(0, 1, _KNOTS, dtype=dtype)
    height, middle = pixel / (size - 1), (size - 1) / 2
    draws = jnp.asarray(strength).astype(dtype) * jax.random.normal(key, (2 * _KNOTS + 1,), dtype)
    bumps = jnp.exp(-0.5 * ((height[None] - knot[:, None]) * (_KNOTS - 1) / 0.6) ** 2)
    lift, girth = einsum("ck,ky->cy", draws[1:].reshape(2, _KNOTS), bumps)

    # Alignment puts the crown and the soles on the first and last rows, so those stay.
    free = jnp.minimum(8 * jnp.minimum(height, 1 - height), 1)
    rows = pixel + _LIFT * size * free * lift
    scale = jnp.exp(_GIRTH * (girth + draws[0]) / 2**0.5)
    columns = middle + scale[:, None] * (pixel[None] - middle)

    # Linear interpolation as two products, which a CPU does far faster than gathers.
    from_rows = jnp.maximum(1 - jnp.abs(rows[:, None] - pixel[None]), 0)
    from_columns = jnp.maximum(1 - jnp.abs(columns[:, :, None] - pixel[None, None]), 0)
    lifted = einsum("yh,nhw->ynw", from_rows, images.reshape(-1, size, size))
    return einsum("ynw,yxw->nyx", lifted, from_columns).reshape(images.shape)
