"""Tells cameras apart by how the legs look, which a coat or a bag hardly changes."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from gaitjax.gallery.records import Records
from gaitjax.io.framing import mirror, reframe_all
from gaitjax.io.labels import ONE_CAMERA

_LEGS = 0.25  # of the height, from the floor
# Of the share of the legs' area that two templates do not have in common. From one camera it is
# about 0.08, and from the front against the side about 0.4.
_LEAST_LIMIT = 0.25
_LIMIT_IN_USUALS = 3.0  # where masks are rough, this many times the camera's usual difference
_MOST_COMPARED = 32


def _legs(templates: np.ndarray) -> np.ndarray:
    return templates[:, -round(_LEGS * templates.shape[1]) :]


def _differences(legs: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """From each of `legs` to `reference`, facing whichever way suits."""
    apart = np.minimum(*(abs(legs - way).sum((1, 2)) for way in (reference, mirror(reference))))
    return apart / (legs.sum((1, 2)) + reference.sum() + 1e-6)


class Look:
    """What most of some templates look like: the most typical one, and how far others stray."""

    def __init__(self, templates: np.ndarray) -> None:
        legs = _legs(reframe_all(templates[:: -(-len(templates) // _MOST_COMPARED)]))
        pairs = np.array([_differences(legs, one) for one in legs])
        typical = np.median(pairs, axis=1).argmin()
        self._legs = legs[typical]
        # A low quantile, as the templates may come from several cameras.
        usual = np.quantile(pairs[typical], 0.25, method="lower")
        self._limit = max(_LEAST_LIMIT, _LIMIT_IN_USUALS * usual)

    def strangeness(self, templates: np.ndarray) -> np.ndarray:
        """Above 1 for a centred template that this camera is unlikely to have taken."""
        return _differences(_legs(templates), self._legs) / self._limit


class Cameras:
    """The looks of a gallery's cameras, each worked out when it is first needed."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._looks: dict[str, Look] = {}

    def strangeness(self, template: np.ndarray, camera: str, name: str) -> float:
        """To the camera or, as some legs are unusual, to that person in front of it."""
        records = self._records
        if camera not in self._looks:
            self._looks[camera] = Look(records.templates[records.camera == camera])
        strangeness = self._looks[camera].strangeness(template[None])[0]
        if strangeness > 1 and (own := (records.camera == camera) & (records.name == name)).any():
            strangeness = Look(records.templates[own]).strangeness(template[None])[0]
        return float(strangeness)


def is_unnamed(camera: str) -> bool:
    """Whether enrolment made this name up."""
    return bool(re.fullmatch(rf"{ONE_CAMERA}(-[0-9]+)?", camera))


def _free_names(taken: list[str]) -> Iterator[str]:
    numbered = (f"{ONE_CAMERA}-{number}" for number in itertools.count(2))
    return (
        name for name in itertools.chain([ONE_CAMERA] * (not taken), numbered) if name not in taken
    )


def assign_cameras(new: Records, known: Records, preferences: list[list[str]]) -> list[str]:
    """Each new clip's camera: the first that it resembles of those it prefers, or a new one."""
    cameras, templates = Cameras(known), reframe_all(new.templates)
    labels = [
        next((camera for camera in order if cameras.strangeness(clip, camera, name) <= 1), "")
        for clip, name, order in zip(templates, new.name, preferences, strict=True)
    ]
    rest = np.flatnonzero([not label for label in labels])
    for name in _free_names(known.cameras):
        if not len(rest):
            break
        strangeness = Look(templates[rest]).strangeness(templates[rest])
        for row in rest[strangeness <= 1]:
            labels[row] = name
        rest = rest[strangeness > 1]
    return labels
