"""Accuracy by PCA dimension and eps, or sigma (`sweep:sigma`); or by rank (`sweep:vtm_rank`)."""

import itertools
from typing import Any

from ml_collections import ConfigDict

from gaitjax.configs import base, vtm_rank_sweep
from gaitjax.errors import require


def get_config(over: str = "eps") -> ConfigDict:
    known = "eps", "sigma", "vtm_rank"
    require(over in known, f"a sweep is over eps, sigma or vtm_rank, not {over!r}")
    if over == "vtm_rank":
        return vtm_rank_sweep.get_config()
    config = base.get_config("sweep", "same_view", "")
    config.eps = (0.0, 1e-4, 1e-3, 1e-2) if over == "eps" else (0.0,)
    config.sigma = (0.0, 0.01, 0.03, 0.1) if over == "sigma" else (0.0,)
    config.pca_dim = (50, 100, 200, 400)
    config.variants = _variants
    return base.add_sparse_coding(config)


def _variants(settings: Any) -> list[base.Choice]:
    dims = base.axis(settings, "pca_dim", int, 1)
    axes = {key: base.axis(settings, key, float, 0) for key in ("eps", "sigma")}
    if axes["sigma"] == [0]:
        del axes["sigma"]
    cells = [dict(zip(axes, cell, strict=True)) for cell in itertools.product(*axes.values())]
    return [
        base.variant(
            "structure_sparse",
            " ".join(f"{key}={value}" for key, value in (cell | {"pca_dim": dim}).items()),
            cell | {"pca_dim": dim},
            **(cell | {"pca_dim": dims[-1], "keep": dim}),
        )
        for cell in cells
        for dim in dims
    ] + base.listed_methods(settings)
