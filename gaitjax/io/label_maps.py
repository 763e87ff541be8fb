"""Find which labels of a segmentation are the walker: one class, or all the parts of a body."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gaitjax.io import skips
from gaitjax.io.shapes import looks_upright

UNCLEAR = (
    "label maps in which nothing is shaped like a person (save the walker alone, white on black)"
)
_MOST_LABELS = 64  # in one frame
VOC_PERSON_COLOUR = 0xC08080
_VOC_PERSON = {15, VOC_PERSON_COLOUR}
_WITH_SHADOW = {0, 127, 255}  # as OpenCV's background subtractors write it
_MOST_ROWS = 480  # more tell nothing new
_TALLNESS = (1.0, 8.0)  # a person's height over their width
_HEAD_TO_TRUNK = 0.9  # the most, in width
_STILL = 0.15  # scenery shows the ground in less of its place, over the whole clip
_TRAVEL = 0.15  # of the height; an aligned walker's outline shifts less
_REACH = 0.15  # of the height; how far outside a figure its detached parts may lie


class Walker(NamedTuple):
    """The labels that make up the walker, or with `inverted` all those that do not."""

    labels: set[int]
    inverted: bool = False

    def mask(self, codes: np.ndarray) -> np.ndarray:
        mask = np.isin(codes, list(self.labels), invert=self.inverted, kind="sort")
        if not mask.any():
            raise skips.Unusable(skips.BLANK)
        return mask


class _Region(NamedTuple):
    """A connected piece of a mask."""

    piece: np.ndarray  # within its box
    top: int
    left: int

    @classmethod
    def pieces(cls, mask: np.ndarray, most: int) -> list["_Region"]:
        import cv2  # late, as most frames are no label maps

        _, numbers, boxes, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        largest = 1 + np.argsort(-boxes[1:, cv2.CC_STAT_AREA])[:most]
        return [
            cls(numbers[top : top + height, left : left + width] == number, top, left)
            for number, (left, top, width, height, _) in zip(largest, boxes[largest], strict=True)
        ]

    @property
    def height(self) -> int:
        return len(self.piece)

    @property
    def width(self) -> int:
        return self.piece.shape[1]

    def around(self, image: np.ndarray, rows: float, columns: float) -> np.ndarray:
        """The part of `image` in the box, with margins given in heights."""
        down, across = round(rows * self.height), round(columns * self.height)
        bottom, right = self.top + self.height + down, self.left + self.width + across
        return image[max(self.top - down, 0) : bottom, max(self.left - across, 0) : right]

    def is_person(self) -> bool:
        height, width = self.piece.shape
        if height < 16 or not _TALLNESS[0] <= height / width <= _TALLNESS[1]:
            return False
        widths = self.piece.sum(axis=1)
        head, trunk = widths[: height // 8].mean(), widths[height // 5 : height // 2].mean()
        square = np.pad(self.piece, ((0, 0), (0, height - width)))
        return bool(head < _HEAD_TO_TRUNK * trunk and looks_upright(square))


class _Frame:
    """One frame's labels, each with its area and its two largest pieces."""

    def __init__(self, codes: np.ndarray, labels: list[int]) -> None:
        self.codes = codes
        self.areas = {label: np.count_nonzero(codes == label) for label in labels}
        self.pieces = {label: _Region.pieces(codes == label, 2) for label in labels}

    def coherent(self, ground: int) -> bool:
        """Whether its values form patches. Those of a soft edge, a GEI or noise are scattered."""
        patches = [
            (size := sum(region.piece.sum() for region in self.pieces[label])) > 0.6 * area
            and size > 8
            for label, area in self.areas.items()
            if label != ground
        ]
        return bool(2 * sum(patches) > len(patches))

    def borders(self, ground: int) -> list[int]:
        """The labels that lie all round the others, between them and the ground."""
        pairs = np.concatenate(
            [
                np.stack([image[1:][edge], image[:-1][edge]])
                for image in (self.codes, self.codes.T)
                for edge in [image[1:] != image[:-1]]
            ],
            axis=1,
        )
        outer = (pairs == ground).any(axis=0)
        return [
            label
            for label in self.areas.keys() - {ground}
            for own in [(pairs == label).any(axis=0)]
            if (own & outer).sum() > 0.8 * outer.sum() and (own & ~outer).sum() > 0.5 * outer.sum()
        ]

    def figures(self, outside: set[int]) -> list[_Region]:
        """The largest figures that are shaped like a person, whatever labels they consist of."""
        pieces = _Region.pieces(~np.isin(self.codes, list(outside)), 3)
        return [piece for piece in pieces if piece.is_person()]

    def whole_people(self, outside: set[int]) -> set[int]:
        """An arm or an upper body may have a person's shape, but other parts continue it."""
        labels, figures = self.areas.keys() - outside, self.figures(outside)

        def is_part(label: int, region: _Region) -> bool:
            beside, beyond = (region.around(self.codes, rows, 0.1) for rows in (0.03, 0.3))
            return any(
                region.height < 0.8 * figure.height and label in self.labels_near(figure, 0, 0.4)
                for figure in figures
            ) or any(
                self.pieces[other][0].width < 1.2 * region.height  # or else it is a thing
                and np.count_nonzero(beyond == other) - np.count_nonzero(beside == other)
                > 0.03 * self.areas[label]
                for other in labels - {label}
            )

        largest = {label: self.pieces[label][0] for label in labels}
        return {x for x, region in largest.items() if region.is_person() and not is_part(x, region)}

    def labels_near(self, region: _Region, reach: float, share: float) -> list[int]:
        near = region.around(self.codes, reach, reach)
        return [x for x, area in self.areas.items() if np.count_nonzero(near == x) > share * area]

    def labels_within(self, people: set[int]) -> set[int]:
        regions = [self.pieces[person][0] for person in people & self.areas.keys()]
        return {label for region in regions for label in self.labels_near(region, 0, 0.9)}

    def body_parts(self, outside: set[int]) -> set[int]:
        near = (self.labels_near(figure, _REACH, 0.4) for figure in self.figures(outside))
        return {label for labels in near for label in labels} - outside


