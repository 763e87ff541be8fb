"""Tables 1 and 2 of Yin et al.: every method with one camera and with all of them."""

from ml_collections import ConfigDict

from gaitjax.configs import base


def get_config() -> ConfigDict:
    config = base.get_config(
        "structure_sparsity", "same_view", "nn,src,joint_sparse,structure_sparse"
    )
    config.fewer_cameras = True
    return base.add_sparse_coding(config)
