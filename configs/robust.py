"""The robust method on the protocol of Yin et al., beside their method and nearest neighbour."""

from ml_collections import ConfigDict

from gaitjax.configs import base


def get_config() -> ConfigDict:
    config = base.add_sparse_coding(base.get_config("robust"))
    config.methods = "nn,structure_sparse"  # shown for comparison; may be empty
    config.corrupted_share = 0.3  # of the cameras, rounded down, in the stress cases
    return config
