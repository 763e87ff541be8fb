"""What each choice in the view transformation method earns. A variant runs one ablation."""

from typing import Any

from ml_collections import ConfigDict

from gaitjax.configs import base, view_transform

_KEPT, _REMOVED = "view means kept", "view means removed"
_MEANS = {_KEPT: {"remove_view_means": False}, _REMOVED: {"remove_view_means": True}}
_DISTANCES = {name: {"distance": name} for name in ("euclidean", "l1")}
_DIRECTIONS = {name: {"direction": name} for name in ("gallery_to_probe", "probe_to_gallery")}
# Of each ablation, each method's settings.
_ABLATIONS: dict[str, dict[str, dict[str, Any]]] = {
    "features": {
        "direct": {_KEPT: {"centred": False}, _REMOVED: {"centred": True}},
        **dict.fromkeys(("lda", "fg_svd", "gei_svd", "gei_tsvd", "gei_lda_tsvd"), _MEANS),
    },
    "lda": {
        "gei_lda_tsvd": {name: {"lda": name} for name in ("shared", "per_view", "subject_view")},
        "gei_tsvd": {"none": {}},
    },
    "distance": dict.fromkeys(("lda", "gei_lda_tsvd"), _DISTANCES),
    "direction": dict.fromkeys(("gei_tsvd", "gei_lda_tsvd"), _DIRECTIONS),
}


def get_config(ablations: str = "features,lda,distance,direction") -> ConfigDict:
    config = view_transform.add_view_matching(base.get_config("view_ablations", "cross_view", ""))
    config.ablations = ablations
    config.variants, config.rows = _variants, base.summary
    return config


def _variants(settings: Any) -> list[base.Choice]:
    variants = []
    for ablation in base.chosen(settings, "ablations", _ABLATIONS):
        for method, choices in _ABLATIONS[ablation].items():
            first = ""
            for choice, changes in choices.items():
                name = f"{ablation}: {method}, {choice}"
                labels = {"ablation": ablation, "setting": choice, "vtm_rank": None}
                variants.append(
                    base.variant(method, name, labels, first, method == "fg_svd", **changes)
                )
                first = first or name
    return variants + base.listed_methods(settings)
