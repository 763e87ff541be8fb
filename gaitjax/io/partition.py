"""OpenGait's partition files: who trains and who is tested, and sometimes which clips probe."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaitjax.errors import InputError, require
from gaitjax.io.dataset import Dataset
from gaitjax.io.names import as_label, natural_key
from gaitjax.io.selectors import some


class Partition(NamedTuple):
    """Masks of a data set's rows. The last two are None where the file lists no clips."""

    train: np.ndarray
    test: np.ndarray
    gallery: np.ndarray | None
    probes: np.ndarray | None


def _read_list(path: str | Path, key: str, optional: bool = False) -> list[str]:
    try:
        content = json.loads(Path(path).expanduser().read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read the partition file {path}: {error}") from error
    listed = content.get(key, [] if optional else None) if isinstance(content, dict) else None
    if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
        raise InputError(f'{path} needs {key} as a list of quoted names, such as ["001"]')
    return list(map(as_label, listed))


def read_partition(path: str | Path) -> tuple[list[str], list[str]]:
    """The subject names under `TRAIN_SET` and `TEST_SET`."""
    return _read_list(path, "TRAIN_SET"), _read_list(path, "TEST_SET")


def _loosely(name: str) -> tuple[str | int, ...]:
    """Without case and leading zeros."""
    return tuple(natural_key(name)[0])


def apply_partition(path: str | Path, data: Dataset, notes: list[str]) -> Partition:
    """A data set may hold only some of what is listed. The `notes` then say what it lacks."""
    names, person_of_row = np.unique(data.subject, return_inverse=True)
    everyone = list(map(as_label, names.tolist()))
    people = list(map(set, read_partition(path)))
    listed, known = people[0] | people[1], {_loosely(name): name for name in everyone}
    absent = sorted(listed - set(everyone))
    for name in absent:
        meant = known.get(_loosely(name))
        require(not meant, f"{path} lists {name!r}, and the data has {meant!r}; correct one")
    _note(notes, "The partition lists people who are not in the data", absent)
    train, test = (np.array([name in own for name in everyone])[person_of_row] for own in people)
    require(test.any(), f"the data has none of the test subjects in {path}")

    gallery, probes = (
        _listed_clips(data, test, _read_list(path, key, optional=True), f"{key} in {path}", notes)
        for key in ("GALLERY_SET", "PROBE_SET")
    )
    if gallery is not None and probes is not None:
        both = some(data.subject[gallery & probes])
        require(not both, f"{path} has clips of {both} in both GALLERY_SET and PROBE_SET")
    elif probes is not None:
        gallery = ~probes
    elif gallery is not None:
        probes = ~gallery
    return Partition(train, test, gallery, probes)


def _note(notes: list[str], what: str, names: list[str]) -> None:
    if names:
        notes.append(f"{what}: {some(np.array(names))}.")


def _listed_clips(
    data: Dataset, tested: np.ndarray, entries: list[str], where: str, notes: list[str]
) -> np.ndarray | None:
    """An entry is a clip's folders, joined by hyphens."""
    if not entries:
        return None
    rows_called: dict[tuple[str | int, ...], list[int]] = {}
    for row in np.flatnonzero(tested).tolist():
        subject, walk, view = data.subject[row], data.sequence[row], data.view[row]
        for rest in (walk, f"{walk}-{view}", f"{view}-{walk}"):
            rows_called.setdefault(_loosely(as_label(f"{subject}-{rest}")), []).append(row)
    chosen, found = np.zeros(len(data), bool), {e: rows_called.get(_loosely(e)) for e in entries}
    chosen[[row for rows in found.values() for row in rows or ()]] = True
    first = tested.argmax()
    require(
        chosen.any(),
        f"{where} names no clip of a test subject: it has {entries[0]!r}, and the data has "
        f"{f'{data.subject[first]}-{data.sequence[first]}-{data.view[first]}'!r}",
    )
    absent = [entry for entry, rows in found.items() if not rows]
    _note(notes, f"{where} lists clips that are not among the tested", absent)
    return chosen
