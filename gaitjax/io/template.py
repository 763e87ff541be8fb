"""One clip's template."""

import enum
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gaitjax.io.dataset import Skip


class Frames(enum.Enum):
    """Which of a clip's frames make templates."""

    EVERY = enum.auto()  # as published protocols have it
    WALKING = enum.auto()  # those in which one whole person walks
    PASSES = enum.auto()  # the same, with a template for each pass between turns


class Trouble(enum.StrEnum):
    """Why a clip shows no walk that could be used."""

    TOO_SHORT = "too short"
    NOT_WALKING = "not walking"
    TWO_PEOPLE = "two people"
    CUT_OFF = "cut off"
    OVERLAP = "overlap"
    TOO_SMALL = "too small"
    MOVING_CAMERA = "moving camera"
    NOBODY = "nobody in view"

    def explained(self) -> str:
        return f"{self}: {_REMEDIES[self]}"


_REMEDIES = {
    Trouble.TOO_SHORT: "no whole gait cycle was seen; record at least four steps",
    Trouble.NOT_WALKING: "nothing in it moves as legs do; record somebody walking",
    Trouble.TWO_PEOPLE: "more than one person is in view; record one at a time",
    Trouble.CUT_OFF: "the walker is partly outside the picture; keep head and feet in view",
    Trouble.OVERLAP: "people hide each other; let them walk apart",
    Trouble.TOO_SMALL: "the walker has too few pixels; film from closer",
    Trouble.MOVING_CAMERA: "the camera pans or zooms; prop it up, and leave it still",
    Trouble.NOBODY: "nothing in it moves; record somebody walking past",
}


class Template(NamedTuple):
    """What one clip comes to."""

    gei: np.ndarray  # [size, size] float32 in 0..1
    frames: int = 0  # that went into it; 0 for a ready GEI
    period: float = np.nan
    features: Mapping[str, np.ndarray] = {}  # kept beside the GEI; each [channels, size, size]
    direction: str = ""  # such as "left" or "left, right"; empty if the frames do not tell
    passes: tuple["Template", ...] = ()  # one for each, where walking frames were picked out
    trouble: Trouble | None = None  # if so, every frame was averaged
    segmenter: str = ""  # that found the walker; empty if the frames were masks already

    @property
    def frequency(self) -> np.ndarray | None:
        return self.features.get("frequency")

    @property
    def partial(self) -> bool:
        """Whether it comes from frames in which no whole gait cycle was found."""
        return bool(self.frames and np.isnan(self.period))


class Outcome(NamedTuple):
    template: Template | None  # None if the clip showed no walker
    skipped: list[Skip]
