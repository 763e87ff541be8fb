"""What each choice in the view transformation method earns. A variant runs one ablation."""

from ml_collections import ConfigDict

from gaitjax.configs import base, view_transform


def get_config(ablations: str = "features,lda,distance,direction") -> ConfigDict:
    config = view_transform.add_view_matching(base.get_config("view_ablations"))
    config.ablations = ablations
    return config
