"""Decides who and what is training data, gallery and probe."""

import fnmatch
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from gaitjax.errors import InputError
from gaitjax.io.dataset import Dataset
from gaitjax.io.names import as_label, natural_key
from gaitjax.io.partition import read_partition

from .settings import require


class Split(NamedTuple):
    """Rows of a data set, and index grids that arrange them. A hole in a grid is -1."""

    train: Dataset  # other people, whom a method may learn from
    gallery: Dataset
    probes: Dataset
    subjects: np.ndarray  # the enrolled people, in the order of every `subjects` axis
    views: np.ndarray  # the cameras, in the order of every `views` or `cameras` axis
    gallery_grid: np.ndarray  # [subjects, views, size] rows of `gallery`
    probe_grid: np.ndarray  # [walks, cameras] rows of `probes`
    truth: np.ndarray  # [walks] index into `subjects`
    sequence: np.ndarray  # [walks]
    condition: np.ndarray  # [walks]
    notes: list[str]

    @property
    def seen(self) -> np.ndarray:
        """[walks, cameras]: whether that camera recorded that walk."""
        return self.probe_grid >= 0

    @property
    def conditions(self) -> list[str]:
        """The probes' conditions, those that the gallery has too coming first."""
        enrolled = set(self.gallery.condition.tolist())
        return sorted(set(self.condition.tolist()), key=lambda name: (name not in enrolled, name))


