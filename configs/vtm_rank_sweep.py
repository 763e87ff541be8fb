"""The view transformation method at several ranks. `sweep:vtm_rank` is the same."""

from typing import Any

from ml_collections import ConfigDict

from gaitjax.configs import base, view_transform


def get_config() -> ConfigDict:
    config = base.get_config("vtm_rank_sweep", "cross_view", "")
    config.vtm_rank = (2, 5, 9, 14, 18, 21, 22, 23)
    config.variants, config.rows = _variants, base.summary
    return view_transform.add_view_matching(config)


def _variants(settings: Any) -> list[base.Choice]:
    ranks = base.axis(settings, "vtm_rank", int, 1)
    return [base.variant("gei_lda_tsvd", vtm_rank=rank) for rank in ranks] + base.listed_methods(
        settings
    )
