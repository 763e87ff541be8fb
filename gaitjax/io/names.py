"""File and folder names as people write them."""

import re
import unicodedata
from collections.abc import Sequence


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `frame2` before `frame10` and ignores case.

    >>> sorted(["f10", "F2", "f1"], key=natural_key)
    ['f1', 'F2', 'f10']
    """
    pieces = re.split(r"([0-9]+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


def as_label(name: str) -> str:
    """A name without spaces around it, and the same whether macOS or Linux stored it."""
    text = name.encode(errors="backslashreplace").decode()
    return unicodedata.normalize("NFC", text.strip() or text)


def printable(text: str) -> str:
    """A user's name for something, which must not steer the terminal."""
    return text if text.isprintable() else repr(text)


def few(names: Sequence[str], most: int = 6) -> str:
    """The first of some names, quoted so that none can steer a terminal.

    >>> few(["ana", "bo", "cy"], 2)
    "'ana', 'bo' and 1 more"
    """
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)) for name in names[:most]) + more


def is_litter(name: str) -> bool:
    """Whether an operating system or a tool, not the user, made this file or folder."""
    return name.startswith(".") or name.lower() in {
        "__macosx",
        "thumbs.db",
        "desktop.ini",
        "@eadir",
        "$recycle.bin",
    }
