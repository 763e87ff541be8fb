"""List a source's data files, whether they lie on disk or came out of an archive."""

import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io import skips
from gaitjax.io.exclusions import Exclusions
from gaitjax.io.names import is_litter

IMAGE = (
    *(".png", ".apng", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"),
    *(".pgm", ".pbm", ".ppm", ".webp"),
)
PICKLE = (".pkl", ".pickle")
VIDEO = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".gif"),
    *(".mts", ".m2ts", ".ts", ".3gp", ".flv", ".h264", ".264", ".h265", ".hevc"),
)
ARCHIVE = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_FILE_BYTES = 2**29


class Folder(NamedTuple):
    """Data files that share a folder."""

    parts: tuple[str, ...]  # the folder's path below the source
    names: list[str]
    location: str  # the folder on disk, or the file that holds an archive's unpacked members
    spans: np.ndarray | None  # [files, 2] offset and size within that file
    stamp: str  # changes whenever a file does
    title: str = ""  # what messages call it, where its path would not do
    heap: str = ""  # if the folder holds the frames of several clips, the name of this one

    def path(self, index: int | None = None) -> str:
        if index is None:
            return self.title or "/".join(self.parts)
        return "/".join((*self.parts, self.names[index]))

    def take(self, indices: list[int]) -> "Folder":
        spans = None if self.spans is None else self.spans[indices]
        return self._replace(names=[self.names[index] for index in indices], spans=spans)

    def read(self, index: int) -> bytes:
        # Joined as text and read unbuffered, because this runs once for every frame.
        file = self.location + os.sep + self.names[index] if self.spans is None else self.location
        with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
            if self.spans is None:
                return stream.read()
            offset, size = self.spans[index]
            stream.seek(offset)
            return stream.read(size)


class Archive(NamedTuple):
    """An archive that is yet to be unpacked."""

    parts: tuple[str, ...]  # its path below the source; empty if it is the source
    file: Path
    stamp: str


class Listing(NamedTuple):
    folders: list[Folder]
    archives: list[Archive]
    skipped: skips.SkipCounts

    def stamp(self) -> str:
        items: list[Folder | Archive] = [*self.folders, *self.archives]
        return digest([(item.parts, item.stamp) for item in items], self.skipped)


def digest(*things: object) -> str:
    return hashlib.sha256(ascii(things).encode()).hexdigest()[:32]


def digest_code(*folders: Path) -> str:
    """Changes with the Python below `folders`, so that stored work never outlives its code."""
    return digest(
        [file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py"))]
    )


def check_file_size(size: int, name: str, streamed: bool = False) -> None:
    if size > MAX_FILE_BYTES and not streamed:
        raise InputError(f"{name} is over the size limit of {MAX_FILE_BYTES >> 20} MiB for a file")


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    # Copying and unpacking tools restore the modification time, but not the change time.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _walk(
    folder: Path, parts: tuple[str, ...] = (), above: frozenset[Path] = frozenset()
) -> Iterator[tuple[Path, tuple[str, ...], list[os.DirEntry[str]]]]:
    """Every folder with its entries, of which the caller may remove those to pass over.

    Links are followed, but not round in a circle.
    """
    if folder in above:
        return
    with os.scandir(folder) as scan:
        entries = sorted((e for e in scan if not is_litter(e.name)), key=lambda e: e.name)
    yield folder, parts, entries
    for entry in entries:
        if entry.is_dir():
            child = Path(entry.path).resolve() if entry.is_symlink() else Path(entry.path)
            yield from _walk(child, (*parts, entry.name), above | {folder})


def survey(source: Path, excluded: Exclusions | None = None) -> Listing:
    """What a folder holds, without opening any file. A single file stands for itself."""
    listing = Listing([], [], skips.SkipCounts())
    if not source.is_dir():
        stamp = digest(_identity(source.stat()))
        if source.name.lower().endswith(IMAGE + PICKLE + VIDEO):
            check_file_size(source.stat().st_size, str(source), source.suffix.lower() in VIDEO)
            listing.folders.append(
                Folder((), [source.name], str(source.parent), None, stamp, source.name)
            )
        else:
            listing.archives.append(Archive((), source, stamp))
        return listing

    for folder, parts, entries in _walk(source.resolve()):
        if not entries:
            listing.skipped.add(skips.EMPTY_FOLDER, "/".join(parts) or source.name)
        if excluded and excluded.globs:
            entries[:] = [
                entry
                for entry in entries
                if not excluded.drop((*parts, entry.name), listing.skipped, checked=len(parts))
            ]
        files = {}
        for entry in entries:
            name = entry.name.lower()
            if name.endswith(IMAGE + PICKLE + VIDEO) and entry.is_file():
                check_file_size(entry.stat().st_size, entry.path, name.endswith(VIDEO))
                files[sys.intern(entry.name)] = _identity(entry.stat())
            elif name.endswith(ARCHIVE) and entry.is_file():
                stamp = digest(_identity(entry.stat()))
                listing.archives.append(Archive((*parts, entry.name), Path(entry.path), stamp))
            elif not entry.is_dir() and not name.endswith(".npz"):  # our output may lie here
                listing.skipped.add(skips.OTHER_FILE, "/".join((*parts, entry.name)))
        if files:
            title = "" if parts else source.name
            listing.folders.append(
                Folder(parts, list(files), str(folder), None, digest(files), title)
            )
    return listing


def without(excluded: Exclusions, listing: Listing) -> Listing:
    """What is left of an archive's listing."""
    if not excluded.globs:
        return listing
    skipped, folders = listing.skipped, []
    for folder in listing.folders:
        if not excluded.drop(folder.parts, skipped):
            kept = folder.take(
                [
                    index
                    for index, name in enumerate(folder.names)
                    if not excluded.drop((*folder.parts, name), skipped, len(folder.parts))
                ]
            )
            folders += [kept._replace(stamp=digest(kept.stamp, kept.names))] * bool(kept.names)
    archives = [inner for inner in listing.archives if not excluded.drop(inner.parts, skipped)]
    return Listing(folders, archives, skipped)
