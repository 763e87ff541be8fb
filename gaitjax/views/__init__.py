"""View transformation models and view estimation (Kusakunniran et al., sections 2.2 to 4)."""

from gaitjax.views.estimate import ViewEstimator, estimate_view, fit_view_estimator
from gaitjax.views.features import Embedding, embed, fit_embedding, training_table
from gaitjax.views.matching import cross_view_errors
from gaitjax.views.vtm import (
    Vtm,
    complete_views,
    fit_vtm,
    transform_all_pairs,
    transform_view,
    transform_views,
)

__all__ = [
    "Embedding",
    "ViewEstimator",
    "Vtm",
    "complete_views",
    "cross_view_errors",
    "embed",
    "estimate_view",
    "fit_embedding",
    "fit_view_estimator",
    "fit_vtm",
    "training_table",
    "transform_all_pairs",
    "transform_view",
    "transform_views",
]
