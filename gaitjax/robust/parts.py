"""Body parts: horizontal strips of a template, each overlapping the next by half."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

# Finer grids gain nothing. An outline varies slowly along a row, so half the columns will do.
_MOST_ROWS, _MOST_COLUMNS = 64, 32


def working_grid(height: int, width: int, parts: int) -> tuple[int, int]:
    """The rows and columns on which templates of this size are compared.

    >>> working_grid(240, 240, 15), working_grid(30, 20, 15)
    ((64, 32), (32, 11))
    """
    bands = parts + 1
    rows = bands * -(-min(height, _MOST_ROWS) // bands)
    return rows, min(max(round(rows * width / height / 2), 1), _MOST_COLUMNS)


def to_grid(
    templates: Float[Array, "*batch height width"], grid: tuple[int, ...]
) -> Float[Array, "*batch rows columns"]:
    return jax.image.resize(templates, (*templates.shape[:-2], *grid), "linear")


def cut(images: Float[Array, "n rows columns"], parts: int) -> Float[Array, "parts n dim"]:
    """Each image's parts as vectors, from the head down."""
    bands = images.reshape(len(images), parts + 1, images.shape[1] * images.shape[2] // (parts + 1))
    bands = bands.swapaxes(0, 1)
    return jnp.concatenate([bands[:-1], bands[1:]], axis=-1)


def widening(images: Float[Array, "n rows columns"]) -> Float[Array, "n rows columns"]:
    """What each figure gains by growing a column to either side, as under thicker clothes."""
    padded = jnp.pad(images, ((0, 0), (0, 0), (1, 1)), "edge")
    return jnp.maximum(jnp.maximum(padded[..., :-2], padded[..., 2:]), images) - images
