"""`gaitjax demo`: videos of synthetic walkers, to try enrolment with nothing to download."""

from pathlib import Path

from gaitjax.errors import require
from gaitjax.io.progress import Bar
from gaitjax.io.video.rendering import Passage, synthetic_video

from ..console import Parser

_PEOPLE, _PASSES, _SECONDS_A_PASS = 4, 4, 5.5


def main(argv: list[str]) -> None:
    parser = Parser("gaitjax demo", description="Write videos of synthetic walkers to try.")
    parser.add_argument("folder", type=Path, help="a new folder")
    folder = parser.parse_args(argv).folder.expanduser()
    require(not folder.exists(), f"{folder} exists; name a new folder")
    videos = {
        f"people/walker-{person}/to-and-fro.mp4": [
            Passage(person, _SECONDS_A_PASS * walk, walk % 2 == 1, walk) for walk in range(_PASSES)
        ]
        for person in range(1, _PEOPLE + 1)
    }
    videos["visit.mp4"] = [Passage(2, walk=9), Passage(3, 4, True, 9), Passage(_PEOPLE + 1, 9)]
    for name, passages in Bar(videos.items(), "Rendering", unit="video", leave=False, disable=None):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        synthetic_video(folder / name, passages)
    print(f"Wrote {_PEOPLE} synthetic walkers to {folder / 'people'}.")
    print(f"In {folder / 'visit.mp4'}, walker-2, walker-3 and then a stranger pass.")
