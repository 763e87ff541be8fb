"""Pick labels by a comma list of names, globs and ranges, such as `nm-01..nm-04,bg-*`."""

import fnmatch

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io.names import as_label, few, natural_key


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
                f"{option}: {item!r} matches nothing in the data, which has {some(labels)} "
                "(a range is written first..last)"
            )
        chosen[places] = True
    return chosen[label_of_row]


def in_order(labels: np.ndarray) -> np.ndarray:
    """The distinct labels, in natural order."""
    names = np.unique(labels)
    return np.array(sorted(names, key=natural_key), str) if names.dtype.kind == "U" else names


def some(labels: np.ndarray) -> str:
    """The first few of the distinct labels, for a message."""
    return few(in_order(labels).tolist())
