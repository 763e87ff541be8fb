"""Identification with strangers about, as `gaitjax identify` does it."""

from ml_collections import ConfigDict

from gaitjax.configs import base
from gaitjax.protocols import OpenSet


def get_config() -> ConfigDict:
    config = base.add_settings(base.get_config("open_set", "open_set", "robust"), OpenSet)
    config.cohort = False
    return config
