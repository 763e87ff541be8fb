"""Frames of a video or a folder of photographs: upright, square-pixelled and of a handy size."""

import contextlib
import io
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import av.filter
import numpy as np
from PIL import Image

from gaitjax.errors import InputError, require
from gaitjax.io import images, skips
from gaitjax.io.clips import Clip, Kind
from gaitjax.io.frames import ImageSequence
from gaitjax.io.listing import Folder

# Left to itself, FFmpeg also takes playlists, and opens whatever they name.
_CONTAINERS = {
    "format_whitelist": "mov,avi,matroska,mpeg,mpegts,asf,gif,flv,h264,hevc",
    "protocol_whitelist": "file",
}
_WORKING_PIXELS = 520_000  # a quarter of full HD; a template has only 64 rows
_MOST_PIXELS = 2**26  # twice an 8K frame
_SHORTEST_INTERVAL = 1 / 33  # seconds; frames that come sooner add nothing
USUAL_RATE = 25  # frames a second, where the source does not say


class Picture(NamedTuple):
    time: float  # seconds from the first
    image: np.ndarray  # [height, width, 3] uint8 RGB


def _working_size(width: float, height: float) -> tuple[int, int]:
    factor = math.ceil(math.sqrt(width * height / _WORKING_PIXELS))
    return max(round(width / factor), 1), max(round(height / factor), 1)


@contextlib.contextmanager
def opened(files: Folder) -> Iterator[Any]:
    """The first of `files` as a container that has a picture."""
    name = files.path(0)
    source = (
        io.BytesIO(files.read(0))
        if files.spans is not None
        else str(Path(files.location, files.names[0]).absolute())
    )
    try:
        with av.open(source, options=_CONTAINERS) as video:
            require(video.streams.video, f"{name} has no picture")
            codec = video.streams.video[0].codec_context
            require(codec is not None, f"cannot read the video {name}: its codec is unknown")
            require(codec.width * codec.height <= _MOST_PIXELS, f"{name} is larger than 8K video")
            yield video
    except av.FFmpegError as error:
        raise InputError(f"cannot read the video {name}: {error.strerror}") from error


def upright(image: np.ndarray, frame: Any) -> np.ndarray:
    """As the frame's display matrix says, which may turn and mirror it."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return image
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    if abs(b) > abs(a):
        image, a, d = image.swapaxes(0, 1), c, b
    return np.ascontiguousarray(image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])


def decoded(video: Any, skipped: skips.SkipCounts, name: str) -> Iterator[Any]:
    """A recording that was cut short or has a bad patch gives the frames that it has."""
    stream = video.streams.video[0]
    stream.codec_context.thread_type = "AUTO"
    for packet in video.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            skipped.add(skips.DAMAGED_FRAMES, name)


def _progressive(frames: Iterable[Any]) -> Iterator[Any]:
    graph = None
    for frame in frames:
        if graph is None and frame.interlaced_frame:
            graph = av.filter.Graph()
            size = {"width": frame.width, "height": frame.height, "format": frame.format}
            source = graph.add_buffer(**size, time_base=frame.time_base)
            graph.link_nodes(source, graph.add("yadif"), graph.add("buffersink")).configure()
        if graph is None:
            yield frame
            continue
        graph.push(frame)
        with contextlib.suppress(av.BlockingIOError):  # it waits for the frame after
            yield graph.pull()


def of_video(files: Folder, skipped: skips.SkipCounts) -> Iterator[Picture]:
    with opened(files) as video:
        stream, scaler = video.streams.video[0], av.video.reformatter.VideoReformatter()
        interval = 1 / float(stream.guessed_rate or USUAL_RATE)
        size, time, before, due = None, -interval, None, -math.inf
        for frame in _progressive(decoded(video, skipped, files.path(0))):
            # Steps, since clocks may be missing, or start again where files were joined.
            step = 0 if None in (before, frame.time) else frame.time - before
            time, before = time + (step if step > 0 else interval), frame.time
            if time < due:
                continue
            due = time + _SHORTEST_INTERVAL
            size = size or _working_size(
                frame.width * float(stream.sample_aspect_ratio or 1), frame.height
            )
            scaled = scaler.reformat(frame, *size, "rgb24", interpolation="AREA", threads=1)
            yield Picture(time, np.ascontiguousarray(upright(scaled.to_ndarray(), frame)))


def _of_photographs(frames: ImageSequence, skipped: skips.SkipCounts) -> Iterator[Picture]:
    size = None
    for number in range(len(frames)):
        try:
            image = images.as_photograph(frames.page(number))
        except skips.Unusable as reason:
            skipped.add(str(reason), frames.name(number))
            continue
        size = size or _working_size(*image.size)
        yield Picture(number / USUAL_RATE, np.asarray(image.resize(size, Image.Resampling.BOX)))


def of_clip(clip: Clip, skipped: skips.SkipCounts) -> Iterator[Picture]:
    if clip.kind is Kind.VIDEO:
        return of_video(clip.files, skipped)
    return _of_photographs(clip.sequence(), skipped)


def duration(files: Folder) -> float | None:
    with opened(files) as video:
        return video.duration and video.duration / av.time_base
