"""Tables 1 and 2 of Yin et al., with every method scored by one camera and by all."""

import itertools

from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset

from . import plots, published, scoring, sparse_coding
from .results import Record, Results, pivot, with_interval
from .settings import listed
from .split import make_split
from .work import Work


def check(config: ConfigDict) -> None:
    sparse_coding.check(config)
    listed(config, "methods", sparse_coding.METHODS)


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split, seed = make_split(data, config), config.seed
    weights = sparse_coding.camera_weights(config, split)
    methods = listed(config, "methods", sparse_coding.METHODS)
    notes: list[str] = []
    features = sparse_coding.pca_features(config, split, notes)
    # The joint problem of a single camera is SRC.
    alone = {method: "src" if method == "joint_sparse" else method for method in methods}
    classified = {
        method: sparse_coding.classify(method, features, config, work)
        for method in dict.fromkeys([*methods, *alone.values()])
    }
    errors = {method: result.errors for method, result in classified.items()}
    unconverged = {method: result.unconverged for method, result in classified.items()}

    rows, unseen, outcomes = [], [], {}
    for fusion, method in itertools.product(scoring.FUSIONS, methods):
        source = alone[method] if fusion == "single" else method
        outcome = outcomes[method, fusion] = scoring.judge(errors[source], split, fusion, weights)
        keys = {"method": method, "fusion": fusion}
        records = scoring.by_condition(outcome, split, seed)
        if published.follows_paper(split):
            figures = published.STRUCTURE_SPARSITY.get((method, fusion), ())
            records = published.beside(records, figures)
        rows += [keys | record | {"unconverged": unconverged[source]} for record in records]
        if published.is_casia_b(split):
            records = scoring.by_condition(outcome, split, seed, published.UNSEEN_SUBJECTS)
            unseen += [keys | record for record in records]

    differences = [
        {"method": first, "minus": second, "fusion": fusion} | record
        for fusion in scoring.FUSIONS
        for second, first in itertools.combinations(methods, 2)
        for record in scoring.paired_difference(
            outcomes[first, fusion], outcomes[second, fusion], split, seed
        )
    ]
    per_camera: list[Record] = []
    camera_counts: list[Record] = []
    # Joint codes draw on every camera, so they cannot stand for fewer.
    for method in dict.fromkeys(alone.values()):
        per_camera += [{"method": method} | r for r in scoring.by_camera(errors[method], split)]
        records = scoring.by_camera_count(errors[method], split, seed, weights)
        camera_counts += [{"method": method} | record for record in records]
    cms = scoring.match_curves({method: errors[method] for method in alone.values()}, split)

    tables = [
        pivot("Rank-1 % with 95% intervals", rows, ["method", "fusion"]),
        pivot(
            f"Paired differences from {methods[-1]}, in points",
            [record for record in differences if record["method"] == methods[-1]],
            ["minus", "fusion"],
            cell=lambda record: with_interval(record, "difference"),
        ),
        pivot(
            "Rank-1 % by the number of cameras",
            camera_counts,
            ["method", "condition"],
            "cameras",
            lambda record: f"{record['rank1']:.1f}",
        ),
        pivot(
            f"Probes of subjects {published.UNSEEN_SUBJECTS} alone", unseen, ["method", "fusion"]
        ),
    ]
    if "joint_sparse" in methods:
        notes.append("With one camera, joint_sparse is the same problem as src.")
    return Results(
        rows=rows,
        tables=[table for table in tables if table.rows],
        extras={
            "differences": differences,
            "camera_counts": camera_counts,
            "per_camera": per_camera,
            "cms": cms,
            "unseen_subjects": unseen,
            "unconverged": unconverged,
        },
        scores=scoring.labelled_scores(errors, split),
        figures={
            "number_of_cameras": plots.line_panels(camera_counts, "cameras"),
            "each_camera": plots.line_panels(per_camera, "view"),
            "one_camera_cms": plots.cms_panels(cms),
        },
        notes=[*sparse_coding.describe(split, unconverged), *notes],
    )
