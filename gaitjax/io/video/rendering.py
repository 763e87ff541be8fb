"""The built-in walkers in a colour scene, with shadows, noise and their true masks."""

import colorsys
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import jax
import numpy as np

from gaitjax.errors import require
from gaitjax.io.video.pictures import Picture
from gaitjax.io.video.writing import write_video
from gaitjax.walkers import render_walk, sample_outfit, sample_walker, vary_walker

_POSES, _SHAPE = 64, (264, 168)  # a cycle is rendered once, at this size
_SOLES = 2.0 / 2.2  # of a rendered frame's height
_STRIDE = 0.6  # the same, for the way that one cycle covers
_PERIOD_RATE = 25  # frames a second in which walkers count their period
_HORIZON = 0.72  # where the wall meets the floor


class Passage(NamedTuple):
    """One walker's way across the scene, from the side.

    Args:
        subject: Which walker, from 1, as in `synthetic_dataset`.
        start: When they step into view, in seconds. Before 0, the video opens with them in it.
        rightwards: Which way they go.
        walk: Which of their walks, each a little different.
        size: Their height, as a share of the picture's, roughly.
        pause: Seconds for which they stand in the middle.
        clothes: RGB of the top and of the trousers; by default their own.
    """

    subject: int
    start: float = 0.0
    rightwards: bool = False
    walk: int = 0
    size: float = 0.5
    pause: float = 0.0
    clothes: tuple[tuple[int, int, int], tuple[int, int, int]] | None = None


@functools.lru_cache(maxsize=8)
def _cycle(subject: int, walk: int) -> tuple[np.ndarray, float]:
    person, wardrobe, walks = jax.random.split(jax.random.fold_in(jax.random.key(0), subject), 3)
    walker = vary_walker(jax.random.fold_in(walks, walk), sample_walker(person))
    times = walker.period * np.arange(_POSES, dtype=np.float32) / _POSES
    masks = render_walk(walks, walker, sample_outfit(wardrobe), 90.0, times, 0.0, _SHAPE)
    return np.asarray(masks, np.uint8) * 255, float(walker.period) / _PERIOD_RATE


def _room(width: int, height: int, random: np.random.Generator) -> np.ndarray:
    room = np.empty((height, width, 3), np.float32)
    horizon = round(_HORIZON * height)
    room[:horizon], room[horizon:] = (188, 180, 164), (128, 112, 96)
    for left in np.linspace(0.05, 0.85, 5) + random.uniform(0, 0.05, 5):
        top, colour = random.uniform(0.08, 0.4), random.uniform(70, 220, 3)
        corners = (
            (round(x * width) for x in (left, left + 0.08)),
            (round(y * height) for y in (top, top + 0.14)),
        )
        room[slice(*corners[1]), slice(*corners[0])] = colour
    for cells, strength in ((6, 5), (90, 3)):
        blotches = random.normal(0, strength, (cells, 2 * cells)).astype(np.float32)
        room += cv2.resize(blotches, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]
    return cv2.GaussianBlur(room.clip(0, 255).astype(np.uint8), (3, 3), 0)


