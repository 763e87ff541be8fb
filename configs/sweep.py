"""Accuracy over a grid of eps and PCA dimension or, as `sweep:vtm_rank`, over the VTM's rank."""

from typing import Any

from ml_collections import ConfigDict

from gaitjax.configs import base, vtm_rank_sweep
from gaitjax.errors import require


def get_config(over: str = "eps") -> ConfigDict:
    require(over in ("eps", "vtm_rank"), f"a sweep is over eps or vtm_rank, not {over!r}")
    if over == "vtm_rank":
        return vtm_rank_sweep.get_config()
    config = base.get_config("sweep", "same_view", "")
    config.eps = (0.0, 1e-4, 1e-3, 1e-2)
    config.pca_dim = (50, 100, 200, 400)
    config.variants = _variants
    return base.add_sparse_coding(config)


def _variants(settings: Any) -> list[base.Choice]:
    dims = base.axis(settings, "pca_dim", int, 1)
    return [
        base.variant(
            "structure_sparse",
            f"eps={eps} pca_dim={dim}",
            {"eps": eps, "pca_dim": dim},
            eps=eps,
            pca_dim=dims[-1],
            keep=dim,
        )
        for eps in base.axis(settings, "eps", float, 0)
        for dim in dims
    ] + base.listed_methods(settings)
