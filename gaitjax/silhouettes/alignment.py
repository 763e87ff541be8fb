"""Bring silhouettes to one size and position."""

import functools
from collections.abc import Callable
from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Shaped, UInt32

from gaitjax.silhouettes.frames import coverage, pad_time
from gaitjax.silhouettes.locate import WORD, Figure, locate, pack

Alignment = Literal["opengait", "height", "stretch"]
ALIGNMENTS: tuple[str, ...] = get_args(Alignment)


def _source_grid(
    figure: Figure, size: int, alignment: Alignment
) -> tuple[Float[Array, " size"], Float[Array, " size"]]:
    """The source row and column that each output row and column shows."""
    top, bottom, left, right = (edge.astype(jnp.float32) for edge in figure[:4])
    centres = jnp.arange(size, dtype=jnp.float32) + 0.5
    step = (bottom - top) / size
    rows = jnp.clip(top + centres * step - 0.5, top, bottom - 1)
    if alignment == "stretch":
        return rows, jnp.clip(left + centres * (right - left) / size - 0.5, left, right - 1)
    if alignment == "height":
        return rows, figure.upper_centroid + (centres - size / 2) * step - 0.5
    if alignment == "opengait":  # which puts the median inside column size // 2
        return rows, figure.median + (centres - size // 2 - 0.5) * step - 0.5
    raise ValueError(f"alignment must be one of {ALIGNMENTS}, not {alignment!r}")


def _taps(at: Float[Array, " size"], start: Array, stop: Array) -> list[tuple[Array, Array]]:
    """Both neighbours of each position, as index and weight. Outside `start:stop` is black."""
    lower = jnp.floor(at)
    index, fraction = lower.astype(jnp.int32), at - lower
    return [
        (jnp.maximum(i, 0), jnp.where((i >= start) & (i < stop), weight, 0))
        for i, weight in ((index, 1 - fraction), (index + 1, fraction))
    ]


def _resample(
    read: Callable[[Array, Array], Array], figure: Figure, size: int, alignment: Alignment
) -> Float[Array, "size size"]:
    """Bilinear interpolation of an image whose pixels `read(rows, columns)` fetches."""
    rows, columns = _source_grid(figure, size, alignment)
    terms = []
    for y, y_weight in _taps(rows, figure.top, figure.bottom):
        for x, x_weight in _taps(columns, figure.left, figure.right):
            pixels = read(y, x)
            terms.append(pixels * jnp.outer(y_weight, x_weight).astype(pixels.dtype))
    return jnp.minimum(sum(terms), 1)


def _pixels(image: Shaped[Array, "h w"], rows: Array, columns: Array) -> Array:
    return image.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")


@jax.jit
def _packed_pixels(bits: UInt32[Array, "h words"], rows: Array, columns: Array) -> Array:
    lines = bits.take(rows, axis=0, mode="clip")
    word, place = jnp.divmod(columns.astype(jnp.uint32)[None], WORD)
    words = lines[:, :1]
    for index in range(1, bits.shape[1]):  # this vectorises, where a gather would not
        words = jnp.where(word == index, lines[:, index : index + 1], words)
    return ((words >> place) & 1).astype(jnp.float32)


def resample_bits(
    bits: UInt32[Array, "h words"], figure: Figure, size: int, alignment: Alignment
) -> Float[Array, "size size"]:
    """One aligned frame from a packed mask, which is never unpacked at its full size."""
    return _resample(functools.partial(_packed_pixels, bits), figure, size, alignment)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _align_frames(frames: Array, size: int, alignment: Alignment) -> Array:
    def align_frame(frame: Float[Array, "h w"]) -> Array:
        figure = locate(pack(frame >= 0.5))
        return _resample(functools.partial(_pixels, frame), figure, size, alignment)

    return jax.vmap(align_frame)(coverage(frames))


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

    Returns:
        `[time, size, size]` in 0..1.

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