class _Actor:
    def __init__(self, passage: Passage, width: int, height: int) -> None:
        self.passage, self._size = passage, (width, height)
        self._poses, self._period = _cycle(passage.subject, passage.walk)
        self._rows = passage.size * height * 1.3
        self._speed, self._margin = _STRIDE * self._rows / self._period, 0.25 * self._rows
        self._crossing = (width + 2 * self._margin) / self._speed
        self.end = passage.start + self._crossing + passage.pause
        hue = passage.subject * 0.382 % 1
        own = (
            np.multiply(colorsys.hsv_to_rgb(h % 1, 0.6, v), 255)
            for h, v in ((hue, 0.6), (hue + 0.5, 0.25))
        )
        top, trousers = passage.clothes or own
        self._dress = np.array([(150, 100, 80), top, trousers], np.float32)

    def draw(self, time: float, image: np.ndarray) -> np.ndarray:
        """Returns the true mask."""
        (width, height), passage, rows = self._size, self.passage, self._rows
        walked = time - passage.start
        walked -= np.clip(walked - self._crossing / 2, 0, passage.pause)
        pose = self._poses[round(walked / self._period * _POSES) % _POSES]
        x, scale = self._speed * walked - self._margin, rows / _SHAPE[0]
        x, way = (x, -1) if passage.rightwards else (width - x, 1)
        floor = (_HORIZON + 0.4 * passage.size) * height
        left, right = (int(np.clip(x + reach * rows, 0, width)) for reach in (-0.5, 0.9))
        mask, region = np.zeros((height, width), bool), image[:, left:right]
        if not region.size:
            return mask
        pose = cv2.blur(pose, (max(round(1 / scale), 1),) * 2)

        def placed(
            shift: float, squash: float = 1, slant: float = 0, soft: float = 0
        ) -> np.ndarray:
            down, lean = scale * squash, -scale * slant
            across = (
                x - left + shift * rows - way * scale * _SHAPE[1] / 2 - lean * _SOLES * _SHAPE[0]
            )
            matrix = np.array(
                [[way * scale, lean, across], [0, down, floor - down * _SOLES * _SHAPE[0]]]
            )
            cover = cv2.warpAffine(pose, matrix, region.shape[1::-1])
            return cv2.blur(cover, (int(soft * rows) + 1,) * 2) / np.float32(255)

        body, on_wall = placed(0), np.arange(height)[:, None] < _HORIZON * height
        shade = 1 - 0.35 * placed(0, 0.07, 0.6, 0.01) - 0.2 * placed(0.2, soft=0.1) * on_wall
        crown = floor - (_SOLES - pose.any(axis=1).argmax() / _SHAPE[0]) * rows
        dress = self._dress[np.digitize((np.arange(height) - crown) / (floor - crown), (0.13, 0.5))]
        lit = region * (shade * (1 - body))[..., None].astype(np.float32)
        region[:] = lit + dress[:, None] * body[..., None]
        mask[:, left:right] = body > 0.5
        return mask


def render_scene(
    passages: Sequence[Passage],
    size: tuple[int, int] = (640, 360),
    rate: float = 25,
    seconds: float | None = None,
    shake: float = 0.0,
) -> Iterator[tuple[Picture, dict[int, np.ndarray]]]:
    """The frames of `synthetic_video`, with the true mask of each passage under way."""
    random, (width, height) = np.random.default_rng(0), size
    room, grain = (
        _room(width, height, random),
        random.normal(128, 2, (height + 64, width, 3)).round().astype(np.uint8),
    )
    actors = sorted(
        enumerate(_Actor(passage, *size) for passage in passages), key=lambda a: a[1].passage.size
    )
    seconds = seconds or max((actor.end for _, actor in actors), default=3.0)
    for time in (np.arange(round(seconds * rate)) / rate).tolist():
        image = room.copy()
        masks = {n: a.draw(time, image) for n, a in actors if a.passage.start <= time < a.end}
        if shake:
            offset = shake * np.sin(time * np.array([7.0, 11.0]))
            image = cv2.warpAffine(
                image, np.column_stack([np.eye(2), offset]), size, borderMode=cv2.BORDER_REFLECT
            )
        # Automatic exposure and white balance.
        gains = (1 + 0.08 * np.sin(0.9 * time)) * (
            1 + 0.03 * np.sin(0.5 * time) * np.array([1, 0, -1])
        )
        image = cv2.LUT(
            image, (np.arange(256)[:, None, None] * gains).round().clip(0, 255).astype(np.uint8)
        )
        noise = grain[random.integers(64) :][:height]
        yield Picture(time, cv2.addWeighted(image, 1, noise, 1, -128)), masks


def synthetic_video(
    path: str | Path,
    passages: Sequence[Passage],
    size: tuple[int, int] = (640, 360),
    rate: float = 25,
    seconds: float | None = None,
    shake: float = 0.0,
) -> None:
    """Writes an MP4 of synthetic walkers in a room, with shadows, noise and changing exposure.

    Args:
        path: The file, which is replaced if it exists.
        passages: Who crosses the room, and when.
        size: Width and height in pixels.
        rate: Frames a second.
        seconds: How long it is; by default until the last walker has left.
        shake: How many pixels the camera sways by.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     synthetic_video(f"{folder}/two.mp4", [Passage(1), Passage(2)], seconds=1)
    ...     Path(folder, "two.mp4").exists()
    True
    """
    require(
        min(size) >= 16 and 1 <= rate <= 1000,
        "a video needs 16 pixels a side, and 1 to 1,000 frames a second",
    )
    frames = render_scene(passages, size, rate, seconds, shake)
    write_video(Path(path).expanduser(), (picture for picture, _ in frames), rate)
