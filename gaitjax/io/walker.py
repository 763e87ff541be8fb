"""Pick out the walker in each mask of a clip, beside scenery, blobs and other people."""

from typing import NamedTuple

import numpy as np

from gaitjax.io.aligning import (
    Figures,
    aligned_frames,
    fill_their_height,
    largest_figures,
    too_small,
)
from gaitjax.io.clips import Decoded, SparseBits, pack_masks
from gaitjax.io.shapes import has_two_heads, looks_upright
from gaitjax.silhouettes.locate import WORD
from gaitjax.silhouettes.period import PERIOD_SIZE

_MOST_FIGURES = 3  # in a frame
_WORTH_A_LOOK = 0.1  # of the area of a frame's largest figure, for what is left beside it
_COMPANION = 0.5  # of the walker's height; a smaller person is too far off to be mistaken
_SCENERY_SHARE, _SCENERY_SAMPLES = 0.85, 24  # of so many frames, in which its pixels are set
_SCENERY_AREA = 0.1  # of a frame's usual foreground
_LEAST_TRAVEL = 1.0  # in heights, to be sure that what stays put is no part of the walker
_CONTACT = 0.04  # of the height: so much of the figure on the border, and some must lie beyond


class Track(NamedTuple):
    """The walker through a clip. All but `clip` have an entry for each frame."""

    clip: Decoded  # with nothing in it that could be taken for the walker
    upright: np.ndarray  # uint8, aligned for `analyse_period`; blank where there is no figure
    x: np.ndarray  # the middle, in pixels; constant if the frames were cropped to the walker
    height: np.ndarray
    cut_off: np.ndarray  # by the edge of the picture
    crowded: np.ndarray  # somebody else is in view


def track_walker(clip: Decoded) -> Track:
    """Follows the one figure that is shaped like a person and is not part of the scene."""
    if clip.frames is not None and not fill_their_height(clip.frames):
        return _in_grey_frames(clip, clip.frames)
    if clip.bits is None:
        upright = aligned_frames(clip, PERIOD_SIZE, "opengait")
        ones = np.ones(len(upright))
        return Track(clip, upright, ones, ones, ones == 0, has_two_heads(upright))
    bits = clip.bits.dense()
    if (scenery := _scenery(bits)).any():
        track = _follow(clip, bits & ~scenery)
        seen = track.upright.any(axis=(1, 2))
        if seen.any():
            way = np.ptp(np.quantile(track.x[seen], [0.05, 0.95]))
            if way > _LEAST_TRAVEL * np.median(track.height[seen]):
                return track
    return _follow(clip, bits)


def _in_grey_frames(clip: Decoded, frames: np.ndarray) -> Track:
    """Tracks in their masks, but keeps their soft edges."""
    masks = pack_masks(enumerate(frame > 127 for frame in frames), len(frames), "a clip")
    track = track_walker(masks)
    assert masks.bits is not None and track.clip.bits is not None
    if (erased := masks.bits.dense() & ~track.clip.bits.dense()).any():
        frames = frames * (_unpacked(erased)[:, : frames.shape[1], : frames.shape[2]] == 0)
    clip = clip._replace(frames=frames)
    upright = aligned_frames(clip, PERIOD_SIZE, "opengait")
    return track._replace(clip=clip, upright=upright * track.upright.any((1, 2), keepdims=True))


def _unpacked(bits: np.ndarray) -> np.ndarray:
    return np.unpackbits(bits.view(np.uint8), axis=-1, bitorder="little")


