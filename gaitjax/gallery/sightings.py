"""Answers for the walks of one video, in which nobody can be in two places at once."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from gaitjax.gallery.answers import TOGETHER, Identification

if TYPE_CHECKING:
    from gaitjax.io.video.reading import Update
    from gaitjax.io.video.walks import Walk

_CLEARLY_BETTER = 1.5  # times the other's score, to keep a name that two people are given


class Sighting(NamedTuple):
    walk: "Walk"
    answer: Identification


def _together(first: "Walk", second: "Walk") -> bool:
    overlap = min(first.in_view[1], second.in_view[1]) > max(first.in_view[0], second.in_view[0])
    return overlap and first.person != second.person


def _settled(own: Sighting, others: list[Sighting]) -> Sighting:
    name, score = own.answer.identity, own.answer.candidates[0].score
    for walk, answer in others:
        contested = name is not None and answer.identity == name and _together(own.walk, walk)
        if contested and score <= _CLEARLY_BETTER * max(answer.candidates[0].score, 0):
            return Sighting(
                own.walk, own.answer._replace(identity=None, reason=TOGETHER.format(name))
            )
    return own


def sightings(
    updates: Iterable["Update"], identify: Callable[["Walk"], Identification]
) -> Iterator[Sighting]:
    """A name waits until all who were in view with its walker have been looked at."""
    waiting: list[Sighting] = []
    recent: list[Sighting] = []
    for walks, _, settled in updates:
        new = [Sighting(walk, identify(walk)) for walk in walks]
        held, waiting, recent = waiting + new, [], recent + new
        for one in held:
            if one.answer.identity is None or one.walk.in_view[1] <= settled:
                yield _settled(one, recent)
            else:
                waiting.append(one)
        oldest = min([settled, *(one.walk.in_view[0] for one in waiting)])
        recent = [one for one in recent if one.walk.in_view[1] > oldest]
