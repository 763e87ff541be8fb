"""From a track to passes: the stretches between turns in which one whole person is walking."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gaitjax.io.framing import mirror
from gaitjax.io.template import Trouble
from gaitjax.io.walker import Track
from gaitjax.silhouettes.frames import pad_time
from gaitjax.silhouettes.period import LONGEST, analyse_period

_USUAL_PERIOD = 26  # frames, until the walker's own is known
_SURELY_A_CYCLE = 50  # frames; a longer period may be the step of one too long to find
_CROWDED = 0.15  # of the frames; with more, it is not clear who is meant
_STILL = 0.15  # of the legs' motion in the liveliest part of the clip
_LEAST_MOTION = 0.02  # flickering masks of somebody who stands stay below it
_SLOW = 0.3  # of the usual speed, as in a turn
_SIDEWAYS, _SIDEWAYS_TURN = 0.7, 0.4  # in heights: the way to travel, and to go back
_NEARER, _NEARER_TURN = 0.2, 0.12  # the same for the logarithm of the height
# Of the usual upper body's area, by which a frame's may differ from it.
_MISSHAPEN, _MISSHAPEN_IN_USUALS = 0.45, 3.0
_AREA_RATIO = 1.6


class Pass(NamedTuple):
    frames: np.ndarray  # indices into the clip
    direction: str  # such as "left" or "towards the camera"; empty if the frames do not tell
    mirrored: bool  # faces the other way than the first pass


class Walking(NamedTuple):
    passes: list[Pass]  # none if there is trouble
    period: float
    trouble: Trouble | None


def find_passes(track: Track) -> Walking:
    """Leaves out the frames of entering, leaving, standing and turning, and misshapen ones."""
    seen = track.upright.any(axis=(1, 2))
    if track.crowded.sum() > max(_CROWDED * seen.sum(), 3):
        return Walking([], np.nan, Trouble.TWO_PEOPLE)
    frames = whole = np.flatnonzero(seen & ~track.cut_off & ~track.crowded)
    cycle = round(np.nan_to_num(_period(track.upright, frames), nan=_USUAL_PERIOD))
    passes, period = [], np.nan
    if len(frames) > cycle // 3:
        frames = frames[~_standing(track.upright[frames], cycle)]
        passes = [
            (kept, direction)
            for part, direction in _between_turns(track, frames, cycle)
            if len(kept := part[~_misshapen(track.upright[part])]) >= 0.7 * cycle
        ]
    if passes:
        upright, first = track.upright.copy(), _asymmetry(track.upright[passes[0][0]]).mean(axis=0)
        contrary = [_asymmetry(upright[kept]).mean(axis=0) @ first < 0 for kept, _ in passes]
        for kept, _ in itertools.compress(passes, contrary):
            upright[kept] = mirror(upright[kept])
        walked = np.concatenate([kept for kept, _ in passes])
        # A pause breaks the rhythm, so the longest stretch without one tells it best.
        longest = max(np.split(walked, np.flatnonzero(np.diff(walked) > cycle) + 1), key=len)
        period = _period(upright, longest)
        if np.isnan(period) and len(longest) < len(walked):
            period = _period(upright, walked)
        if not np.isnan(period):
            found = [Pass(*one, bool(turned)) for one, turned in zip(passes, contrary, strict=True)]
            return Walking(found, period, None)
    if 2 * len(whole) < seen.sum():
        return Walking([], np.nan, Trouble.CUT_OFF)
    moves = len(whole) > 1 and _motion(track.upright[whole], len(whole))[0] > _LEAST_MOTION
    short = len(whole) < 12 or (moves and (not passes or len(frames) < 1.5 * _USUAL_PERIOD))
    return Walking([], np.nan, Trouble.TOO_SHORT if short else Trouble.NOT_WALKING)


def _period(upright: np.ndarray, frames: np.ndarray) -> float:
    """Of these frames alone, also at frame rates that `analyse_period` is not made for."""
    if not len(frames):
        return np.nan
    # A short gap is time that passed. A long one would only cost work.
    times = np.cumsum(np.minimum(np.diff(frames, prepend=frames[0]), LONGEST))
    clip = np.zeros((times[-1] + 1, *upright.shape[1:]), np.uint8)
    clip[times] = upright[frames]

    def at_rate(clip: np.ndarray, step: float) -> float:
        return step * float(analyse_period(pad_time(clip)).period)

    period = at_rate(clip, 1)
    if period < _SURELY_A_CYCLE or _motion(upright[frames], len(frames))[0] < _LEAST_MOTION:
        return period
    guesses = [at_rate(clip[::3], 3)] * (len(clip) > LONGEST) + [period]
    return next((x for x in guesses if x > 0), None) or at_rate(clip.repeat(2, axis=0), 0.5)


def _motion(upright: np.ndarray, window: int) -> np.ndarray:
    """How much the legs vary in each run of frames, for their area. Pooling hides flicker."""
    rows, columns = upright.shape[1] // 8, upright.shape[2] // 2
    legs = upright[:, 4 * rows :].reshape(len(upright), rows, 4, columns, 2).mean(axis=(2, 4)) / 255
    sums = np.cumsum([legs, legs**2], axis=1)
    sums = np.concatenate([sums[:, :1] * 0, sums], axis=1)
    mean, square = (sums[:, window:] - sums[:, :-window]) / window
    return (square - mean**2).sum(axis=(1, 2)) / max(legs.sum(axis=(1, 2)).mean(), 1e-6)


def _standing(upright: np.ndarray, cycle: int) -> np.ndarray:
    """The frames of every third of a cycle in which the legs are still."""
    window = max(cycle // 3, 2)
    motion = _motion(upright, window)
    lively = np.sort(motion)[-min(cycle, -(-len(motion) // 3))]
    return np.convolve(motion < _STILL * lively, np.ones(window)) > 0


def running(reduce: Callable[..., np.ndarray], values: np.ndarray, window: int) -> np.ndarray:
    margins = [(window // 2, (window - 1) // 2)] + [(0, 0)] * (values.ndim - 1)
    return reduce(sliding_window_view(np.pad(values, margins, "edge"), window, axis=0), axis=-1)


def _asymmetry(upright: np.ndarray) -> np.ndarray:
    """Coarse vectors that change sign with the way a figure faces."""
    difference = upright.astype(np.float32) - mirror(upright)
    half = difference[..., : upright.shape[2] // 2]
    blocks = half.reshape(len(upright), -1, 4, half.shape[2] // 2, 2)
    return blocks.mean(axis=(2, 4)).reshape(len(upright), -1)


def _between_turns(track: Track, frames: np.ndarray, cycle: int) -> list[tuple[np.ndarray, str]]:
    """Cuts where the walker's progress reverses: across the picture, in size, or else in facing."""
    if len(frames) < 3:
        return []
    height = running(np.median, track.height[frames], 5)
    across = running(np.median, track.x[frames], 5) / np.median(height)
    nearer = np.log(running(np.median, height, cycle))
    if np.ptp(across) > _SIDEWAYS:
        progress, back, names = across, _SIDEWAYS_TURN, ("left", "right")
    elif np.ptp(nearer) > _NEARER:
        progress, back, names = nearer, _NEARER_TURN, ("away", "towards the camera")
    else:
        asymmetry = _asymmetry(track.upright[frames])
        steady = running(np.mean, asymmetry, cycle)
        axis = steady[np.linalg.norm(steady, axis=1).argmax()]
        progress, names = np.cumsum(steady @ axis), ("", "")
        back = 0.4 * cycle * abs(asymmetry @ axis).mean()

    passes = []
    for start, stop in itertools.pairwise([0, *_turns(progress, back), len(frames)]):
        part = frames[start:stop]
        if progress is across:
            # By its own height, as somebody far away crosses few pixels.
            speed = abs(np.gradient(running(np.mean, across, 5)))[start:stop]
            speed = running(np.median, speed / height[start:stop], 5)
            part = part[speed >= _SLOW * np.median(speed)]
        passes.append((part, names[int(progress[stop - 1] > progress[start])]))
    return passes


