"""What each choice in the view transformation method earns. A variant runs one ablation."""

from ml_collections import ConfigDict

from gaitjax.configs import base, view_transform


def get_config(ablations: str = "features,lda,rank,distance,direction") -> ConfigDict:
    config = view_transform.add_view_matching(base.get_config("view_ablations"))
    config.ablations = ablations
    config.shares = (0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 1.0)  # for the rank ablation
    return config
