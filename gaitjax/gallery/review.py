"""What a gallery can do as it stands, what would improve it, and mistakes in its records."""

import numpy as np

from gaitjax.gallery.records import Records
from gaitjax.io.framing import mirror, reframe_all
from gaitjax.io.names import few

FEWEST_PEOPLE = 2  # from one camera, to name any of them
_ENOUGH_PEOPLE, _ENOUGH_WALKS = 10, 4
# Of the squared difference between two templates, over their own squared length. Saving one as a
# JPEG gives about 0.0002, and two walks of one person from the front seldom less than 0.001.
_SAME_WALK = 4e-4
_ROWS_AT_ONCE = 1024


def same_walks(new: Records, records: Records) -> list[tuple[str, str]]:
    """Pairs of names that share a walk, in either direction, of which one is among `new`."""
    ours, theirs = (reframe_all(part.templates) for part in (new, records))
    # A symmetric sketch finds the few pairs that are worth comparing in full.
    first, second = _sketches(ours), _sketches(theirs)
    lengths, pairs = (second**2).sum(axis=1), set()
    for start in range(0, len(new), _ROWS_AT_ONCE):
        block = first[start : start + _ROWS_AT_ONCE]
        squares = (block**2).sum(axis=1)[:, None] + lengths - 2 * block @ second.T
        for row, other in np.argwhere(squares < 2 * _SAME_WALK * lengths):
            names, walk = (str(new.name[start + row]), str(records.name[other])), ours[start + row]
            if names[0] != names[1]:
                apart = min(((way - theirs[other]) ** 2).sum() for way in (walk, mirror(walk)))
                if apart < _SAME_WALK * (walk**2).sum():
                    pairs.add((min(names), max(names)))
    return sorted(pairs)


def _sketches(templates: np.ndarray) -> np.ndarray:
    size = templates.shape[1]
    pooling = np.eye(16, dtype=np.float32)[np.arange(size) * 16 // size]
    return (pooling.T @ (templates + mirror(templates)) @ pooling).reshape(len(templates), -1)


def advise(records: Records) -> list[str]:
    """Sentences on whom the gallery can name, and on what to record next."""
    enrolled = records.take(~records.cohort)
    people = {c: set(enrolled.name[enrolled.camera == c].tolist()) for c in records.cameras}
    ready = [camera for camera, names in people.items() if len(names) >= FEWEST_PEOPLE]
    if not ready:
        return [
            f"It can name nobody yet: that takes {FEWEST_PEOPLE} people from the same camera. "
            "Enrol another, or use identify --closed-set."
        ]
    nameable = set().union(*(people[camera] for camera in ready))
    lines = [f"It can name {len(nameable):,} people, from the cameras {few(ready, 12)}."]
    lines += [
        f"Only {min(names)!r} is enrolled from the camera {camera!r}, so its clips get no name. "
        "Enrol somebody else from it or, if it is really one of the others, remove that person "
        "and enrol them with --camera."
        for camera, names in people.items()
        if camera not in ready
    ]
    cells, walks = np.unique([enrolled.name, enrolled.camera], axis=1, return_counts=True)
    lacking = set(cells[0].tolist()) - set(cells[0][walks >= _ENOUGH_WALKS].tolist())
    if lacking:
        names = few([name for name in records.names if name in lacking])
        lines.append(f"To be named more often, these need {_ENOUGH_WALKS} walks a camera: {names}.")
    if len(nameable) < _ENOUGH_PEOPLE:
        lines.append(f"Bags and coats are seen through more often from {_ENOUGH_PEOPLE} people up.")
    return lines


def mixed_segmenters(records: Records, *others: str) -> list[str]:
    """A warning if the templates, with some `others`, have the marks of different segmenters."""
    used = sorted({*records.segmenter[~records.cohort].tolist(), *others})
    names = few([name or "ready masks" for name in used])
    warning = f"Masks from different segmenters are compared, which costs accuracy: {names}."
    return [warning] * (len(used) > 1)
