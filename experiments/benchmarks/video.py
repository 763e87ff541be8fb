"""Times `identify` on video beside OpenCV's MOG2, and counts the walks in rendered crossings."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import gaitjax
from gaitjax.io.dataset import Preparation
from gaitjax.io.video.rendering import Passage, render_scene
from gaitjax.io.video.walks import Walk, walks_of
from gaitjax.io.video.watching import watch

from ..console import Parser
from .timing import GAITJAX, time_process

_PEER = """
import sys, cv2
video, model = cv2.VideoCapture(sys.argv[1]), cv2.createBackgroundSubtractorMOG2()
kernel = cv2.getStructuringElement(cv2.MORPH_RECT, (3, 3))
while (frame := video.read()[1]) is not None:
    mask = cv2.threshold(model.apply(frame), 200, 255, cv2.THRESH_BINARY)[1]
    mask = cv2.morphologyEx(cv2.morphologyEx(mask, cv2.MORPH_OPEN, kernel), cv2.MORPH_CLOSE, kernel)
    cv2.connectedComponentsWithStats(mask)
"""
_OWN = 0.5  # of a walker's true mask must lie in a frame's box, and less of anybody else's


def crossing(seed: int) -> list[Passage]:
    """Two walkers who meet head on, or overtake, at various depths. A third dress alike."""
    random = np.random.default_rng(seed)
    subjects, sizes = (
        random.choice(np.arange(1, 9), 2, replace=False),
        random.uniform(0.35, 0.55, 2),
    )
    clothes = ((50, 60, 90), (40, 40, 40)) if seed % 3 == 0 else None
    rightwards, delay = bool(seed % 2), random.uniform(0, 2)
    if seed % 5 == 0:
        sizes, delay = np.array([0.3, 0.55]), random.uniform(1.2, 2)
    second = rightwards if seed % 5 == 0 else not rightwards
    return [
        Passage(int(subjects[0]), 0, rightwards, size=sizes[0], clothes=clothes),
        Passage(int(subjects[1]), delay, second, size=sizes[1], clothes=clothes),
    ]


def walkers_in_each_walk(
    passages: list[Passage], size: tuple[int, int] = (480, 270)
) -> list[set[int]]:
    """By the true masks: whoever lies mostly within any of a walk's boxes."""
    scene = list(render_scene(passages, size))
    truth = {picture.time: masks for picture, masks in scene}
    moments = watch(picture for picture, _ in scene)
    found = [one for m in moments for trail in m.ended for one in walks_of(trail, Preparation())]

    def inside(time: float, *box: float) -> list[int]:
        top, bottom, left, right = map(int, box)
        return [
            n
            for n, m in truth[time].items()
            if m[top:bottom, left:right].sum() > max(_OWN * m.sum(), 200)
        ]

    return [
        {n for box in walk.boxes for n in inside(*box)} for walk in found if isinstance(walk, Walk)
    ]


def _crossings(count: int) -> None:
    walks = [walkers_in_each_walk(crossing(seed)) for seed in range(count)]
    mixed = sum(len(walkers) != 1 for own in walks for walkers in own)
    usable = sum({walker} in own for own in walks for walker in (0, 1))
    print(
        f"{count} crossings of synthetic walkers: {sum(map(len, walks))} walks, of which {mixed} "
        f"mix people or show nobody; {usable} of {2 * count} walkers have one."
    )


def _speed(folder: Path, minutes: float) -> None:
    """Two walkers are in view nearly all the time."""
    video, gallery = folder / "720p.mp4", folder / "gallery.npz"
    starts = np.arange(0, 60 * minutes, 6).tolist()
    passages = [
        Passage(n + 1, start + n, n != index % 2)
        for index, start in enumerate(starts)
        for n in (0, 1)
    ]
    if not video.exists():
        gaitjax.synthetic_video(video, passages, (1280, 720), 30, 60 * minutes)
    gaitjax.enroll(gallery, gaitjax.synthetic_dataset(8, views=(90,)))
    ours = [time_process([*GAITJAX, "identify", gallery, video], folder) for _ in range(2)]
    peer = time_process([sys.executable, "-c", _PEER, video], folder)
    print(f"{minutes:g} min of 720p at 30 frames a second, with two synthetic walkers")
    for name, cost in zip(
        ("identify, first", "identify, again", "MOG2"), (*ours, peer), strict=True
    ):
        print(f"  {name:18}{cost.seconds:7.1f} s{cost.peak_bytes / 1e9:7.2f} GB")


def main(argv: list[str]) -> None:
    parser = Parser("gaitjax benchmark video", description=__doc__)
    parser.add_argument("--crossings", type=int, default=50, help="how many (default: 50)")
    parser.add_argument("--minutes", type=float, default=1, help="of video to time; 0 for none")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep and reuse that video")
    options = parser.parse_args(argv)
    if options.crossings:
        _crossings(options.crossings)
    if options.minutes:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := (options.keep or Path(scratch)).absolute()).mkdir(
                parents=True, exist_ok=True
            )
            _speed(folder, options.minutes)
