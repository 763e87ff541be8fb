"""The learned method on the cross-view protocols with small, medium and large training sets."""

from typing import Any

from ml_collections import ConfigDict

from gaitjax import methods
from gaitjax.configs import base, view_transform
from gaitjax.errors import require

# The training subjects, and enough walkers to leave 24 for testing. The empty selector takes the
# data set's own, which on CASIA-B are 001..024.
_SPLITS = {"st": ("", 36), "mt": ("001..062", 86), "lt": ("001..074", 98)}
_GIVEN = "learned_given_views"


def get_config(split: str = "st") -> ConfigDict:
    config = base.get_config("cross_view", "cross_view", "gei_lda_tsvd,learned")
    config.variants = _variants
    config.rows = lambda results: [row for row in results.rows if row["method"] != _GIVEN]
    return add_learned(view_transform.add_view_matching(config), split)


def add_learned(config: ConfigDict, split: str) -> ConfigDict:
    """Adds a standard split, and the learned method's settings. See docs/learned.md."""
    require(split in _SPLITS, f"the variant must be one of {', '.join(_SPLITS)}, not {split!r}")
    config.split.train_subjects, config.data.subjects = _SPLITS[split]
    own = base.defaults(methods.learned)
    config.image_size = own.pop("size")
    config.update({key: own.pop(key) for key in ("strips", "descriptors", "frequency")})
    config.learned = ConfigDict(own)
    return config


def _variants(settings: Any) -> list[base.Choice]:
    variants = base.listed_methods(settings, but=["learned"])
    if "learned" in base.names(settings["methods"]):
        own = {"size": settings["image_size"]} | base.demonstration(settings)
        variants += [
            base.variant("learned", name, {"method": name}, given_views=name == _GIVEN, **own)
            for name in ("learned", _GIVEN)
        ]
    return variants
