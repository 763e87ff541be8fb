"""Body parts: horizontal strips of a template, each overlapping the next by half."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax.linalg import matmul

_MOST_ROWS = _MOST_COLUMNS = 64  # finer grids gain nothing
_SHOULDERS, KNEES = (0.125, 0.31), 0.72  # in heights, from the top


def working_grid(height: int, width: int, parts: int) -> tuple[int, int]:
    """The rows and columns on which templates of this size are compared.

    >>> working_grid(240, 240, 15), working_grid(30, 20, 15)
    ((64, 64), (32, 21))
    """
    bands = parts + 1
    rows = bands * -(-min(height, _MOST_ROWS) // bands)
    return rows, min(max(round(min(rows, _MOST_COLUMNS) * width / height), 1), _MOST_COLUMNS)


def to_grid(
    templates: Float[Array, "*batch height width"], grid: tuple[int, ...]
) -> Float[Array, "*batch rows columns"]:
    """Resamples templates about the column that halves the area of their shoulders and shins.

    So a shifted template gives the same image, and a mirrored one the mirror image. A bag would
    draw the middle of the whole area to itself.

    >>> to_grid(jnp.array([[0.0, 1, 1, 0, 0, 0]]), (1, 6)).round(2).tolist()
    [[0.0, 0.0, 1.0, 1.0, 0.0, 0.0]]
    """
    *batch, height, width = templates.shape
    (rows, columns), dtype = grid, templates.dtype
    depth = (np.arange(height) + 0.5) / height
    steady = (_SHOULDERS[0] < depth) & (depth < _SHOULDERS[1]) | (depth > KNEES)
    areas = matmul(np.where(steady, 1, 0.02).astype(dtype), jnp.abs(templates))
    before = jnp.cumsum(areas, axis=-1) - areas
    half = areas.sum(axis=-1, keepdims=True) / 2
    middle = jnp.clip((half - before + 5e-7) / (areas + 1e-6), 0, 1).sum(axis=-1)

    step = width / columns
    places = np.arange(width)[:, None] + 0.5 - (np.arange(columns) + 0.5 - columns / 2) * step
    source = jnp.broadcast_to(places.astype(dtype), (*batch, width, columns))
    taps = jnp.maximum(1 - jnp.abs(source - middle[..., None, None]) / max(step, 1), 0)
    centred = matmul(templates, taps / max(step, 1))
    return jax.image.resize(centred, (*batch, rows, columns), "linear")


def cut(images: Float[Array, "n rows columns"], parts: int) -> Float[Array, "parts n dim"]:
    """Each image's parts as vectors, from the head down."""
    bands = images.reshape(len(images), parts + 1, images.shape[1] * images.shape[2] // (parts + 1))
    bands = bands.swapaxes(0, 1)
    return jnp.concatenate([bands[:-1], bands[1:]], axis=-1)


def sliding(images: Float[Array, "n rows columns"]) -> Float[Array, "n rows columns"]:
    """How each figure changes as it slides sideways, as when it is centred a little off."""
    padded = jnp.pad(images, ((0, 0), (0, 0), (1, 1)), "edge")
    return padded[..., 2:] - padded[..., :-2]
