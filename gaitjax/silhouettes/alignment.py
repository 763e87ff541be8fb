"""Bring silhouettes to one size and position."""

import functools
from collections.abc import Callable
from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Shaped, UInt32

from gaitjax.silhouettes.frames import coverage, pad_time
from gaitjax.silhouettes.locate import Box, locate, median_column, pack, upper_centroid

Alignment = Literal["opengait", "height", "stretch"]
ALIGNMENTS: tuple[str, ...] = get_args(Alignment)


def _source_grid(
    bits: UInt32[Array, "h words"], box: Box, size: int, alignment: Alignment
) -> tuple[Float[Array, " size"], Float[Array, " size"]]:
    """The source row and column that each output row and column shows."""
    top, bottom, left, right = (edge.astype(jnp.float32) for edge in box)
    centres = jnp.arange(size, dtype=jnp.float32) + 0.5
    step = (bottom - top) / size
    rows = jnp.clip(top + centres * step - 0.5, top, bottom - 1)
    if alignment == "stretch":
        return rows, jnp.clip(left + centres * (right - left) / size - 0.5, left, right - 1)
    if alignment == "height":
        return rows, upper_centroid(bits, box) + (centres - size / 2) * step - 0.5
    if alignment == "opengait":  # which puts the median inside column size // 2
        return rows, median_column(bits, box) + (centres - size // 2 - 0.5) * step - 0.5
    raise ValueError(f"alignment must be one of {ALIGNMENTS}, not {alignment!r}")


def _interpolate(
    read: Callable[[Array], Array], at: Array, start: Array, stop: Array
) -> Float[Array, "size other"]:
    """Linear interpolation between the lines that `read` fetches, with 0 outside `start:stop`."""
    lower = jnp.floor(at)

    def weighted(index: Array, weight: Array) -> Array:
        lines = read(jnp.maximum(jnp.clip(index, start, stop - 1), 0))
        weight = jnp.where((index >= start) & (index < stop), weight, 0)
        return lines * weight.astype(lines.dtype)[:, None]

    index = lower.astype(jnp.int32)
    return weighted(index, 1 - (at - lower)) + weighted(index + 1, at - lower)


def _align_frame(frame: Float[Array, "h w"], size: int, alignment: Alignment) -> Array:
    bits = pack(frame >= 0.5)
    box = locate(bits)
    rows, columns = _source_grid(bits, box, size, alignment)
    band = _interpolate(lambda y: frame[y], rows, box.top, box.bottom)
    return _interpolate(lambda x: band.T[x], columns, box.left, box.right).T


@functools.partial(jax.jit, static_argnums=(1, 2))
def _align_frames(frames: Array, size: int, alignment: Alignment) -> Array:
    return jax.vmap(lambda frame: _align_frame(frame, size, alignment))(coverage(frames))


def align(
    frames: Shaped[ArrayLike, "time h w"], size: int = 64, alignment: Alignment = "opengait"
) -> Float[Array, "time size size"]:
    """Crop each frame to its walker and scale it to `size` rows (Kusakunniran et al., 2.2).

    Specks and blobs away from the walker change neither scale nor centre. A frame without a
    walker comes back blank.

    Args:
        frames: A light walker on black: booleans, integers, or floats in 0..1.
        size: Height and width of the result.
        alignment: `"opengait"` centres on the column that halves the area, as OpenGait does.
            `"height"` centres on the upper body's centroid, as the paper's frequency feature
            does. `"stretch"` scales the bounding box to the full width, as the paper's GEI does.

    >>> frames = np.zeros((1, 60, 80), bool)
    >>> frames[0, 10:42, 20:28] = frames[0, 2, 70] = True
    >>> align(frames, size=8, alignment="height")[0, 0]
    Array([0., 0., 0., 1., 1., 0., 0., 0.], dtype=float32)
    """
    if isinstance(frames, jax.core.Tracer):
        return _align_frames(frames, size, alignment)
    aligned = _align_frames(pad_time(frames, shortest=16), size, alignment)
    if isinstance(aligned, jax.core.Tracer):  # constant frames inside a caller's jit
        return aligned[: np.shape(frames)[0]]
    return jax.device_put(np.asarray(aligned)[: np.shape(frames)[0]])
