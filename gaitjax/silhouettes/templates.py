"""Templates of an aligned clip: the gait energy image and the frequency feature."""

from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Shaped

from gaitjax.errors import require
from gaitjax.silhouettes.frames import coverage, occupied, pad_time

HARMONICS = 3


def _cycle_weights(frames: Float[Array, "time h w"], period: Array) -> Float[Array, " time"]:
    """Weights that sum to 1 over as many whole cycles as fit, centred in the clip.

    The ends of a clip, where the walker enters and leaves the picture, are the worst part of it.
    """
    seen = occupied(frames)
    time = jnp.arange(len(frames), dtype=frames.dtype)
    start, stop = jnp.where(seen, time, len(frames)).min(), jnp.where(seen, time, -1).max() + 1
    whole = jnp.floor((stop - start) / period + 1e-3) * period
    span = jnp.where(whole > 0, whole, stop - start)  # false for NaN too
    start += jnp.floor(jnp.maximum(stop - start - span, 0) / 2)
    weights = jnp.where(seen & (time >= start), jnp.clip(start + span - time, 0, 1), 0)
    return weights / jnp.maximum(weights.sum(), 1e-6)


def _weighted_sums(weights: Float[Array, "... time"], frames: Float[Array, "time h w"]) -> Array:
    return jnp.tensordot(weights, frames, 1, precision="highest")


@jax.jit
def _energy(frames: Array, period: Array) -> Array:
    frames = coverage(frames)
    weights = _cycle_weights(frames, period.astype(frames.dtype))
    return jnp.minimum(_weighted_sums(weights, frames), 1)  # rounding can pass 1


@jax.jit
def _amplitudes(frames: Array, period: Array) -> Array:
    frames = coverage(frames)
    period = period.astype(frames.dtype)
    weights = _cycle_weights(frames, period)
    time = jnp.arange(len(frames), dtype=frames.dtype)
    harmonics = jnp.arange(1, HARMONICS + 1, dtype=frames.dtype)
    period = jnp.where(period > 0, period, jnp.maximum(occupied(frames).sum(dtype=time.dtype), 1))
    angles = 2 * jnp.pi * jnp.outer(harmonics, time) / period
    waves = jnp.stack([jnp.cos(angles), jnp.sin(angles)])
    # Blank frames and fractional periods would let the still torso leak into every harmonic.
    waves -= (waves * weights[None, None]).sum(-1, keepdims=True)
    real, imaginary = _weighted_sums(waves * weights[None, None], frames)
    return jnp.hypot(real, imaginary)


def gait_energy_image(
    frames: Shaped[ArrayLike, "time h w"], period: ArrayLike = np.nan
) -> Float[Array, "h w"]:
    """The mean of aligned frames over whole cycles (Kusakunniran et al., equation 3).

    Blank frames are left out. Without a period, or where not one cycle fits, it is the mean of
    all the others.

    Args:
        frames: `[time, height, width]`, as `align` gives them.
        period: Frames a cycle, from `estimate_period`, or NaN.

    Returns:
        `[height, width]` in 0..1.

    >>> frames = np.array([1.0, 0.5, 1.0, 0.5, 1.0]).reshape(5, 1, 1)
    >>> float(gait_energy_image(frames, period=2)[0, 0])
    0.75
    """
    return _energy(pad_time(frames), jnp.asarray(period))


def frequency_feature(
    frames: Shaped[ArrayLike, "time h w"], period: ArrayLike
) -> Float[Array, "3 h w"]:
    """Each pixel's amplitude at 1, 2 and 3 times the gait frequency (equations 1 and 2).

    The paper's sums are divided by the period, so that slow and quick walks compare. Where the
    period is NaN, the clip counts as one cycle.

    Args:
        frames: `[time, height, width]`, as `align` gives them.
        period: Frames a cycle, from `estimate_period`.

    Returns:
        `[3, height, width]`.

    >>> wave = 0.5 + 0.4 * np.cos(2 * np.pi * 2 * np.arange(40) / 20)
    >>> frequency_feature(wave.reshape(40, 1, 1), period=20).ravel().round(3)
    Array([0. , 0.2, 0. ], dtype=float32)
    """
    return _amplitudes(pad_time(frames), jnp.asarray(period))


# What can be kept beside the GEI: aligned frames and their period -> [channels, h, w] in 0..1.
# An entry here is all that loading, the cache, prepared files and `Method.reads` need.
FEATURES: dict[str, Callable[[Array, ArrayLike], Array]] = {"frequency": frequency_feature}


def check_features(names: Iterable[str]) -> None:
    for name in names:
        require(name in FEATURES, f"a feature must be one of {', '.join(FEATURES)}, not {name!r}")
