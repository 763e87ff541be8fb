"""Unpack zip and tar archives, and the archives inside them, within fixed limits.

Members are appended to one spool file, so no name from an archive is ever used as a path.
"""

import contextlib
import functools
import lzma
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io import skips
from gaitjax.io.listing import (
    ARCHIVE,
    IMAGE,
    PICKLE,
    VIDEO,
    Archive,
    Folder,
    Listing,
    check_file_size,
)
from gaitjax.io.names import is_litter

MAX_DEPTH = 3  # the official CASIA-B download has 2
MAX_BYTES = 100 * 2**30
MAX_RATIO = 500  # uncompressed BMP masks shrink about 200 times
_ANY_RATIO_BYTES = 2**28
_MEMBER_BYTES = 512  # charged for each member, so that their number is bounded too

_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None  # None for a folder


def allowance(archive_bytes: int) -> int:
    """The most that archives of this size may unpack to."""
    return min(MAX_BYTES, _ANY_RATIO_BYTES + MAX_RATIO * archive_bytes)


def check_unpacked_size(unpacked: int, allowed: int, name: str) -> None:
    if unpacked > allowed:
        raise InputError(
            f"{name} unpacks past the size limit for archives ({MAX_BYTES >> 30} GiB, or "
            f"{MAX_RATIO} times their own size); if you trust it, extract it and give the folder"
        )


def _zip_name(member: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 names without setting the flag that says so."""
    if not member.flag_bits & 0x800:
        with contextlib.suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _members(file: Path, allowed: int, label: str) -> Iterator[_Member]:
    if label.lower().endswith(".zip"):
        with zipfile.ZipFile(file) as bundle:
            check_unpacked_size(sum(m.file_size for m in bundle.infolist()), allowed, label)
            for item in bundle.infolist():
                opener = None if item.is_dir() else functools.partial(bundle.open, item)
                yield _Member(_zip_name(item), item.file_size, opener)
        return
    with tarfile.open(file) as tape:
        while entry := tape.next():
            vars(tape)["members"].clear()  # or it keeps a record of each of a million frames
            if entry.isdir():
                yield _Member(entry.name, 0, None)
            else:
                yield _Member(entry.name, entry.size, functools.partial(_open_in_tar, tape, entry))
        # A tar file that was cut between two members otherwise looks complete.
        stream = tape.fileobj
        assert stream is not None
        stream.seek(tape.offset)
        if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it ends early")
        stream.read(2**16)  # reaches the compressor's checksum


def _open_in_tar(tape: tarfile.TarFile, entry: tarfile.TarInfo) -> IO[bytes] | None:
    return tape.extractfile(entry) if entry.isfile() else None


@functools.lru_cache(maxsize=64)
def _folder_parts(folder: str) -> tuple[str, ...] | None:
    """None for litter."""
    parts = tuple(part for part in folder.split("/") if part not in ("", ".", ".."))
    return None if any(map(is_litter, parts)) else parts


def _mount_point(archive: Archive, tops: set[str]) -> tuple[str, ...]:
    """`alice.zip` stands for a folder `alice`, unless it holds just that folder already."""
    if not archive.parts:
        return ()
    *above, name = archive.parts
    stem = next(name[: -len(suffix)] for suffix in ARCHIVE if name.lower().endswith(suffix))
    return tuple(above) if {top.lower() for top in tops} == {stem.lower()} else (*above, stem)


def unpack(archive: Archive, allowed: int, scratch: Path) -> tuple[Listing, int]:
    """One archive's listing and unpacked size. Inner archives are copied out, not opened."""
    label = "/".join(archive.parts) or str(archive.file)
    files: dict[tuple[str, ...], dict[str, tuple[int, int]]] = defaultdict(dict)
    inner: dict[tuple[str, ...], Path] = {}
    folders, parents, skipped, unpacked = set(), set(), skips.SkipCounts(), 0
    try:
        with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as spool:
            for member in _members(archive.file, allowed, label):
                unpacked += member.size + _MEMBER_BYTES
                check_unpacked_size(unpacked, allowed, label)
                folder, _, name = member.name.replace("\\", "/").rstrip("/").rpartition("/")
                parts = _folder_parts(folder)
                if parts is None or is_litter(name):
                    continue
                parents.add(parts)
                if member.open is None:
                    folders.add((*parts, name))
                    continue
                wanted = name.lower().endswith(IMAGE + PICKLE + VIDEO + ARCHIVE)
                stream = member.open() if wanted else None
                if stream is None:
                    skipped.add(skips.OTHER_FILE, member.name)
                elif name.lower().endswith(ARCHIVE):
                    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
                        shutil.copyfileobj(stream, copy)
                    inner[*parts, name] = Path(copy.name)
                else:
                    check_file_size(member.size, f"{member.name} in {label}")
                    span = spool.tell(), spool.write(stream.read(member.size))
                    files[parts][sys.intern(name)] = span
    except (*_ERRORS, RuntimeError) as error:  # a password, or an unknown compression
        cause = str(error).splitlines()[0].rstrip(":")
        raise InputError(f"cannot unpack the archive {label}: {cause}") from error

    for parts in sorted(folders - parents):
        skipped.add(skips.EMPTY_FOLDER, "/".join(parts))
    mount = _mount_point(archive, {parts[0] if parts else "" for parts in (*files, *inner)})
    listed = [
        Folder(
            mount + parts,
            list(spans),
            spool.name,
            np.array([*spans.values()]),
            archive.stamp,
            title="" if mount + parts else archive.file.name,
        )
        for parts, spans in files.items()
    ]
    archives = [Archive(mount + parts, file, archive.stamp) for parts, file in inner.items()]
    return Listing(listed, archives, skipped), unpacked
