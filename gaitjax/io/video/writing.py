"""Writes videos."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gaitjax.io import skips
from gaitjax.io.atomic import write_atomically
from gaitjax.io.clips import Clip
from gaitjax.io.video import pictures
from gaitjax.io.video.pictures import Picture

_TICK = Fraction(1, 6000)
_NAMED, _UNKNOWN = (0, 150, 60), (110, 110, 110)
_LONGEST_GAP = 0.2  # seconds for which a box stays after a frame that was used


def write_video(path: Path, frames: Iterable[Picture], rate: float = 30) -> None:
    """As H.264 in MP4, atomically, and for its owner's eyes only."""
    with (
        write_atomically(path) as file,
        contextlib.closing(av.open(file, "w", format="mp4")) as video,
    ):
        first, rest = itertools.tee(frames)
        height, width = (length // 2 * 2 for length in next(first).image.shape[:2])
        del first
        stream = video.add_stream("h264", round(rate), options={"crf": "21", "preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = width, height
        stream.codec_context.time_base = _TICK
        for time, image in rest:
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(image[:height, :width]), "rgb24"
            )
            frame.pts, frame.time_base = round(time / _TICK), _TICK
            video.mux(stream.encode(frame))
        video.mux(stream.encode())


def with_names(clip: Clip, walks: Sequence[tuple[np.ndarray, str | None]]) -> Iterator[Picture]:
    """The clip's pictures, with a box and a name for each walk's `boxes` and identity."""
    starts, ends = (np.array([boxes[row, 0] for boxes, _ in walks]) for row in (0, -1))
    font = ImageFont.load_default(16)
    for time, pixels in pictures.of_clip(clip, skips.SkipCounts()):
        draw = ImageDraw.Draw(image := Image.fromarray(pixels))
        for boxes, name in (
            walks[n] for n in np.flatnonzero((starts <= time) & (time <= ends)).tolist()
        ):
            seen, top, bottom, left, right = boxes[np.searchsorted(boxes[:, 0], time, "right") - 1]
            if time - seen <= _LONGEST_GAP:
                colour, corner, text = (
                    _NAMED if name else _UNKNOWN,
                    (left, max(top - 20, 0)),
                    name or "unknown",
                )
                draw.rectangle((left, top, right, bottom), outline=colour, width=2)
                draw.rectangle(draw.textbbox(corner, f" {text} ", font), colour)
                draw.text(corner, f" {text} ", "white", font)
        yield Picture(time, np.asarray(image))
