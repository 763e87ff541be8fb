"""Both papers joined: a VTM completes the gallery's views and structure sparsity fuses probes."""

import itertools
from typing import Any

from ml_collections import ConfigDict

from gaitjax.configs import base, view_transform
from gaitjax.methods.completion import CLASSIFIERS, SPACES


def get_config() -> ConfigDict:
    config = base.get_config("missing_views", "missing_views", "nn,structure_sparse")
    config.gallery_views = ""
    config.features = "gei,centred,lda"
    config.pca_dim = 80
    config.variants = _variants
    return view_transform.add_view_model(base.add_sparse_coding(config))


def _variants(settings: Any) -> list[base.Choice]:
    """Each classifier among the methods, in each space, without and with completion."""
    variants, classifiers = (
        [],
        [name for name in base.names(settings["methods"]) if name in CLASSIFIERS],
    )
    spaces = base.chosen(settings, "features", SPACES) if classifiers else []
    for space, classifier, completion in itertools.product(spaces, classifiers, (False, True)):
        plain = f"{space}_" * (space != "gei") + classifier
        name, changes = (
            plain + "_completed" * completion,
            {"classifier": classifier, "completion": completion},
        )
        labels = {"method": name, "features": space} | changes
        variants.append(
            base.variant(
                "completed", name, labels, plain * completion, False, space=space, **changes
            )
        )
    return variants + base.listed_methods(settings, but=CLASSIFIERS)
