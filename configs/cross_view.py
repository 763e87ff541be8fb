"""The learned method on the cross-view protocols with small, medium and large training sets."""

import dataclasses

from ml_collections import ConfigDict

from gaitjax.configs import base, view_transform
from gaitjax.errors import InputError
from gaitjax.learned import CrossViewSettings

# The training subjects, and enough walkers to leave 24 for testing. The empty selector takes the
# data set's own, which on CASIA-B are 001..024.
_PROTOCOLS = {"st": ("", 36), "mt": ("001..062", 86), "lt": ("001..074", 98)}


def get_config(protocol: str = "st") -> ConfigDict:
    config = view_transform.add_view_matching(base.get_config("cross_view"))  # the paper's method
    return add_learned(config, protocol)


def add_learned(config: ConfigDict, protocol: str) -> ConfigDict:
    """Adds the protocol's split and the fields of `CrossViewSettings`. See docs/learned.md."""
    if protocol not in _PROTOCOLS:
        raise InputError(f"the protocol must be one of {', '.join(_PROTOCOLS)}, not {protocol!r}")
    config.split.train_subjects, config.data.subjects = _PROTOCOLS[protocol]
    settings = dataclasses.asdict(CrossViewSettings())
    layout = settings.pop("layout")
    config.learned = ConfigDict(settings)
    config.image_size = layout["size"]
    config.strips = layout["strips"]
    config.descriptors = ",".join(layout["descriptors"])
    config.frequency = False  # add the frequency feature, which needs frames
    return config
