"""The robust method on the protocol of Yin et al., beside their method and nearest neighbour."""

from typing import Any

from ml_collections import ConfigDict

from gaitjax.configs import base


def get_config() -> ConfigDict:
    config = base.add_sparse_coding(base.get_config("robust", "same_view", "nn,structure_sparse"))
    config.corrupted_share = 0.3
    config.variants = _variants
    return config


def _variants(settings: Any) -> list[base.Choice]:
    """`config.methods` are those beside it, and may be none."""
    return [
        base.variant("robust", "robust", cohort=False),
        base.variant("robust", "robust_cohort", optional=True, cohort=True),
        *base.listed_methods(settings, but=["robust"], cohort=False),
    ]
