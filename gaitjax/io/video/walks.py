"""From a trail to its walks: the passes in which one whole person is walking."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from gaitjax.io.aligning import aligned_frames
from gaitjax.io.clips import pack_masks
from gaitjax.io.dataset import Preparation
from gaitjax.io.passes import find_passes, running
from gaitjax.io.shapes import has_two_heads, looks_upright
from gaitjax.io.summarise import of_pass
from gaitjax.io.template import Template, Trouble
from gaitjax.io.video.figures import Figure
from gaitjax.io.video.tracking import Trail
from gaitjax.io.walker import Track
from gaitjax.silhouettes.period import PERIOD_SIZE

LEAST_HEIGHT = 32  # pixels
_CANVAS, _ROWS = (
    (120, 160),
    112,
)  # each mask is scaled to so many rows, so that one size is compiled
_TRUNK, _VOTES, _VOTERS = 0.4, 3, 7  # above this height, a pixel needs so many of so many frames
_ASTRAY, _FOOTLESS = 0.05, 0.1  # of the height


class Walk(NamedTuple):
    """One pass of one person through a video.

    Args:
        start: Of its first frame that was used, in seconds.
        end: Of its last.
        person: A number that the passes of an unbroken track share.
        template: What its frames come to.
        masks: `[time, 120, 160]`, centred on the walker; blank for a frame that was left out.
        boxes: `[frames, 5]`: the time, and the walker's top, bottom, left and right in the picture.
        in_view: From when to when that track was in view.
        colours: `[bands, 3]`, the walker's own, from the head down.
    """

    start: float
    end: float
    person: int
    template: Template
    masks: np.ndarray
    boxes: np.ndarray
    in_view: tuple[float, float]
    colours: np.ndarray


class LeftOut(NamedTuple):
    start: float
    end: float
    trouble: Trouble
    height: float = 0  # in pixels, if it is shaped like a person


def _usual_rows(figures: list[Figure]) -> np.ndarray:
    """[frames, 2]: each one's top and bottom, or its neighbours' where it went astray."""
    rows = np.array([figure[:2] for figure in figures], float)
    # More often something is missing than added.
    usual = [
        running(functools.partial(np.quantile, q=q), own, 21)
        for q, own in zip((0.35, 0.65), rows.T, strict=True)
    ]
    astray = abs(rows - np.transpose(usual)) > _ASTRAY * (usual[1] - usual[0])[:, None]
    return np.where(astray, np.transpose(usual), rows)


def _on_canvas(figure: Figure, top: float, bottom: float) -> np.ndarray:
    zoom, margin = _ROWS / max(bottom - top, 1), (_CANVAS[0] - _ROWS) // 2
    scale = zoom * figure.height / len(figure.mask)
    shift = np.array(
        [_CANVAS[1] / 2 + zoom * (figure.left - figure.x), margin + zoom * (figure.top - top)]
    )
    matrix = np.column_stack([scale * np.eye(2), shift + (scale - 1) / 2])
    mask = cv2.warpAffine(figure.mask * 255, matrix, _CANVAS[::-1]) > 127
    mask[:margin] = mask[-margin:] = False
    return mask


def _is_a_slab(masks: np.ndarray) -> bool:
    """As wide at the head and at the shins as in the middle, in nearly every frame: a door."""
    head, middle, shins = (masks[:, row].sum(axis=1) + 1 for row in (12, 55, 100))
    return bool(
        np.mean((abs(np.log(head / middle)) < 0.12) & (abs(np.log(shins / middle)) < 0.12)) > 0.6
    )


def _steady_trunks(masks: np.ndarray) -> np.ndarray:
    """Head and trunk hardly change from frame to frame, while what is behind them does."""
    rows = round(_TRUNK * _CANVAS[0])
    upper = masks[:, :rows].reshape(len(masks), -1).view(np.uint8) * np.uint8(200)
    votes = cv2.blur(upper, (1, _VOTERS)).reshape(len(masks), rows, -1)
    masks[:, :rows] = votes > 200 * _VOTES / _VOTERS - 1
    return masks


def walks_of(
    trail: Trail, settings: Preparation, segmenter: str = ""
) -> list[Walk] | list[LeftOut]:
    times, figures = np.array(trail.times), trail.figures
    span, heights = (trail.times[0], trail.times[-1]), np.array([f.height for f in figures])
    if trail.brief:
        return []
    slim = np.median([f.height / (f.right - f.left) for f in figures]) > 1.1
    height = float(np.quantile(heights, 0.75))
    if trail.mixed or not slim or height < LEAST_HEIGHT:
        travels = np.ptp([f.x for f in figures]) > height
        small = Trouble.TOO_SMALL if slim and travels else Trouble.NOT_WALKING
        return [LeftOut(*span, Trouble.OVERLAP, height) if trail.mixed else LeftOut(*span, small)]

    # On an even clock, whatever the video's was.
    ticks = np.concatenate(
        [[0], np.maximum(np.diff(times) / np.quantile(np.diff(times), 0.4), 1).round().cumsum()]
    ).astype(int)
    masks = np.zeros((ticks[-1] + 1, *_CANVAS), bool)
    rows = _usual_rows(figures)
    heights = rows[:, 1] - rows[:, 0]
    masks[ticks] = list(map(_on_canvas, figures, *rows.T))
    if _is_a_slab(masks[ticks]):
        return [LeftOut(*span, Trouble.NOT_WALKING)]
    masks[ticks] = _steady_trunks(masks[ticks])
    clip = pack_masks(enumerate(masks), len(masks), "a track")
    upright = aligned_frames(clip, PERIOD_SIZE, "opengait")

    def on_clock(values: object) -> np.ndarray:
        spread = np.zeros(len(masks), np.asarray(values).dtype)
        spread[ticks] = values
        return spread

    cut_off, shaped = on_clock([f.cut_off for f in figures]), looks_upright(upright)
    whole = upright.any(axis=(1, 2)) & ~cut_off
    if whole.sum() > 8 and shaped[whole].mean() < 0.5:
        return [LeftOut(*span, Trouble.NOT_WALKING)]
    footless = rows[:, 1] - [figure.bottom for figure in figures] > _FOOTLESS * heights
    unfit = footless | (heights < LEAST_HEIGHT) | np.array([figure.touching for figure in figures])
    upright[~cut_off & (on_clock(unfit) | ~shaped)] = 0
    crowded = has_two_heads(upright) & ~cut_off
    walking = find_passes(
        Track(clip, upright, on_clock([f.x for f in figures]), on_clock(heights), cut_off, crowded)
    )
    if walking.trouble:
        return [LeftOut(*span, walking.trouble, height * (whole.sum() > 8))]

    usual = (settings.size, settings.alignment) == (PERIOD_SIZE, "opengait")
    frames = upright if usual else aligned_frames(clip, settings.size, settings.alignment)
    boxes, walks = np.column_stack([times, [f[:4] for f in figures]]), []
    for one in walking.passes:
        used, (first, last) = np.searchsorted(ticks, one.frames), one.frames[[0, -1]]
        own = (
            masks[first : last + 1] & np.isin(np.arange(first, last + 1), one.frames)[:, None, None]
        )
        template = of_pass(frames, one._replace(mirrored=False), walking.period, settings)
        template = template._replace(segmenter=segmenter)
        colours = np.median([figures[n].colours for n in used], axis=0)
        start, end = times[used[[0, -1]]].tolist()
        walks.append(Walk(start, end, trail.person, template, own, boxes[used], span, colours))
    return walks
