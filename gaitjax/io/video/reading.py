"""The walks in footage: as a stream, or joined into the template of its one walker."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io import skips
from gaitjax.io.clips import Clip, Kind
from gaitjax.io.dataset import Preparation, Skip
from gaitjax.io.framing import faces_away, mirror
from gaitjax.io.progress import Bar
from gaitjax.io.summarise import mean_of_passes
from gaitjax.io.template import Outcome, Template, Trouble
from gaitjax.io.video import pictures
from gaitjax.io.video.footage import Footage, moments, segmenter_name
from gaitjax.io.video.walks import LeftOut, Walk, walks_of

_COMPANION = 0.6  # of the walker's height; a smaller person is too far off to be the one meant
_TOGETHER = 0.7  # seconds
_OTHER_CLOTHES = 45  # grey levels between two passes' mean colours, where one person's differ by 30


class Update(NamedTuple):
    """What has ended, and the time before which nothing more will begin."""

    walks: list[Walk]
    left_out: list[LeftOut]
    settled: float


def stream_walks(clip: Clip, settings: Preparation, progress: bool = True) -> Iterator[Update]:
    """Raises InputError at the end, with the cause, if there was no walk."""
    skipped, causes, walked, pan = skips.SkipCounts(), dict[Trouble, LeftOut](), False, None
    total = pictures.duration(clip.files) if clip.kind is Kind.VIDEO else None
    shown = "{desc}: {n:.0f}" + " of {total:.0f} s |{bar}| {remaining} left" * bool(total)
    segmenter, quiet = segmenter_name(clip.segmenter), None if progress else True
    with Bar(
        desc="Watching", total=total, bar_format=shown, leave=False, delay=1, disable=quiet
    ) as bar:
        for time, ended, settled, panning in moments(clip, skipped):
            bar.update(min(time, total or time) - bar.n)
            found = [one for trail in ended for one in walks_of(trail, settings, segmenter)]
            if pan is not None and not panning:
                found.append(LeftOut(pan, time, Trouble.MOVING_CAMERA))
            pan = (time if pan is None else pan) if panning else None
            if found or ended:
                walks, left_out = _sorted_out(found)
                walked |= bool(walks)
                for one in left_out:
                    causes[one.trouble] = max(one, causes.get(one.trouble, one), key=_length)
                bar.clear()
                yield Update(walks, left_out, settled)
    yield Update([], [], np.inf)
    if not walked:
        damage = "".join(f"; skipped {line}" for line in skips.describe(skipped.values()))
        raise InputError(
            f"{clip.path()} shows no walk ({_cause(list(causes.values())).explained()}){damage}"
        )


def _sorted_out(found: Sequence[Walk | LeftOut]) -> tuple[list[Walk], list[LeftOut]]:
    found = sorted(found, key=lambda one: one.start)
    return [x for x in found if isinstance(x, Walk)], [x for x in found if isinstance(x, LeftOut)]


def _length(one: LeftOut) -> float:
    return one.end - one.start


def _cause(left_out: list[LeftOut]) -> Trouble:
    """A moving camera explains all else, and what was like a person more than what was not."""
    if not left_out:
        return Trouble.NOBODY

    def weight(one: LeftOut) -> tuple[bool, bool, float]:
        return (
            one.trouble is Trouble.MOVING_CAMERA,
            one.trouble is not Trouble.NOT_WALKING,
            _length(one),
        )

    return max(left_out, key=weight).trouble


def _several_people(walks: list[Walk], others: list[LeftOut]) -> bool:
    """Whether somebody else was in view with a walker, or two passes are in other clothes."""
    for walk in walks:
        rivals = [other for other in walks if other.person != walk.person]
        spans = [*(other.in_view for other in rivals), *(other[:2] for other in others)]
        if any(
            min(end, walk.in_view[1]) - max(start, walk.in_view[0]) > _TOGETHER
            for start, end in spans
        ):
            return True
        if any(abs(other.colours - walk.colours).mean() > _OTHER_CLOTHES for other in rivals):
            return True
    return any(
        other.trouble is Trouble.OVERLAP and _length(other) > 2 * _TOGETHER for other in others
    )


def _facing(template: Template, first: Template, alignment: str) -> Template:
    sideways = {template.direction, first.direction} <= {"left", "right"}
    if not (
        template.direction != first.direction if sideways else faces_away(template.gei, first.gei)
    ):
        return template
    features = {name: mirror(images, alignment) for name, images in template.features.items()}
    return template._replace(gei=mirror(template.gei, alignment), features=features)


def one_walker(footage: Footage, name: str, settings: Preparation) -> Outcome:
    """The mean of the passes, if it is clear who is meant."""
    found = [
        one for trail in footage.trails for one in walks_of(trail, settings, footage.segmenter)
    ]
    walks, left_out = _sorted_out(found)
    if not walks:
        cause = Trouble.MOVING_CAMERA if footage.panned else _cause(left_out)
        return Outcome(None, [Skip(skips.no_walk(cause), 1, name)])
    heights = np.array([np.median(walk.boxes[:, 2] - walk.boxes[:, 1]) for walk in walks])
    near = list(itertools.compress(walks, heights > _COMPANION * heights.max()))
    passes = [_facing(walk.template, near[0].template, settings.alignment) for walk in near]
    template = mean_of_passes(passes, float(np.median([one.period for one in passes])))
    several = _several_people(
        near, [one for one in left_out if one.height > _COMPANION * heights.max()]
    )
    return Outcome(template._replace(trouble=Trouble.TWO_PEOPLE if several else None), [])
