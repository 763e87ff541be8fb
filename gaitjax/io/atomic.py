"""Write a file so that a kill or a full disk leaves the old one, never half of the new one."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from gaitjax.io.scratch import remove_at_death


@contextlib.contextmanager
def write_atomically(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """Yield a stream whose content becomes `path` on success. Only its owner can read it.

    With `durable` it also survives a power cut, at the price of waiting for the disk, and a kill
    leaves no draft.
    """
    path = path.resolve()
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".gaitjax-", suffix=".part")
    try:
        if durable:
            remove_at_death(Path(draft))
        with os.fdopen(handle, "wb") as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(handle)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
