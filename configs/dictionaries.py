"""Table 3 of Yin et al.: PCA, LDA and l2,1 dictionaries under nearest neighbour and SRC."""

from typing import Any

from ml_collections import ConfigDict

from gaitjax.configs import base


def get_config() -> ConfigDict:
    config = base.add_sparse_coding(base.get_config("dictionaries", "same_view", ""))
    config.lda_shrinkage = 0.1
    config.l21_gamma = 1.0
    config.variants, config.rows = _variants, _one_camera
    return config


def _variants(settings: Any) -> list[base.Choice]:
    return [
        base.variant(
            name, f"{kind}_{name}", baseline=f"pca_{name}" * (kind != "pca"), reduction=kind
        )
        for kind in ("pca", "lda", "l21")
        for name in ("nn", "src")
    ] + base.listed_methods(settings)


def _one_camera(results: Any) -> list[dict[str, Any]]:
    rows = [dict(row) for row in results.rows]
    return [row for row in rows if row.pop("fusion", "single") == "single"]
