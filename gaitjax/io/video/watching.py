"""From pictures to the trails of those who pass, as a stream. Nothing here imports JAX."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from gaitjax.errors import require
from gaitjax.io.video.background import Background, Scene
from gaitjax.io.video.figures import Figure, figure_of, join_pieces
from gaitjax.io.video.pictures import Picture
from gaitjax.io.video.segmentation import find_figures, is_ghost
from gaitjax.io.video.tracking import Tracker, Trail

Segmenter = Callable[[np.ndarray], Any]
_STILL_AS_A_GHOST, _STILL_AS_SCENERY = 0.3, 25.0  # seconds
_BATCH = 8  # pictures that are decoded while others are worked on


class Moment(NamedTuple):
    """What is known after one picture."""

    time: float
    ended: list[Trail]
    settled: float  # every trail that began before this has ended
    panning: bool = False


def _read_ahead(pictures: Iterator[Picture]) -> Iterator[Picture]:
    with ThreadPoolExecutor(1) as decoder:
        coming = collections.deque(decoder.submit(list, islice(pictures, _BATCH)) for _ in range(2))
        while batch := coming.popleft().result():
            coming.append(decoder.submit(list, islice(pictures, _BATCH)))
            yield from batch


def _segmented(picture: Picture, segmenter: Segmenter) -> Iterable[Figure]:
    image, found = picture.image, np.asarray(segmenter(picture.image))
    require(
        found.shape == image.shape[:2],
        f"the segmenter must give a mask {image.shape[:2]}, not {found.shape}",
    )
    mask = (found > (0.5 if found.dtype.kind == "f" else 0)).view(np.uint8)
    return filter(
        None, (figure_of(body, image, (0, 0), 1, image.shape) for body in join_pieces(mask))
    )


def _maintain(background: Background, scene: Scene, tracker: Tracker) -> None:
    """Whatever stays still is no reason to keep the background as it was, unless it is a person."""
    people = []
    for trail in tracker.trails[:]:
        figure = trail.figures[-1]
        if (
            trail.times[-1] == scene.time
            and trail.still_for(_STILL_AS_A_GHOST)
            and is_ghost(scene, figure)
        ):
            background.take_in(scene, figure.box)
        elif figure.height > figure.right - figure.left or not trail.still_for(1):
            people += [] if trail.still_for(_STILL_AS_SCENERY) else [figure.box]
    background.remember(scene, people)


def watch(pictures: Iterator[Picture], segmenter: Segmenter | None = None) -> Iterator[Moment]:
    tracker, background, time = Tracker(), Background(), 0.0
    source = _read_ahead(pictures)
    for scene in source if segmenter else background.scenes(source):
        if isinstance(scene, float):
            yield Moment(time := scene, tracker.finish(), scene, panning=True)
            continue
        if isinstance(scene, Scene):
            figures = list(find_figures(scene, tracker.expected(scene.time)))
            ended = tracker.update(time := scene.time, figures)
            _maintain(background, scene, tracker)
        elif segmenter:
            ended = tracker.update(time := scene.time, list(_segmented(scene, segmenter)))
        yield Moment(time, ended, min(tracker.earliest, time))
    yield Moment(time, tracker.finish(), np.inf)
