"""Open an .npz file without ever unpickling from it."""

import contextlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io.archives import allowance, check_unpacked_size


@contextlib.contextmanager
def open_npz(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """Yield the arrays, which are read on access. Damage found meanwhile is an InputError."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            assert arrays.zip is not None
            unpacked = sum(member.file_size for member in arrays.zip.infolist())
            check_unpacked_size(unpacked, allowance(path.stat().st_size), str(path))
            yield arrays
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, MemoryError, ValueError) as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"{path} holds Python objects, which are never loaded; "
                "save names as np.array(names, dtype=str)"
            ) from error
        raise InputError(f"{path} is damaged or not an .npz file: {error}") from error


def read_metadata(stored: np.ndarray, newest: int, path: Path) -> dict[str, Any]:
    """The JSON that one of our files carries, unless its format version is past `newest`."""
    metadata = json.loads(str(stored))
    if metadata["version"] > newest:
        raise InputError(
            f"{path} has format version {metadata['version']}, but this release reads up to "
            f"{newest}; upgrade gaitjax"
        )
    return metadata
