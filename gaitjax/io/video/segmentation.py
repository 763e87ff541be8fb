"""Tells people from the empty scene and from their own shadows.

The constants were chosen on KTH's persons 01-12, CASIA-B's subjects 001-009 and synthetic scenes.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from gaitjax.io.video.background import Scene
from gaitjax.io.video.figures import SMALLEST, Box, Figure, figure_of, join_pieces
from gaitjax.io.video.steadying import coarse_factor

_LEAST_DIFFERENCE, _IN_NOISES = 8, 3.0  # grey levels, or so many deviations of the noise
_REGION_FACTOR = 1.5  # times that, for a place to be looked at closely
_SLIP = 0.12  # of the background's texture, which steadying may leave as a difference
_BLUR, _DETAIL_BLUR = 0.45, 2.0  # pixels
_EDGE_IN_GRAINS = 2.5
_SHADOW_LEVELS, _CAST_LEVELS = (0.25, 1.12), (0.4, 0.93)  # as shares of the background's brightness
# As shares of the greatest difference nearby:
_WEAK, _FAINT = 0.7, 0.25  # a shadow may be so strong; and with so little, even behind an edge
_OUTLINE, _REFLECTION = 0.45, 0.35
_SHARP = 0.6  # of a piece's outline must be an edge
_FEET, _FOOT_REACH, _TRUNK_GAP = 0.16, 0.3, 0.06  # in body heights
_ROWS = 240  # a region is judged at no more than this height, which is ample for a template
_MOST_REGIONS = 40
_SQUARE = np.ones((3, 3), np.uint8)


def _largest(channels: np.ndarray) -> np.ndarray:
    first, second, third = cv2.split(channels)
    return cv2.max(cv2.max(first, second), third)


def _texture(image: np.ndarray) -> np.ndarray:
    """How much a pixel would change if the picture slipped by about two."""
    return cv2.morphologyEx(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, _SQUARE)


def _noise(difference: np.ndarray) -> float:
    """A deviation, from the quieter pixels alone."""
    counts = np.bincount(difference[::3, ::3].ravel(), minlength=2)
    below, levels = np.cumsum([0, *counts]), np.maximum(np.arange(len(counts) + 1) - 0.5, 0)
    return float(np.interp(0.4 * below[-1], below, levels)) / 0.52


def _regions(scene: Scene, expected: Sequence[Box]) -> tuple[list[list[int]], float]:
    """Boxes around whatever differs in the coarse picture, and the level of noise."""
    signed = cv2.addWeighted(scene.small, 1, scene.small_background, -1, 128)
    difference = _largest(cv2.absdiff(cv2.GaussianBlur(signed, (3, 3), 0), (128, 128, 128, 0)))
    noise, factor = _noise(difference), coarse_factor(scene.image)
    excess = cv2.addWeighted(difference, 1, _texture(scene.small_background), -_SLIP, 0)
    changed = cv2.medianBlur(
        (excess > _REGION_FACTOR * max(_LEAST_DIFFERENCE, _IN_NOISES * noise)).view(np.uint8), 3
    )
    outlines, _ = cv2.findContours(changed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    found = sorted(map(cv2.boundingRect, outlines), key=lambda box: -box[2] * box[3])
    found = [
        (b[2] // factor, b[0] // factor, (b[3] - b[2]) // factor, (b[1] - b[0]) // factor)
        for b in expected
    ] + found
    boxes: list[list[int]] = []
    for left, top, width, height in found[: 3 * _MOST_REGIONS]:
        tall, wide = 3 + height // 4, 2 + height // 6
        box = [top - tall, top + height + tall, left - wide, left + width + wide]
        for other in [
            b for b in boxes if b[0] < box[1] and box[0] < b[1] and b[2] < box[3] and box[2] < b[3]
        ]:
            boxes.remove(other)
            box = [
                min(box[0], other[0]),
                max(box[1], other[1]),
                min(box[2], other[2]),
                max(box[3], other[3]),
            ]
        boxes.append(box)
    boxes = [[max(factor * edge, 0) for edge in box] for box in boxes]
    return [box for box in boxes if box[1] - box[0] >= 1.4 * SMALLEST + 4 * factor][
        :_MOST_REGIONS
    ], noise


def _reachable(passable: np.ndarray) -> np.ndarray:
    """From the border."""
    padded = cv2.copyMakeBorder(passable.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=1)
    cv2.floodFill(padded, None, (0, 0), 2)
    return padded[1:-1, 1:-1] == 2


def _remove_cast_shadows(mask: np.ndarray, dimmed: np.ndarray, shade: np.ndarray) -> None:
    """A sharp one on a wall is tall and only dims. So do grey clothes, but a face is above them."""
    cast, solid = cv2.morphologyEx(mask & dimmed, cv2.MORPH_OPEN, _SQUARE), mask & ~shade
    if cv2.countNonZero(cast) < 0.1 * cv2.countNonZero(mask):
        return
    solid, height = cv2.morphologyEx(solid, cv2.MORPH_OPEN, _SQUARE), cv2.boundingRect(mask)[3]
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cast)
    for piece in np.flatnonzero(stats[1:, 3] > 0.2 * height) + 1:
        own, top, area = (labels == piece).view(np.uint8), stats[piece, 1], stats[piece, 4]
        above = solid[max(top - height // 12, 0) : top, own[top : top + 3].any(axis=0)]
        if above.sum() <= 0.15 * above.size and cv2.countNonZero(solid) > 0.3 * area:
            mask &= ~(cv2.dilate(own, _SQUARE, iterations=2) & shade)


def _foreground(
    image: np.ndarray, background: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A mask, the pixels that a shadow could explain, and how much each one differs."""
    ours, theirs = (
        cv2.GaussianBlur(x.astype(np.float32), (5, 5), _BLUR) for x in (image, background)
    )
    grey, behind = (cv2.cvtColor(x, cv2.COLOR_RGB2GRAY) + 6 for x in (ours, theirs))
    ratio, difference = grey / behind, _largest(cv2.absdiff(ours, theirs))
    slack = _SLIP * _texture(background).astype(np.float32)
    least = max(_LEAST_DIFFERENCE, _IN_NOISES * noise)
    differs = difference > least + slack
    # A shadow dims the three colours alike.
    tint = _largest(cv2.absdiff(ours + 6, (theirs + 6) * cv2.merge([ratio] * 3)))
    shade = (ratio > _SHADOW_LEVELS[0]) & (ratio < _SHADOW_LEVELS[1]) & (tint < least + slack)
    # A soft one can be reached from outside without crossing an edge, and a body cannot.
    detail = (grey - behind) - cv2.GaussianBlur(grey - behind, (0, 0), _DETAIL_BLUR)
    steps = cv2.morphologyEx(detail, cv2.MORPH_GRADIENT, _SQUARE)
    grain = float(np.median(steps[::4, ::4]))
    edge = steps > max(_LEAST_DIFFERENCE, _EDGE_IN_GRAINS * grain) + slack
    # Nor is it as strong as the body beside it.
    beside = cv2.dilate(difference, np.ones((3, len(image) // 2 | 1), np.uint8))
    weak = difference < _WEAK * beside
    outside = _reachable(
        (shade & weak | ~differs) & ~edge | shade & (ratio < 1) & (difference < _FAINT * beside)
    )
    # An outline lies where the difference is half of that just inside it.
    inner = difference > _OUTLINE * cv2.dilate(difference, np.ones((5, 5), np.uint8))
    rim = cv2.dilate((outside | ~differs).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    mask = ~outside & differs & (inner | ~rim)
    mask = cv2.medianBlur(mask.view(np.uint8), 3)
    if cv2.mean(tint, mask)[0] > least / 2:  # without colour, clothes could not be told from it
        _remove_cast_shadows(
            mask, shade & (ratio > _CAST_LEVELS[0]) & (ratio < _CAST_LEVELS[1]), shade
        )
    count, labels = cv2.connectedComponents(mask)
    # What is left of a shadow's middle has no edge.
    outline = mask > cv2.erode(mask, _SQUARE)
    sharp = np.bincount(labels[outline], (edge | ~shade)[outline], count) >= _SHARP * np.bincount(
        labels[outline], minlength=count
    )
    sharp[labels.flat[(difference * mask).argmax()]] = True
    return mask & sharp[labels], shade, difference


def _mended(body: np.ndarray, shade: np.ndarray, difference: np.ndarray) -> np.ndarray:
    """As one upright body, whose trunk is solid and at whose feet nothing lies flat."""
    _, top, _, height = cv2.boundingRect(body)
    # A reflection in the floor is fainter than the legs above it.
    knees = top + round(0.6 * height)
    strength = (difference * body)[knees:].max(axis=1)
    soles = (
        knees
        + np.flatnonzero(strength >= _REFLECTION * strength[: max(height // 3, 1)].mean())[-1]
        + 1
    )
    body[soles:], height = 0, soles - top

    def stroke(rows: float, columns: float) -> np.ndarray:
        return np.ones(
            (2 * round(rows * height / 2) + 1, 2 * round(columns * height / 2) + 1), np.uint8
        )

    ankles, hips = top + round((1 - _FEET) * height), top + round(0.55 * height)
    body = cv2.morphologyEx(body, cv2.MORPH_CLOSE, _SQUARE)
    legs = cv2.morphologyEx(body, cv2.MORPH_OPEN, stroke(0.09, 0), borderValue=0)
    near = cv2.dilate(legs, stroke(0.05, 0.12))
    shins = body[max(ankles - height // 8, top) : ankles].max(axis=0, keepdims=True, initial=0)
    near &= cv2.dilate(shins, stroke(0, _FOOT_REACH))
    body[ankles:] &= near[ankles:] & (~shade[ankles:] | cv2.dilate(legs, _SQUARE)[ankles:] > 0)
    trunk = cv2.morphologyEx(body, cv2.MORPH_CLOSE, stroke(_TRUNK_GAP, 0.02), borderValue=0)[:hips]
    body[:hips] = ~_reachable(trunk == 0)
    return body


def find_figures(scene: Scene, expected: Sequence[Box]) -> Iterator[Figure]:
    boxes, noise = _regions(scene, expected)
    for top, bottom, left, right in boxes:
        bottom, right = min(bottom, len(scene.image)), min(right, scene.image.shape[1])
        scale = max(-(-(bottom - top) // _ROWS), 1)  # whole factors are far quicker
        size = (right - left) // scale, (bottom - top) // scale
        if min(size) < 3:
            continue
        box = slice(top, top + scale * size[1]), slice(left, left + scale * size[0])
        image, plain = (
            cv2.resize(x[box], size, interpolation=cv2.INTER_AREA)
            for x in (scene.image, scene.plain)
        )
        background = cv2.LUT(plain, scene.table)
        mask, shade, difference = _foreground(image, background, noise)
        within = [np.subtract(box, [top, top, left, left]) / scale for box in expected]
        for body in join_pieces(mask, within):
            if figure := figure_of(
                _mended(body, shade, difference), image, (top, left), scale, scene.image.shape
            ):
                yield figure


def is_ghost(scene: Scene, figure: Figure) -> bool:
    """Whether its outline is in the background and not in the frame, as when somebody has left."""
    box = slice(figure.top, figure.bottom), slice(figure.left, figure.right)
    if not scene.image[box].size:
        return False
    ours, theirs = _texture(scene.image[box]), _texture(scene.background(box))
    mask = cv2.resize(figure.mask, ours.shape[::-1], interpolation=cv2.INTER_NEAREST)
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, _SQUARE)
    return cv2.mean(theirs, outline)[0] > 1.3 * cv2.mean(ours, outline)[0]
