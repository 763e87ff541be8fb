"""The separate figures in a mask."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

SMALLEST = 12  # pixels of height; anything less is a speck
_BANDS = 6
_RIM = 3  # pixels at the sides, which steadying and dark borders make unreliable
Box = Any  # top, bottom, left and right


class Figure(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int
    mask: np.ndarray  # uint8, 1 on the figure; of the box, though perhaps on a smaller scale
    area: float  # in pixels of the picture
    x: float  # of the upper body's middle
    colours: np.ndarray  # [bands, 3], from the head down
    cut_off: bool  # by the edge of the picture
    touching: bool = False  # its box and somebody else's overlap

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def box(self) -> tuple[slice, slice]:
        """With a margin for what the mask missed."""
        margin = max(self.height // 8, 3)
        top, left = max(self.top - margin, 0), max(self.left - margin, 0)
        return slice(top, self.bottom + margin), slice(left, self.right + margin)


def _belongs(piece: Box, area: float, body: Box, body_area: float) -> bool:
    """A piece above or below a larger one and near it, or a scrap beside it."""
    (height, width), (its_height, its_width) = ((b[1] - b[0], b[3] - b[2]) for b in (piece, body))
    tall = max(piece[1], body[1]) - min(piece[0], body[0])
    apart, aside = (max(piece[n] - body[n + 1], body[n] - piece[n + 1]) for n in (0, 2))
    scrap = area < 0.2 * body_area and height < 0.5 * tall and aside < 0.06 * tall
    stacked = aside < -0.3 * min(width, its_width) and apart > -0.4 * min(height, its_height)
    both_whole = height > 1.8 * width and its_height > 1.8 * its_width and area > 0.3 * body_area
    near = apart < min(0.25 * tall, 3 * area**0.5) and (apart < 0 or area > 0.03 * body_area)
    return near and (scrap or (stacked and not (both_whole and apart > 0.1 * tall)))


def _owner(piece: Box, expected: Sequence[Box]) -> int | None:
    """The walker in whose place it lies: of several, the one whose height it has."""
    y, x = (piece[0] + piece[1]) / 2, (piece[2] + piece[3]) / 2
    around = [n for n, b in enumerate(expected) if b[0] <= y <= b[1] and b[2] <= x <= b[3]]
    if len(around) > 1:
        misfit = {
            n: abs(expected[n][0] - piece[0]) + abs(expected[n][1] - piece[1]) for n in around
        }
        around = [n for n in around if misfit[n] < 0.25 * (piece[1] - piece[0])]
    return around[0] if len(around) == 1 else None


def join_pieces(mask: np.ndarray, expected: Sequence[Box] = ()) -> list[np.ndarray]:
    """Masks of single bodies. `expected` has a box for each walker who is being followed."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    bodies: list[tuple[list[int], list[int], int | None]] = []
    for piece in [n for n in np.argsort(-stats[:, 4]).tolist() if n and stats[n, 4] >= 3][:40]:
        left, top, width, height, area = stats[piece].tolist()
        if (
            height <= 3 and width > 2 * height
        ):  # a level edge of the scene, or of the picture, that shook
            continue
        own = [top, top + height, left, left + width]
        owner = _owner(own, expected)
        part = owner is not None and height < 0.7 * (expected[owner][1] - expected[owner][0])
        for members, box, whose in bodies:
            known = owner is not None and whose is not None
            if (part and owner == whose) or (
                (owner == whose or not known) and _belongs(own, area, box, stats[members[0], 4])
            ):
                members.append(piece)
                box[:] = (
                    min(own[0], box[0]),
                    max(own[1], box[1]),
                    min(own[2], box[2]),
                    max(own[3], box[3]),
                )
                break
        else:
            bodies.append(([piece], own, owner))
    owners = np.zeros(count, np.uint8)
    for number, (members, _, _) in enumerate(bodies, 1):
        owners[members] = number
    owned = owners.take(labels)
    tall = (n for n, (_, box, _) in enumerate(bodies, 1) if box[1] - box[0] >= SMALLEST)
    return [(owned == n).view(np.uint8) for n in tall]


def figure_of(
    body: np.ndarray,
    image: np.ndarray,
    corner: tuple[int, int],
    scale: float,
    shape: tuple[int, ...],
) -> Figure | None:
    """From a mask over `image`, a part of a picture from `corner` on, `scale` times smaller."""
    left, top, width, height = cv2.boundingRect(body)
    # A strip is a shadow on the floor, or a level edge that shook.
    if (
        height * scale < SMALLEST
        or width > 4 * height
        or not body[top : top + height // 2 + 1].any()
    ):
        return None
    mask, pixels = (x[top : top + height, left : left + width] for x in (body, image))
    bands = zip(np.array_split(pixels, _BANDS), np.array_split(mask, _BANDS), strict=True)
    colours = np.array(
        [cv2.mean(band, own)[:3] if own.size else (0, 0, 0) for band, own in bands], np.float32
    )
    columns = mask[: height // 2 + 1].sum(axis=0, dtype=np.float32)
    x = corner[1] + scale * (left + 0.5 + float(columns @ np.arange(width) / columns.sum()))
    rows = [corner[0] + round(scale * y) for y in (top, top + height)]
    box = (
        rows[0],
        rows[1],
        corner[1] + round(scale * left),
        corner[1] + round(scale * (left + width)),
    )
    slack = round(scale) - 1  # what a whole factor leaves over
    touching = (
        box[0] < 1,
        box[1] + slack >= shape[0],
        box[2] < _RIM,
        box[3] + slack > shape[1] - _RIM,
    )
    # A shadow at the feet reaches the side of the picture long before the walker does.
    above = mask[: height - height // 8]
    sides = (edge.max(axis=1).sum() > 0.04 * height for edge in (above[:, :2], above[:, -2:]))
    ends = (edge.sum() > 0.1 * height for edge in (mask[0], mask[-1]))
    cut_off = any(near and wide for near, wide in zip(touching, (*ends, *sides), strict=True))
    return Figure(*box, mask.copy(), float(mask.sum()) * scale**2, x, colours, cut_off)
