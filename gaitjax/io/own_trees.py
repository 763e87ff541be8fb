"""Label the clips of a tree that is no public set, or say why that takes a layout."""

import functools
import os
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from gaitjax.errors import InputError
from gaitjax.io import levels
from gaitjax.io.exclusions import exclude_flag
from gaitjax.io.labels import (
    ONE_CAMERA,
    Label,
    Labelling,
    Parts,
    Place,
    label_rows,
    own_name,
    own_split,
)
from gaitjax.io.levels import ANY, CONDITION, FIELDS, SUBJECT, USUAL, VIEW, WALK
from gaitjax.io.listing import PICKLE
from gaitjax.io.names import as_label

_ONE_WALK = "walk1"


def layout_flag(fields: Sequence[str]) -> str:
    return f"--layout={shlex.quote('/'.join(fields))}"


def wrappers_of(paths: list[Parts]) -> Parts:
    """The leading folders that hold just one folder."""
    return tuple(os.path.commonprefix([path[:-1] for path in paths]))  # noqa: RUF071


def _without_doubled_folders(paths: list[Parts]) -> list[Parts]:
    """Unpacking `alice.zip` often gives `alice/alice/`. Person 1's walk 1 is no such case."""
    plain = {path[0] for path in paths if len(path) < 3 or path[0] != path[1]}
    shallowest = min(map(len, paths))
    return [
        path[1:] if path[0] not in plain and (not plain or len(path) > shallowest) else path
        for path in paths
    ]


def _unwrapped(paths: list[Parts]) -> tuple[Parts, list[Parts]]:
    wrappers = wrappers_of(paths)
    inner = [path[len(wrappers) :] for path in paths]
    return wrappers, _without_doubled_folders(inner) if all(inner) else inner


def label_own_tree(places: list[Place], source: Parts, fields: Parts = ()) -> Labelling:
    """Without `fields`, as `person/walk[/camera]` unless the names speak against it."""
    wrappers = len(wrappers_of([place.parts for place in places]))
    probes = levels.unlabelled_probes([place.parts[wrappers:] for place in places])
    unlabelled = {
        n for n, place in enumerate(places) if probes.intersection(place.parts[wrappers:][:1])
    }
    people = [place for n, place in enumerate(places) if n not in unlabelled]
    fields, paths = _as_given(people, fields) if fields else _as_usual(people, source[-1])
    found = _labels(fields, paths)
    rest = iter(found)
    labels = [None if n in unlabelled else next(rest) for n in range(len(places))]
    protocol = own_split([label.sequence for label in found])
    return Labelling(own_name(source[-1]), "/".join(fields), protocol, labels, unlabelled)


def _labels(fields: Parts, paths: list[Parts]) -> list[Label]:
    """Levels with the same field are joined. A path may end before its camera."""
    tidy = functools.cache(as_label)

    def column(levels: list[int], default: str = "") -> list[str]:
        names = ([tidy(path[n]) for n in levels if n < len(path)] for path in paths)
        return ["-".join(some) or default for some in names]

    at = {kind: [n for n, field in enumerate(fields) if field == kind] for kind in FIELDS}
    subjects, conditions = column(at[SUBJECT]), column(at[CONDITION]) if at[CONDITION] else []
    if not at[WALK]:
        varying = [n for n in at[ANY] if len({path[n] for path in paths}) > 1]
        walks = column(sorted(at[CONDITION] + varying), _ONE_WALK)
    else:
        walks = column(at[WALK])
        recorded = set(zip(subjects, walks, conditions, strict=False))
        if len({row[:2] for row in recorded}) < len(recorded):  # numbered within each condition
            walks = column(at[CONDITION] + at[WALK])
    return label_rows(subjects, walks, column(at[VIEW], ONE_CAMERA), conditions)


