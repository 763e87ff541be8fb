"""Reads a clip that is a video or a folder of photographs. Nothing here imports JAX."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gaitjax.io import images, skips
from gaitjax.io.clips import Clip, Decoded, Kind, pack_masks
from gaitjax.io.video import pictures
from gaitjax.io.video.tracking import Trail
from gaitjax.io.video.watching import Moment, Segmenter, watch

BUILT_IN = "background subtraction"
_CODEC_NOISE = 32  # grey levels; an empty mask does not come out of a lossy codec quite flat
_FRAMES_JUDGED = 8


class Footage(NamedTuple):
    trails: list[Trail]
    panned: bool
    segmenter: str

    @property
    def nbytes(self) -> int:
        return 1 + sum(figure.mask.nbytes for trail in self.trails for figure in trail.figures)


def segmenter_name(segmenter: Segmenter | None) -> str:
    if segmenter is None:
        return BUILT_IN
    named: Any = getattr(segmenter, "func", segmenter)  # a partial is known by its function
    named = named if hasattr(named, "__qualname__") else type(named)
    return f"{named.__module__}:{named.__qualname__}"


def _grey_frames(clip: Clip, skipped: skips.SkipCounts) -> Iterator[np.ndarray]:
    with pictures.opened(clip.files) as video:
        aspect = float(video.streams.video[0].sample_aspect_ratio or 1)
        for frame in pictures.decoded(video, skipped, clip.path()):
            square = frame.reformat(round(frame.width * aspect), frame.height, "gray")
            yield pictures.upright(square.to_ndarray(), frame)


def _to_mask(levels: np.ndarray) -> np.ndarray:
    return images.to_mask(levels if np.ptp(levels) > _CODEC_NOISE else np.zeros_like(levels))


def holds_masks(clip: Clip) -> bool:
    """Whether it is a video of silhouettes: two levels, of which the ground is black or white."""
    if clip.kind is not Kind.VIDEO:
        return False
    found = []
    with contextlib.closing(_grey_frames(clip, skips.SkipCounts())) as frames:  # type: ignore[type-var]
        for levels in itertools.islice(frames, 2000):
            if max(np.mean(levels[::4, ::4] < 14), np.mean(levels[::4, ::4] > 241)) < 0.5:
                return False
            if np.ptp(levels) > _CODEC_NOISE:
                found.append(not images.is_photograph(levels))
            if len(found) == _FRAMES_JUDGED:
                break
    return 2 * sum(found) >= len(found)


def moments(clip: Clip, skipped: skips.SkipCounts) -> Iterator[Moment]:
    return watch(pictures.of_clip(clip, skipped), clip.segmenter)


def decode_footage(clip: Clip) -> Decoded:
    skipped = skips.SkipCounts()

    def masks() -> Iterator[tuple[int, np.ndarray]]:
        for time, levels in enumerate(_grey_frames(clip, skipped)):
            try:
                yield time, _to_mask(levels)
            except skips.Unusable as reason:
                skipped.add(str(reason), f"{clip.path()}, frame {time}")

    if holds_masks(clip):
        with pictures.opened(clip.files) as video:
            length = sum(packet.size > 0 for packet in video.demux(video=0))
        return pack_masks(masks(), length, clip.path())._replace(skipped=list(skipped.values()))
    trails, panned = [], False
    for moment in moments(clip, skipped):
        trails += [trail for trail in moment.ended if not trail.brief]
        panned |= moment.panning
    footage = Footage(trails, panned, segmenter_name(clip.segmenter))
    return Decoded(list(skipped.values()), footage=footage)