def _areas(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(axis=(-2, -1))


def _scenery(bits: np.ndarray) -> np.ndarray:
    """Packed pixels `[h, words]` that are set nearly all the time, with a rim for their flicker."""
    bits = bits[bits.any(axis=(1, 2))]
    bits = bits[:: -(-len(bits) // _SCENERY_SAMPLES)]
    counts = _unpacked(bits).sum(0, dtype=np.uint8)
    still = counts >= _SCENERY_SHARE * len(bits)
    if still.sum() < _SCENERY_AREA * np.median(_areas(bits)):
        return np.zeros_like(bits[0])
    for axis in (0, 1) * 2:
        still = still | np.roll(still, 1, axis) | np.roll(still, -1, axis)
    return np.packbits(still, axis=1, bitorder="little").view("<u4")


def _boxes(figures: Figures, shape: tuple[int, ...]) -> np.ndarray:
    """Packed masks of the figures' bounding boxes."""
    top, bottom, left, right = (np.asarray(edge)[:, None] for edge in figures.places[:4])
    rows, columns = np.arange(shape[1]), np.arange(shape[2] * WORD)
    words = np.packbits((columns >= left) & (columns < right), axis=1, bitorder="little")
    return words.view("<u4")[:, None] * ((rows >= top) & (rows < bottom))[..., None]


def _follow(clip: Decoded, bits: np.ndarray) -> Track:
    found, rest, least = [], bits, 0
    for _ in range(_MOST_FIGURES):
        found.append(largest_figures(rest, PERIOD_SIZE, "opengait"))
        boxes = _boxes(found[-1], bits.shape)
        if len(found) == 1:
            least = _WORTH_A_LOOK * _areas(bits & boxes)
        rest = rest & ~boxes
        if not (_areas(rest) > least).any():
            break

    aligned = np.array([figures.aligned for figures in found])  # [figures, time, size, size]
    top, bottom, left, right, x, _ = np.array([figures.places for figures in found]).swapaxes(0, 1)
    height, time = bottom - top, np.arange(len(bits))
    moved = (aligned != np.roll(aligned, len(bits) // 3 + 1, axis=1)).any(axis=(2, 3))
    person = looks_upright(aligned) & moved & (height > _COMPANION * height[0] / 2)
    choice = person.argmax(axis=0)  # the largest person, or else the largest figure
    others = person & (np.arange(len(found))[:, None] != choice)
    others &= height > _COMPANION * height[choice, time]
    if choice.any():
        bits = bits.copy()
        for index, figures in enumerate(found):
            bits[choice > index] &= ~_boxes(figures, bits.shape)[choice > index]

    upright, box = aligned[choice, time], np.array([top, bottom, left, right])[:, choice, time]
    x, height = x[choice, time], height[choice, time]
    upright[too_small(height)] = 0
    seen = upright.any(axis=(1, 2))
    crowded = seen & (others.any(axis=0) | has_two_heads(upright))
    clip = clip._replace(bits=SparseBits.of(bits))
    assert clip.sizes is not None
    if _cropped(box[:, seen], clip.sizes[seen]):
        ones = np.ones(len(bits))
        return Track(clip, upright, ones, ones, ones == 0, crowded)
    return Track(clip, upright, x, height, seen & _cut_off(bits, box, clip.sizes), crowded)


def _cropped(box: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether the frames were cut to fit the walker, so that their edges mean nothing."""
    fitted = box[1] - box[0] >= 0.95 * sizes[:, 0]
    return 2 * fitted.sum() >= len(fitted) or 2 * len(np.unique(sizes, axis=0)) > len(sizes)


def _cut_off(bits: np.ndarray, box: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    cut = np.zeros(len(bits), bool)
    on_border = (box[0] == 0) | (box[2] == 0) | (box[[1, 3]] == sizes.T).any(axis=0)
    for time in np.flatnonzero(on_border & (box[1] > 0)):
        top, bottom, left, right = box[:, time].astype(int)
        mask = _unpacked(bits[time])[: sizes[time, 0], : sizes[time, 1]]
        # A shadow on the floor often reaches the side of the picture long before the feet do.
        sides = mask[top : bottom - (bottom - top) // 10, [0, -1]].sum(axis=0)
        ends = mask[[0, -1], left:right].sum(axis=1)
        touched = left == 0, right == mask.shape[1], top == 0, bottom == len(mask)
        cut[time] = np.dot([*sides, *ends], touched) > _CONTACT * (bottom - top)
    return cut
