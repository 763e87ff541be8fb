"""One clip's template."""

from typing import NamedTuple

import numpy as np

from gaitjax.io.dataset import Skip


class Template(NamedTuple):
    """What one clip comes to."""

    gei: np.ndarray  # [size, size] float32 in 0..1
    frames: int = 0  # that showed a walker; 0 for a ready GEI
    period: float = np.nan
    frequency: np.ndarray | None = None  # [3, size, size] float32

    @property
    def partial(self) -> bool:
        """Whether it comes from frames in which no whole gait cycle was found."""
        return bool(self.frames and np.isnan(self.period))


class Outcome(NamedTuple):
    template: Template | None  # None if the clip showed no walker
    skipped: list[Skip]
