"""Make one decoded clip's template, from every frame or from those that show walking."""

import functools

import jax
import numpy as np
from jaxtyping import Array

from gaitjax.io import skips
from gaitjax.io.aligning import aligned_frames
from gaitjax.io.clips import Decoded
from gaitjax.io.dataset import Preparation, Skip
from gaitjax.io.framing import mirror
from gaitjax.io.passes import Pass, find_passes
from gaitjax.io.template import Frames, Outcome, Template
from gaitjax.io.walker import track_walker
from gaitjax.silhouettes import gait_energy_image
from gaitjax.silhouettes.frames import pad_time
from gaitjax.silhouettes.period import PERIOD_SIZE, analyse_period
from gaitjax.silhouettes.templates import FEATURES


@functools.partial(jax.jit, static_argnums=(2, 3))
def _average(
    frames: Array, period: Array, whole_cycles: bool, features: tuple[str, ...]
) -> tuple[Array, dict[str, Array]]:
    gei = gait_energy_image(frames, period if whole_cycles else np.nan)
    return gei, {name: FEATURES[name](frames, period) for name in features}


def _template(padded: Array, count: int, period: float, settings: Preparation) -> Template:
    images = _average(padded, np.float32(period), settings.whole_cycles, settings.features)
    gei, features = jax.device_get(images)
    return Template(gei, count, period, features)


def of_pass(frames: np.ndarray, one: Pass, period: float, settings: Preparation) -> Template:
    kept, direction, mirrored = one
    part = np.zeros((kept[-1] + 1 - kept[0], *frames.shape[1:]), np.uint8)
    part[kept - kept[0]] = mirror(frames[kept], settings.alignment) if mirrored else frames[kept]
    return _template(pad_time(part), len(kept), period, settings)._replace(direction=direction)


def mean_of_passes(passes: list[Template], period: float) -> Template:
    """They must all face the same way."""
    counts = np.array([one.frames for one in passes], np.float32)

    def mean(images: list) -> np.ndarray:
        return np.minimum(np.tensordot(counts / counts.sum(), np.array(images), 1), 1)

    return Template(
        mean([one.gei for one in passes]),
        int(counts.sum()),
        period,
        {name: mean([one.features[name] for one in passes]) for name in passes[0].features},
        ", ".join(one.direction for one in passes if one.direction),
        tuple(passes),
        segmenter=passes[0].segmenter,
    )


def summarise(clip: Decoded, name: str, settings: Preparation, use: Frames) -> Outcome:
    """The template of a clip of frames. `name` is for reporting what was skipped."""
    if use is Frames.EVERY:
        upright, walking = aligned_frames(clip, PERIOD_SIZE, "opengait"), None
    else:
        track = track_walker(clip)
        clip, upright, walking = track.clip, track.upright, find_passes(track)
    # The period must not depend on the settings, and stretching would erase its signal.
    usual = (settings.size, settings.alignment) == (PERIOD_SIZE, "opengait")
    frames = upright if usual else aligned_frames(clip, settings.size, settings.alignment)
    seen = int(upright.any((1, 2)).sum())
    unseen = len(frames) - seen - sum(skip.total for skip in clip.skipped)
    skipped = clip.skipped + [Skip(skips.BLANK, unseen, name)] * (unseen > 0)
    if not seen:
        return Outcome(None, skipped)
    if walking and walking.passes:
        passes = [of_pass(frames, one, walking.period, settings) for one in walking.passes]
        template = mean_of_passes(passes, walking.period)
        idle = seen - template.frames
        return Outcome(template, skipped + [Skip(skips.NO_WALKING, idle, name)] * (idle > 0))
    padded = pad_time(frames)
    if walking:
        template = _template(padded, seen, np.nan, settings)
        return Outcome(template._replace(trouble=walking.trouble), skipped)
    period = float(analyse_period(padded if usual else pad_time(upright)).period)
    return Outcome(_template(padded, seen, period, settings), skipped)
