"""The robust method under the `Method` contract, as galleries and experiments both use it."""

from typing import Any

import jax

from gaitjax.errors import require
from gaitjax.method import Grid, Method, bind, sum_errors
from gaitjax.robust.matching import Evidence, Weighting, gather_evidence
from gaitjax.robust.model import PARTS, RobustModel, Variation, fit_robust
from gaitjax.robust.scoring import fuse_evidence
from gaitjax.settings import Settings, setting

_SHARES, _WEIGHTING = Variation(), Weighting()


class RobustSettings(Settings):
    """The constants of the robust method."""

    parts: int = setting(PARTS, "Overlapping horizontal strips.", 1, 63)
    walks: float = setting(_SHARES.walks, "Share of the variation between own walks.", 0)
    people: float = setting(_SHARES.people, "Share of the variation between people.", 0)
    noise: float = setting(_SHARES.noise, "Share of the noise of single features.", 1e-6)
    streaks: float = setting(_SHARES.streaks, "Noise down the body, as a multiple of noise.", 0)
    floor: float = setting(_WEIGHTING.floor, "Added to a residual before its logarithm.", 1e-6)
    distrust: float = setting(_WEIGHTING.distrust, "How fast a stray strip loses its weight.", 0)
    view_cost: float = setting(_WEIGHTING.view_cost, "The weight of a view's misfit.", 0)
    levelling: float = setting(_WEIGHTING.levelling, "Evens trust when every strip strays.", 0)
    discount: float = setting(_WEIGHTING.discount, "How fast an odd strip loses its credit.", 0)
    robust_fusion: bool = setting(True, "Keep wrong cameras from outvoting others; or else sum.")

    @property
    def weighting(self) -> Weighting:
        return Weighting(*(getattr(self, name) for name in Weighting._fields))


def check_images(gallery: Grid) -> None:
    require(
        min(gallery.templates.shape[3:]) > 1,
        "the method compares body parts, so it needs images and not feature vectors",
    )


def _enrol(variation: Variation, parts: int, cohort: Grid | None, gallery: Grid) -> RobustModel:
    check_images(gallery)
    others = cohort.in_views(gallery.views).templates if cohort else None
    return fit_robust(gallery.templates, others, variation, parts)


def _errors(weighting: Weighting, model: RobustModel, probes: Grid) -> dict[str, Any]:
    return gather_evidence(model, probes.templates, weighting)._asdict()


def _fuse(evidence: dict[str, Any], weights: jax.Array) -> jax.Array:
    return fuse_evidence(Evidence(**evidence), weights).errors


def robust_method(settings: RobustSettings) -> Method:
    """Its model is a cohort of other people, or None."""
    variation = Variation(*(getattr(settings, name) for name in Variation._fields))
    return Method(
        bind(_enrol, variation, settings.parts),
        bind(_errors, settings.weighting),
        fuse=_fuse if settings.robust_fusion else sum_errors,
    )
