"""The length of a gait cycle (Kusakunniran et al., section 2.1).

The paper correlates the aspect ratio with itself. That ratio hardly moves in a frontal view, so
here it is joined by the width, spread and sideways position of the legs at several heights.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Shaped

from gaitjax.silhouettes.alignment import align
from gaitjax.silhouettes.frames import coverage, occupied, pad_time

SHORTEST, LONGEST = 12, 100  # frames a cycle: ordinary walking at 15 to 60 frames a second
PERIOD_SIZE = 64  # frames are aligned to this size first
_BANDS = 8  # across the lower half of the body
_TREND = 41  # frames over which perspective changes the figure
_LAGS = 128
_GRID = 4096  # bin k of a spectrum is k / _GRID cycles a frame

# The strongest rhythm is the step from the side, but the whole cycle from elsewhere. It is the
# cycle if it is mostly a sway from left to right, or if the steps show as its overtone. A step
# has an overtone too, the more so the wider the aspect ratio swings.
# The thresholds were set on CASIA-B subjects 001-074 and on synthetic walkers.
_SWAY, _OVERTONE, _OVERTONE_PER_SWING = 0.6, 0.05, 1.7


class PeriodAnalysis(NamedTuple):
    """A period with the evidence for it, as in the paper's Figure 1."""

    period: Float[Array, ""]  # NaN if none was found
    aspect_ratio: Float[Array, " time"]
    signals: Float[Array, "time signals"]  # without their trends; the aspect ratio comes first
    autocorrelation: Float[Array, " lags"]  # of all signals together, 1 at lag 0


def _measure(frames: Float[Array, "time h w"]) -> Float[Array, "time signals"]:
    """The aspect ratio, then each leg band's width, spread and position, in comparable units."""
    _, height, width = frames.shape
    index = jnp.arange(width, dtype=frames.dtype)[None]
    filled = frames.max(1) >= 0.5
    extent = jnp.where(filled, index + 1, 0).max(1) - jnp.where(filled, index, width).min(1)

    rows = height // (2 * _BANDS)
    bands = frames[:, -_BANDS * rows :].reshape(len(frames), _BANDS, rows, width).mean(2)
    x = (2 * index[None] - width) / height
    area = bands.sum(2) / height
    weight = bands / height / (area[..., None] + 0.03)  # a nearly empty band has no position
    position = (weight * x).sum(2)
    spread = jnp.sqrt(jnp.maximum((weight * x * x).sum(2) - position**2, 0))
    return jnp.hstack([jnp.maximum(extent, 0)[:, None] / height / 2, area, spread, position])


def _detrend(signals: Float[Array, "time n"], seen: Bool[Array, " time"]) -> Array:
    """Remove the running mean, and damp the spikes that bad segmentation causes."""
    weight = seen.astype(signals.dtype)[:, None]

    def running_sum(x: Array) -> Array:
        return jax.lax.reduce_window(x, 0.0, jax.lax.add, (_TREND, 1), (1, 1), "SAME")

    def mean(x: Array) -> Array:
        return (x * weight).sum(0, keepdims=True) / jnp.maximum(weight.sum(), 1)

    signals -= running_sum(signals * weight) / jnp.maximum(running_sum(weight), 1)
    limit = 2 * mean(jnp.abs(signals))
    signals = jnp.clip(signals, -limit, limit)
    signals = (signals - mean(signals)) * weight
    outlying = (signals**2 / (mean(signals**2) + 1e-8)).mean(1, keepdims=True)
    return signals / jnp.maximum(outlying / 1.5, 1)


def _autocorrelate(signals: Float[Array, "time n"]) -> Float[Array, "lags n"]:
    """Wrapping round does no harm, since `_LAGS` zeros are appended."""
    length = len(signals) + _LAGS
    spectrum = jnp.fft.rfft(signals, length, axis=0)
    return jnp.fft.irfft(spectrum.real**2 + spectrum.imag**2, length, axis=0)[:_LAGS]


