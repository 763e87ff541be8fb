"""What a recording is called: whose it is, which walk it shows and from which camera."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from gaitjax.io.dataset import UsualSplit
from gaitjax.io.names import as_label

Parts = tuple[str, ...]
ONE_CAMERA = "camera"  # the view's name where a tree has no camera level
ANY_CONDITION = "all"
_NORMAL_WALKS = {"nm-01", "nm-02", "nm-03", "nm-04"}


class Label(NamedTuple):
    subject: str
    sequence: str
    condition: str = ANY_CONDITION
    view: int | str = ONE_CAMERA


class Place(NamedTuple):
    """Where a clip lies below the source."""

    parts: Parts  # the names that label it
    path: Parts  # its folder or, with the extension, its file


class Labelling(NamedTuple):
    name: str
    layout: str  # as `--layout` would say it
    protocol: UsualSplit
    labels: list[Label | None]  # None for a path that lies outside the layout
    unlabelled: set[int]  # those of them that are probes of nobody in particular
    public: bool = False  # a published data set, whose protocol uses every frame


def own_name(source: str) -> str:
    """What a user's own data is called in reports."""
    return f"own data in {as_label(source)}"


def with_degrees(labels: list[Label]) -> list[Label]:
    """Cameras whose names are all short numbers stand at those angles."""
    if all(re.fullmatch(r"[0-9]{1,3}", str(view)) for view in {label.view for label in labels}):
        return [Label(*label[:3], int(label.view)) for label in labels]
    return labels


def label_rows(
    subjects: Sequence[str],
    walks: Sequence[str],
    cameras: Sequence[str],
    conditions: Sequence[str] = (),
) -> list[Label]:
    """Labels for free names. `coat2` has the condition `coat`, and camera `090` the view 90."""
    if not conditions:
        numbered = [re.fullmatch(r"([^\W\d_]+)[-_ ]?\d+", walk) for walk in walks]
        conditions = [match[1].lower() for match in numbered if match]
    if len(conditions) < len(walks):
        conditions = [ANY_CONDITION] * len(walks)
    rows = zip(subjects, walks, conditions, cameras, strict=True)
    return with_degrees([Label(*row) for row in rows])


def own_split(walks: Collection[str]) -> UsualSplit:
    """Enrols the walks that are called the gallery, or named as CASIA-B's gallery is."""
    names = set(walks)
    if names > _NORMAL_WALKS:
        return UsualSplit("nm-01..nm-04")
    called = [match[0] for name in names if (match := re.match(r"(?i)gallery", name))]
    selector = ",".join(f"{word}*" for word in sorted(set(called)))
    return UsualSplit(selector if len(called) < len(names) else "")
