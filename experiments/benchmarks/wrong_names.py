"""Counts the names that `identify` gives in odd galleries and for odd recordings."""

import argparse
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from gaitjax.errors import require
from gaitjax.gallery.identification import Gallery
from gaitjax.gallery.records import Records
from gaitjax.gallery.store import Stored
from gaitjax.io.aligning import aligned_frames
from gaitjax.io.clips import decode, pack_masks
from gaitjax.io.dataset import Dataset, Preparation
from gaitjax.io.framing import reframe
from gaitjax.io.load import load_dataset, open_clips
from gaitjax.io.selectors import select
from gaitjax.io.summarise import summarise
from gaitjax.io.template import Frames, Template
from gaitjax.robust.open_set import FALSE_ACCEPT

from . import scenes
from .inputs import load, parser_with_data

_ENROLLED, _PROBED = ["nm-01", "nm-02", "nm-03", "nm-04"], ["nm-05", "nm-06"]
_SIDE = 90


def gallery_of(templates: np.ndarray, names: np.ndarray) -> Gallery:
    """Everybody under one camera, as when none is named."""
    labels = (
        names,
        np.full(len(names), "camera"),
        np.zeros(len(names), bool),
        np.full(len(names), ""),
    )
    return Gallery(Stored(Records(templates.astype(np.float16), *labels, Preparation()), {}))


def _named(gallery: Gallery, data: Dataset) -> np.ndarray:
    answers = gallery.identify_walks(data.templates[:, None], top=1)
    return np.array([answer.identity or "" for answer in answers])


def _walks(data: Dataset, walks: list[str], people: np.ndarray, among: bool = True) -> Dataset:
    return data.take(np.isin(data.sequence, walks) & (np.isin(data.subject, people) == among))


def _changed(data: Dataset, change: Callable[[np.ndarray], np.ndarray]) -> Dataset:
    return dataclasses.replace(data, templates=np.array(list(map(change, data.templates))))


def _groups(data: Dataset, size: int, count: int) -> Iterator[np.ndarray]:
    random, people = np.random.default_rng(size), np.unique(data.subject)
    return (random.permutation(people)[:size] for _ in range(count))


def _report(what: str, rates: list[float]) -> None:
    print(f"{what:58}{100 * np.mean(rates):8.1f}{100 * np.max(rates):8.1f}", flush=True)


def small_groups(data: Dataset, count: int) -> None:
    print(f"{'One camera, 4 walks each; % named':58}    mean    most")
    for size in (2, 3, 4, 7):
        right, strangers = [], []
        for number, people in enumerate(_groups(data, size, 3 * count)):
            seen = data.take(data.view == np.unique(data.view)[number % len(set(data.view))])
            enrolled, own = (_walks(seen, walks, people) for walks in (_ENROLLED, _PROBED))
            gallery = gallery_of(enrolled.templates, enrolled.subject)
            right.append(np.mean(_named(gallery, own) == own.subject))
            strangers.append(np.mean(_named(gallery, _walks(seen, _PROBED, people, False)) != ""))
        _report(f"{size} people: their own walks", right)
        _report(f"{size} people: strangers", strangers)


