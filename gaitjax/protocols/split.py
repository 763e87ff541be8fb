"""A data set with holes, laid out as padded arrays of training data, gallery and probes."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from gaitjax.errors import require
from gaitjax.io.dataset import Dataset
from gaitjax.io.labels import ONE_CAMERA
from gaitjax.io.public_sets import PUBLIC_SETS, rules_of
from gaitjax.io.selectors import in_order, select, some
from gaitjax.method import Grid, View
from gaitjax.protocols.selection import Roles, Selection, choose_rows, untested_rows


class Split(NamedTuple):
    """What `split_dataset` gives. Its `gallery`, `probes` and `training` are each a `Grid` of GEIs.

    Args:
        data: The data set that is tested.
        subjects: The tested people, in the order of every `subjects` axis. One who has probes
            but no gallery walk is not `enrolled`, and has only holes in the gallery.
        views: The cameras, in the order of every `views` or `cameras` axis.
        truth: `[walks]`, each probe walk's index in `subjects`.
        sequence: `[walks]`, the name of each probe walk.
        condition: `[walks]`, its condition.
        gallery_rows: `[subjects, views, size]`, rows of `data`, and -1 for a hole.
        probe_rows: `[walks, cameras]`, likewise.
        training_data: The data set that holds the training subjects.
        training_rows: Their rows in it.
        notes: What was left out or decided by default.

    >>> import gaitjax
    >>> split = split_dataset(gaitjax.synthetic_dataset(3, views=(90,), size=16))
    >>> split.subjects.tolist(), split.conditions
    (['002', '003'], ['nm', 'bg', 'cl'])
    """

    data: Dataset
    subjects: np.ndarray
    views: tuple[View, ...]
    truth: np.ndarray
    sequence: np.ndarray
    condition: np.ndarray
    gallery_rows: np.ndarray
    probe_rows: np.ndarray
    training_data: Dataset
    training_rows: np.ndarray
    notes: list[str]

    @property
    def gallery(self) -> Grid:
        return self.grid("gallery")

    @property
    def probes(self) -> Grid:
        return self.grid("probes")

    @property
    def training(self) -> Grid:
        return self.grid("training")

    @property
    def seen(self) -> np.ndarray:
        """[walks, cameras]: whether that camera recorded that probe walk."""
        return self.probe_rows >= 0

    @property
    def enrolled(self) -> np.ndarray:
        """The indices of the `subjects` who have a gallery walk."""
        return np.flatnonzero((self.gallery_rows >= 0).any(axis=(1, 2)))

    @property
    def conditions(self) -> list[str]:
        """The probes' conditions, those that the gallery has too coming first."""
        enrolled = set(self.labels("condition", self.gallery_rows).tolist())
        names = sorted(set(self.condition.tolist()), key=lambda name: (name not in enrolled, name))
        usual = [case.name for case in rules_of(self.data.name).cases if case.name in names]
        return usual if len(usual) == len(names) else names

    def labels(self, column: str, rows: np.ndarray) -> np.ndarray:
        return getattr(self.data, column)[rows[rows >= 0]]

    def grid(self, role: str, reads: Any = "gei") -> Grid:
        """The `"gallery"`, `"probes"` or `"training"` data as a method `reads` it."""
        if role == "probes":
            return Grid(_read(self.data, reads, self.probe_rows), self.seen, self.views)
        data, rows, views = self.data, self.gallery_rows, self.views
        if role == "training":
            data, chosen = self.training_data, self.training_rows
            axes = in_order(data.subject[chosen]), in_order(_view_of_rows(data)[chosen])
            rows, views = _by_subject_and_view(data, chosen, *axes), tuple(axes[1].tolist())
        names, sequence = np.unique(data.sequence, return_inverse=True)
        usual = arrange(np.isin(data.condition, self.labels("condition", self.gallery_rows)), rows)
        # Another data set may call its conditions otherwise.
        labels = usual if usual.any() else rows >= 0, arrange(sequence, rows), tuple(names.tolist())
        return Grid(_read(data, reads, rows), rows >= 0, views, *labels)

    def refuse_if_tested(self, checksums: Any, what: str) -> None:
        tested = np.concatenate([rows[rows >= 0] for rows in (self.gallery_rows, self.probe_rows)])
        shared = self.data.checksums(tested).intersection(checksums)
        require(not shared, f"{what} {len(shared):,} of the very templates that are tested")


def split_dataset(data: Dataset, training: Dataset | None = None, **selection: Any) -> Split:
    """Lays out a data set for JAX, with zeros and masks for the recordings that it lacks.

    Args:
        data: Gives the gallery and the probes, by its own protocol unless `selection` differs.
        training: Another data set, whose people take the place of the training subjects.
        **selection: The settings under `split` in docs/experiments.md, such as
            `gallery_sequences="nm-01,nm-02"` or `test_subjects="075..124"`.

    Returns:
        A `Split`.

    >>> import gaitjax
    >>> data = gaitjax.synthetic_dataset(3, views=(90,), size=16)
    >>> split = split_dataset(data.take(np.arange(len(data) - 1)), test_subjects="*")
    >>> split.gallery.templates.shape, split.probes.present.shape, split.truth[-1].item()
    ((3, 1, 4, 16, 16), (17, 1), 2)
    """
    first, *others = splits_of(data, training, **selection)
    if others:
        first.notes.append(f"This is the first of the {len(others) + 1} galleries of {data.name}.")
    return first


