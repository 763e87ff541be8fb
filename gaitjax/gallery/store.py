"""The gallery file: an .npz of records, what was fitted to them, and JSON metadata."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gaitjax.errors import InputError
from gaitjax.gallery.records import COLUMNS, Records
from gaitjax.io.atomic import write_atomically
from gaitjax.io.dataset import Preparation
from gaitjax.io.npz import open_npz, read_metadata

VERSION = 1
# Raise this with any change to fitting or calibration. Older files are then refitted on opening.
FIT_REVISION = 3
_METADATA = "gaitjax_gallery"  # the name of the array that holds the JSON


class Stored(NamedTuple):
    records: Records
    fitted: dict[str, np.ndarray]  # empty if it must be derived from the records again


def read(path: Path) -> Stored:
    if not path.is_file():
        raise InputError(f"there is no gallery file {path}; gaitjax enroll makes one")
    try:
        with open_npz(path) as arrays:
            if _METADATA not in arrays:
                raise InputError(f"{path} is not a gallery")
            metadata = read_metadata(arrays[_METADATA], VERSION, path)
            masks = {"segmenter": np.full(len(arrays["name"]), "")}  # as the first release had only
            columns = {
                key: masks[key] if key in masks and key not in arrays else arrays[key]
                for key in COLUMNS
            }
            records = Records(**columns, preparation=Preparation(**metadata["preparation"]))
            current = metadata["fit_revision"] == FIT_REVISION
            fitted = {key: arrays[key] for key in metadata["fitted"] if current}
            size = records.preparation.size
            shapes = [(len(records), size, size), *4 * [(len(records),)]]
            if [column.shape for column in columns.values()] != shapes:
                raise InputError(f"{path} is damaged: its arrays do not fit together")
            return Stored(records, fitted)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # one wrong byte makes zipfile and NumPy raise errors of many kinds
        raise InputError(f"{path} is damaged: {error}") from error


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Makes other writers wait. Readers need not, since the file is replaced in one step."""
    from filelock import FileLock  # late, as readers need no lock

    with FileLock(path.with_name(f".{path.name}.lock"), mode=0o600):
        yield


def write(path: Path, stored: Stored) -> None:
    """Replaces the file. The caller holds its lock."""
    records, fitted = stored
    metadata = {
        "version": VERSION,
        "preparation": records.preparation.as_json(),
        "fit_revision": FIT_REVISION,
        "fitted": list(fitted),
    }
    arrays: dict[str, Any] = {key: getattr(records, key) for key in COLUMNS} | fitted
    arrays[_METADATA] = json.dumps(metadata)
    # A draft that a power cut left holds templates too. In this folder, the next writer finds it.
    drafts = path.with_name(f".{path.name}.draft")
    shutil.rmtree(drafts, ignore_errors=True)
    try:
        drafts.mkdir(mode=0o700)
        with write_atomically(drafts / "gallery") as stream:
            np.savez(stream, allow_pickle=False, **arrays)
        (drafts / "gallery").replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}, which is as it was: {error.strerror}") from error
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
