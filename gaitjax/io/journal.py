"""Keep each finished clip on disk, so that a killed or repeated preparation skips it."""

import json
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from gaitjax.io.atomic import write_atomically
from gaitjax.io.dataset import Skip
from gaitjax.io.template import Outcome, Template


class Journal:
    """A folder with one file a clip: a checksum, a line of JSON, then float32 images."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder

    def write(self, stamp: str, outcome: Outcome) -> None:
        template, skipped = outcome
        numbers, pixels = None, b""
        if template is not None:
            channels = {name: len(images) for name, images in template.features.items()}
            numbers = [
                template.frames,
                template.period,
                len(template.gei),
                channels,
                template.segmenter,
            ]
            images = [template.gei, *template.features.values()]
            pixels = b"".join(image.astype("<f4").tobytes() for image in images)
        record = json.dumps([skipped, numbers]).encode() + b"\n" + pixels
        with write_atomically(self._folder / stamp, durable=False) as stream:
            stream.write(zlib.crc32(record).to_bytes(4) + record)

    def read(self, stamp: str) -> Outcome | None:
        """None if the clip is not done, or a power cut damaged its record."""
        file = self._folder / stamp
        stored = file.read_bytes() if file.exists() else b""
        if len(stored) <= 4 or stored[:4] != zlib.crc32(stored[4:]).to_bytes(4):
            return None
        header, _, pixels = stored[4:].partition(b"\n")
        skipped, numbers = json.loads(header)
        template = None
        if numbers:
            frames, period, size, channels, segmenter = numbers
            images = np.frombuffer(pixels, "<f4").reshape(-1, size, size)
            gei, *features = np.split(images, np.cumsum([1, *channels.values()])[:-1])
            template = Template(
                gei[0],
                frames,
                period,
                dict(zip(channels, features, strict=True)),
                segmenter=segmenter,
            )
        return Outcome(template, [Skip(*skip) for skip in skipped])

    def keep_only(self, stamps: Iterable[str]) -> None:
        """Forget clips that have since been changed or removed."""
        for name in {file.name for file in self._folder.iterdir()} - set(stamps):
            (self._folder / name).unlink()
