"""Temporary files of people's frames and templates, which must not outlive a killed process."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

_PREFIX = "gaitjax-scratch-"
# Its input ends when this process does, however that comes about. Workers may write a moment more.
_JANITOR = """
import os, shutil, sys, time
paths = list(map(os.fsdecode, sys.stdin.buffer.read().split(b"\\0")[:-1]))
for pause in (0, 0.2, 1, 3):
    if paths := list(filter(os.path.lexists, paths)):
        time.sleep(pause)
    for path in paths:
        shutil.rmtree(path, ignore_errors=True) if os.path.isdir(path) else os.unlink(path)
"""


@functools.cache
def _janitor() -> subprocess.Popen[bytes]:
    """In a session of its own, so that killing this process's whole group spares it."""
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _JANITOR],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=Path(sys.executable).anchor,
        bufsize=0,
        start_new_session=True,
    )


def remove_at_death(path: Path) -> None:
    """Has `path` removed if it is still there when this process ends. Its name must be unique."""
    if _janitor().poll() is not None:
        _janitor.cache_clear()
    orders: IO[bytes] | None = _janitor().stdin
    assert orders is not None
    orders.write(os.fsencode(path.absolute()) + b"\0")


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields an empty folder that only its owner can enter."""
    from filelock import FileLock  # late, as most commands lock nothing

    sweep()
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as name:
        remove_at_death(Path(name))
        with FileLock(Path(name, "lock")):
            Path(name, "files").mkdir()
            yield Path(name, "files")


def sweep() -> None:
    """Removes the scratch folders that a power cut left, where not even the janitor survived."""
    for files in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/files"):
        from filelock import FileLock

        folder = files.parent
        with contextlib.suppress(OSError):  # it is in use, or somebody else's
            ours = not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()
            if ours and not folder.is_symlink():
                FileLock(folder / "lock", timeout=0).acquire().lock.release()
                shutil.rmtree(folder)