def _turns(progress: np.ndarray, back: float) -> list[int]:
    """The extremes from which progress goes back by more than `back`.

    >>> _turns(np.array([0, 2, 4, 3.9, 6, 4, 1, 3, 5]), 1)
    [4, 6]
    """
    turns, heading, low, high = [], 0, 0, 0
    for index, value in enumerate(progress):
        low = index if value < progress[low] else low
        high = index if value > progress[high] else high
        if heading >= 0 and value < progress[high] - back:
            turns += [high] * heading
            heading, low = -1, index
        elif heading <= 0 and value > progress[low] + back:
            turns += [low] * -heading
            heading, high = 1, index
    return turns


def _misshapen(upright: np.ndarray) -> np.ndarray:
    """Frames unlike the pass's usual one above the hips, where walking changes little."""
    upper = upright[:, : upright.shape[1] // 2].astype(np.float32)
    usual = upper.mean(axis=0) > 127
    apart = abs(upper / 255 - usual).sum(axis=(1, 2)) / max(usual.sum(), 1)
    areas = np.log(upright.sum(axis=(1, 2), dtype=np.float32))
    limit = max(_MISSHAPEN, _MISSHAPEN_IN_USUALS * np.quantile(apart, 0.3))
    return (apart > limit) | (abs(areas - np.median(areas)) > np.log(_AREA_RATIO))
