"""Both papers joined: a VTM completes the gallery's views and structure sparsity fuses probes."""

from ml_collections import ConfigDict

from gaitjax.configs import base, view_transform


def get_config() -> ConfigDict:
    config = view_transform.add_view_model(base.add_sparse_coding(base.get_config("missing_views")))
    # Sets of enrolling cameras, such as "0,90,180/90"; all the others probe.
    config.gallery_views = ""  # empty: the first, middle and last camera; and the middle one
    config.features = "gei,centred,lda"
    config.methods = "nn,structure_sparse"
    config.pca_dim = 80
    return config
