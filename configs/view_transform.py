"""Figure 6 of Kusakunniran et al.: rank-1 for every pair of probe and gallery views."""

from typing import Any

from ml_collections import ConfigDict

from gaitjax import methods
from gaitjax.configs import base

_ESTIMATED = "gei_lda_tsvd_estimated_view"


def get_config() -> ConfigDict:
    compared = "direct,lda,fg_svd,gei_tsvd,gei_lda_tsvd,gei_lda_tsvd_paper"
    config = add_view_matching(base.get_config("view_transform", "cross_view", compared))
    config.variants = _variants
    config.rows = lambda results: [r for r in results.rows if r["method"] != _ESTIMATED]
    return config


def _variants(settings: Any) -> list[base.Choice]:
    variants = [
        one._replace(optional=one.name == "fg_svd") for one in base.listed_methods(settings)
    ]
    untold = base.variant("gei_lda_tsvd", _ESTIMATED, {"method": _ESTIMATED}, estimate_view=True)
    return variants + [untold] * any(one.name == "gei_lda_tsvd" for one in variants)


def add_view_model(config: ConfigDict) -> ConfigDict:
    """Adds how a VTM is trained. See docs/view-transformation.md."""
    return base.add_settings(config, methods.gei_lda_tsvd, "distance direction estimate_view")


def add_view_matching(config: ConfigDict) -> ConfigDict:
    """Adds the VTM, and how one view is matched with another."""
    return base.add_settings(config, methods.gei_lda_tsvd, "estimate_view")