def _usual(found: Iterable[Iterable[int]], frames: list[_Frame], share: float) -> set[int]:
    """The labels that were found in over `share` of the frames that show them."""
    votes = Counter(label for labels in found for label in labels)
    shown = Counter(label for frame in frames for label in frame.areas)
    return {label for label, count in votes.items() if count > share * max(shown[label], 2)}


def _scenery(frames: list[_Frame], outside: set[int]) -> set[int]:
    """The labels that stay put while the others cross the picture."""
    if len(frames) < 3 or len({frame.codes.shape for frame in frames}) > 1:
        return set()
    codes = np.array([frame.codes for frame in frames])
    bared = np.max(np.isin(codes, list(outside)), axis=0)  # and not merely hidden
    still = {
        label
        for label in set.intersection(*(set(frame.areas) for frame in frames)) - outside
        if bared[(codes == label).any(axis=0)].mean() < _STILL
        and np.ptp([frame.areas[label] for frame in frames]) < 0.5 * frames[0].areas[label]
    }
    rest = [np.nonzero(mask) for mask in ~np.isin(codes, list(outside | still)) if mask.any()]
    if not rest:
        return set()
    tops, bottoms, middles = np.array([(y.min(), y.max(), np.median(x)) for y, x in rest]).T
    travel = max(map(np.ptp, (tops, bottoms, middles)))
    if travel > _TRAVEL * np.median(bottoms - tops):
        return still
    # An aligned walker's trunk stays put too, but is never so wide.
    height = np.count_nonzero(~np.isin(codes[0], list(outside)).all(axis=1))
    return {x for x in still if np.count_nonzero((codes == x).any(axis=(0, 1))) > 0.5 * height}


def _body(frames: list[_Frame], outside: set[int]) -> Walker | None:
    """All labels but those that keep apart from the figure, as the sample may miss a small part."""
    clear = {frame: parts for frame in frames if (parts := frame.body_parts(outside))}
    if not clear:
        return None
    apart = (frame.areas.keys() - parts for frame, parts in clear.items())
    return Walker(outside | _usual(apart, list(clear), 0.49), inverted=True)


def find_walker(sample: Iterable[np.ndarray]) -> Walker | None:
    """The walker's labels, from some of a clip's frames `[h, w]`. None if they are no label maps.

    Raises:
        Unusable: They are, but none of their labels is a person, alone or with others.
    """
    frames = []
    for codes in sample:
        step = -(-len(codes) // _MOST_ROWS)
        labels = np.unique(codes := codes[::step, ::step]).tolist()
        if len(labels) > _MOST_LABELS or not np.isfinite(labels).all():
            return None
        frames.append((codes, labels))
    seen = {label for _, labels in frames for label in labels}
    if all(len(labels) < 3 for _, labels in frames) or seen == _WITH_SHADOW:
        return None
    return _judge([_Frame(*frame) for frame in frames], seen)


def _judge(frames: list[_Frame], seen: set[int]) -> Walker | None:
    areas = sum((Counter(frame.areas) for frame in frames), Counter[int]())
    ground, ground_area = areas.most_common(1)[0]
    corners = Counter(x for frame in frames for x in frame.codes[[0, -1]][:, [0, -1]].flat)
    ground = ground if corners[ground] else int(corners.most_common(1)[0][0])
    several = [frame for frame in frames if len(frame.areas) > 2]
    if 2 * sum(frame.coherent(ground) for frame in several) <= len(several):
        return None
    outside = {ground} | _usual((frame.borders(ground) for frame in several), several, 0.4)
    outside |= _scenery(frames, outside)
    wholes = [frame.whole_people(outside) for frame in frames]
    people = _usual(wholes, frames, 0.4)
    if people & _VOC_PERSON:
        return Walker(people & _VOC_PERSON)
    if people:  # with what stays within them, such as an arm with a label of its own
        within = (frame.labels_within(people) for frame in frames)
        return Walker(people | (_usual(within, frames, 0.7) - outside))
    if len(seen - outside) == 1:
        return Walker(seen - outside)
    if len(seen - outside) <= 3 and seen & _VOC_PERSON and not {14, 16} & seen:
        return Walker(seen & _VOC_PERSON)  # in a pose that hides the shape
    if body := _body(frames, outside):
        return body
    if 2 * ground_area > areas.total():
        raise skips.Unusable(UNCLEAR)
    return None  # a picture in few colours