def _spectra(
    correlations: list[Float[Array, " lags"]], overlap: Float[Array, " lags"], lags: int
) -> Float[Array, "n bins"]:
    """At each frequency, the variance that a pure tone there would need, judged from near lags.

    Far lags are faded, so that a walker may change pace in a long clip.
    """
    taper = np.cos(np.pi / 2 * np.arange(lags) / lags) * np.r_[0.5, np.ones(lags - 1)]
    taper = taper.astype(overlap.dtype)
    spectra = jnp.fft.rfft(jnp.stack(correlations)[:, :lags] * taper[None], _GRID).real
    return 2 * spectra / jnp.maximum((overlap[:lags] * taper).sum(), 1)


def _strongest(power: Float[Array, " bins"], low: ArrayLike, high: ArrayLike) -> Array:
    bins = jnp.arange(len(power), dtype=power.dtype)
    return jnp.where((bins >= low) & (bins <= high), power, -jnp.inf).argmax()


@jax.jit
def analyse_period(aligned: Shaped[Array, "time h w"]) -> PeriodAnalysis:
    """`estimate_period` and its evidence, for frames that are already aligned by height."""
    seen = occupied(aligned)
    measured = _measure(coverage(aligned))
    signals = _detrend(measured, seen)
    dtype = signals.dtype
    correlations = _autocorrelate(jnp.hstack([signals, seen.astype(dtype)[:, None]]))
    correlations, overlap = correlations[:, :-1], correlations[:, -1]
    together = correlations.sum(1)
    # Scaled to unit variance, every signal has an equal vote.
    votes = (correlations / (correlations[:1] + 1e-6)).mean(1) * overlap[0]
    curves = [together, correlations[:, -_BANDS:].sum(1), correlations[:, 0]]
    power, sway, swing = _spectra(curves, overlap, _LAGS)
    (share,) = _spectra([votes], overlap, _LAGS // 2)

    # Noise is strongest at low frequencies, and unlike a gait it has no overtone.
    bins = np.arange(_GRID // 4, dtype=dtype)
    salience = (power[: len(bins)] + power[:-1:2]) * bins**0.3
    peak = _strongest(salience, _GRID / LONGEST, 2 * _GRID / SHORTEST)
    deviation = 2 * jnp.sqrt(jnp.maximum(swing[peak], 0))  # of the aspect ratio
    overtone = jnp.maximum(_OVERTONE, _OVERTONE_PER_SWING * deviation)
    is_cycle = (power[2 * peak] > overtone * power[peak]) | (sway[peak] > _SWAY * power[peak])
    rough = jnp.where(is_cycle, 2 * peak, peak).astype(dtype)

    with_cycle = share + jnp.repeat(share, 2)[: len(share)]
    step = _strongest(with_cycle, 0.85 * rough, 1.15 * rough)
    period = 2 * _GRID / step.astype(dtype)
    count = seen.sum(dtype=dtype)
    found = (period >= SHORTEST) & (period <= jnp.minimum(count, LONGEST))
    found &= with_cycle[step] > 0.18 + (16 / count) ** 2  # short clips fit some rhythm by chance
    return PeriodAnalysis(
        period=jnp.where(found, period, jnp.nan),
        aspect_ratio=2 * measured[:, 0],
        signals=signals,
        autocorrelation=together / jnp.maximum(together[0], 1e-12),
    )


def estimate_period(frames: Shaped[ArrayLike, "time h w"]) -> Float[Array, ""]:
    """Frames per full gait cycle (two steps) of raw or aligned silhouettes.

    The result is NaN where no period is found: the figure does not walk, the clip is shorter
    than a cycle, or the cycle lies outside 12 to 100 frames. Blank frames count as time that
    passed unseen.

    Args:
        frames: `[time, height, width]`, a light walker on black.

    Returns:
        A number of frames, or NaN.

    >>> y, x = np.mgrid[:64, -32:32]
    >>> stride = 0.5 * np.sin(2 * np.pi * np.arange(80) / 26)[:, None, None]
    >>> scissors = abs(abs(x) - abs(stride) * np.maximum(y - 32, 0)) < 4
    >>> round(float(estimate_period(scissors)))
    26
    >>> float(estimate_period(scissors[:10]))
    nan
    """
    return analyse_period(align(pad_time(frames), PERIOD_SIZE)).period
