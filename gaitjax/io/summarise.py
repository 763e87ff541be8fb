"""Run the silhouette numerics on one decoded clip, in shapes that seldom recompile."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from gaitjax.io import skips
from gaitjax.io.clips import Decoded
from gaitjax.io.dataset import Preparation, Skip
from gaitjax.io.images import fit_width
from gaitjax.io.template import Outcome, Template
from gaitjax.silhouettes import align, frequency_feature, gait_energy_image
from gaitjax.silhouettes.alignment import Alignment, resample_bits
from gaitjax.silhouettes.frames import pad_time
from gaitjax.silhouettes.locate import locate
from gaitjax.silhouettes.period import PERIOD_SIZE, analyse_period

_CHUNK = 32  # frames a call: few enough to waste little on padding and to stay in the cache
_SMALLEST_FIGURE = 0.25  # of the walker's usual height; below it, a blob in an empty scene


def _to_bytes(frames: Array) -> Array:
    return jnp.round(frames * 255).astype(jnp.uint8)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _align_bits(bits: Array, size: int, alignment: Alignment) -> tuple[Array, Array]:
    figures = jax.vmap(locate)(bits)
    resample = functools.partial(resample_bits, size=size, alignment=alignment)
    return _to_bytes(jax.vmap(resample)(bits, figures)), figures.bottom - figures.top


@functools.partial(jax.jit, static_argnums=(1, 2))
def _align_grey(frames: Array, size: int, alignment: Alignment) -> tuple[Array]:
    return (_to_bytes(align(frames, size, alignment)),)


def _in_chunks(function: Callable[[np.ndarray], tuple], frames: np.ndarray) -> list[np.ndarray]:
    chunks = [frames[start : start + _CHUNK] for start in range(0, len(frames), _CHUNK)]
    chunks[-1] = np.pad(chunks[-1], ((0, _CHUNK - len(chunks[-1])), (0, 0), (0, 0)))
    results = [function(chunk) for chunk in chunks]
    return [np.concatenate(pieces)[: len(frames)] for pieces in zip(*results, strict=True)]


def _fill_their_height(frames: np.ndarray) -> bool:
    touching = frames[:, :2].any((1, 2)) & frames[:, -2:].any((1, 2))
    return bool(touching.sum() > 0.9 * frames.any((1, 2)).sum())


def aligned_frames(clip: Decoded, size: int, alignment: str) -> np.ndarray:
    """A clip as uint8 `[time, size, size]`, blank wherever a frame showed no walker."""
    if clip.bits is not None:
        bits = clip.bits.dense()
        frames, heights = _in_chunks(lambda chunk: _align_bits(chunk, size, alignment), bits)
        if heights.any():
            usual = np.sort(heights[heights > 0])[3 * np.count_nonzero(heights) // 4]
            frames[heights < _SMALLEST_FIGURE * usual] = 0
        return frames
    assert clip.frames is not None
    if alignment == "opengait" and clip.frames.shape[1] == size and _fill_their_height(clip.frames):
        return fit_width(clip.frames)  # OpenGait has done it, and a second pass would blur
    return _in_chunks(lambda frames: _align_grey(frames, size, alignment), clip.frames)[0]


@functools.partial(jax.jit, static_argnums=(2, 3))
def _summarise(
    upright: Array, frames: Array, whole_cycles: bool, frequency: bool
) -> tuple[Array, Array, Array | None]:
    period = analyse_period(upright).period
    gei = gait_energy_image(frames, period if whole_cycles else np.nan)
    return gei, period, frequency_feature(frames, period) if frequency else None


def summarise(clip: Decoded, name: str, settings: Preparation) -> Outcome:
    """The template of a clip of frames. `name` is for reporting what was skipped."""
    frames = aligned_frames(clip, settings.size, settings.alignment)
    seen = int(frames.any((1, 2)).sum())
    unseen = len(frames) - seen - sum(skip.total for skip in clip.skipped)
    skipped = clip.skipped + [Skip(skips.BLANK, unseen, name)] * (unseen > 0)
    if not seen:
        return Outcome(None, skipped)
    # The period must not depend on the settings, and stretching would erase its signal.
    upright = padded = pad_time(frames)
    if (settings.size, settings.alignment) != (PERIOD_SIZE, "opengait"):
        upright = pad_time(aligned_frames(clip, PERIOD_SIZE, "opengait"))
    gei, period, frequency = jax.device_get(
        _summarise(upright, padded, settings.whole_cycles, settings.frequency)
    )
    return Outcome(Template(gei, seen, float(period), frequency), skipped)