def splits_of(data: Dataset, training: Dataset | None = None, **selection: Any) -> list[Split]:
    """As `split_dataset`, for each gallery that the data set's protocol has."""
    chosen, notes = Selection(**selection), list[str]()
    chosen.refuse_ignored()
    own = chosen if training is None else dataclasses.replace(chosen, train_subjects="")
    galleries = choose_rows(data, own, notes)
    taking_part = np.any([m for one in galleries for m in (one.gallery, *one.probes.values())], 0)
    splits = [_laid_out(data, one, in_order(data.subject[taking_part]), notes) for one in galleries]
    if training is None:
        return splits
    return [_trained_on(split, training, chosen.train_subjects) for split in splits]


def _view_of_rows(data: Dataset) -> np.ndarray:
    """As the data set's protocol tells them apart."""
    return np.full(len(data), ONE_CAMERA) if rules_of(data.name).one_gallery else data.view


def _laid_out(data: Dataset, roles: Roles, subjects: np.ndarray, notes: list[str]) -> Split:
    view = _view_of_rows(data)
    views, cases = in_order(view[~untested_rows(data)]), np.array(list(roles.probes))
    # A walk that probes in several conditions appears once for each.
    case, probes = np.nonzero([*roles.probes.values()])
    truth, sequence = index_of(data.subject[probes], subjects), data.sequence[probes]
    walk = np.stack([truth, index_of(sequence, in_order(sequence)), case], axis=1)
    walks, first, walk_of_row = np.unique(walk, axis=0, return_index=True, return_inverse=True)
    cells = index_grid((walk_of_row, index_of(view[probes], views)), (len(walks), len(views)))
    require(cells.shape[-1] == 1, "a walk has several templates from the same camera")
    return Split(
        data=data,
        subjects=subjects,
        views=tuple(views.tolist()),
        truth=truth[first],
        sequence=sequence[first],
        condition=(data.condition[probes] if "" in roles.probes else cases[case])[first],
        gallery_rows=_by_subject_and_view(data, np.flatnonzero(roles.gallery), subjects, views),
        probe_rows=np.where(cells >= 0, probes[cells], -1)[..., 0],
        training_data=data,
        training_rows=np.flatnonzero(roles.train),
        notes=notes,
    )


def _trained_on(split: Split, training: Dataset, selector: str) -> Split:
    rows = np.flatnonzero(select(training.subject, selector or "*", "split.train_subjects"))
    shapes = [data.templates.shape[1:] for data in (training, split.data)]
    require(
        shapes[0] == shapes[1], "the training templates are {}, and the tested {}".format(*shapes)
    )
    if training.name == split.data.name and training.name in PUBLIC_SETS:
        both = np.intersect1d(training.subject[rows], split.subjects)
        require(
            not len(both), f"subjects cannot be both for training and for testing: {some(both)}"
        )
    split.refuse_if_tested(training.checksums(rows), "the training data holds")
    return split._replace(training_data=training, training_rows=rows)


def _by_subject_and_view(
    data: Dataset, rows: np.ndarray, subjects: np.ndarray, views: np.ndarray
) -> np.ndarray:
    indices = index_of(data.subject[rows], subjects), index_of(_view_of_rows(data)[rows], views)
    grid = index_grid(indices, (len(subjects), len(views)))
    return np.where(grid >= 0, rows[grid], -1)


def lacking(data: Dataset, reads: Any) -> str:
    """Why `data` cannot give what a method reads, if it cannot."""
    if isinstance(reads, str):
        for name in set(reads.split("+")) - {"gei", *data.features}:
            return (
                f"the {name} feature needs frames, and this data holds only templates "
                f"(gaitjax prepare --features={name} keeps it)"
            )
    elif not isinstance(reads, Dataset) and len(reads) != len(data):
        return f"there are {len(reads):,} vectors for the data's {len(data):,} rows"
    return ""


def _read(data: Dataset, reads: Any, rows: np.ndarray) -> np.ndarray:
    require(not (why := lacking(data, reads)), why)
    if isinstance(reads, Dataset):
        return arrange(reads.templates, _same_recordings(data, rows, reads))
    if not isinstance(reads, str):
        return arrange(reads, rows)
    if reads == "gei":
        return arrange(data.templates, rows)
    channels = {"gei": data.templates[:, None], **data.features}
    return np.concatenate([arrange(channels[name], rows) for name in reads.split("+")], rows.ndim)


def _same_recordings(data: Dataset, rows: np.ndarray, other: Dataset) -> np.ndarray:
    """The rows of `other` that have the labels of these rows of `data`."""

    def labels(of: Dataset) -> list[tuple]:
        return list(zip(*(x.tolist() for x in (of.subject, of.sequence, of.view)), strict=True))

    theirs = {label: row for row, label in enumerate(labels(other))}
    found = np.array([theirs.get(label, -1) for label in labels(data)])[rows]
    for row in rows[(found < 0) & (rows >= 0)]:
        require(False, f"{other.name} has no subject, sequence and view {labels(data)[row]}")
    return np.where(rows >= 0, found, -1)


def arrange(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values` laid out as `rows` says, with zeros in its holes."""
    arranged = np.asarray(values)[rows]
    arranged[rows < 0] = 0
    return arranged


def index_of(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Each label's index in `names`."""
    order = np.argsort(names)
    return order[np.searchsorted(names, labels, sorter=order)]


def index_grid(indices: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> np.ndarray:
    """[*shape, size]: the rows that belong in each cell, padded with -1."""
    cell = np.ravel_multi_index(indices, shape)
    rows = np.argsort(cell, kind="stable")
    slot = np.arange(len(rows)) - np.searchsorted(cell[rows], cell[rows])
    grid = np.full((np.prod(shape), slot.max(initial=0) + 1), -1)
    grid[cell[rows], slot] = rows
    return grid.reshape(*shape, grid.shape[1])
