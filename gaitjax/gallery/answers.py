"""What `identify` answers, and how it words an "unknown"."""

from typing import NamedTuple

from gaitjax.gallery.review import FEWEST_PEOPLE

UNFAMILIAR = (
    "unfamiliar camera: the clip looks like none that is enrolled; use the camera and the path "
    "that people were enrolled with, or enrol them from this one"
)
TOO_FEW = (
    f"gallery too small: a name takes {FEWEST_PEOPLE} people enrolled from the clip's camera; "
    "enrol another, or use --closed-set"
)
NOBODY_CLOSE = (
    "nobody close: no enrolled walk is like this one; if the walker is enrolled, add walks in "
    "these clothes or try a longer clip"
)
AMBIGUOUS = (
    "two people: it matches both {!r} and {!r}; give clips of one walker, and check that nobody "
    "is enrolled under two names"
)
TOGETHER = "two people: somebody else in view at the same time matches {!r} too"


class Candidate(NamedTuple):
    name: str
    score: float  # standard deviations above the rest of the gallery, less for a loose match


class CameraUse(NamedTuple):
    """What was seen in one clip, and how much it counted."""

    camera: str | None  # the gallery's camera that the clip matched; None for the cross-view model
    weight: float
    frames: int | None  # that were used; None for a ready template
    cycles: float | None  # None where none was found, too
    direction: str  # of travel, such as "left, right"; or else "as enrolled" or "mirrored"
    trouble: str  # why the clip could not count, and what to try; empty if it could


class Identification(NamedTuple):
    """The answer to one query.

    Args:
        identity: A name, or None for unknown.
        candidates: Names with their scores, best first.
        threshold: The score that a name needs; None if the gallery is too small to set one.
        cameras: What was seen in each clip.
        reason: Why the identity is unknown, as "cause: what to try"; empty if it is not.
    """

    identity: str | None
    candidates: list[Candidate]
    threshold: float | None
    cameras: list[CameraUse]
    reason: str
