"""Plain tests of whether aligned figures `[..., size, size]` are shaped like one person."""

import numpy as np

# In heights.
_HEAD, _TRUNK = (0.03, 0.11), (0.22, 0.5)
_HEAD_WIDTHS, _TRUNK_WIDTHS = (0.03, 0.24), (0.06, 0.5)
_NARROWEST_HEAD = 0.06
# In pixels, at 64 rows. One frame's edges have about 0.1, and a walk's from the front 0.6.
_LEAST_BLUR = 0.3


def _band(figures: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    """How much of each column is covered between two heights."""
    start, stop = (round(share * figures.shape[-2]) for share in span)
    band = figures[..., start : max(stop, start + 1), :].mean(axis=-2, dtype=np.float32)
    return band / 255 if figures.dtype == np.uint8 else band


def looks_upright(figures: np.ndarray) -> np.ndarray:
    """A head and a trunk, both of about a person's width."""
    head, trunk = (_band(figures, span).mean(axis=-1) for span in (_HEAD, _TRUNK))
    within = [(a < x) & (x < b) for x, (a, b) in ((head, _HEAD_WIDTHS), (trunk, _TRUNK_WIDTHS))]
    return within[0] & within[1]


def has_two_heads(figures: np.ndarray) -> np.ndarray:
    """Two people whose outlines run together."""
    covered = _band(figures, _HEAD) > 0.7
    width = max(round(_NARROWEST_HEAD * figures.shape[-2]), 1)
    solid = np.lib.stride_tricks.sliding_window_view(covered, width, axis=-1).all(axis=-1)
    return (np.diff(solid.astype(np.int8), axis=-1, prepend=0) == 1).sum(axis=-1) > 1


def shows_motion(templates: np.ndarray) -> np.ndarray:
    """Whether templates in 0..1 have the blurred legs that only walking gives."""
    size = templates.shape[-2]
    legs = templates[..., -max(round(0.3 * size), 1) :, :]
    edges = abs(np.diff(legs, axis=-1)).sum(axis=(-2, -1))
    return (legs * (1 - legs)).sum(axis=(-2, -1)) > _LEAST_BLUR * min(size / 64, 1) * edges
