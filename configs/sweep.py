"""Accuracy over a grid of eps and PCA dimension or, as `sweep:vtm_rank`, over the VTM's rank."""

from ml_collections import ConfigDict

from gaitjax.configs import base, view_transform
from gaitjax.errors import InputError


def get_config(over: str = "eps") -> ConfigDict:
    if over == "eps":
        config = base.add_sparse_coding(base.get_config("sweep"))
        with config.ignore_type():
            config.eps = (0.0, 1e-4, 1e-3, 1e-2)
            config.pca_dim = (50, 100, 200, 400)
    elif over == "vtm_rank":
        config = view_transform.add_view_matching(base.get_config("vtm_rank_sweep"))
        with config.ignore_type():
            config.vtm_rank = (2, 5, 9, 14, 18, 21, 22, 23)
        del config.vtm_share
    else:
        raise InputError(f"a sweep is over eps or vtm_rank, not {over!r}")
    return config
