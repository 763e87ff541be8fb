"""The prepared file: a data set's arrays in an .npz, with JSON metadata and a format version."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io.atomic import write_atomically
from gaitjax.io.dataset import Dataset, Preparation, Skip, UsualSplit
from gaitjax.io.npz import read_metadata

VERSION = 1
METADATA = "gaitjax"  # the name of the array that holds the JSON
_COLUMNS = ("templates", "subject", "sequence", "condition", "view")
_OPTIONAL_COLUMNS = ("frames", "period")


def save_dataset(data: Dataset, path: str | Path, *, durable: bool = True) -> None:
    """Write `data` atomically as a prepared file that only its owner can read.

    Args:
        data: The data set.
        path: The file, which is replaced if it exists.
        durable: Wait for the disk, so that the file survives a power cut.

    >>> import tempfile, gaitjax
    >>> folder = tempfile.TemporaryDirectory()
    >>> save_dataset(gaitjax.synthetic_dataset(2, views=(90,)), f"{folder.name}/walkers.npz")
    >>> len(gaitjax.load_dataset(f"{folder.name}/walkers.npz"))
    20
    >>> folder.cleanup()
    """
    metadata = {
        "version": VERSION,
        "name": data.name,
        "protocol": data.protocol._asdict(),
        "preparation": data.preparation and data.preparation.as_json(),
        "segmenter": data.segmenter,
        "layout": data.layout,
        "skipped": [skip._asdict() for skip in data.skipped],
    }
    arrays: dict[str, Any] = {k: v for k, v in vars(data).items() if isinstance(v, np.ndarray)}
    arrays |= {**data.features, METADATA: json.dumps(metadata)}
    with write_atomically(Path(path), durable) as stream:
        np.savez(stream, **arrays)


def read_prepared(arrays: Mapping[str, np.ndarray], path: Path, wanted: Collection[str]) -> Dataset:
    """The data set in an opened prepared file; of its large features, only those `wanted`."""
    try:
        metadata = read_metadata(arrays[METADATA], VERSION, path)
        optional = [n for n in _OPTIONAL_COLUMNS if n in arrays]
        features = {name: arrays[name] for name in wanted if name in arrays}
        columns: dict[str, Any] = {name: arrays[name] for name in (*_COLUMNS, *optional)}
        lengths = set(map(len, (columns | features).values()))
        if columns["templates"].ndim != 3 or len(lengths) > 1:
            raise InputError(f"{path} is damaged: its arrays do not fit together")
        preparation = metadata["preparation"] and Preparation(**metadata["preparation"])
        return Dataset(
            name=metadata["name"],
            protocol=UsualSplit(**metadata["protocol"]),
            preparation=preparation and preparation.keeping(features),
            skipped=tuple(Skip(**skip) for skip in metadata["skipped"]),
            segmenter=metadata.get("segmenter", ""),
            layout=metadata.get("layout", ""),
            **columns,
        ).with_features(features)
    except TypeError as error:
        raise InputError(f"{path} is damaged: {error}") from error
