"""Decides who and what is training data, gallery and probe."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from gaitjax.errors import require
from gaitjax.io.dataset import Dataset
from gaitjax.io.names import natural_key
from gaitjax.io.partition import Partition, apply_partition
from gaitjax.io.public_sets import rules_of
from gaitjax.io.selectors import in_order, select, some
from gaitjax.settings import Settings, setting


class Selection(Settings):
    """Selectors such as `nm-01..nm-04,bg-*`. An empty one leaves the choice to the data set."""

    gallery_sequences: str = setting("", "The walks that are enrolled.")
    probe_sequences: str = setting("", "The walks that are probes; empty: all the others.")
    train_subjects: str = setting("", "The people whom methods may learn from.")
    test_subjects: str = setting("", "The people who are enrolled and probed.")
    partition: str = setting("", "An OpenGait partition file, in place of those two.")
    seed: int = setting(-1, "From 0 up: draw the test subjects at random.", -1)
    draw: int = setting(100, "How many to draw.", 2)

    def __post_init__(self) -> None:
        super().__post_init__()
        ways = [bool(self.partition), self.seed >= 0, bool(self.test_subjects)]
        require(sum(ways) <= 1, "give only one of split.partition, .seed and .test_subjects")

    def ignored(self) -> Collection[str]:
        return ["draw"] * (self.seed < 0) + ["train_subjects"] * bool(self.partition)


class Roles(NamedTuple):
    """Masks of a data set's rows. A row is a probe in any number of conditions, or none."""

    train: np.ndarray
    gallery: np.ndarray
    probes: dict[str, np.ndarray]  # by condition; under "" where each row's own applies


def choose_rows(data: Dataset, split: Selection, notes: list[str]) -> list[Roles]:
    """The roles for each gallery. Few protocols have more than one."""
    rules = rules_of(data.name)
    listed = apply_partition(split.partition, data, notes) if split.partition else None
    train, tested = listed[:2] if listed else _choose_subjects(data, split)
    both = some(data.subject[train & tested])
    require(not both, f"subjects cannot be both for training and for testing: {both}")
    if rules.needs_partition and not listed:
        notes.append(f"This is not {data.name}'s published split, which takes split.partition.")
    if (untested := untested_rows(data)).any():
        notes.append(f"{data.name}'s protocol leaves out the view {some(data.view[untested])}.")
        train, tested = train & ~untested, tested & ~untested

    galleries = _galleries(data, split, listed, tested, notes)
    roles = [Roles(train, *pair) for pair in galleries]
    usable = [one for one in roles if any(rows.any() for rows in one.probes.values())]
    # Part of a data set may lack one of its protocol's galleries.
    usable = [one for one in usable if one.gallery.any()]
    return [_checked(data, one, notes) for one in usable or roles[:1]]


def untested_rows(data: Dataset) -> np.ndarray:
    views = rules_of(data.name).untested_views
    return np.isin(data.view.astype(str), np.array(views, str))


def _galleries(
    data: Dataset, split: Selection, listed: Partition | None, tested: np.ndarray, notes: list[str]
) -> list[tuple[np.ndarray, dict[str, np.ndarray]]]:
    """Each with its probes."""

    def walks(key: str) -> np.ndarray:
        return tested & _selected(data.sequence, getattr(split, key) or "*", key)

    def pair(gallery: np.ndarray, asked: dict[str, np.ndarray], by_name: bool) -> tuple:
        both = gallery & np.any([*asked.values()], axis=0)
        if by_name and both.any():
            names = some(data.sequence[both])
            notes.append(f"These walks are enrolled, and so are no probes: {names}.")
        return gallery, {name: rows & ~gallery for name, rows in asked.items()}

    usual, cases = data.protocol.gallery_sequences, rules_of(data.name).cases
    gallery, probes = walks("gallery_sequences"), walks("probe_sequences")
    if listed and listed.gallery is not None:
        return [pair(gallery & listed.gallery, {"": probes & listed.probes}, by_name=False)]
    if cases and not (split.gallery_sequences or split.probe_sequences):
        asked: dict[str, dict[str, np.ndarray]] = {}
        for case in cases:
            rows = tested & select(data.sequence, case.probes)
            asked.setdefault(case.gallery or usual, {})[case.name] = rows
        return [
            pair(tested & select(data.sequence, enrolled), own, by_name=True)
            for enrolled, own in asked.items()
        ]
    if not split.gallery_sequences:
        gallery &= select(data.sequence, usual) if usual else _first_walks(data)
        if not usual:
            notes.append(f"Each person's first walks are enrolled: {some(data.sequence[gallery])}.")
    return [pair(gallery, {"": probes}, by_name=bool(split.probe_sequences))]


def _checked(data: Dataset, roles: Roles, notes: list[str]) -> Roles:
    enrolled = np.unique(data.subject[roles.gallery])
    require(
        len(enrolled) >= 2,
        f"the gallery holds {len(enrolled)} of the people, and telling people apart takes 2",
    )
    probes, known = np.any([*roles.probes.values()], axis=0), np.isin(data.subject, enrolled)
    require(
        (probes & known).any(),
        "no probes are left: an enrolled person needs a walk outside the gallery",
    )
    skips = rules_of(data.name).skips_unenrolled
    if (strangers := probes & ~known).any():
        fate = f"are left out, as {data.name}'s protocol has it," if skips else "count as misses"
        notes.append(
            f"{strangers.sum():,} probes {fate} because their subjects have no gallery walk: "
            f"{some(data.subject[strangers])}."
        )
    kept = {name: rows & known for name, rows in roles.probes.items()}
    return roles._replace(probes=kept) if skips else roles


def _selected(labels: np.ndarray, selector: str, key: str) -> np.ndarray:
    return select(labels, selector, f"split.{key}")


def _choose_subjects(data: Dataset, split: Selection) -> tuple[np.ndarray, np.ndarray]:
    """The rows of those who train, and of those who are tested."""
    everyone, custom = in_order(data.subject), data.protocol

    def chosen(key: str) -> np.ndarray:
        return (
            _selected(everyone, text, key)
            if (text := getattr(split, key))
            else np.zeros(len(everyone), bool)
        )

    train, test = chosen("train_subjects"), chosen("test_subjects")
    if split.seed >= 0:
        free = np.flatnonzero(~train)
        require(
            2 <= split.draw <= len(free),
            f"split.draw must be between 2 and the {len(free)} subjects, not {split.draw}",
        )
        test[np.random.default_rng(split.seed).choice(free, split.draw, replace=False)] = True
        train = train if split.train_subjects else ~test
    elif not split.test_subjects:
        test = select(everyone, custom.test_subjects or "*") & ~train
        require(
            test.any(),
            f"the data has none of the usual test subjects ({custom.test_subjects}), only "
            f"{some(everyone)}; choose some with split.test_subjects",
        )
    if not train.any():
        train = select(everyone, custom.train_subjects) & ~test
    return np.isin(data.subject, everyone[train]), np.isin(data.subject, everyone[test])


def _first_walks(data: Dataset) -> np.ndarray:
    """The earlier half of each person's."""
    walks: dict[str, set[str]] = {}
    labels = list(zip(data.subject.tolist(), data.sequence.tolist(), strict=True))
    for subject, sequence in labels:
        walks.setdefault(subject, set()).add(sequence)
    earlier = {s: sorted(w, key=natural_key)[: (len(w) + 1) // 2] for s, w in walks.items()}
    return np.array([sequence in earlier[subject] for subject, sequence in labels])
