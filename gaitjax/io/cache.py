"""Where results are kept from one run to the next."""

import contextlib
import glob
import json
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gaitjax.errors import InputError

_DEFAULT_GB = 4.0  # CASIA-B's templates take about 0.5
_SOURCES = "sources.json"
_BROKEN_ENTRY = r"Error \w+ persistent compilation cache entry for '(.+?)'"


def cache_dir() -> Path:
    """The user's cache folder: `GAITJAX_CACHE_DIR`, or else `gaitjax` under `~/.cache`."""
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.environ.get("GAITJAX_CACHE_DIR") or Path(home, "gaitjax")).expanduser()


def writable(name: str) -> Path | None:
    """A folder in the cache, or None if work must go on without one.

    It is created for its owner alone, since it holds biometric templates or compiled code.
    """
    folder = cache_dir() / name
    with contextlib.suppress(OSError):
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    return None


def keep_compiled_code() -> None:
    """Through the environment, which a user can override. Call it before JAX is imported."""
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(writable("compiled") or ""))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    show = warnings.showwarning

    def heal(message: Warning | str, *where: Any) -> None:
        """JAX only warns of an entry that was cut short, and would never write it again."""
        if not (broken := re.match(_BROKEN_ENTRY, str(message))):
            return show(message, *where)
        for file in Path(folder).glob(f"{glob.escape(broken[1])}-*-cache"):
            with contextlib.suppress(OSError):
                file.unlink()

    warnings.filterwarnings("always", _BROKEN_ENTRY)
    warnings.showwarning = heal  # type: ignore[assignment]


@contextlib.contextmanager
def entry(folder: Path, key: str, sources: list[Path]) -> Iterator[Path]:
    """Yields a folder for templates made from `sources`, which lasts only as long as they all do.

    A second process waits its turn, and then finds the first one's result.
    """
    home = folder / key
    with _lock(home, wait=True):
        home.mkdir(mode=0o700, exist_ok=True)
        (home / _SOURCES).write_text(json.dumps(list(map(str, sources))))
        yield home
    prune(spare=home)


def clear(home: Path, keep: Path) -> None:
    """Empties an entry, but for `keep`."""
    for stale in set(home.iterdir()) - {home / _SOURCES, keep}:
        shutil.rmtree(stale) if stale.is_dir() else stale.unlink()


def prune(spare: Path | None = None) -> None:
    """Drops the templates whose source is gone, then the least recently used past the limit."""
    room = _limit()
    with contextlib.suppress(OSError):  # there is no cache, or another process is pruning it too
        homes = [home for home in (cache_dir() / "datasets").iterdir() if home.is_dir()]
        for home in sorted(homes, key=_last_use, reverse=True):
            size = sum(file.stat().st_size for file in home.glob("*.npz"))
            # The clips of the journal repeat the result, and are too many to count each time.
            size = 2 * size or sum(file.stat().st_size for file in home.rglob("*"))
            if home == spare or (size <= room and _has_its_sources(home)):
                room -= size
                continue
            with contextlib.suppress(TimeoutError), _lock(home, wait=False):
                shutil.rmtree(home, ignore_errors=True)


def _limit() -> float:
    text = os.environ.get("GAITJAX_CACHE_GB") or _DEFAULT_GB
    try:
        return 1e9 * float(text)
    except ValueError:
        raise InputError(f"GAITJAX_CACHE_GB must be a number, not {text!r}") from None


def _lock(home: Path, wait: bool) -> contextlib.AbstractContextManager:
    from filelock import FileLock  # late, as most commands lock nothing

    return FileLock(home.with_suffix(".lock"), timeout=-1 if wait else 0)


def _last_use(home: Path) -> float:
    return (home / _SOURCES).stat().st_mtime if (home / _SOURCES).exists() else 0


def _has_its_sources(home: Path) -> bool:
    try:
        return all(map(os.path.exists, json.loads((home / _SOURCES).read_bytes())))
    except (FileNotFoundError, ValueError):
        return False
