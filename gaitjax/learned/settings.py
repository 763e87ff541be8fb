"""The choices that fitting a cross-view model leaves open."""

import dataclasses

from gaitjax.learned.descriptors import Layout
from gaitjax.settings import Settings, setting


class CrossViewSettings(Settings):
    """The choices of `fit_cross_view`. `layout` says how a template is cut into parts.

    The defaults were chosen on CASIA-B's subjects 001-074. See docs/learned.md.

    >>> CrossViewSettings(steps=0).layout.strips
    16
    """

    layout: Layout = dataclasses.field(default_factory=Layout)
    people: int = setting(288, "Warped copies are added until there are this many.", 0, 100_000)
    features: int = setting(192, "Principal directions a part.", 1, 4096)
    dim: int = setting(64, "The length of a part's embedding.", 1, 4096)
    units: int = setting(192, "Hidden units a part; 0 keeps the maps linear.", 0, 4096)
    ridge: float = setting(0.2, "Of the closed form, relative to a feature's variance.", 1e-3)
    steps: int = setting(600, "Steps of Adam; 0 keeps the closed form.", 0, 2**31 - 1)
    batch: int = setting(32, "People a step, each in every view.", 2, 4096)
    learning_rate: float = setting(0.015, "Adam's first rate, which falls to 0.", 0, 1)
    sharpness: float = setting(8.0, "Cosines are multiplied by this before the softmax.", 0.1, 40)
    sharing: float = setting(0.8, "How much of a view's update reaches the most similar one.", 0, 1)
    blend: float = setting(0.7, "How much of a second person is added to each one.", 0, 10)
    borrow: float = setting(0.7, "How much of another's change of clothes a probe gets.", 0, 10)
    noise: float = setting(0.5, "Added to features, relative to their deviation.", 0, 10)
    contrast: float = setting(
        1.0, "Draws unusual walks as probes, and usual ones as gallery.", 0, 10
    )
    centring: float = setting(
        0.5, "The share of the usual embedding that is taken from each.", 0, 1
    )


# Trains in about a minute on two cores.
QUICK = CrossViewSettings(
    Layout(strips=8, descriptors=("fine", "coarse")), features=128, units=128, steps=400
)
