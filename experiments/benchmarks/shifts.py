"""Rank-1 of `robust` beside its baselines, when recordings differ from CASIA-B's usual ones."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from PIL import Image, ImageFilter

from gaitjax import methods
from gaitjax.errors import require
from gaitjax.io.aligning import aligned_frames
from gaitjax.io.clips import decode
from gaitjax.io.dataset import Dataset
from gaitjax.io.load import load_dataset, open_clips
from gaitjax.io.selectors import select
from gaitjax.method import Grid, Method
from gaitjax.protocols.tables import Table, as_text

from .footage import kth_walks
from .inputs import load, parser_with_data

_ENROLLED, _PROBED = "nm-01..nm-04", "nm-05,nm-06"
_CYCLE = 27  # frames, for most of CASIA-B's people
_PIECE = 100  # probes are padded to a multiple of it, so that few shapes are compiled
_LOW = (22, 32)  # columns and rows, as the outdoor sets are often shared
Change = Callable[[np.ndarray], np.ndarray]


class Shift(NamedTuple):
    """One camera's gallery and probes, as selectors of walks and changes to their templates."""

    enrolled: str = _ENROLLED
    probed: str = _PROBED
    moved: int = 0  # degrees
    both: Change = np.asarray
    probes: Change = np.asarray


def _shrunk(template: np.ndarray) -> np.ndarray:
    margin = template.shape[1] * (1 - _LOW[0] / _LOW[1]) / 2
    box = (margin, 0, template.shape[1] - margin, len(template))
    return np.asarray(Image.fromarray(template).resize(_LOW, Image.Resampling.BOX, box))


def _blurred(template: np.ndarray) -> np.ndarray:
    small = Image.fromarray(template).reduce(3)
    return np.asarray(small.resize(template.shape, Image.Resampling.BILINEAR))


def _eroded(template: np.ndarray) -> np.ndarray:
    return (template + Image.fromarray(template).filter(ImageFilter.MinFilter(3))) / 2


def _noisy(template: np.ndarray) -> np.ndarray:
    """Patches that the mask often lacks, and speckle."""
    random = np.random.default_rng(int(1e3 * template.sum()))
    patches = Image.fromarray(random.random((8, 12), np.float32) ** 3)
    holes = np.asarray(patches.resize(template.shape[::-1], Image.Resampling.BILINEAR))
    speckle = random.normal(0, 0.05, template.shape) * template**0.5
    return np.clip(template * (1 - 0.5 * holes) + speckle, 0, 1).astype(np.float32)


SHIFTS = {
    "none": Shift(),
    "one walk enrolled": Shift("nm-01"),
    "a coat": Shift(probed="cl-*"),
    "moved 18°": Shift(moved=18),
    "moved 36°": Shift(moved=36),
    "32 x 22": Shift(both=_shrunk),
    "32 x 22, moved 36°": Shift(moved=36, both=_shrunk),
    "noisy masks": Shift(both=_noisy),
    "noisy probes": Shift(probes=_noisy),
    "eroded probes": Shift(probes=_eroded),
    "blurred probes": Shift(probes=_blurred),
    "noisy, 32 x 22, moved 18°": Shift(moved=18, both=lambda gei: _shrunk(_noisy(gei))),
}
CYCLE_SHIFTS = {name: SHIFTS[name] for name in SHIFTS if name == "none" or "32" in name}
OTHER_SHIFTS = {
    "one walk enrolled": Shift("nm-01", "nm-03"),
    "two walks enrolled": Shift("nm-01,nm-02", "nm-03,nm-04"),
    "32 x 22": Shift("nm-01,nm-02", "nm-03,nm-04", both=_shrunk),
    "moved 45°": Shift("nm-01,nm-02", "nm-03,nm-04", moved=45),
}
KTH_SHIFTS = {
    "one pass enrolled": Shift("d1-1", "d1-3"),  # which goes the same way
    "two passes enrolled": Shift("d1-1,d1-2", "d1-3,d1-4"),
    "other clothes": Shift("d1-*", "d3-*"),
    "other light and place": Shift("d1-*", "d4-*"),
}


