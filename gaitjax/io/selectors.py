"""Pick labels by a comma list of names, globs and ranges, such as `nm-01..nm-04,bg-*`."""

import bisect
import fnmatch
import functools

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io.dataset import Dataset
from gaitjax.io.names import as_label, few, natural_key


def _matches(names: list[str], selector: str) -> dict[str, list[int]]:
    """For each item of a selector, the places of the `names` that it picks."""
    places: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        places.setdefault(as_label(name), []).append(index)

    def order(name: str) -> list[str | int]:
        return natural_key(name)[0]

    ordered = functools.cache(lambda: sorted(places, key=order))

    def picked(item: str) -> list[str]:
        if item in places:
            return [item]
        found = []
        if set(item) & set("*?["):
            found = [name for name in places if fnmatch.fnmatchcase(name, item)]
        if ".." in item:
            low, high = (order(end.strip()) for end in item.split("..", 1))
            start = bisect.bisect_left(ordered(), low, key=order)
            found += ordered()[start : bisect.bisect_right(ordered(), high, key=order)]
        return found

    items = [selector] if as_label(selector) in places else selector.split(",")
    return {item: [n for name in picked(as_label(item)) for n in places[name]] for item in items}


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


def describe_reading(data: Dataset) -> str:
    """How the folders of `data` were read, with a few of the names. Empty if it had none."""
    layout = data.layout if "{" in data.layout else f"{data.layout}'s layout"
    columns = {"subjects": data.subject, "walks": data.sequence, "views": data.view}
    names = [f"{what} {few(in_order(labels).tolist(), 3)}" for what, labels in columns.items()]
    return f"Read as {layout}: {'; '.join(names)}." if data.layout else ""
