"""File and folder names as people write them."""

import re
import unicodedata


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `frame2` before `frame10` and ignores case.

    >>> sorted(["f10", "F2", "f1"], key=natural_key)
    ['f1', 'F2', 'f10']
    """
    pieces = re.split(r"([0-9]+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


def as_label(name: str) -> str:
    """A name that can be printed, and that is the same whether macOS or Linux stored it."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def is_litter(name: str) -> bool:
    """Whether an operating system or a tool, not the user, made this file or folder."""
    return name.startswith(".") or name.lower() in {
        "__macosx",
        "thumbs.db",
        "desktop.ini",
        "@eadir",
        "$recycle.bin",
    }
