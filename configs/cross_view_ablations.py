"""What each ingredient of the learned method earns, on a protocol of cross_view."""

from ml_collections import ConfigDict

from gaitjax.configs import base, cross_view


def get_config(protocol: str = "st") -> ConfigDict:
    config = cross_view.add_learned(base.get_config("cross_view_ablations"), protocol)
    config.without = ""  # a comma list of the ingredients to try without; empty: each in turn
    return config
