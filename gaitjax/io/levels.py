"""Judge from the names in a tree's folders whether its levels are person, walk and camera."""

import re
from collections import Counter
from collections.abc import Collection

from gaitjax.io.labels import ONE_CAMERA, Parts

SUBJECT, WALK, VIEW, CONDITION, ANY = "{subject}", "{walk}", "{view}", "{condition}", "*"
FIELDS = (SUBJECT, WALK, VIEW, CONDITION, ANY)
USUAL = (SUBJECT, WALK, VIEW)
# What else a level may look like. A place may name a camera, but just as well a walk.
_PLACE, _ANGLE, _NUMBER, _FREE, _CONSTANT = "place", "angle", "number", "free", "constant"
_FEWEST_IN_A_CROWD = 4


def _starting_with(words: str, alternative: str = "") -> re.Pattern[str]:
    return re.compile(rf"[\W\d_]*(?:{words})s?(?![^\W\d_])" + f"|{alternative}" * bool(alternative))


_PART_OF_A_SPLIT = r"(?:gallery|probes?|quer(?:y|ies)|train(?:ing)?|test(?:ing)?|val(?:idation)?)$"
_CONDITIONS = "nm|bg|cl|normal|bag|backpack|coat|jacket|carrying|fast|slow|quick"
_WALKS = (
    "walk|w|img|seq|sequence|take|trial|pass|run|rec|recording|clip|video|vid|session|visit|round|day|"
    "week|morning|noon|afternoon|evening|night|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
)
_DATE = r"20\d\d[-_.]?[01]\d[-_.]?[0-3]\d"
_OTHER_VIEWS = r"(?:.*[\W_](?:cam|camera|view)|\d{3}-\d\d)$"  # the last has its walk beside it
_PLACES = (
    "front|frontal|side|lateral|oblique|back|rear|left|right|top|north|south|east|west|"
    "door|gate|hall|hallway|lobby|corridor|entrance|exit|indoor|outdoor"
)
# The first that fits all of a level's names tells what it holds.
_VOCABULARY = {
    SUBJECT: _starting_with("person|people|subject|subj|sub|participant|user|walker|id"),
    VIEW: _starting_with("cam|camid|camera|view|angle|deg|degree", _OTHER_VIEWS),
    CONDITION: re.compile(f"(?:{_CONDITIONS})s?$"),
    WALK: _starting_with(f"{_WALKS}|{_CONDITIONS}", f"{_DATE}|{_PART_OF_A_SPLIT}"),
    _PLACE: _starting_with(_PLACES),
    ANY: _starting_with("silhouette|silh|sil|mask|frame|image|gei|rgb|depth|raw|aligned"),
}


def _role(level: Collection[str]) -> str:
    names = {name.casefold() for name in level}
    if len(names) == 1:
        return _CONSTANT
    for role, pattern in _VOCABULARY.items():
        if all(map(pattern.match, names)):
            return role
    if all(re.fullmatch(r"[0-9]{1,3}", name) for name in names):
        steps = (all(int(name) % step == 0 for name in names) for step in (5, 18))
        return _ANGLE if max(map(int, names)) <= 360 and any(steps) else _NUMBER
    counted = len({re.sub(r"(?<!\d)\d{1,4}$", "", name) for name in names}) == 1
    return _NUMBER if counted else _FREE


def _share_names(paths: list[Parts]) -> bool:
    """Whether the same names recur in the top folders."""
    return len({path[:2] for path in paths}) >= 1.5 * len({path[1] for path in paths})


def _is_a_crowd(paths: list[Parts]) -> bool:
    """Whether the top folders share names, and too many for walks that nobody numbered."""
    tops, names = ({path[level] for path in paths} for level in (0, 1))
    known = any(word.match(name.casefold()) for name in names for word in _VOCABULARY.values())
    numerous = len(names) > max(len(tops), _FEWEST_IN_A_CROWD - 1)
    return _share_names(paths) and not known and (numerous or all(map(str.isdecimal, names)))


def _level_of_people(paths: list[Parts], roles: list[str]) -> int | None:
    """None if no level looks like people, as in one person's folder."""
    if SUBJECT in roles:
        return roles.index(SUBJECT)
    if roles[0] in (_FREE, _NUMBER):
        if roles[1:2] != [_FREE]:
            return 0
        tops, names = (len({path[level] for path in paths}) for level in (0, 1))
        in_groups = roles[2:3] == [WALK] and (names > tops or not _share_names(paths))
        return int(in_groups or _is_a_crowd(paths))
    for role in (_FREE, _NUMBER, _ANGLE):
        if role in roles:
            return roles.index(role)
    extracted = {path[2:] for path in paths} == {(ONE_CAMERA,)}  # named after their videos
    return 0 if extracted or roles[0] == _CONSTANT else None


def likely_fields(paths: list[Parts]) -> Parts:
    """What the levels of equally deep paths seem to be. It lacks `SUBJECT` if none is people."""
    levels = [set(level) for level in zip(*paths, strict=True)]
    roles = list(map(_role, levels))
    people = _level_of_people(paths, roles)
    told = {VIEW: VIEW, _ANGLE: VIEW, _PLACE: VIEW, WALK: WALK, CONDITION: CONDITION, ANY: ANY}
    fields = [SUBJECT if n == people else told.get(role, "") for n, role in enumerate(roles)]
    if people == 0 and len(roles) in (2, 3):
        fields[1:] = _below_people(paths, roles, fields[1:])
    if people == 1 and not fields[0] and not _share_names(paths):  # groups of people
        fields[0] = ANY
    for level in [level for level, field in enumerate(fields) if not field]:
        if WALK not in fields or roles[level] == _NUMBER:
            fields[level] = WALK
        else:
            fields[level] = ANY if roles[level] == _CONSTANT else WALK if VIEW in fields else VIEW
    return tuple(fields)


def _below_people(paths: list[Parts], roles: list[str], told: list[str]) -> list[str]:
    """Walk and camera, unless the names speak against that."""
    if len(roles) == 2:
        return [VIEW if roles[1] in (VIEW, _ANGLE) else WALK]
    numbered_takes = roles[1:] == [CONDITION, _NUMBER]
    camera_first = roles[1] in (VIEW, _ANGLE) and told[1] != VIEW
    if roles[2] in (WALK, CONDITION) or numbered_takes or camera_first:
        return told
    cameras = Counter(path[2] for path in paths)
    if len(cameras) == len(paths) >= _FEWEST_IN_A_CROWD and told[1] != VIEW:  # so they are clips
        return [WALK, WALK if len({path[:2] for path in paths}) < len(paths) else ANY]
    return [WALK, VIEW]


def unlabelled_probes(paths: list[Parts]) -> set[str]:
    """The top folders that hold probes of nobody in particular, as a competition's do."""
    depths: dict[str, int] = {}
    for path in filter(None, paths):
        depths[path[0]] = max(depths.get(path[0], 0), len(path))
    probes = {name for name in depths if re.fullmatch(r"(?i)probes?(?:[-_]phase\d)?", name)}
    others = depths.keys() - probes
    beside_people = not all(re.match(_PART_OF_A_SPLIT, name.casefold()) for name in others)
    return {
        name
        for name in probes
        if others and (beside_people or depths[name] < min(map(depths.__getitem__, others)))
    }


def lacks_people(paths: list[Parts], level: int) -> bool:
    """Whether the names at this level are those of walks, cameras or the like."""
    return _role({path[level] for path in paths}) in _VOCABULARY.keys() - {SUBJECT}
