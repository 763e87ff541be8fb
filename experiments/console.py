"""What the commands share in reading their arguments and wording their answers."""

import argparse
import os
import pkgutil
import sys
from collections.abc import Callable
from typing import NoReturn

from gaitjax.errors import InputError
from gaitjax.io.dataset import Dataset
from gaitjax.io.selectors import describe_reading
from gaitjax.io.skips import describe


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, as all other bad input is."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")

    def add_reading(self) -> None:
        levels = (
            "what each folder level is, such as '{view}/{subject}' (also {walk}, {condition}, *)"
        )
        self.add_argument("--layout", default="", help=f"{levels}; or a public set's name")
        paths = "leave out these paths below the source, such as old or '*/bg-*'; may be repeated"
        self.add_argument("--exclude", action="append", metavar="GLOB", help=paths)

    def add_segmenter(self) -> None:
        about = "finds people in video in place of background subtraction: RGB frame -> mask"
        self.add_argument("--segmenter", type=_function, metavar="MODULE:FUNCTION", help=about)


def _function(name: str) -> Callable:
    sys.path.append(os.curdir)
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"cannot import {name}: {error}") from error
    if not callable(function):
        raise argparse.ArgumentTypeError(f"{name} is no function")
    return function


def count(number: int, noun: str, plural: str = "") -> str:
    """
    >>> count(1, "camera"), count(1200, "person", "people")
    ('1 camera', '1,200 people')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def describe_source(data: Dataset) -> list[str]:
    """How `data` was read, what was skipped, and how many of its clips lack a whole cycle."""
    lines = [describe_reading(data)] if data.layout else []
    lines += [f"Skipped {line}" for line in describe(data.skipped)]
    if data.partial.any():
        row = data.partial.argmax()
        example = f"{data.subject[row]}/{data.sequence[row]}/{data.view[row]}"
        lines.append(
            f"Marked as partial, since no whole gait cycle was found: {data.partial.sum():,} "
            f"(such as {example!r})"
        )
    return lines
