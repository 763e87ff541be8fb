"""Read a silhouette video as if it were a folder of frames."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gaitjax.errors import InputError
from gaitjax.io import pipeline, skips
from gaitjax.io.clips import Clip, Kind, decode
from gaitjax.io.dataset import Preparation
from gaitjax.io.listing import Folder
from gaitjax.io.template import Frames, Template

VIDEO = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".gif")
# Left to itself, FFmpeg also takes playlists, and opens whatever they name.
_CONTAINERS = {"format_whitelist": "mov,avi,matroska,mpeg,asf,gif"}
_CODEC_NOISE = 32  # grey levels; an empty scene does not come out of a lossy codec quite flat
_DEFAULTS = Preparation()


class _Pictures(Folder):
    """Hands over a video's frames as image files. They must be read in order."""

    images: Iterator[bytes]

    def read(self, index: int) -> bytes:
        return next(self.images, b"")


def _as_image(frame: Any) -> bytes:
    levels = np.rot90(frame.to_ndarray(format="gray"), round(frame.rotation / 90))
    image = Image.fromarray(levels if np.ptp(levels) > _CODEC_NOISE else np.zeros_like(levels))
    image.save(encoded := io.BytesIO(), "PPM")
    return encoded.getvalue()


def load_video(path: Path, settings: Preparation = _DEFAULTS) -> Template:
    """The template of a video of one walker's silhouettes, such as `load_clip` gives for frames."""
    import av  # late, as most clips are no videos

    try:
        with av.open(str(path.absolute()), options=_CONTAINERS) as video:
            if not video.streams.video:
                raise InputError(f"{path} has no picture")
            length = sum(packet.size > 0 for packet in video.demux(video=0))
        with av.open(str(path.absolute()), options=_CONTAINERS) as video:
            frames = _Pictures((path.name,), [f"frame {n}" for n in range(length)], "", None, "")
            frames.images = map(_as_image, video.decode(video=0))
            clip = Clip(Kind.FRAMES, frames.parts, frames)
            decoded = decode(clip, settings.size)
    except av.FFmpegError as error:
        raise InputError(f"cannot read the video {path}: {error.strerror}") from error
    template, left_out = pipeline.finish(clip, decoded, settings, Frames.WALKING)
    if template is None:
        raise pipeline.nothing_usable(
            path, skips.SkipCounts({skip.reason: skip for skip in left_out})
        )
    return template
