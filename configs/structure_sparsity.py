"""Tables 1 and 2 of Yin et al.: every method with one camera and with all of them."""

from ml_collections import ConfigDict

from gaitjax.configs import base


def get_config() -> ConfigDict:
    config = base.add_sparse_coding(base.get_config("structure_sparsity"))
    config.methods = "nn,src,joint_sparse,structure_sparse"
    return config
