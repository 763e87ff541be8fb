"""Tell a mask with a blurred edge from a GEI or a photograph, which have grey areas too."""

import numpy as np

_WIDTHS = np.geomspace(0.004, 0.08, 10)  # of the blur, in heights of the figure
_MOST_ROWS = 256  # more tell nothing new


def unevenness(figure: np.ndarray) -> float:
    """How unlike one outline under one blur a light figure in 0..1 is.

    It is what blurring the outline again fails to explain, times the spread of the edge's slopes.
    Mattes have about 0.3, GEIs from the front 1.3, and GEIs from the side 4.
    """
    import cv2  # late, as most masks have hard edges

    rows, columns = (np.flatnonzero((figure > 0.15).any(axis=axis)) for axis in (1, 0))
    height = rows[-1] + 1 - rows[0]
    margin, step = height // 8, -(-height // _MOST_ROWS)
    down, across = (slice(max(x[0] - margin, 0), x[-1] + 1 + margin, step) for x in (rows, columns))
    figure = figure[down, across].astype(np.float32)
    edge = (figure > 0.2) & (figure < 0.8)
    if min(figure.shape) < 2 or not edge.any():
        return 0.0
    outline = (figure > 0.5).astype(np.float32)
    misfit = min(
        abs(cv2.GaussianBlur(outline, (0, 0), width * height / step) - figure).sum()
        for width in _WIDTHS
    )
    gentle, steep = np.percentile(np.hypot(*np.gradient(figure))[edge], [25, 90])
    return float(misfit / (figure * (1 - figure)).sum() * steep / gentle) if gentle else np.inf
