"""Bring a ready GEI to the frame that alignment gives: full height, and centred."""

import numpy as np
from PIL import Image

_FAINT = 0.04  # of the brightest level; a row below it is margin
_SLACK_ROWS = 1 / 32  # of the height; less margin than this is left alone
# Of the width. Tools disagree by a pixel on where the middle is, so a file gets more slack.
_SLACK_COLUMNS, _FILES_SLACK_COLUMNS = 0.8 / 64, 1.4 / 64
_NUDGE = 0.08  # of the height; a margin this thin on one side only comes of shifting, not scaling
_MIDDLE = 32.5 / 64  # of the width, where OpenGait puts the column that halves the area


def _offsets(images: np.ndarray) -> np.ndarray:
    """How far right of its place in a square each figure `[n, h, w]` lies, in pixels."""
    areas = images.sum(axis=1, dtype=np.float32)
    before = areas.cumsum(axis=1) - areas
    median = np.clip((areas.sum(1, keepdims=True) / 2 - before) / (areas + 1e-6), 0, 1).sum(axis=1)
    return median - _MIDDLE * images.shape[1]


def _margins(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of empty rows above and below each figure."""
    rows = images.max(axis=2)
    filled = rows > _FAINT * rows.max(axis=1, keepdims=True)
    return filled.argmax(axis=1), filled[:, ::-1].argmax(axis=1)


def reframe(gei: np.ndarray, size: int, slack: float = _FILES_SLACK_COLUMNS) -> np.ndarray:
    """A GEI on any canvas as float32 `[size, size]`. One that is framed so already is unchanged.

    >>> canvas = np.zeros((9, 12), np.float32)
    >>> canvas[2:6, 8] = 1
    >>> reframe(canvas, 4)[0].tolist()
    [0.0, 0.0, 1.0, 0.0]
    """
    gei, height = gei.astype(np.float32, copy=False), len(gei)
    above, below = (int(margin[0]) for margin in _margins(gei[None]))
    if above + below >= max(_SLACK_ROWS * height, 2):
        nudged = height == size and not (above and below) and above + below <= _NUDGE * height
        gei = gei[above : height - below]
        gei = np.pad(gei, ((below, above), (0, 0)), "edge") if nudged else gei
    height, width = gei.shape
    offset, left = float(_offsets(gei[None])[0]), (width - height + (width < height)) // 2
    if abs(offset - left) > slack * height:
        left = round(offset)
    square = Image.fromarray(gei).crop((left, 0, left + height, height))
    return np.clip(np.asarray(square.resize((size, size), Image.Resampling.BICUBIC)), 0, 1)


def reframe_all(templates: np.ndarray) -> np.ndarray:
    """`reframe` for square templates `[n, size, size]`. Blank ones stay blank."""
    templates, size = templates.astype(np.float32), templates.shape[1]
    astray = sum(_margins(templates)) >= 2
    astray |= abs(_offsets(templates)) > _SLACK_COLUMNS * size
    for index in np.flatnonzero(astray & templates.any(axis=(1, 2))):
        templates[index] = reframe(templates[index], size, _SLACK_COLUMNS)
    return templates


def mirror(aligned: np.ndarray, alignment: str = "opengait") -> np.ndarray:
    """Mirror images that are still aligned: OpenGait's middle is a column, not a line."""
    off_centre = alignment == "opengait" and aligned.shape[-1] % 2 == 0
    return np.roll(aligned[..., ::-1], int(off_centre), axis=-1)


def faces_away(templates: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Which templates `[..., size, size]` face the other way than a centred image of any shape."""
    size = templates.shape[-1]
    rows, columns = (np.arange(size) * length // size for length in usual.shape)
    facing = (usual - usual[:, ::-1])[np.ix_(rows, columns)]
    return np.tensordot(templates - mirror(templates), facing, 2) < 0
