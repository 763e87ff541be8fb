"""Follows figures from frame to frame. Where it cannot tell who is who, a track ends."""

import bisect
import dataclasses
import itertools

import numpy as np

from gaitjax.io.video.figures import Box, Figure

_LOST = 0.4  # seconds unseen, after which a track ends
_HIDDEN = 3.0  # the same behind somebody else
_LONGEST = 30.0  # seconds; a longer track is handed over in parts, so that memory stays constant
_BRIEF = 0.5  # seconds; a shorter trail is flicker, and not worth a word
_RECENT, _LASTING = 9, 6  # frames
_BODY = 0.7  # of a figure's height; a piece that is less may be a part of it
_MINOR = 0.3  # of a track's area; a figure this small is a scrap, and neither joins nor leaves it


@dataclasses.dataclass(eq=False)
class Trail:
    """One figure through time."""

    person: int  # shared by the parts of a long one
    times: list[float] = dataclasses.field(default_factory=list)
    figures: list[Figure] = dataclasses.field(default_factory=list)
    mixed: bool = False  # it is several people who overlap
    hidden: list["Trail"] = dataclasses.field(default_factory=list)  # those who went into it
    parent: "Trail | None" = None  # that it came away from, while it may be a mere scrap

    @property
    def brief(self) -> bool:
        return len(self.times) < 4 or self.times[-1] - self.times[0] < _BRIEF

    def recent(self, field: str) -> float:
        values = sorted(getattr(figure, field) for figure in self.figures[-_RECENT:])
        return values[len(values) // 2]

    @property
    def speed(self) -> float:
        first = max(len(self.times) - 2 * _RECENT, 0)
        return (self.figures[-1].x - self.figures[first].x) / max(
            self.times[-1] - self.times[first], 1e-3
        )

    @property
    def colours(self) -> np.ndarray:
        return np.median([figure.colours for figure in self.figures[-3 * _RECENT :]], axis=0)

    def still_for(self, seconds: float) -> bool:
        now = self.figures[-1]
        first = int(np.searchsorted(self.times, self.times[-1] - seconds))
        moves = (
            abs(a - b) for f in self.figures[first::3] for a, b in zip(f[:4], now[:4], strict=True)
        )
        return first > 0 and max(moves) < 0.06 * now.height + 1

    def likeness(self, figure: Figure) -> float:
        """High for a figure of its area, between the same rows."""
        top, bottom = self.recent("top"), self.recent("bottom")
        apart = abs(figure.top - top) + abs(figure.bottom - bottom)
        return min(figure.area / self.recent("area"), 1) - apart / (bottom - top)

    def outgrown_by(self, figure: Figure) -> bool:
        """Whether it is too much to be the same walker: somebody nearer has stepped in front."""
        if figure.area < 1.8 * self.recent("area") or not _goes_its_own_way(self):
            return False
        return figure.height > 1.25 * max(one.height for one in self.figures[-3 * _RECENT :])

    def meets(self, figure: Figure, time: float) -> bool:
        last = self.figures[-1]
        shift = self.speed * (time - self.times[-1])
        across = min(last.right + shift, figure.right) - max(last.left + shift, figure.left)
        down = min(last.bottom, figure.bottom) - max(last.top, figure.top)
        narrower = min(last.right - last.left, figure.right - figure.left)
        return across > 0.35 * narrower and down > 0.35 * min(last.height, figure.height)


def _size(trail: Trail) -> float:
    return float(np.median([figure.area / figure.height**2 for figure in trail.figures]))


def _goes_its_own_way(trail: Trail) -> bool:
    """Whether it has crossed some of the picture as a whole, upright figure."""
    height, last = trail.recent("height"), trail.figures[-1]
    far = len(trail.times) > _RECENT and abs(last.x - trail.figures[0].x) > height
    widths = sorted(figure.right - figure.left for figure in trail.figures[-_RECENT:])
    return far and height > 1.2 * widths[len(widths) // 2]


def _rivals(trail: Trail, main: Trail) -> bool:
    """Whether it is another person, and not a head, a leg or a shadow of the main one."""
    tall = trail.recent("height") > _BODY * main.recent("height")
    lasting = len(trail.times) >= _LASTING and trail.recent("area") > 0.4 * main.recent("area")
    apart = abs(trail.speed - main.speed) > 0.15 * main.recent("height")
    together = min(trail.times[-1], main.times[-1]) - max(trail.times[0], main.times[0]) > 0.15
    whole = not any(all(figure.cut_off for figure in one.figures) for one in (trail, main))
    return (
        trail.mixed
        or (tall and lasting and together and whole)
        or (apart and _goes_its_own_way(trail))
    )


class Tracker:
    def __init__(self) -> None:
        self.trails: list[Trail] = []
        self._numbers = itertools.count(1)

    @property
    def earliest(self) -> float:
        """When the oldest of the unfinished trails began."""
        return min(
            (one.times[0] for trail in self.trails for one in (trail, *trail.hidden)),
            default=np.inf,
        )

    def expected(self, time: float) -> list[Box]:
        """Where the upright figures will be. One within another's place is a part of it."""
        boxes: list[Box] = []
        for trail in sorted(self.trails, key=lambda trail: -trail.recent("height")):
            recent, height = trail.figures[-2 * _RECENT :], trail.recent("height")
            if len(recent) >= 3 and height > 1.1 * (recent[-1].right - recent[-1].left):
                x = recent[-1].x + trail.speed * (time - trail.times[-1])
                tops, bottoms = sorted(f.top for f in recent), sorted(f.bottom for f in recent)
                top, bottom = tops[len(tops) // 4], bottoms[-1 - len(tops) // 4]
                reach = 0.3 * (bottom - top)
                inside = any(b[0] < (top + bottom) / 2 < b[1] and b[2] < x < b[3] for b in boxes)
                if not inside or _goes_its_own_way(trail):
                    boxes.append((top, bottom, round(x - reach), round(x + reach)))
        return boxes

    def finish(self) -> list[Trail]:
        ended, self.trails = [one for trail in self.trails for one in (*trail.hidden, trail)], []
        return ended

    def update(self, time: float, figures: list[Figure]) -> list[Trail]:
        """Takes one frame's figures, and returns the trails that have ended."""
        before, self.trails, ended = self.trails, [], list[Trail]()
        for trails, found in _groups(_links(before, figures, time)):
            old, new = [before[n] for n in trails], [figures[n] for n in found]
            if not new and time - old[0].times[-1] <= _LOST:
                self.trails += old
                continue
            following = self._follow(old, new, time, ended)
            for trail, figure in zip(following, new, strict=True):
                trail.times.append(time)
                trail.figures.append(figure)
            self.trails += following
        seen = [trail for trail in self.trails if trail.times[-1] == time]
        for trail, other in itertools.permutations(seen, 2):
            if _overlap(trail.figures[-1], other.figures[-1]) and _rivals(other, trail):
                trail.figures[-1] = trail.figures[-1]._replace(touching=True)
        for trail in self.trails:
            if trail.parent and len(trail.times) >= _LASTING:
                ended += self._cut_parent(trail)
            ended += [one for one in trail.hidden if time - one.times[-1] > _HIDDEN]
            trail.hidden = [one for one in trail.hidden if time - one.times[-1] <= _HIDDEN]
            if trail.times[-1] - trail.times[0] > _LONGEST:
                ended.append(Trail(trail.person, trail.times[:-1], trail.figures[:-1], trail.mixed))
                del trail.times[:-1], trail.figures[:-1]
        return ended

    def _follow(
        self, old: list[Trail], new: list[Figure], time: float, ended: list[Trail]
    ) -> list[Trail]:
        """A trail for each new figure. Those that go no further join `ended`."""
        if len(old) == len(new) == 1:
            if old[0].mixed or not old[0].outgrown_by(new[0]):
                return old
            ended += old
            return [Trail(next(self._numbers))]
        main = max(
            old,
            key=lambda t: (t.mixed, min(len(t.times), _LASTING), t.recent("area")),
            default=None,
        )
        if (
            main
            and new
            and not main.mixed
            and not any(_rivals(t, main) for t in old if t is not main)
        ):
            # Pieces of one body, or passing scraps, until one of them proves to be more.
            ended += [trail for trail in old if trail is not main]
            heir = max(new, key=main.likeness)
            return [main if f is heir else Trail(next(self._numbers), parent=main) for f in new]
        waiting = [one for trail in old for one in (trail.hidden if trail.mixed else [trail])]
        if len(new) == 1 and old:
            ended += [trail for trail in old if trail.mixed]
            return [Trail(next(self._numbers), mixed=True, hidden=waiting)]
        known = [_recognised(figure, new, waiting, time) for figure in new]
        ended += [trail for trail in dict.fromkeys((*old, *waiting)) if trail not in known]
        return [trail or Trail(next(self._numbers)) for trail in known]

    def _cut_parent(self, trail: Trail) -> list[Trail]:
        """Somebody came away from another figure, so it is not known whose that one's past is."""
        parent = trail.parent
        assert parent is not None
        cut = bisect.bisect_left(parent.times, trail.times[0])
        if (
            parent not in self.trails
            or not 0 < cut < len(parent.times)
            or trail.times[-1] > trail.times[0] + _HIDDEN
        ):
            trail.parent = None
        if trail.parent is None or not _rivals(trail, parent):
            return []
        trail.parent = None
        past = Trail(parent.person, parent.times[:cut], parent.figures[:cut])
        del parent.times[:cut], parent.figures[:cut]
        parent.person, past.mixed = (
            next(self._numbers),
            _goes_its_own_way(trail) or _size(past) > 1.15 * _size(parent),
        )
        return [past]


def _links(trails: list[Trail], figures: list[Figure], time: float) -> np.ndarray:
    """[trails, figures]: which meet, but for the scraps that a walker passes or sheds."""
    links = np.array([[trail.meets(f, time) for f in figures] for trail in trails], bool)
    links = links.reshape(len(trails), len(figures))
    ours, theirs = (
        np.array([t.recent("area") for t in trails])[:, None],
        np.array([f.area for f in figures]),
    )
    heights = np.array([trail.recent("height") for trail in trails])[:, None]
    upright = np.array([f.height * (f.height > 1.5 * (f.right - f.left)) for f in figures])
    walking = np.array(list(map(_goes_its_own_way, trails)), bool)[:, None]
    links &= (upright > 0.4 * heights) | (
        theirs >= _MINOR * (links * theirs).max(axis=1, initial=0, keepdims=True)
    )
    return links & (walking | (ours >= _MINOR / 2 * (links * ours).max(axis=0, initial=0)))


def _overlap(first: Figure, second: Figure) -> bool:
    down = min(first.bottom, second.bottom) - max(first.top, second.top)
    across = min(first.right, second.right) - max(first.left, second.left)
    smaller = min(one.height * (one.right - one.left) for one in (first, second))
    return down > 0 and down * across > 0.3 * smaller


def _groups(links: np.ndarray) -> list[tuple[list[int], list[int]]]:
    """The trails and figures that are tied together, and each that is tied to none."""
    groups = [([n], np.flatnonzero(row).tolist()) for n, row in enumerate(links)]
    for column in range(links.shape[1]):
        tied = [group for group in groups if column in group[1]]
        groups = [group for group in groups if column not in group[1]]
        groups.append(
            ([n for g in tied for n in g[0]], sorted({column, *(n for g in tied for n in g[1])}))
        )
    return groups


def _recognised(
    figure: Figure, new: list[Figure], waiting: list[Trail], time: float
) -> Trail | None:
    """Whoever comes out where their pace has brought them, and looks clearly unlike the others."""

    def unlike(trail: Trail, figure: Figure) -> float:
        return float(
            abs(trail.colours - figure.colours).mean()
            + 150 * abs(np.log(figure.height / trail.recent("height")))
        )

    for trail in waiting:
        expected = trail.figures[-1].x + trail.speed * (time - trail.times[-1])
        rivals = [unlike(other, figure) for other in waiting if other is not trail]
        rivals += [unlike(trail, other) for other in new if other is not figure]
        clear = len(waiting) == len(new) and 2 * unlike(trail, figure) + 4 < min(rivals)
        if clear and abs(figure.x - expected) < 0.35 * figure.height:
            return trail
    return None
