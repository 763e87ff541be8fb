"""The robust method with one camera and with all, with a cohort and without, and under stress."""

import numpy as np
from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset

from . import plots, published, robust_scoring, scoring, sparse_coding
from .results import Record, Results, pivot
from .settings import listed
from .split import Split, make_split
from .work import Work

_COMPARED = ("nn", "src", "structure_sparse")


def _compared(config: ConfigDict) -> list[str]:
    return listed(config, "methods", _COMPARED) if config.methods else []


def check(config: ConfigDict) -> None:
    sparse_coding.check(config)
    robust_scoring.check(config)
    _compared(config)


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split, seed = make_split(data, config), config.seed
    weights = sparse_coding.camera_weights(config, split)
    corrupted = robust_scoring.corrupted_cameras(split, config)
    occluded = robust_scoring.occlude(split.probes.templates[split.probe_grid[corrupted]], seed)
    notes: list[str] = []
    errors: dict[str, np.ndarray] = {}
    outcomes: list[tuple[Record, scoring.Outcome]] = []
    stressed: list[tuple[Record, scoring.Outcome]] = []

    for cohort, people in robust_scoring.cohorts(split).items():
        name = "robust_cohort" if cohort else "robust"
        model = robust_scoring.fit(split, people)
        clean = robust_scoring.score_probes(model, split, work, name)
        errors[name] = np.asarray(clean.errors)
        for fusion in scoring.FUSIONS:
            keys = {"method": "robust", "cohort": cohort, "fusion": fusion}
            outcomes.append((keys, robust_scoring.judge_robustly(clean, split, fusion, weights)))
        if corrupted.any():
            hidden = robust_scoring.score(model, occluded, work, f"{name}-occluded")
            hidden = robust_scoring.replaced(clean, corrupted, hidden)
            impostor = robust_scoring.with_impostor(clean, split, corrupted, seed)
            for kind, spoilt in {"none": clean, "occlusion": hidden, "impostor": impostor}.items():
                outcome = robust_scoring.judge_robustly(spoilt, split, "all", weights)
                stressed.append(({"cohort": cohort, "corruption": kind}, outcome))

    unconverged = {}
    if methods := _compared(config):
        features = sparse_coding.pca_features(config, split, notes)
        for method in methods:
            errors[method], unconverged[method] = sparse_coding.classify(
                method, features, config, work
            )
            for fusion in scoring.FUSIONS:
                keys = {"method": method, "cohort": False, "fusion": fusion}
                outcomes.append((keys, scoring.judge(errors[method], split, fusion, weights)))

    headline, stress = _records(outcomes, split, seed), _records(stressed, split, seed)
    if published.follows_paper(split):
        figures = published.STRUCTURE_SPARSITY
        headline = [
            published.beside([row], figures.get((row["method"], row["fusion"]), ()))[0]
            for row in headline
        ]
    unseen, unseen_stress = (
        _records(part, split, seed, published.UNSEEN_SUBJECTS)
        if published.is_casia_b(split)
        else []
        for part in (outcomes, stressed)
    )
    per_camera = [
        {"method": name} | record
        for name, value in errors.items()
        for record in scoring.by_camera(value, split)
    ]
    keys_down, stress_down = ["method", "cohort", "fusion"], ["cohort", "corruption"]
    stress_title = f"With {corrupted.sum(axis=1).max()} of {len(split.views)} cameras corrupted"
    alone = f"probes of subjects {published.UNSEEN_SUBJECTS} alone"
    tables = [
        pivot("Rank-1 % with 95% intervals", headline, keys_down),
        pivot(f"Rank-1 %, {alone}", unseen, keys_down),
        pivot(stress_title, stress, stress_down),
        pivot(f"{stress_title}, {alone}", unseen_stress, stress_down),
    ]
    notes.append(f"The cohort has {len(set(split.train.subject.tolist()))} people.")
    return Results(
        rows=headline,
        tables=[table for table in tables if table.rows],
        extras={
            "corrupted": stress,
            "unseen_subjects": unseen,
            "unseen_subjects_corrupted": unseen_stress,
            "per_camera": per_camera,
        },
        scores=scoring.labelled_scores(errors, split),
        figures={
            "each_camera": plots.line_panels(per_camera, "view"),
            "one_camera_cms": plots.cms_panels(scoring.match_curves(errors, split)),
        },
        notes=[*sparse_coding.describe(split, unconverged or {"robust": 0}), *notes],
    )


def _records(
    outcomes: list[tuple[Record, scoring.Outcome]], split: Split, seed: int, subjects: str = "*"
) -> list[Record]:
    return [
        keys | record
        for keys, outcome in outcomes
        for record in scoring.by_condition(outcome, split, seed, subjects)
    ]
