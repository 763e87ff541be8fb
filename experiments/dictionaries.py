"""Table 3 of Yin et al.: three ways to reduce the templates, under two classifiers."""

import numpy as np
from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
from gaitjax.subspaces import fit_l21, fit_lda, fit_pca

from . import plots, published, scoring, sparse_coding
from .results import Record, Results, pivot
from .settings import require_range
from .split import index_of, make_split
from .work import Work


def check(config: ConfigDict) -> None:
    sparse_coding.check(config)
    require_range(config, "lda_shrinkage", 1e-4, 1)
    require_range(config, "l21_gamma", 1e-4)


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split, seed = make_split(data, config), config.seed
    weights = sparse_coding.camera_weights(config, split)
    gallery = sparse_coding.pixels(split.gallery, config.image_size)
    probes = sparse_coding.pixels(split.probes, config.image_size)
    # No dictionary can use a pixel that never varies, and the supervised ones cost its cube.
    varies = np.ptp(gallery, axis=0) > 0
    gallery, probes = gallery[:, varies], probes[:, varies]
    labels, people = index_of(split.gallery.subject, split.subjects), len(split.subjects)
    notes: list[str] = []
    fits = {
        "pca": lambda: fit_pca(
            gallery, sparse_coding.usable_dim(config.pca_dim, gallery.shape, notes)
        ),
        "lda": lambda: fit_lda(gallery, labels, people, shrinkage=config.lda_shrinkage),
        "l21": lambda: fit_l21(gallery, labels, people, config.l21_gamma),
    }

    records: dict[str, list[Record]] = {fusion: [] for fusion in scoring.FUSIONS}
    differences, per_camera, errors, unconverged, outcomes = [], [], {}, {}, {}
    for reduction, fit in fits.items():
        features = sparse_coding.reduce(config, split, fit(), gallery, probes)
        for method in ("nn", "src"):
            name, keys = f"{reduction}_{method}", {"method": method, "reduction": reduction}
            errors[name], unconverged[name] = sparse_coding.classify(
                method, features, config, work, name
            )
            per_camera += [{"method": name} | r for r in scoring.by_camera(errors[name], split)]
            for fusion in scoring.FUSIONS:
                outcome = outcomes[name, fusion] = scoring.judge(
                    errors[name], split, fusion, weights
                )
                found = scoring.by_condition(outcome, split, seed)
                if fusion == "single" and published.follows_paper(split):
                    found = published.beside(found, published.DICTIONARIES[method, reduction])
                records[fusion] += [keys | r | {"unconverged": unconverged[name]} for r in found]
                if reduction != "pca":
                    baseline = outcomes[f"pca_{method}", fusion]
                    found = scoring.paired_difference(outcome, baseline, split, seed)
                    differences += [keys | {"minus": "pca", "fusion": fusion} | r for r in found]

    down = ["method", "reduction"]
    return Results(
        rows=records["single"],
        tables=[
            pivot("Rank-1 % with 95% intervals, one camera", records["single"], down),
            pivot("Rank-1 % with 95% intervals, all cameras", records["all"], down),
        ],
        extras={
            "fused": records["all"],
            "differences": differences,
            "per_camera": per_camera,
            "unconverged": unconverged,
        },
        scores=scoring.labelled_scores(errors, split),
        figures={
            "each_camera": plots.line_panels(per_camera, "view"),
            "one_camera_cms": plots.cms_panels(scoring.match_curves(errors, split)),
        },
        notes=[*sparse_coding.describe(split, unconverged), *notes],
    )
