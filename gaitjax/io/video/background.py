"""The empty scene behind each frame, from a few seconds before and after it."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from gaitjax.io.video.pictures import Picture
from gaitjax.io.video.steadying import Landmarks, coarse, exposure, steadied, travel

_LOOK_AHEAD, _BYTES_AHEAD = 10.0, 240_000_000  # seconds, unless they take more memory than this
_BLOCK = 4.0  # seconds from one background to the next
_FIRST_SAMPLES, _SAMPLES_AHEAD, _SAMPLES_BEHIND = 21, 6, 9
_SAMPLE_INTERVAL = 1.0  # seconds, behind
_PANNING = 0.12  # of the diagonal within a block; less is shake, and is undone
_CHANGED = 0.4  # of the picture; then this is another scene, or another light


class Scene(NamedTuple):
    """One frame, steadied, with the empty scene at its exposure."""

    time: float
    image: np.ndarray
    small: np.ndarray  # the same, coarse
    small_background: np.ndarray
    plain: np.ndarray  # the whole background, which only `table` takes to this exposure
    table: np.ndarray

    def background(self, box: tuple[slice, slice]) -> np.ndarray:
        return cv2.LUT(self.plain[box], self.table)


def _median(samples: list[np.ndarray]) -> np.ndarray:
    """By exchanges of whole images, which is twenty times quicker than `np.median`."""
    samples = list(samples)
    for last in range(len(samples) - 1, len(samples) // 2 - 1, -1):
        for i in range(last):
            pair = samples[i], samples[i + 1]
            samples[i], samples[i + 1] = cv2.min(*pair), cv2.max(*pair)
    return samples[len(samples) // 2]


def _spread(pictures: list[Picture], count: int) -> list[np.ndarray]:
    return [
        pictures[n].image for n in np.unique(np.linspace(0, len(pictures) - 1, count).astype(int))
    ]


class Background:
    """The median of frames to come, and of past ones from which the people were taken out."""

    def __init__(self) -> None:
        self._past: deque[np.ndarray] = deque(maxlen=_SAMPLES_BEHIND)
        self._sampled = -np.inf
        self._image: Any = None

    def scenes(self, pictures: Iterable[Picture]) -> Iterator[Scene | float]:
        """A scene for each picture, or only its time while the camera pans."""
        source, ahead, until, panning, built = iter(pictures), deque[Picture](), -np.inf, False, 0.0
        while True:
            while not ahead or (
                ahead[-1].time - ahead[0].time < _LOOK_AHEAD
                and len(ahead) * ahead[0].image.nbytes < _BYTES_AHEAD
            ):
                if (following := next(source, None)) is None:
                    break
                ahead.append(following)
            if not ahead:
                return
            if (time := ahead[0].time) >= until:
                # The last seconds are too few to tell a background, so they keep the one before.
                last = ahead[-1].time - time < 1.5 * _BLOCK
                block = [one for one in ahead if last or one.time < time + _BLOCK]
                until, built = block[-1].time + 1e-6, time
                panning = travel(list(map(coarse, _spread(block, 13)))) > _PANNING
                if panning:
                    self._forget()
                else:
                    self._rebuild(list(ahead))
            if panning:
                yield ahead.popleft().time
                continue
            scene = self._scene(ahead[0])
            differing = cv2.absdiff(scene.small[::4, ::4], scene.small_background[::4, ::4]) > 30
            if differing.mean() > _CHANGED and time > built + 1:
                self._forget()
                until = -np.inf
                continue
            ahead.popleft()
            yield scene

    def _forget(self) -> None:
        self._past.clear()
        self._image = None

    def _rebuild(self, ahead: list[Picture]) -> None:
        samples = _spread(ahead, _SAMPLES_AHEAD if self._past else _FIRST_SAMPLES)
        now, usual = samples[0], sorted(samples, key=cv2.mean)[len(samples) // 2]
        # A video that fades in has no exposure to go by at its start.
        lit = now if cv2.mean(now)[0] > cv2.mean(usual)[0] / 2 else usual
        # The past must outvote somebody who stands in all that is to come.
        lacking = [self._image] * max(_SAMPLES_AHEAD + 1 - len(self._past), 0) * bool(self._past)

        def alike(images: Iterable[np.ndarray]) -> list[np.ndarray]:
            return [cv2.LUT(image, exposure(image, lit)) for image in images]

        samples, past = alike(samples), alike([*self._past, *lacking])
        if self._image is None:
            self._use(_median(samples))
        # Shake blurs the first median, which still serves to line the samples up.
        for _ in range(1 if past else 2):
            behind = alike([self._image])[0]
            lined_up = [steadied(x, self._landmarks.leap(coarse(x)), behind) for x in samples]
            self._use(_median(past + lined_up))
        self._landmarks.leap(coarse(now))

    def _use(self, image: np.ndarray) -> None:
        self._image, self._small = image, coarse(image)
        self._landmarks = Landmarks(self._small)

    def _scene(self, picture: Picture) -> Scene:
        assert self._image is not None
        image, small = picture.image, coarse(picture.image)
        motion, table = self._landmarks.motion(small), exposure(self._small, small)
        if motion is not None:
            small = coarse(image := steadied(image, motion, cv2.LUT(self._image, table)))
        return Scene(picture.time, image, small, cv2.LUT(self._small, table), self._image, table)

    def remember(self, scene: Scene, people: Iterable[tuple[slice, slice]]) -> None:
        """Keeps a sample now and then. Without the `people` in it, they may stand for long."""
        if scene.time >= self._sampled + _SAMPLE_INTERVAL:
            sample, self._sampled = scene.image.copy(), scene.time
            for box in people:
                sample[box] = scene.background(box)
            self._past.append(sample)

    def take_in(self, scene: Scene, box: tuple[slice, slice]) -> None:
        """What a box shows now is the scene: somebody who was taken for a part of it has left."""
        assert self._image is not None
        for image in itertools.chain([self._image], self._past):
            image[box] = cv2.LUT(scene.image[box], exposure(scene.image, image))
        self._small = coarse(self._image)