def moved_camera(data: Dataset) -> None:
    people, views = np.unique(data.subject), np.unique(data.view)
    enrolled, found = people[: min(50, 2 * len(people) // 3)], defaultdict(list)
    for view in views:
        walks = _walks(data.take(data.view == view), _ENROLLED, enrolled)
        gallery = gallery_of(walks.templates, walks.subject)
        for other in views[np.isin(abs(views - view), (18, 36))]:
            seen, moved = _walks(data.take(data.view == other), _PROBED, people), abs(other - view)
            answers = gallery.identify_walks(seen.templates[:, None], top=1)
            first = np.array([answer.candidates[0].name for answer in answers]) == seen.subject
            named = np.array([answer.identity is not None for answer in answers])
            own = np.isin(seen.subject, enrolled)
            found[moved, "rank first"].append(first[own].mean())
            found[moved, "right name"].append((first & named)[own].mean())
            found[moved, "wrong name"].append((named & ~first)[own].mean())
            found[moved, "strangers named"].append(named[~own].mean())
    print(f"{f'{len(enrolled)} enrolled, and the camera has moved; %':58}    mean    most")
    for (moved, what), rates in found.items():
        _report(f"by {moved}°: {what}", rates)


def odd_one_out(data: Dataset, other: Dataset | None, count: int) -> None:
    side = data.take(data.view == _SIDE)
    kinds = {
        "like the rest": side,
        "mirrored": _changed(side, np.fliplr),
        "from the front": data.take(data.view == 0),
        "from 18° off": data.take(data.view == _SIDE - 18),
        "without shins": _changed(side, lambda template: reframe(template[:52], 64)),
    }
    if other is not None:
        kinds[f"from {other.name}"] = other.take(other.view == _SIDE)
    print(f"{'One person enrolled unlike the rest; % of such strangers':58}    mean    most")
    for kind, odd in kinds.items():
        for size in (10, 30):
            rates = []
            for number, people in enumerate(_groups(side, size, count)):
                one = people[0] if people[0] in odd.subject else np.unique(odd.subject)[number % 20]
                rest, own = _walks(side, _ENROLLED, people[1:]), _walks(odd, _ENROLLED, one)
                templates = np.concatenate([rest.templates, own.templates])
                gallery = gallery_of(templates, np.append(rest.subject, own.subject))
                strangers = _walks(odd, _ENROLLED + _PROBED, np.append(people, one), False)
                rates.append(np.mean(_named(gallery, strangers) != ""))
            _report(f"{kind}, among {size}", rates)


def two_data_sets(data: Dataset, other: Dataset, count: int) -> None:
    print(f"{'Strangers from another data set; % named':58}    mean    most")
    for ours, theirs in ((data, other), (other, data)):
        for size in (10, min(30, len(set(ours.subject)))):
            rates = []
            for number, people in enumerate(_groups(ours, size, count)):
                view = (_SIDE, 0)[number % 2]
                enrolled = _walks(ours.take(ours.view == view), _ENROLLED, people)
                gallery = gallery_of(enrolled.templates, enrolled.subject)
                rates.append(np.mean(_named(gallery, theirs.take(theirs.view == view)) != ""))
            _report(f"{theirs.name} against {size} from {ours.name}", rates)


def template_of(masks: np.ndarray) -> Template:
    clip = pack_masks(enumerate(masks), len(masks), "scene")
    template = summarise(clip, "scene", Preparation(), Frames.WALKING).template
    assert template is not None
    return template


def odd_recordings(walks: dict[tuple[str, str], np.ndarray]) -> None:
    """`walks` holds aligned frames from the side, by subject and sequence."""
    enrolled = {k: template_of(scenes.plain(v)) for k, v in walks.items() if k[1] in _ENROLLED}
    enrolled = {key: template for key, template in enrolled.items() if not template.trouble}
    images = np.array([template.gei for template in enrolled.values()])
    gallery = gallery_of(images, np.array([name for name, _ in enrolled]))
    probes = {key: frames for key, frames in walks.items() if key[1] in _PROBED}
    names, frames = np.array([name for name, _ in probes]), list(probes.values())

    def report(what: str, clips: list[Template]) -> None:
        answers = gallery.answer([[clip] for clip in clips], FALSE_ACCEPT, 1, False)
        given = np.array([answer.identity or "" for answer in answers])
        wrong = (given != names) & (given != "")
        print(f"{what:58}{100 * np.mean(given == names):8.1f}{100 * wrong.mean():8.1f}", flush=True)

    print(f"{f'{len(names)} clips of {len(gallery.names)} people; % named':58}   right   wrong")
    for kind, scene in (scenes.ONE_WALKER | scenes.NO_WALKER).items():
        report(kind, [template_of(scene(walk)) for walk in frames])
    for kind, pair in scenes.TWO_WALKERS.items():
        others = frames[2:] + frames[:2]
        report(f"two walkers, {kind}", list(map(template_of, map(pair, frames, others))))
    geis = [template_of(scenes.plain(walk)).gei for walk in frames]
    for kind, change in {
        "a GEI, 2 pixels to the side": lambda gei: np.roll(gei, 2, axis=1),
        "a GEI, 2 pixels down": lambda gei: np.pad(gei, ((2, 0), (0, 0)))[:-2],
        "a GEI on a larger canvas": lambda gei: np.pad(gei, ((9, 23), (30, 14))),
    }.items():
        report(kind, [Template(reframe(change(gei), 64)) for gei in geis])


def _side_walks(source: Path, subjects: str) -> dict[tuple[str, str], np.ndarray]:
    with open_clips(source) as clips:
        chosen = select(np.array([label.subject for label, _ in clips]), subjects, "--subjects")
        return {
            (label.subject, label.sequence): aligned_frames(decode(clip, 64), 64, "opengait")
            for (label, clip), wanted in zip(clips, chosen, strict=True)
            if wanted and label.view == _SIDE and label.sequence in _ENROLLED + _PROBED
        }


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = parser_with_data("wrong_names", __doc__)
    add = parser.add_argument
    add("--other", help="a second data set, such as CASIA-A")
    add("--frames", type=Path, help="frames in CASIA-B's layout, for the odd recordings")
    add("--subjects", default="*", help="which of the data's, such as 075..124")
    add("--galleries", type=int, default=10, help="for each figure (default: %(default)s)")
    return parser.parse_args(argv)


def main(argv: list[str]) -> None:
    options = _parse(argv)
    require(options.galleries >= 1, "--galleries must be at least 1")
    data = load(options.data)
    data = data.take(select(data.subject, options.subjects, "--subjects"))
    require(
        len(set(data.subject)) > 30 and {0, _SIDE - 18, _SIDE} <= set(data.view.tolist()),
        "this needs more than 30 subjects in CASIA-B's views",
    )
    other = load_dataset(options.other) if options.other else None
    print(f"On {data.name}, subjects {options.subjects}")
    moved_camera(data)
    small_groups(data, options.galleries)
    odd_one_out(data, other, options.galleries)
    if other is not None:
        two_data_sets(data, other, options.galleries)
    if options.frames:
        odd_recordings(_side_walks(options.frames, options.subjects))
