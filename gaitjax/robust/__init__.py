"""Recognition that sees through coats, bags and corrupted cameras. See docs/robust.md."""

from gaitjax.robust.fusion import consensus_weights, fuse_robustly
from gaitjax.robust.matching import Weighting, match_views, part_weights, robust_errors
from gaitjax.robust.model import RobustModel, Variation, fit_robust

__all__ = [
    "RobustModel",
    "Variation",
    "Weighting",
    "consensus_weights",
    "fit_robust",
    "fuse_robustly",
    "match_views",
    "part_weights",
    "robust_errors",
]