def _as_given(places: list[Place], fields: Parts) -> tuple[Parts, list[Parts]]:
    """The levels that `fields` name. They may take in the name of a clip's file, or end above."""
    named = [place.parts for place in places]
    wrappers, inner = _unwrapped(named)
    readings = [(fields, named), (fields, [wrappers + path for path in inner])]
    if all(len(place.path) > len(place.parts) for place in places):
        readings.append((fields, [(*p.parts, PurePath(p.path[-1]).stem) for p in places]))
    elif all(place.path != place.parts for place in places):
        readings.append(((*fields, ANY), named))
    fitting = [
        (some, [path[-len(some) :] for path in paths])
        for some, paths in readings
        if min(map(len, paths)) >= len(some) and len({path[: -len(some)] for path in paths}) == 1
    ]
    if not fitting:
        raise _misfit(places, inner, wrappers, "/".join(fields), _commonest_depth(inner))
    # Below a lone top folder, the fields fit both with and without it.
    return min(fitting, key=lambda reading: levels.lacks_people(reading[1], fields.index(SUBJECT)))


def _commonest_depth(paths: list[Parts]) -> int:
    return Counter(map(len, paths)).most_common(1)[0][0]


def _as_usual(places: list[Place], source: str) -> tuple[Parts, list[Parts]]:
    wrappers, paths = _unwrapped([place.parts for place in places])
    walks = {path[1] for path in paths if len(path) == 2}
    depth = _commonest_depth(paths)
    for place, path in zip(places, paths, strict=True):
        if len(path) not in (2, 3) or (len(path) == 3 and path[2] in walks):
            raise _misfit(places, paths, wrappers, "person/walk[/camera]", depth, source, place)
    typical = [path for path in paths if len(path) == depth]
    likely, usual, example = levels.likely_fields(typical), USUAL[:depth], typical[0]
    if likely == usual:
        return USUAL[: max(map(len, paths))], paths
    other = (
        _reading(likely, example) if SUBJECT in likely else _one_persons(likely, wrappers, example)
    )
    raise InputError(
        f"{source!r} can be read in two ways, as at {'/'.join((*wrappers, *example))!r}: give "
        f"{other}, or {_reading(usual, example)}"
    )


def _reading(fields: Parts, example: Parts) -> str:
    named = [f"{f[1:-1]} {name!r}" for f, name in zip(fields, example, strict=True) if f != ANY]
    return f"{layout_flag(fields)} for {', '.join(named)}"


def _one_persons(fields: Parts, wrappers: Parts, example: Parts) -> str:
    if wrappers:
        return _reading((SUBJECT, *fields), (wrappers[-1], *example))
    return "the folder above it if it is one person's (to enroll, --name will do)"


def _share_folders(places: list[Place]) -> bool:
    return len({place.path[:-1] for place in places}) < len(places)


def _misfit(
    places: list[Place],
    paths: list[Parts],
    wrappers: Parts,
    layout: str,
    depth: int,
    source: str = "",
    culprit: Place | None = None,
) -> InputError:
    """Blames a path of unusual depth if there is one, and else the layout."""
    pairs = list(zip(places, paths, strict=True))
    typical = [place.path for place, path in pairs if len(path) == depth]
    odd = [pair for pair in pairs if len(pair[1]) != depth]
    place, path = next((pair for pair in odd if pair[0] == culprit), (odd or pairs)[0])
    likely = levels.likely_fields([path for path in paths if len(path) == depth]) if depth else ()
    if odd:
        remedy = f"most have {depth}; move it, or give {exclude_flag(place.path, typical)}"
    elif not depth:
        remedy = "the source is one clip, and a data set has a folder for each person"
    elif depth == 1:
        alone = _one_persons((WALK,), wrappers, path)
        remedy = f"give {alone}, or {_reading((SUBJECT,), path)}"
    elif depth > 3 and place.path[-1].lower().endswith(PICKLE) and _share_folders(places):
        flag = exclude_flag(place.path[-1:], (), anywhere=True)
        remedy = f"keep one file in each folder, as with {flag}, or name the levels with --layout"
    else:
        fields = likely if SUBJECT in likely else (SUBJECT, *likely[not wrappers :])
        remedy = f"say what each level is, such as {layout_flag(fields)}"
    below = f" below {'/'.join(wrappers)!r}" * bool(wrappers)
    return InputError(
        f"{'/'.join(place.path) or source!r} does not fit the layout {layout}: it has "
        f"{len(path)} level{'s' * (len(path) != 1)}{below}; {remedy}"
    )
