"""Identification with strangers about, as `gaitjax identify` does it."""

from ml_collections import ConfigDict

from gaitjax.configs import base
from gaitjax.gallery.identification import FALSE_ACCEPT


def get_config() -> ConfigDict:
    config = base.get_config("open_set")
    config.gallery_sizes = (50, 10)  # at most half of the test subjects are enrolled at once
    config.false_accept = FALSE_ACCEPT
    config.cohort = False  # also enrol the training subjects, as a cohort
    return config
