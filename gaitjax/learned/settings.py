"""The choices that fitting a cross-view model leaves open."""

import dataclasses
import math

import jax

from gaitjax.errors import InputError
from gaitjax.learned.descriptors import Layout

# The least and greatest sensible value of each number.
_LIMITS = {
    "people": (0, 100_000),
    "features": (1, 4096),
    "dim": (1, 4096),
    "units": (0, 4096),
    "ridge": (1e-3, math.inf),
    "steps": (0, 2**31 - 1),
    "batch": (2, 4096),
    "learning_rate": (0, 1),
    "sharpness": (0.1, 40),
    "sharing": (0, 1),
    "blend": (0, 10),
    "borrow": (0, 10),
    "noise": (0, 10),
}


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class CrossViewSettings:
    """The defaults were chosen on CASIA-B's subjects 001-074. See docs/learned.md."""

    layout: Layout = dataclasses.field(default_factory=Layout)
    people: int = 288  # whole rounds of warped copies are added until there are this many
    features: int = 128  # principal directions a part
    dim: int = 64  # length of a part's embedding
    units: int = 128  # hidden units a part; 0 keeps the maps linear
    ridge: float = 0.2  # of the closed form, relative to a feature's mean variance
    steps: int = 400  # 0 keeps the closed form
    batch: int = 32  # people a step, each in every view
    learning_rate: float = 0.015
    sharpness: float = 8.0  # cosines are multiplied by this before the softmax
    sharing: float = 0.8  # how much of a view's update reaches the most similar view
    blend: float = 0.7  # how much of a second person is added to each one
    borrow: float = 0.7  # how much of another's change between walks is added to each probe
    noise: float = 0.5  # relative to a feature's mean deviation

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if not least <= (value := getattr(self, name)) <= most:
                raise InputError(f"{name} must be between {least:g} and {most:g}, not {value}")
