"""Clips as people really record them, composed from aligned silhouettes `[time, 64, 64]`."""

from collections.abc import Callable

import numpy as np

_ZOOM, _HEIGHT, _WIDTH, _FLOOR = 2, 240, 640, 200  # the picture, in pixels
_SIDE = 64 * _ZOOM


def place(figures: np.ndarray, first: float, last: float, floor: int = _FLOOR) -> np.ndarray:
    """Masks in which the figures' middle moves steadily from column `first` to `last`."""
    figures = figures > 127 if figures.dtype == np.uint8 else figures
    scene = np.zeros((len(figures), _HEIGHT, _WIDTH + 4 * _SIDE), bool)
    for frame, figure, x in zip(scene, figures, np.linspace(first, last, len(scene)), strict=True):
        left = round(x) + 2 * _SIDE - _SIDE // 2
        frame[floor - _SIDE : floor, left : left + _SIDE] = figure.repeat(_ZOOM, 0).repeat(_ZOOM, 1)
    return scene[:, :, 2 * _SIDE : -2 * _SIDE]


def plain(walk: np.ndarray) -> np.ndarray:
    """Leftwards, as CASIA-B's people and the built-in walkers face."""
    return place(walk, 520, 120)


def _standing(figure: np.ndarray, x: float, frames: int) -> np.ndarray:
    """With an outline that flickers."""
    scene = place(np.repeat(figure[None], frames, axis=0), x, x)
    grown = scene | np.roll(scene, 1, axis=2)
    return np.where(np.random.default_rng(0).random(scene.shape) < 0.5, scene, grown)


def paused(walk: np.ndarray) -> np.ndarray:
    half = len(walk) // 2
    return np.insert(plain(walk), half, _standing(walk[half], 320, 60), axis=0)


def there_and_back(walk: np.ndarray) -> np.ndarray:
    """With a turn, in which the figure narrows, flips and widens on the spot."""
    columns = np.arange(64) - 32
    widths = np.cos(np.linspace(0.3, np.pi - 0.3, 14))
    turn = [walk[-1][:, np.clip(np.round(columns / w) + 32, 0, 63).astype(int)] for w in widths]
    back = place(walk[:, :, ::-1], 120, 520)
    return np.concatenate([plain(walk), place(np.array(turn), 120, 120), back])


def entering_and_leaving(walk: np.ndarray) -> np.ndarray:
    """Twelve more frames at each end, in which the edge of the picture cuts the walker."""
    return np.concatenate([place(walk[-12:], 670, 625), plain(walk), place(walk[:12], 15, -30)])


def with_scenery(walk: np.ndarray) -> np.ndarray:
    """Something larger than the walker is in every mask, and their head passes close below it."""
    scene = plain(walk)
    scene[:, 5:68, 230:410] = True
    return scene


def with_flashes(walk: np.ndarray) -> np.ndarray:
    """Something larger than the walker is in every fourth mask."""
    scene = plain(walk)
    scene[::4, 30:220, 560:635] = True
    return scene


ONE_WALKER: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "plain": plain,
    "mirrored": lambda walk: plain(walk)[:, :, ::-1],
    "there and back": there_and_back,
    "paused": paused,
    "entering and leaving": entering_and_leaving,
    "beside a larger blob": with_scenery,
    "with a flashing blob": with_flashes,
}


def _with(walk: np.ndarray, other: np.ndarray, first: float, last: float) -> np.ndarray:
    return plain(walk) | place(np.resize(other, walk.shape), first, last, _FLOOR - 4)


TWO_WALKERS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "crossing": lambda walk, other: _with(walk, other[:, :, ::-1], 120, 520),
    "following": lambda walk, other: _with(walk, other, 600, 260),
    "side by side": lambda walk, other: _with(walk, other, 548, 148),
    "one after the other": lambda walk, other: np.concatenate([plain(walk), plain(other)]),
}


def _rectangle(walk: np.ndarray) -> np.ndarray:
    """As wide as the walker is on average."""
    width = round((walk > 127).sum() / (64 * len(walk)) / 2) + 1
    return plain(np.broadcast_to(abs(np.arange(64) - 32) < width, walk.shape))


def _noise(walk: np.ndarray) -> np.ndarray:
    coarse = np.random.default_rng(walk.sum()).random((len(walk), _HEIGHT // 8, _WIDTH // 8))
    return (coarse < 0.3).repeat(8, axis=1).repeat(8, axis=2)


NO_WALKER: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "a sliding rectangle": _rectangle,
    "noise": _noise,
    "one frame, sliding": lambda walk: plain(np.repeat(walk[None, len(walk) // 2], 60, axis=0)),
    "standing": lambda walk: _standing(walk[len(walk) // 2], 320, 60),
}
