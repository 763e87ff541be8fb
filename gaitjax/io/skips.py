"""Count what is left out, so that one summary can replace a flood of warnings."""

from collections.abc import Iterable

from gaitjax.io.dataset import Skip
from gaitjax.io.names import as_label
from gaitjax.io.template import Trouble

BLANK = "blank frames"
DAMAGED = "empty, truncated or damaged files"
DAMAGED_FRAMES = "damaged frames of video"
PHOTOGRAPH = "images that look like photographs, not silhouettes"
TOO_LARGE = "images past the size limit"
EMPTY_FOLDER = "empty folders"
OTHER_FILE = "files that are neither images, videos nor OpenGait files"
STRAY = "files outside the layout"
NO_WALKER = "clips with no usable frame"
NO_WALKING = "frames of entering, leaving, standing or turning, or with a misshapen figure"
COPY = "second copies of a recording"
OTHER_FORM = "OpenGait files that hold a walk in another form than its best silhouettes"
UNLABELLED = "probes whose walker is not named"


def excluded(glob: str) -> str:
    return f"paths excluded by {glob!r}"


def no_walk(trouble: Trouble) -> str:
    return f"clips without a usable walk ({trouble.explained()})"


class Unusable(Exception):
    """One file is to be skipped. The message is one of the reasons above."""


class SkipCounts(dict[str, Skip]):
    """For each reason, how often it applied and to what first."""

    def add(self, reason: str, example: str, total: int = 1) -> None:
        if total:
            known = self.get(reason) or Skip(reason, 0, as_label(example))
            self[reason] = known._replace(total=known.total + total)

    def merge(self, skips: Iterable[Skip]) -> None:
        for reason, total, example in skips:
            self.add(reason, example, total)


def describe(skips: Iterable[Skip]) -> list[str]:
    """One line for each reason, the commonest first."""
    ordered = sorted(skips, key=lambda skip: -skip.total)
    return [f"{skip.reason}: {skip.total:,} (such as {skip.example!r})" for skip in ordered]
