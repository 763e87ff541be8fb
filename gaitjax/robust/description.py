"""Describes each row of a template by the kinds of edge on its left, middle and right.

A camera that has moved shifts an outline sideways, but hardly changes its slope or its height.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax import edges
from gaitjax.linalg import einsum, matmul
from gaitjax.robust.parts import KNEES, cut

_DIRECTIONS = 8
_MOST_ROWS = 32
# All in heights.
_WINDOWS, _WINDOW_DEVIATION = (-0.19, 0.0, 0.19), 0.094
_HEAD = 0.14
# Most of an outline is nearly upright. Shrinking the gradient's sideways part spreads it over
# more directions.
_SIDEWAYS = 0.3
_SMOOTHING = 0.125  # what a row takes from each neighbour, or speckle would count as edges
KINDS = 2 * len(_WINDOWS) * (_DIRECTIONS + 4)  # features in a row
_AT_ONCE = 8  # images whose edge maps fit in the processor's cache


def rows_of_a_part(rows: int, parts: int) -> int:
    return 2 * -(-min(rows, _MOST_ROWS) // (parts + 1))


def describe(images: Float[Array, "n rows columns"], parts: int) -> Float[Array, "parts n dim"]:
    """Each part's descriptor, with rows first.

    >>> describe(jnp.ones((5, 64, 32)), 15).shape
    (15, 5, 288)
    """
    rows = rows_of_a_part(images.shape[1], parts) * (parts + 1) // 2

    def one(image: Array) -> Array:
        pooled = _pooled_edges(image)
        return edges.root(jax.image.resize(pooled, (rows, pooled.shape[1]), "linear"))

    return cut(jax.lax.map(one, images, batch_size=_AT_ONCE), parts)


def mirrored(described: Float[Array, "*batch dim"]) -> Float[Array, "*batch dim"]:
    """What `describe` gives for the mirror images: slopes turn round, and windows swap sides.

    >>> images = jax.random.uniform(jax.random.key(0), (5, 16, 12))
    >>> bool(abs(mirrored(describe(images, 3)) - describe(images[..., ::-1], 3)).max() < 1e-4)
    True
    """
    features = np.arange(described.shape[-1]).reshape(-1, _DIRECTIONS + 4, 2, len(_WINDOWS))
    turned = (_DIRECTIONS // 2 - np.arange(_DIRECTIONS)) % _DIRECTIONS
    kinds = np.append(turned, _DIRECTIONS + np.arange(4))
    return described[..., features[:, kinds, :, ::-1].ravel()]


def _axis(image: Float[Array, "rows columns"]) -> Float[Array, " rows"]:
    """The line through the head and the shins, from the middle. Lean differs between cameras."""
    rows, columns = image.shape
    depth, place = (np.arange(rows) + 0.5) / rows, np.arange(columns) - (columns - 1) / 2
    ends = np.stack([depth < max(_HEAD, depth[1]), depth > KNEES]).astype(image.dtype)
    areas = matmul(ends, jnp.abs(image))
    centres = matmul(areas, place.astype(image.dtype)) / (areas.sum(axis=1) + 1e-3)
    top, bottom = ends @ depth / ends.sum(axis=1)
    along = ((depth - top) / (bottom - top)).astype(image.dtype)
    return centres[0] + (centres[1] - centres[0]) * along


def _pooled_edges(image: Float[Array, "rows columns"]) -> Float[Array, "rows kinds"]:
    """Edges count apart where the image is dim and bright, which tells limbs from the trunk."""
    column, axis = 1 / len(image), _axis(image)
    if len(image) > _MOST_ROWS:
        around = jnp.pad(image, ((1, 1), (0, 0)), "edge")
        image += _SMOOTHING * (around[:-2] - 2 * image + around[2:])
    padded = jnp.pad(image, 1)[None, None]
    upper, lower = padded[..., 1:-1, :], padded[..., 2:, :]
    total, rise = upper + lower, lower - upper
    across = _SIDEWAYS * (total[..., 1:] - total[..., :-1])
    slopes = edges.slopes(across, rise[..., 1:] + rise[..., :-1], _DIRECTIONS)
    level = (total[..., 1:] + total[..., :-1])[0, 0] / 4

    def pooled(kinds: Float[Array, "kinds rows n"], level: Float[Array, "rows n"]) -> Array:
        place = np.arange(level.shape[1]) - (level.shape[1] - 1) / 2
        place = (place - np.array(_WINDOWS)[:, None] / column).astype(image.dtype)
        offset = (place[None] - axis[:, None, None]) * (column / _WINDOW_DEVIATION)
        windows = jnp.exp(-(offset**2) / 2) * (column / _WINDOW_DEVIATION / math.tau**0.5)
        bright = jnp.clip(level, 0, 1)[:, None]
        windows = jnp.concatenate([windows * bright, windows * (1 - bright)], axis=1)
        return einsum("krc,rwc->rkw", kinds, windows).reshape(len(image), -1)

    return jnp.concatenate(
        [pooled(slopes[0], level), pooled(edges.bends(padded)[0], image)], axis=1
    )
