"""Measures how the camera moved and how its exposure changed between two pictures."""

import itertools
import math

import cv2
import numpy as np

_COARSE_PIXELS = 80_000
_CORNERS, _FEWEST_CORNERS = 48, 8
_SAMPLES = 1500  # pixels on slopes, which refine what the corners say
_STILL = 0.12  # coarse pixels; less motion than this is noise, and warping would only blur
_NEAR = 0.5  # a correction beyond this means that the last frame's motion was a poor start
_LEAST_SLOPE = 1.2  # grey levels a pixel
_NONE = np.eye(2, 3)


def coarse_factor(image: np.ndarray) -> int:
    return math.ceil(math.sqrt(image.shape[0] * image.shape[1] / _COARSE_PIXELS))


def coarse(image: np.ndarray) -> np.ndarray:
    factor = coarse_factor(image)
    height, width = (max(length // factor, 1) for length in image.shape[:2])
    return cv2.resize(
        image[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA
    )


def _middle(values: np.ndarray) -> np.ndarray:
    """Nearly the median along the first axis, in a fraction of its time."""
    return np.partition(values, len(values) // 2, axis=0)[len(values) // 2]


def exposure(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A table for `cv2.LUT` that gives `source` the brightness and white balance of `target`."""
    step = max(round(math.sqrt(source.size / 3 / 600)), 1)
    ours, theirs = (x[::step, ::step].reshape(-1, 3) + np.float32(1) for x in (source, target))
    # Medians, as part of the picture is people. Dark pixels say little about a ratio.
    ratios = (theirs / ours)[ours.min(axis=1) >= min(24, ours.min(axis=1).mean())]
    gain = _middle(ratios)
    return np.clip(np.arange(1, 257)[:, None, None] * gain - 0.5, 0, 255).astype(np.uint8)


def _grey(picture: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), (5, 5), 0.9)


class Landmarks:
    """Corners and slopes of a coarse picture, by which others are brought into line with it."""

    def __init__(self, reference: np.ndarray) -> None:
        self._grey, self._last = _grey(reference), _NONE
        height, width = self._grey.shape
        corners = cv2.goodFeaturesToTrack(
            self._grey, _CORNERS, 0.005, max(height, width) / 14, blockSize=5
        )
        self._corners = np.zeros((0, 1, 2), np.float32) if corners is None else corners
        self._ends = np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
        slopes = [
            cv2.Sobel(self._grey, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1))
        ]
        # The steepest of each few pixels in turn, so that they lie all over the picture.
        run = max(self._grey.size // _SAMPLES, 1)
        steepness = cv2.magnitude(*slopes).ravel()[: self._grey.size // run * run].reshape(-1, run)
        chosen = np.arange(len(steepness)) * run + steepness.argmax(axis=1)
        y, x = np.divmod(chosen, width)
        # A shadow on a plain wall would pass for motion, and so would the dark edge of a frame.
        inside = (np.minimum(x, width - 1 - x) > 3) & (np.minimum(y, height - 1 - y) > 3)
        self._trust = np.float32(inside * (steepness.max(axis=1) > _LEAST_SLOPE))
        across, down, self._levels = (
            np.float32(one.ravel()[chosen]) for one in (*slopes, self._grey)
        )
        self._points = np.array([x, y, np.ones(len(x))], np.float32)
        ones = self._points[2]
        # How each level changes with zoom, turn, shifts, gain and offset.
        self._effects = np.array(
            [across * x + down * y, down * x - across * y, across, down, self._levels, ones],
            np.float32,
        )
        # Without texture to say otherwise, the camera has not moved.
        self._prior = 15 * np.diag([width**2 / 4, width**2 / 4, 1, 1, 0.01, 1e-4])

    def motion(self, picture: np.ndarray) -> np.ndarray | None:
        """The `[2, 3]` map from the reference's pixels to the picture's, or None if it is still."""
        grey = _grey(picture)
        motion = self._refined(grey, self._last)
        if self._apart(motion, self._last) > _NEAR:
            motion = self._refined(grey, self._refined(grey, self._by_corners(grey, motion)))
        moved = self._apart(motion, _NONE)
        if moved > 1 and self._misfit(grey, motion) > 0.8 * self._misfit(grey, _NONE):
            motion, moved = _NONE, 0  # it followed a walker or a shadow
        self._last = motion
        return None if moved < _STILL else motion

    def leap(self, picture: np.ndarray) -> np.ndarray | None:
        """As `motion`, for a picture that does not follow on the last."""
        self._last = self._by_corners(_grey(picture), _NONE)
        self._last = self._refined(_grey(picture), self._last)
        return self.motion(picture)

    def _apart(self, first: np.ndarray, second: np.ndarray) -> float:
        return float(abs((first - second) @ self._ends).mean())

    def _residuals(self, grey: np.ndarray, motion: np.ndarray) -> np.ndarray:
        x, y = (motion.astype(np.float32) @ self._points)[:, None]
        seen = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[
            0
        ] + np.float32(1)
        return seen / _middle(seen / (self._levels + 1)) - 1 - self._levels

    def _misfit(self, grey: np.ndarray, motion: np.ndarray) -> float:
        return float(np.minimum(abs(self._residuals(grey, motion)), 10) @ (self._trust + 0.1))

    def _refined(self, grey: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """One robust Gauss-Newton step."""
        residuals = self._residuals(grey, motion)
        scale = 3 * _middle(abs(residuals)) + 1.5
        weighted = self._effects * self._trust / (1 + (residuals / scale) ** 2) ** 2
        so_far = [motion[0, 0] - 1, motion[1, 0], *motion[:, 2], 0, 0]
        normal, pull = (
            weighted @ self._effects.T + self._prior,
            weighted @ residuals + self._prior @ so_far,
        )
        zoom, turn, right, down = np.linalg.solve(normal, pull)[:4]
        return motion @ np.array([[1 - zoom, turn, -right], [-turn, 1 - zoom, -down], [0, 0, 1]])

    def _by_corners(self, grey: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        if len(self._corners) < _FEWEST_CORNERS:
            return otherwise
        ours = cv2.convertScaleAbs(
            self._grey, alpha=cv2.mean(grey)[0] / (cv2.mean(self._grey)[0] + 1e-3)
        )
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            ours, grey, self._corners, self._corners.copy(), winSize=(13, 13)
        )
        before, after = self._corners[found[:, 0] > 0], moved[found[:, 0] > 0]
        if len(before) < _FEWEST_CORNERS:
            return otherwise
        matrix, agree = cv2.estimateAffinePartial2D(
            before, after, ransacReprojThreshold=0.8, maxIters=100
        )
        if matrix is None or agree.sum() < max(_FEWEST_CORNERS, 0.4 * len(before)):
            return otherwise
        # Corners that all lie on one walker say nothing about the camera.
        return matrix if np.ptp(before[agree[:, 0] > 0, 0, 0]) > grey.shape[1] / 3 else otherwise


def steadied(image: np.ndarray, motion: np.ndarray | None, behind: np.ndarray) -> np.ndarray:
    """A full picture with its coarse `motion` undone. What it lacks is taken from `behind`."""
    if motion is None:
        return image
    matrix, flags = motion * [1, 1, coarse_factor(image)], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = image.shape[1], image.shape[0]
    return cv2.warpAffine(image, matrix, size, behind.copy(), flags, cv2.BORDER_TRANSPARENT)


def travel(pictures: list[np.ndarray]) -> float:
    """How far the camera strays over successive coarse pictures, as a share of their diagonal."""
    height, width = pictures[0].shape[:2]
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]], float)
    path = [corners]
    for before, after in itertools.pairwise(pictures):
        motion = Landmarks(before).leap(after)
        path.append(path[-1] if motion is None else path[-1] @ motion[:, :2].T + motion[:, 2])
    return float(np.linalg.norm(np.ptp(path, axis=0), axis=-1).mean() / math.hypot(width, height))
