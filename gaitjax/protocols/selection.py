"""Decides who and what is training data, gallery and probe."""

from collections.abc import Collection

import numpy as np

from gaitjax.errors import require
from gaitjax.io.dataset import Dataset
from gaitjax.io.names import natural_key
from gaitjax.io.partition import read_partition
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


def choose_rows(data: Dataset, split: Selection, notes: list[str]) -> list[np.ndarray]:
    """Masks of the rows for training, for the gallery and for probes."""
    train, test = _choose_subjects(data, split, notes)
    tested = np.isin(data.subject, test)
    gallery = tested & _gallery_rows(data, split)
    probes = tested & ~gallery
    if split.probe_sequences:
        asked = _selected(data.sequence, split.probe_sequences, "probe_sequences")
        probes &= asked
        if (both := asked & gallery).any():
            notes.append(
                f"These walks are enrolled, and so are no probes: {some(data.sequence[both])}."
            )
    if not (split.gallery_sequences or data.protocol.gallery_sequences):
        notes.append(f"Each person's first walks are enrolled: {some(data.sequence[gallery])}.")
    enrolled = np.unique(data.subject[gallery])
    require(
        len(enrolled) >= 2,
        f"the gallery holds {len(enrolled)} of the people, and telling people apart takes 2",
    )
    strangers = probes & ~np.isin(data.subject, enrolled)
    if strangers.any():
        notes.append(
            f"{strangers.sum()} probes are left out because their subjects have no gallery walk: "
            f"{some(data.subject[strangers])}."
        )
    probes &= ~strangers
    require(probes.any(), "no probes are left: an enrolled person needs a walk outside the gallery")
    return [np.isin(data.subject, train), gallery, probes]


def _selected(labels: np.ndarray, selector: str, key: str) -> np.ndarray:
    return select(labels, selector, f"split.{key}")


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
            f"The partition lists people who are not in the data: {some(np.array(absent))}."
        )
    return [np.isin(everyone, names) for names in sets]


def _choose_subjects(
    data: Dataset, split: Selection, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    everyone, custom = in_order(data.subject), data.protocol

    def chosen(key: str) -> np.ndarray:
        return (
            _selected(everyone, text, key)
            if (text := getattr(split, key))
            else np.zeros(len(everyone), bool)
        )

    train, test = chosen("train_subjects"), chosen("test_subjects")
    if split.partition:
        train, test = _in_partition(everyone, split.partition, notes)
        require(test.any(), f"the data has none of the test subjects in {split.partition}")
    elif split.seed >= 0:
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
    if not train.any() and not split.partition:
        train = select(everyone, custom.train_subjects) & ~test
    require(
        not (train & test).any(),
        f"subjects cannot be both for training and for testing: {some(everyone[train & test])}",
    )
    return everyone[train], everyone[test]


def _gallery_rows(data: Dataset, split: Selection) -> np.ndarray:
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
