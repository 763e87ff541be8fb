"""Label clips by their paths: as a public set does, as the user says, or as person/walk/camera."""

import functools
import re

from gaitjax.errors import require
from gaitjax.io.dataset import UsualSplit
from gaitjax.io.labels import (
    Label,
    Labelling,
    Parts,
    Place,
    own_name,
    with_degrees,
)
from gaitjax.io.levels import FIELDS, SUBJECT, VIEW
from gaitjax.io.names import as_label
from gaitjax.io.own_trees import label_own_tree, layout_flag
from gaitjax.io.public_sets import PUBLIC_SETS, RECORDS, PublicSet

_DEEPEST = 6  # levels of a public set's path
_SAMPLE = 200  # paths, by which most records are ruled out


def parse_layout(layout: str) -> Parts:
    """One field for each level. There are none for the name of a public set, or for no layout."""
    if not layout or _named(layout):
        return ()
    fields = tuple(field.strip() for field in layout.replace("\\", "/").strip("/ ").split("/"))
    for field in fields:
        require(
            field in FIELDS,
            f"the layout {layout!r} has {field!r} for a level; write one of {', '.join(FIELDS)} "
            f"for each, as in {layout_flag((VIEW, SUBJECT))}, or name one of "
            + ", ".join(PUBLIC_SETS),
        )
    require(SUBJECT in fields, f"the layout {layout!r} needs a level {SUBJECT}")
    return fields


def _named(layout: str) -> list[PublicSet]:
    return [known for known in RECORDS if known.name.casefold() == layout.strip().casefold()]


def recognise(places: list[Place], source: Parts, layout: str = "") -> Labelling:
    """By `layout`, or the public one that most `places` follow, or as `person/walk[/camera]`.

    `source` is the path that they lie under, which may itself be a subject's folder.
    """
    if fields := parse_layout(layout):
        return label_own_tree(places, source, fields)
    tidy = functools.cache(as_label)
    endings = ["/".join(map(tidy, (*source, *place.parts)[-_DEEPEST:])) for place in places]
    for known in _named(layout) or RECORDS:
        if layout or _may_be(known, endings, places):
            labelling = _public_tree(known, endings, source[-1], certain=bool(layout))
            if labelling:
                return labelling
    require(not layout, f"no path is one of {layout}; {'/'.join(places[0].path)!r} is not")
    return label_own_tree(places, source)


@functools.cache
def _ending(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?:^|/){pattern}$", re.IGNORECASE | re.ASCII)


def _label(known: PublicSet, path: str) -> Label | None:
    for pattern in (*known.paths, *known.geis):
        if match := _ending(pattern).search(path):
            return known.label(**match.groupdict())
    return None


def _is_unlabelled(known: PublicSet, path: str) -> bool:
    return bool(known.unlabelled and _ending(known.unlabelled).search(path))


def public_label(path: Parts) -> Label | None:
    """What one clip's path would mean in a public set."""
    ending = "/".join(path[-_DEEPEST:])
    return next(filter(None, (_label(known, ending) for known in RECORDS)), None)


def names_a_gei(path: Parts) -> bool:
    """Whether an image's path, without its extension, is that of a public set's GEI."""
    ending = "/".join(path[-_DEEPEST:])
    return any(_ending(pattern).search(ending) for known in RECORDS for pattern in known.geis)


def _may_be(known: PublicSet, endings: list[str], places: list[Place]) -> bool:
    sample = range(0, len(places), max(len(places) // _SAMPLE, 1))
    return any(
        "/".join(places[n].path).lower().endswith(known.file)
        and (_label(known, endings[n]) or _is_unlabelled(known, endings[n]))
        for n in sample
    )


def _public_tree(
    known: PublicSet, endings: list[str], source: str, certain: bool
) -> Labelling | None:
    unlabelled = {n for n, path in enumerate(endings) if _is_unlabelled(known, path)}
    found = {n: label for n, path in enumerate(endings) if (label := _label(known, path))}
    if not found or not (certain or 2 * len(found) > len(endings) - len(unlabelled)):
        return None
    matched = with_degrees(list(found.values()))
    labels = list(map(dict(zip(found, matched, strict=True)).get, range(len(endings))))
    if not (certain or known.is_it(matched)):
        protocol = UsualSplit(known.protocol.gallery_sequences)
        imitation = Labelling(own_name(source), known.name, protocol, labels, unlabelled)
        return imitation if known.imitated else None
    protocol = known.protocol
    if known.trains:
        people = sorted({label.subject for label in matched})
        protocol = protocol._replace(
            train_subjects=",".join(filter(known.trains, people)),
            test_subjects=",".join(name for name in people if not known.trains(name)),
        )
    return Labelling(known.name, known.name, protocol, labels, unlabelled, public=True)
