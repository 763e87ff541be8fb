"""Rank-1 of `robust` from real video: KTH's walks, and CASIA-B's colour walks against its GEIs."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import gaitjax
from gaitjax.errors import InputError
from gaitjax.io.video.walks import Walk

from ..console import Parser

_RATE = 25  # of KTH's videos
_DAMAGED = ("002", "005")  # whose official masks are
_ENROLLED = ("nm-01", "nm-02", "nm-03", "nm-04")
Walks = dict[str, list[np.ndarray]]  # each person's templates


def _named(gallery: Walks, probes: Walks) -> dict[str, list[bool]]:
    grid = np.zeros((len(gallery), 1, 4, 64, 64), np.float32)
    for own, templates in zip(grid, gallery.values(), strict=True):
        own[0, : len(templates)] = np.reshape(templates, (-1, 64, 64))
    model, names = gaitjax.fit_robust(grid), list(gallery)
    return {
        p: [names[gaitjax.robust_errors(model, x).argmin()] == p for x in own]
        for p, own in probes.items()
    }


def _casia_b(folder: Path, geis: str) -> None:
    data, gallery, probes = gaitjax.load_dataset(geis), defaultdict(list), defaultdict(list)
    for row in np.flatnonzero((data.view == 90) & np.isin(data.sequence, _ENROLLED)):
        gallery[data.subject[row]].append(data.templates[row])
    for video in sorted(folder.glob("???-??-??-090.*")):
        if video.name[:3] not in _DAMAGED and video.name[4:9] not in _ENROLLED:
            probes[video.name[:3]].append(gaitjax.load_clip(video).gei)
    hits = [hit for own in _named(gallery, probes).values() for hit in own]
    print(
        f"CASIA-B: {sum(hits)} of {len(hits)} colour probes rank first among {len(gallery)} people"
    )


def kth_walks(folder: Path) -> Iterator[tuple[str, str, list[Walk]]]:
    """Each video's person, scene and walks. Scene d2 varies the scale, and is left out."""
    for video in sorted(folder.glob("person*_d[134]*")):
        person, scene = re.findall(r"person(\d\d)_walking_(d\d)", video.name)[0]
        try:
            walks = list(gaitjax.find_walks(video))
        except InputError:
            walks = []
        yield person, scene, walks


def _kth(folder: Path, listed: Path) -> None:
    passes, found = defaultdict(list), dict[tuple[str, str], list[list[Walk]]]()
    for row in csv.DictReader(listed.read_text().splitlines()):
        passes[row["video"]].append([int(row[f"{end}_frame"]) / _RATE for end in ("first", "last")])
    for person, scene, walks in kth_walks(folder):
        name = f"person{person}_walking_{scene}"
        found[person, scene] = [
            [w for w in walks if a <= (w.start + w.end) / 2 <= b] for a, b in passes[name]
        ]

    def of(scene: str, keep: Callable[[int, str], bool] = lambda *_: True) -> Walks:
        return {
            person: [
                own[0].template.gei
                for n, own in enumerate(found[person, scene])
                if own and keep(n, own[0].template.direction)
            ]
            for person, its_scene in found
            if its_scene == scene
        }

    halves = of("d1", lambda n, _: n < 2), of("d1", lambda n, _: n >= 2)
    ways = of("d1", lambda _, way: way == "left"), of("d1", lambda _, way: way == "right")
    one_way = [{person: own[:1] for person, own in way.items()} for way in ways]
    measures = {
        "passes that give one walk": [
            {p: [len(own) == 1 for own in found[p, s]]} for p, s in found
        ],
        "within d1, two passes enrolled": [_named(*halves), _named(*halves[::-1])],
        "one pass enrolled, probed the other way": [
            _named(one_way[0], ways[1]),
            _named(one_way[1], ways[0]),
        ],
        "other clothes (d1 enrolled, d3 probed)": [_named(of("d1"), of("d3"))],
        "other light and place (d1, d4)": [_named(of("d1"), of("d4"))],
    }
    print(f"{'KTH, %':42}{'all':>14}{'persons 13-25':>16}")
    for name, parts in measures.items():
        groups = (
            [hit for part in parts for p, own in part.items() if p > first for hit in own]
            for first in ("", "12")
        )
        print(f"{name:42}" + "".join(f"{100 * np.mean(g):8.1f} of {len(g):3}" for g in groups))


def main(argv: list[str]) -> None:
    parser = Parser("gaitjax benchmark footage", description=__doc__)
    parser.add_argument(
        "--casia-b", nargs=2, metavar=("VIDEOS", "GEIS"), help="a folder, and a data set"
    )
    parser.add_argument(
        "--kth",
        nargs=2,
        type=Path,
        metavar=("VIDEOS", "CSV"),
        help="a folder, and the passes: video, first_frame, last_frame",
    )
    options = parser.parse_args(argv)
    if options.casia_b:
        _casia_b(Path(options.casia_b[0]), options.casia_b[1])
    if options.kth:
        _kth(*options.kth)
    if not (options.casia_b or options.kth):
        print("Nothing to measure without --casia-b or --kth.")
