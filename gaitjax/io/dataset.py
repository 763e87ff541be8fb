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

    def __len__(self) -> int:
        return len(self.subject)

    def take(self, rows: np.ndarray) -> "Dataset":
        """The rows picked by a boolean mask or an index array."""
        columns = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return dataclasses.replace(self, **columns)

    def fingerprint(self) -> str:
        """A SHA-256 digest of the templates and their labels."""
        digest = hashlib.sha256(np.ascontiguousarray(self.templates).data)
        for labels in (self.subject, self.sequence, self.condition, self.view):
            digest.update(repr(labels.tolist()).encode())
        return digest.hexdigest()
