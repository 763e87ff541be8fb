"""A labelled set of gait templates, as every loader returns it."""

import dataclasses
import hashlib
from typing import NamedTuple

import numpy as np


class Protocol(NamedTuple):
    """A data set's customary split, as selectors such as `"nm-01..nm-04"` or `"a*,b*"`.

    Empty fields mean that the data set has no custom.
    """

    gallery_sequences: str = ""
    train_subjects: str = ""
    test_subjects: str = ""


class Preparation(NamedTuple):
    """How frames become templates."""

    size: int = 64  # height and width
    alignment: str = "opengait"  # or "height" or "stretch"; see `gaitjax.silhouettes.align`
    whole_cycles: bool = False  # average whole cycles, as the paper does, or else all frames
    frequency: bool = False  # keep the frequency feature beside the GEI


class Skip(NamedTuple):
    """Files or folders that were left out for one reason."""

    reason: str
    total: int
    example: str


@dataclasses.dataclass(frozen=True)
class Dataset:
    """One row for each walk that one camera saw. Missing recordings have no row."""

    templates: np.ndarray  # [n, height, width] float32 in 0..1
    subject: np.ndarray  # [n] str, "001"
    sequence: np.ndarray  # [n] str, "nm-01"; cameras on one walk share it
    condition: np.ndarray  # [n] str, "nm"
    view: np.ndarray  # [n] int degrees, or str where cameras have names instead
    name: str  # "CASIA-B", "synthetic walkers", ...
    protocol: Protocol = dataclasses.field(default_factory=Protocol)
    skipped: tuple[Skip, ...] = ()
    # The rest is None unless the templates were made from frames.
    preparation: Preparation | None = None
    frames: np.ndarray | None = None  # [n] int, frames that showed a walker
    period: np.ndarray | None = None  # [n] float32, frames a cycle; NaN where none was found
    frequency: np.ndarray | None = None  # [n, 3, height, width] float32, if asked for

    @property
    def partial(self) -> np.ndarray:
        """Which rows come from a clip in which no whole gait cycle was found."""
        return np.zeros(len(self), bool) if self.period is None else np.isnan(self.period)

    def __len__(self) -> int:
        return len(self.subject)

    def take(self, rows: np.ndarray) -> "Dataset":
        """The rows picked by a boolean mask or an index array."""
        columns = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return dataclasses.replace(self, **columns)

    def fingerprint(self) -> str:
        """A SHA-256 digest of the templates and their labels."""
        digest = hashlib.sha256(np.ascontiguousarray(self.templates).data)
        if self.frequency is not None:
            digest.update(np.ascontiguousarray(self.frequency).data)
        for labels in (self.subject, self.sequence, self.condition, self.view):
            digest.update(repr(labels.tolist()).encode())
        return digest.hexdigest()
