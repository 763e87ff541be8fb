"""What each ingredient of the robust method earns."""

from ml_collections import ConfigDict

from gaitjax.configs import base


def get_config() -> ConfigDict:
    config = base.get_config("robust_ablations")
    config.corrupted_share = 0.3  # of the cameras, rounded down, that show somebody else
    return config
