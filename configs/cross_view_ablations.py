"""What each ingredient of the learned method earns, on a protocol of cross_view."""

from typing import Any

from ml_collections import ConfigDict

from gaitjax.configs import base, cross_view
from gaitjax.methods.learned import QUICK_SIZES

# The settings that take each ingredient away. Each descriptor in use is an ingredient too.
ABLATIONS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "edges": {"descriptors": "pixels"},
    "strips": {"strips": 1},
    "warps": {"people": 0},
    "closed_form": {"closed_form": False},
    "training": {"steps": 0},
    "hidden_layer": {"units": 0},
    "sharing": {"sharing": 0.0},
    "blend": {"blend": 0.0},
    "borrow": {"borrow": 0.0},
    "noise": {"noise": 0.0},
    "contrast": {"contrast": 0.0},
    "centring": {"centring": 0.0},
}


def get_config(split: str = "st") -> ConfigDict:
    config = cross_view.add_learned(
        base.get_config("cross_view_ablations", "cross_view", ""), split
    )
    config.without = ""
    config.variants, config.rows = _variants, base.summary
    return config


def _variants(settings: Any) -> list[base.Choice]:
    sizes, ablations = {"size": settings["image_size"]}, dict(ABLATIONS)
    if base.demonstration(settings) or settings["learned.quick"]:
        sizes |= QUICK_SIZES | {"quick": False}  # spelt out, so that an ablation can change one
    descriptors = base.names(sizes.get("descriptors") or settings["descriptors"])
    for name in descriptors:
        if others := [other for other in descriptors if other != name]:
            ablations[name] = {"descriptors": ",".join(others)}
    parts = base.chosen(settings, "without", ablations) if settings["without"] else ablations
    changes = {part: sizes | ablations[part] for part in parts}
    return [
        base.variant("learned", f"without {part}", {"without": part}, **changes[part])
        for part in parts
    ] + base.listed_methods(settings)
