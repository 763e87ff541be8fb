"""A user's own feature vectors or templates, with their labels, from an .npz file."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io.dataset import Dataset
from gaitjax.io.labels import ONE_CAMERA, label_rows, own_name, own_split
from gaitjax.io.names import as_label

_NAMES = {
    "features": ("features", "templates", "x"),
    "subject": ("subject", "subjects", "labels", "label", "y"),
    "sequence": ("sequence", "sequences", "walk", "walks"),
    "condition": ("condition", "conditions"),
    "view": ("view", "views", "camera", "cameras"),
}


def matlab_hint(names: Iterable[str]) -> str:
    """What to add to the refusal of these files, if one of them is MATLAB's."""
    return (
        "; MATLAB's .mat files are not read, so save their frames as images with imwrite, or load "
        "them with scipy.io.loadmat and write their GEIs or features, one a row, with "
        "numpy.savez('data.npz', features=..., subject=...)"
    ) * any(name.lower().endswith(".mat") for name in names)


def _as_text(values: np.ndarray, role: str, rows: int, path: Path) -> list[str]:
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(f"{path} has {rows} rows of features, but {role} has shape {values.shape}")
    if values.dtype.kind == "f":
        if not np.isfinite(values).all():
            raise InputError(f"{path}: {role} holds NaN or infinity")
        return [np.format_float_positional(value, trim="-") for value in values.ravel()]
    if values.dtype.kind == "S":
        values = np.strings.decode(values, "utf-8")
    return [as_label(str(value)) for value in values.ravel()]


def _as_templates(features: np.ndarray, path: Path) -> np.ndarray:
    if features.dtype.kind not in "buif" or features.ndim not in (2, 3) or not features.size:
        raise InputError(
            f"{path}: features must be numbers of shape [rows, length] or [rows, height, width], "
            f"not {features.dtype} {features.shape}"
        )
    templates = features.astype(np.float32, order="C", copy=False)
    finite = np.isfinite(templates).reshape(len(templates), -1).all(1)
    if not finite.all():
        raise InputError(f"{path}: row {finite.argmin()} of the features holds NaN or infinity")
    if features.ndim == 2:
        return templates[:, None]
    return templates / np.float32(255) if features.dtype == np.uint8 else templates


def _numbered_walks(subjects: list[str], cameras: list[str]) -> list[str]:
    """A person's rows from one camera are walks 1, 2, 3..."""
    seen: Counter[tuple[str, str]] = Counter()
    digits = int(math.log10(max(Counter(zip(subjects, cameras, strict=True)).values()))) + 1
    walks = []
    for pair in zip(subjects, cameras, strict=True):
        seen[pair] += 1
        walks.append(f"walk{seen[pair]:0{digits}}")
    return walks


def read_features(arrays: Mapping[str, np.ndarray], path: Path) -> Dataset:
    """Vectors `[n, d]` become templates `[n, 1, d]`, with their values as they are."""
    present = {name.lower(): name for name in arrays}
    found = {
        role: arrays[present[name]]
        for role, names in _NAMES.items()
        if (name := next((name for name in names if name in present), None))
    }
    if not {"features", "subject"} <= found.keys():
        raise InputError(
            f"{path} needs arrays named 'features' and 'subject', and may add 'sequence', "
            f"'condition' and 'view'; it has {sorted(arrays)}"
        )
    templates = _as_templates(found.pop("features"), path)
    text = {role: _as_text(values, role, len(templates), path) for role, values in found.items()}
    cameras = text.get("view", [ONE_CAMERA] * len(templates))
    walks = text.get("sequence") or _numbered_walks(text["subject"], cameras)
    labels = label_rows(text["subject"], walks, cameras)
    label, count = Counter(labels).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{path} has {count} rows for subject {label.subject!r}, sequence {label.sequence!r} "
            f"and view {label.view!r}; give each walk a sequence name of its own"
        )
    subject, sequence, condition, view = map(np.array, zip(*labels, strict=True))
    condition = np.array(text.get("condition", condition))
    protocol = own_split(walks)
    return Dataset(templates, subject, sequence, condition, view, own_name(path.name), protocol)
