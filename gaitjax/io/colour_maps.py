"""Recover the values of a GEI that was saved or plotted in false colours."""

import functools

import numpy as np
from PIL import Image

_NAMES = ("viridis", "jet", "turbo", "hot", "inferno", "magma", "plasma", "cividis")
_NEAR = 24  # distance in RGB, which allows for JPEG and for interpolated colours
_GROUND = 0.1  # the least share of the picture that has the colour of zero
_ON_THE_MAP = 0.75  # the least share of the figure that has the map's colours
_MOST_PIXELS = 2**24
# From RGB to brightness and a little of the hue, which JPEG smears.
_WEIGHTS = np.array([[0.3, 0.15, 0], [0.59, -0.15, -0.15], [0.11, 0, 0.15]], np.float32)


@functools.cache
def _tables() -> np.ndarray:
    from matplotlib import colormaps  # late, as it is slow to import

    return np.array([colormaps[name](np.arange(256), bytes=True)[:, :3] for name in _NAMES], "f4")


def _longest_run(flags: np.ndarray) -> slice:
    starts, stops = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).T
    runs = zip(starts, stops, strict=True)
    return slice(*max(runs, key=lambda run: run[1] - run[0], default=(0, None)))


def _plot_area(rgb: np.ndarray) -> np.ndarray:
    """Without the white margins, axes and colour bar of a figure."""
    inked = rgb.min(axis=-1) < 200
    coloured = np.ptp(rgb, axis=-1) > _NEAR
    if inked[[0, -1]].mean() > 0.5:
        return rgb
    filled = coloured if coloured.sum() > 0.8 * inked.sum() else inked  # which spares the frame
    across = _longest_run(filled.sum(axis=0) > 0.02 * len(rgb) + 0.2 * filled.sum(axis=0).max())
    return rgb[_longest_run(filled[:, across].mean(axis=1) > 0.3), across]


def _on_white(image: Image.Image) -> np.ndarray:
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image.convert("RGBA")))[..., :3]


def is_coloured(image: Image.Image) -> bool:
    if image.mode not in ("RGB", "RGBA", "P"):
        return False
    small = image.resize((96, 96), Image.Resampling.NEAREST)
    return bool(np.mean(np.ptp(_on_white(small), axis=-1) > _NEAR) > 0.005)


def values_of(image: Image.Image) -> np.ndarray | None:
    """The image as uint8 places on one of matplotlib's colour maps, or None if it has none."""
    if image.width * image.height > _MOST_PIXELS:
        return None
    rgb = _plot_area(_on_white(image))
    rounded = Image.fromarray(rgb & 0xF8).getcolors(rgb.size) or []
    if max(count for count, _ in rounded) < _GROUND * rgb[..., 0].size:
        return None
    codes, places, counts = np.unique(
        rgb @ np.array([2**16, 2**8, 1]), return_inverse=True, return_counts=True
    )
    colours = (codes[:, None] >> [16, 8, 0] & 255).astype(np.float32)
    fits = []
    for table in _tables():
        figure = np.linalg.norm(colours - table[0], axis=1) > _NEAR
        if counts[~figure].sum() > _GROUND * places.size:
            weighed, steps = colours @ _WEIGHTS, table @ _WEIGHTS
            nearest = ((steps**2).sum(axis=1) - 2 * weighed @ steps.T).argmin(axis=1)
            distances = np.linalg.norm(colours - table[nearest], axis=1)
            # A coloured ground is a good sign by itself, but any cut-out may have a black one.
            fitting = distances < _NEAR * (3 if table[0].max() > _NEAR else 1)
            if counts[figure & fitting].sum() > _ON_THE_MAP * counts[figure].sum():
                fits.append((counts @ distances, nearest.astype(np.uint8)))
    return min(fits, key=lambda fit: fit[0])[1][places] if fits else None
