"""The prepared file: a data set's arrays in an .npz, with JSON metadata and a format version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io.atomic import write_atomically
from gaitjax.io.dataset import Dataset, Preparation, Protocol, Skip
from gaitjax.io.npz import read_metadata

VERSION = 1
METADATA = "gaitjax"  # the name of the array that holds the JSON
_COLUMNS = ("templates", "subject", "sequence", "condition", "view")
_OPTIONAL_COLUMNS = ("frames", "period", "frequency")


def save_dataset(data: Dataset, path: str | Path, *, durable: bool = True) -> None:
    """Write `data` atomically as a prepared file that only its owner can read."""
    metadata = {
        "version": VERSION,
        "name": data.name,
        "protocol": data.protocol._asdict(),
        "preparation": data.preparation and data.preparation._asdict(),
        "skipped": [skip._asdict() for skip in data.skipped],
    }
    arrays: dict[str, Any] = {k: v for k, v in vars(data).items() if isinstance(v, np.ndarray)}
    arrays[METADATA] = json.dumps(metadata)
    with write_atomically(Path(path), durable) as stream:
        np.savez(stream, **arrays)


def read_prepared(arrays: Mapping[str, np.ndarray], path: Path, frequency: bool) -> Dataset:
    """The data set in an opened prepared file; the large frequency feature only if asked for."""
    try:
        metadata = read_metadata(arrays[METADATA], VERSION, path)
        optional = [n for n in _OPTIONAL_COLUMNS if n in arrays and (frequency or n != "frequency")]
        columns: dict[str, Any] = {name: arrays[name] for name in (*_COLUMNS, *optional)}
        if columns["templates"].ndim != 3 or len(set(map(len, columns.values()))) > 1:
            raise InputError(f"{path} is damaged: its arrays do not fit together")
        preparation = metadata["preparation"] and Preparation(**metadata["preparation"])
        return Dataset(
            name=metadata["name"],
            protocol=Protocol(**metadata["protocol"]),
            preparation=preparation and preparation._replace(frequency="frequency" in columns),
            skipped=tuple(Skip(**skip) for skip in metadata["skipped"]),
            **columns,
        )
    except TypeError as error:
        raise InputError(f"{path} is damaged: {error}") from error
