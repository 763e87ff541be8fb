"""Tell from a recording's path whose it is, which walk it shows and from which camera."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gaitjax.errors import InputError
from gaitjax.io.dataset import UsualSplit
from gaitjax.io.names import as_label
from gaitjax.io.public_sets import CASIA_A, CASIA_B, CASIA_C, OU_MVLP

Parts = tuple[str, ...]
ONE_CAMERA = "camera"  # the view's name where a tree has no camera level


class Label(NamedTuple):
    subject: str
    sequence: str
    condition: str
    view: int | str


class Labelling(NamedTuple):
    name: str
    protocol: UsualSplit
    labels: list[Label | None]  # None for a path that lies outside the layout
    public: bool  # a published data set, whose protocol uses every frame


def _casia_b(subject: str, condition: str, walk: str, view: str) -> Label:
    return Label(subject, f"{condition.lower()}-{walk}", condition.lower(), int(view))


def _casia_a(subject: str, direction: str, walk: str) -> Label:
    # CASIA-A counts from the side, and every other set from the front.
    return Label(subject.lower(), f"nm-0{walk}", "nm", 90 - int(direction))


def _casia_c(subject: str, condition: str, walk: str) -> Label:
    return Label(subject, condition.lower() + walk, condition.lower(), 90)


def _ou_mvlp(subject: str, walk: str, view: str) -> Label:
    return Label(subject, walk, "nm", int(view))


# Each must match the end of a path, so it does not matter what lies above the subjects.
_CASIA_B_GEI = r"(?P<subject>[^/]+)-(?P<condition>nm|bg|cl)-(?P<walk>\d\d)-(?P<view>\d{3})"
_OU_MVLP = r"(?:\w+_)?(?P<view>\d{3})-(?P<walk>0[01])/(?P<subject>\d{5})"
_PATTERNS: dict[Callable[..., Label], list[str]] = {
    _casia_b: [
        r"(?P<subject>[^/]+)/(?P<condition>nm|bg|cl)-(?P<walk>\d\d)/(?P<view>\d{3})",
        _CASIA_B_GEI,
    ],
    _casia_a: [r"(?P<subject>[^/]+)/(?P<direction>00|45|90)_(?P<walk>[1-4])"],
    _casia_c: [r"(?P<subject>\d{3})/(?P<condition>f[nsqb])(?P<walk>\d\d)"],
    _ou_mvlp: [_OU_MVLP, r"(?P<subject>\d{5})/(?P<walk>0[01])/(?P<view>\d{3})"],
}


def _ending(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?:^|/){pattern}$", re.IGNORECASE | re.ASCII)


_GEI_NAMES = [_ending(_CASIA_B_GEI), _ending(_OU_MVLP)]


def names_a_gei(path: Parts) -> bool:
    """Whether an image's path, without its extension, is that of a public set's GEI."""
    return any(pattern.search("/".join(path[-2:])) for pattern in _GEI_NAMES)


def _customs(
    kind: Callable[..., Label], labels: list[Label], source: str
) -> tuple[str, UsualSplit]:
    if kind is _casia_a:
        return CASIA_A.name, CASIA_A.protocol
    if kind is _casia_c:
        return CASIA_C.name, CASIA_C.protocol
    if kind is _ou_mvlp:  # odd numbers train, but for the last
        subjects = sorted({label.subject for label in labels})
        train = {name for name in subjects if int(name) % 2 and name != "10307"}
        test = [name for name in subjects if name not in train]
        gallery = OU_MVLP.protocol.gallery_sequences
        return OU_MVLP.name, UsualSplit(gallery, ",".join(sorted(train)), ",".join(test))
    numbers = {f"{number:03}" for number in range(1, 125)}
    if all(label.subject in numbers and label.view in CASIA_B.views for label in labels):
        return CASIA_B.name, CASIA_B.protocol
    return own_name(source), UsualSplit(CASIA_B.protocol.gallery_sequences)


def own_name(source: str) -> str:
    """What a user's own data is called in reports."""
    return f"own data in {as_label(source)}"


def _without_doubled_folders(paths: list[Parts]) -> list[Parts]:
    """Unpacking `alice.zip` often gives `alice/alice/`. Person 1's walk 1 is no such case."""
    plain = {path[0] for path in paths if len(path) < 3 or path[0] != path[1]}
    shallowest = min(map(len, paths))
    return [
        path[1:] if path[0] not in plain and (not plain or len(path) > shallowest) else path
        for path in paths
    ]


def _own_tree(paths: list[Parts]) -> list[Label | None]:
    wrappers = 0
    while all(len(path) > wrappers + 1 and path[wrappers] == paths[0][wrappers] for path in paths):
        wrappers += 1
    inner = [path[wrappers:] or ("",) for path in paths]
    inner = [tuple(map(as_label, path)) for path in _without_doubled_folders(inner)]

    walks = {path[1] for path in inner if len(path) == 2}
    for full, path in zip(paths, inner, strict=True):
        if len(path) not in (2, 3) or (len(path) == 3 and path[2] in walks):
            wrapped = f" below {'/'.join(full[:wrappers])!r}" if wrappers else ""
            raise InputError(
                f"{'/'.join(full) or '.'!r} does not fit the layout person/walk[/camera]: it has "
                f"{len(path)} level{'s' * (len(path) > 1)}{wrapped}. Leading folders that hold "
                "just one folder are not people, so a tree needs two or more people"
            )

    cameras = [path[2] if len(path) == 3 else ONE_CAMERA for path in inner]
    return list(label_rows([path[0] for path in inner], [path[1] for path in inner], cameras))


def label_rows(
    subjects: Sequence[str], walks: Sequence[str], cameras: Sequence[str]
) -> list[Label]:
    """Labels for free names. `coat2` has the condition `coat`, and camera `090` the view 90."""
    numbered = [re.fullmatch(r"([^\W\d_]+)[-_ ]?\d+", walk) for walk in walks]
    conditions = [match[1].lower() for match in numbered if match]
    if len(conditions) < len(walks):
        conditions = ["all"] * len(walks)
    degrees = all(re.fullmatch(r"[0-9]{1,3}", camera) for camera in set(cameras))
    views = [int(camera) if degrees else camera for camera in cameras]
    return [Label(*row) for row in zip(subjects, walks, conditions, views, strict=True)]


def recognise(paths: list[Parts], source: Parts) -> Labelling:
    """The public layout that most of `paths` follow, or else `person/walk[/camera]`.

    `source` is the path that they lie under, which may itself be a subject's folder.
    """
    endings = [as_label("/".join((*source, *path)[-3:])) for path in paths]
    for kind, patterns in _PATTERNS.items():
        labels: list[Label | None] = [None] * len(paths)
        for pattern in map(_ending, patterns):
            for index, ending in enumerate(endings):
                if match := pattern.search(ending):
                    labels[index] = kind(**match.groupdict())
        matched = [label for label in labels if label]
        if 2 * len(matched) > len(paths):
            name, protocol = _customs(kind, matched, source[-1])
            return Labelling(name, protocol, labels, public=name != own_name(source[-1]))
    return Labelling(own_name(source[-1]), UsualSplit(), _own_tree(paths), public=False)