def arrange(rows: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """`rows` laid out as `grid` says, with zeros in its holes."""
    arranged = np.asarray(rows)[grid]
    arranged[grid < 0] = 0
    return arranged


def make_split(data: Dataset, config: ConfigDict) -> Split:
    """Applies `config.split`, and the data set's own protocol where that is silent."""
    notes: list[str] = []
    train, test = _choose_subjects(data, config.split, notes)
    tested = np.isin(data.subject, test)
    is_gallery = tested & _gallery_rows(data, config.split)
    is_probe = tested & ~is_gallery
    if config.split.probe_sequences:
        asked = _selected(data.sequence, config.split.probe_sequences, "probe_sequences")
        is_probe &= asked
        if (both := asked & is_gallery).any():
            notes.append(
                f"These walks are enrolled, and so are no probes: {_few(data.sequence[both])}."
            )
    if not (config.split.gallery_sequences or data.protocol.gallery_sequences):
        notes.append(f"Each person's first walks are enrolled: {_few(data.sequence[is_gallery])}.")
    subjects = _in_order(data.subject[is_gallery])
    require(
        len(subjects) >= 2,
        f"the gallery holds {len(subjects)} of the people, and telling people apart takes 2",
    )
    strangers = is_probe & ~np.isin(data.subject, subjects)
    if strangers.any():
        notes.append(
            f"{strangers.sum()} probes are left out because their subjects have no gallery walk: "
            f"{_few(data.subject[strangers])}."
        )
    gallery, probes = data.take(is_gallery), data.take(is_probe & ~strangers)
    require(len(probes), "no probes are left: an enrolled person needs a walk outside the gallery")

    views = _in_order(data.view)
    truth = index_of(probes.subject, subjects)
    walk = np.stack([truth, index_of(probes.sequence, _in_order(probes.sequence))], axis=1)
    walks, first, walk_of_row = np.unique(walk, axis=0, return_index=True, return_inverse=True)
    probe_grid = index_grid((walk_of_row, index_of(probes.view, views)), (len(walks), len(views)))
    require(probe_grid.shape[-1] == 1, "a walk has several templates from the same camera")
    places = index_of(gallery.subject, subjects), index_of(gallery.view, views)
    return Split(
        train=data.take(np.isin(data.subject, train)),
        gallery=gallery,
        probes=probes,
        subjects=subjects,
        views=views,
        gallery_grid=index_grid(places, (len(subjects), len(views))),
        probe_grid=probe_grid[..., 0],
        truth=truth[first],
        sequence=probes.sequence[first],
        condition=probes.condition[first],
        notes=notes,
    )


def index_of(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Each label's place in `names`."""
    order = np.argsort(names)
    return order[np.searchsorted(names, labels, sorter=order)]


def index_grid(places: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> np.ndarray:
    """[*shape, size]: the rows that belong in each cell, padded with -1."""
    cell = np.ravel_multi_index(places, shape)
    rows = np.argsort(cell, kind="stable")
    slot = np.arange(len(rows)) - np.searchsorted(cell[rows], cell[rows])
    grid = np.full((np.prod(shape), slot.max() + 1), -1)
    grid[cell[rows], slot] = rows
    return grid.reshape(*shape, -1)


def _matches(names: list[str], selector: str) -> dict[str, list[int]]:
    """For each item of a selector, the places of the `names` that it picks."""
    place = {name: index for index, name in enumerate(names)}

    def picked(item: str) -> list[int]:
        first, dots, last = item.partition("..")
        if item in place or not (dots or set(item) & set("*?[")):
            return [place[item]] if item in place else []
        low, high = (natural_key(end.strip())[0] for end in (first, last))
        return [
            index
            for index, name in enumerate(names)
            if (dots and low <= natural_key(name)[0] <= high) or fnmatch.fnmatchcase(name, item)
        ]

    return {item: picked(as_label(item.strip())) for item in selector.split(",")}


def select(labels: np.ndarray, selector: str, option: str = "") -> np.ndarray:
    """Which labels match a comma list of names, globs and inclusive ranges `first..last`.

    Where a user gave the selector as `option`, each of its items must match something.
    """
    names, label_of_row = np.unique(labels, return_inverse=True)
    chosen = np.zeros(len(names), bool)
    for item, places in _matches(list(map(str, names)), selector).items():
        if option and not places:
            raise InputError(
                f"{option}: {item!r} matches nothing in the data, which has {_few(labels)} "
                "(a range is written first..last)"
            )
        chosen[places] = True
    return chosen[label_of_row]


def _selected(labels: np.ndarray, selector: str, key: str) -> np.ndarray:
    return select(labels, selector, f"config.split.{key}")


def _in_partition(everyone: np.ndarray, path: str, notes: list[str]) -> list[np.ndarray]:
    """Who is for training and who for testing. A data set may hold only some of those listed."""

    def loosely(name: str) -> str:
        return name.casefold().lstrip("0")

    sets, known = read_partition(path), {loosely(name): name for name in everyone.tolist()}
    absent = sorted({*sets[0], *sets[1]} - set(everyone.tolist()))
    for name in absent:
        require(
            loosely(name) not in known,
            f"{path} lists {name!r}, and the data has {known.get(loosely(name))!r}; correct one",
        )
    if absent:
        notes.append(
            f"The partition lists people who are not in the data: {_few(np.array(absent))}."
        )
    return [np.isin(everyone, names) for names in sets]


def _choose_subjects(
    data: Dataset, split: ConfigDict, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    everyone, custom = _in_order(data.subject), data.protocol

    def chosen(key: str) -> np.ndarray:
        return _selected(everyone, split[key], key) if split[key] else np.zeros(len(everyone), bool)

    train, test = chosen("train_subjects"), chosen("test_subjects")
    ways = [bool(split.partition), split.seed >= 0, bool(split.test_subjects)]
    require(sum(ways) <= 1, "give only one of config.split.partition, .seed and .test_subjects")
    if split.partition:
        train, test = _in_partition(everyone, split.partition, notes)
        require(test.any(), f"the data has none of the test subjects in {split.partition}")
    elif split.seed >= 0:
        free = np.flatnonzero(~train)
        require(
            2 <= split.draw <= len(free),
            f"config.split.draw must be between 2 and the {len(free)} subjects, not {split.draw}",
        )
        test[np.random.default_rng(split.seed).choice(free, split.draw, replace=False)] = True
        train = train if split.train_subjects else ~test
    elif not split.test_subjects:
        test = select(everyone, custom.test_subjects or "*") & ~train
        require(
            test.any(),
            f"the data has none of the usual test subjects ({custom.test_subjects}), only "
            f"{_few(everyone)}; choose some with --config.split.test_subjects",
        )
    if not train.any() and not split.partition:
        train = select(everyone, custom.train_subjects) & ~test
    require(
        not (train & test).any(),
        f"subjects cannot be both for training and for testing: {_few(everyone[train & test])}",
    )
    return everyone[train], everyone[test]


def _gallery_rows(data: Dataset, split: ConfigDict) -> np.ndarray:
    if split.gallery_sequences:
        return _selected(data.sequence, split.gallery_sequences, "gallery_sequences")
    if data.protocol.gallery_sequences:
        return select(data.sequence, data.protocol.gallery_sequences)
    walks: dict[str, set[str]] = {}
    labels = list(zip(data.subject.tolist(), data.sequence.tolist(), strict=True))
    for subject, sequence in labels:
        walks.setdefault(subject, set()).add(sequence)
    earlier = {s: sorted(w, key=natural_key)[: (len(w) + 1) // 2] for s, w in walks.items()}
    return np.array([sequence in earlier[subject] for subject, sequence in labels])


def _in_order(labels: np.ndarray) -> np.ndarray:
    names = np.unique(labels)
    return np.array(sorted(names, key=natural_key)) if names.dtype.kind == "U" else names


def _few(labels: np.ndarray, most: int = 6) -> str:
    names = [str(name) for name in _in_order(labels)]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
