"""A labelled set of gait templates, as every loader returns it."""

import dataclasses
import hashlib
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np


class UsualSplit(NamedTuple):
    """A data set's customary split, as selectors such as `"nm-01..nm-04"` or `"a*,b*"`.

    Empty fields mean that the data set has no custom.
    """

    gallery_sequences: str = ""
    train_subjects: str = ""
    test_subjects: str = ""


class Preparation(NamedTuple):
    """How frames become templates.

    Args:
        size: Height and width.
        alignment: `"opengait"`, `"height"` or `"stretch"`; see `align`.
        whole_cycles: Average whole cycles, as the paper does, or else all frames.
        frequency: Keep the frequency feature beside the GEI.
        other_features: More to keep, from `gaitjax.silhouettes.templates.FEATURES`.
    """

    size: int = 64
    alignment: str = "opengait"
    whole_cycles: bool = False
    frequency: bool = False
    other_features: tuple[str, ...] = ()

    @property
    def features(self) -> tuple[str, ...]:
        """All that is kept beside the GEI."""
        return ("frequency",) * self.frequency + self.other_features

    def keeping(self, features: Collection[str]) -> "Preparation":
        others = tuple(sorted(set(features) - {"frequency"}))
        return self._replace(frequency="frequency" in features, other_features=others)

    def as_json(self) -> dict[str, Any]:
        """For files, whose arrays tell which other features they have."""
        return {name: value for name, value in self._asdict().items() if name != "other_features"}


class Skip(NamedTuple):
    """Files or folders that were left out for one reason."""

    reason: str
    total: int
    example: str


@dataclasses.dataclass(frozen=True)
class Dataset:
    """One row for each walk that one camera saw. Missing recordings have no row.

    Args:
        templates: `[n, height, width]`, float32 in 0..1.
        subject: `[n]` names, such as `"001"`.
        sequence: `[n]` names of walks, such as `"nm-01"`. The cameras on one walk share it.
        condition: `[n]`, such as `"nm"`.
        view: `[n]` degrees as integers, or text where cameras have names instead.
        name: Such as `"CASIA-B"` or `"synthetic walkers"`.
        protocol: Its usual split.
        skipped: What was left out in reading it.
        preparation: How the templates were made. This and the rest need frames, or are None.
        frames: `[n]`, how many frames showed a walker.
        period: `[n]` frames a cycle, and NaN where none was found.
        frequency: `[n, 3, height, width]`, if it was asked for.
        other_features: Likewise, by name.
        segmenter: What found the walkers; empty if the source held masks.
        layout: How its folders were read, such as `"{subject}/{walk}"` or `"CASIA-B"`.
    """

    templates: np.ndarray
    subject: np.ndarray
    sequence: np.ndarray
    condition: np.ndarray
    view: np.ndarray
    name: str
    protocol: UsualSplit = dataclasses.field(default_factory=UsualSplit)
    skipped: tuple[Skip, ...] = ()
    preparation: Preparation | None = None
    frames: np.ndarray | None = None
    period: np.ndarray | None = None
    frequency: np.ndarray | None = None
    other_features: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    segmenter: str = ""
    layout: str = ""

    @property
    def features(self) -> dict[str, np.ndarray]:
        """All that is kept beside the GEI, by name."""
        frequency = {} if self.frequency is None else {"frequency": self.frequency}
        return {**frequency, **self.other_features}

    def with_features(self, features: Mapping[str, np.ndarray]) -> "Dataset":
        others = dict(features)
        frequency = others.pop("frequency", None)
        return dataclasses.replace(self, frequency=frequency, other_features=others)

    @property
    def partial(self) -> np.ndarray:
        """Which rows come from a clip in which no whole gait cycle was found."""
        return np.zeros(len(self), bool) if self.period is None else np.isnan(self.period)

    def __len__(self) -> int:
        return len(self.subject)

    def take(self, rows: np.ndarray) -> "Dataset":
        """The rows picked by a boolean mask or an index array."""
        columns = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        others = {name: values[rows] for name, values in self.other_features.items()}
        return dataclasses.replace(self, **columns, other_features=others)

    def checksums(self, rows: np.ndarray) -> set[int]:
        """One for each of these templates, which tells it again under any label."""
        images = (np.ascontiguousarray(self.templates[row], np.float32).data for row in rows)
        return {int.from_bytes(hashlib.sha256(image).digest()[:6]) for image in images}

    def fingerprint(self) -> str:
        """A SHA-256 digest of the templates and their labels."""
        digest = hashlib.sha256(np.ascontiguousarray(self.templates).data)
        for values in self.features.values():
            digest.update(np.ascontiguousarray(values).data)
        for labels in (self.subject, self.sequence, self.condition, self.view):
            digest.update(repr(labels.tolist()).encode())
        return digest.hexdigest()
