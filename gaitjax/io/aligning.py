"""Align a decoded clip's frames, in shapes that seldom recompile."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from gaitjax.io.clips import Decoded
from gaitjax.io.images import fit_width
from gaitjax.silhouettes import align
from gaitjax.silhouettes.alignment import Alignment, resample_bits
from gaitjax.silhouettes.locate import Figure, locate

_CHUNK = 32  # frames a call: few enough to waste little on padding and to stay in the cache
_SMALLEST_FIGURE = 0.25  # of the walker's usual height; below it, a blob in an empty scene


class Figures(NamedTuple):
    """One figure in each frame."""

    aligned: np.ndarray  # [time, size, size] uint8, blank where there is none
    places: Figure  # of NumPy arrays [time]


def _to_bytes(frames: Array) -> Array:
    return jnp.round(frames * 255).astype(jnp.uint8)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _align_bits(bits: Array, size: int, alignment: Alignment) -> tuple[Array, Figure]:
    figures = jax.vmap(locate)(bits)
    resample = functools.partial(resample_bits, size=size, alignment=alignment)
    return _to_bytes(jax.vmap(resample)(bits, figures)), figures


@functools.partial(jax.jit, static_argnums=(1, 2))
def _align_grey(frames: Array, size: int, alignment: Alignment) -> Array:
    return _to_bytes(align(frames, size, alignment))


def _in_chunks(function: Callable[[np.ndarray], Any], frames: np.ndarray) -> Any:
    chunks = [frames[start : start + _CHUNK] for start in range(0, len(frames), _CHUNK)]
    chunks[-1] = np.pad(chunks[-1], ((0, _CHUNK - len(chunks[-1])), (0, 0), (0, 0)))
    results = [function(chunk) for chunk in chunks]
    return jax.tree.map(lambda *pieces: np.concatenate(pieces)[: len(frames)], *results)


def largest_figures(bits: np.ndarray, size: int, alignment: str) -> Figures:
    """Of packed masks `[time, h, words]`."""
    return Figures(*_in_chunks(lambda chunk: _align_bits(chunk, size, alignment), bits))


def too_small(heights: np.ndarray) -> np.ndarray:
    """Which of a clip's figures are specks beside the rest."""
    if not heights.any():
        return heights == 0
    usual = np.sort(heights[heights > 0])[3 * np.count_nonzero(heights) // 4]
    return heights < _SMALLEST_FIGURE * usual


def fill_their_height(frames: np.ndarray) -> bool:
    touching = frames[:, :2].any((1, 2)) & frames[:, -2:].any((1, 2))
    return bool(touching.sum() > 0.9 * frames.any((1, 2)).sum())


def aligned_frames(clip: Decoded, size: int, alignment: str) -> np.ndarray:
    """A clip as uint8 `[time, size, size]`, blank wherever a frame showed no figure."""
    if clip.bits is not None:
        frames, places = largest_figures(clip.bits.dense(), size, alignment)
        frames[too_small(np.asarray(places.bottom - places.top))] = 0
        return frames
    assert clip.frames is not None
    if alignment == "opengait" and clip.frames.shape[1] == size and fill_their_height(clip.frames):
        return fit_width(clip.frames)  # OpenGait has done it, and a second pass would blur
    return _in_chunks(lambda frames: _align_grey(frames, size, alignment), clip.frames)