def rank1(method: Method, gallery: Dataset, probes: Dataset) -> float:
    names, owner, counts = np.unique(gallery.subject, return_inverse=True, return_counts=True)
    grid = np.zeros((len(names), 1, counts.max(), *gallery.templates.shape[1:]), np.float32)
    for person, count in enumerate(counts):
        grid[person, 0, :count] = gallery.templates[owner == person]

    def embedded(templates: np.ndarray) -> Grid:
        given = Grid(templates, templates.any(axis=(-2, -1)), ("camera",))
        templates = method.embed(None, given) if method.embed else templates
        return dataclasses.replace(given, templates=templates)

    padded = np.resize(np.arange(len(probes)), -(-len(probes) // _PIECE) * _PIECE)
    asked = embedded(probes.templates[padded, None])
    match = method.errors(method.enrol(None, embedded(grid)), asked)
    errors = jax.device_get(match["errors"] if isinstance(match, dict) else match)
    return 100 * np.mean(names[errors[: len(probes), 0].argmin(axis=1)] == probes.subject)


def cases(data: Dataset, shift: Shift, views: list[int]) -> Iterator[tuple[Dataset, Dataset]]:
    """A gallery and its probes for each of the views, and each way that the camera can move."""

    def changed(view: int, walks: str, *changes: Change) -> Dataset:
        part = data.take((data.view == view) & select(data.sequence, walks))
        for change in changes:
            part = dataclasses.replace(part, templates=np.array(list(map(change, part.templates))))
        return part

    for view, seen in itertools.product(views, np.unique(data.view)):
        if abs(view - seen) == shift.moved:
            gallery = changed(view, shift.enrolled, shift.both)
            yield gallery, changed(seen, shift.probed, shift.probes, shift.both)


def _cycles(frames: str, subjects: str) -> Dataset:
    """A template for each cycle's length of every normal walk, which overlap by half."""
    rows = []
    with open_clips(frames) as clips:
        chosen = select(np.array([label.subject for label, _ in clips]), subjects, "--subjects")
        for label, clip in itertools.compress(clips, chosen):
            if label.condition == "nm" and (decoded := decode(clip, 64)).nbytes:
                walk = aligned_frames(decoded, 64, "opengait")
                starts = range(0, len(walk) - _CYCLE + 1, _CYCLE // 2)[:3]
                rows += [(walk[n : n + _CYCLE].mean(0, np.float32) / 255, *label) for n in starts]
    templates, subject, sequence, condition, view = map(np.array, zip(*rows, strict=True))
    return Dataset(templates, subject, sequence, condition, view, "single cycles")


def _kth(folder: Path) -> Dataset:
    rows = [
        (walk.template.gei, person, f"{scene}-{number}", scene, 90)
        for person, scene, walks in kth_walks(folder)
        for number, walk in enumerate(walks, 1)
    ]
    require(rows, f"{folder} holds none of KTH's walking videos")
    templates, subject, sequence, condition, view = map(np.array, zip(*rows, strict=True))
    return Dataset(templates, subject, sequence, condition, view, "KTH")


def _print(data: Dataset, shifts: dict[str, Shift], views: list[int]) -> None:
    rivals, lines = ("robust", "nn", "structure_sparse"), []
    for name, shift in shifts.items():
        pairs = list(cases(data, shift, views))
        found = [np.mean([rank1(getattr(methods, r)(), *p) for p in pairs]) for r in rivals]
        lines.append([name, *(f"{x:.1f}" for x in (*found, found[0] - max(found[1:])))])
    table = Table("Rank-1 % from one camera", ["shift", *rivals, "lead"], lines)
    print(as_text(table, data.name), end="\n\n", flush=True)


def main(argv: list[str]) -> None:
    parser = parser_with_data("shifts", __doc__)
    add = parser.add_argument
    add("--subjects", default="*", help="which of the data's, such as 075..124")
    add("--views", type=int, nargs="+", default=list(range(0, 181, 18)), help="of the gallery")
    add("--frames", help="frames in CASIA-B's layout, for templates of single cycles")
    add("--other", help="CASIA-A")
    add("--kth", type=Path, help="a folder of KTH's walking videos")
    options = parser.parse_args(argv)
    data = load(options.data)
    require(set(options.views) <= set(data.view.tolist()), "the data lacks some of --views")
    _print(data.take(select(data.subject, options.subjects, "--subjects")), SHIFTS, options.views)
    if options.frames:
        _print(_cycles(options.frames, options.subjects), CYCLE_SHIFTS, options.views)
    if options.other:
        _print(load_dataset(options.other), OTHER_SHIFTS, [0, 45, 90])
    if options.kth:
        _print(_kth(options.kth), KTH_SHIFTS, [90])
