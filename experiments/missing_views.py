"""People enrolled by some cameras and probed by the rest, with and without a completed gallery."""

import itertools
from collections.abc import Iterator

import numpy as np
from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
from gaitjax.linalg import unit_length
from gaitjax.metrics import average_precision, equal_error_rate, roc_curve
from gaitjax.recognition import fuse
from gaitjax.subspaces import Subspace, fit_pca, project

from . import plots, published, scoring, sparse_coding, view_models
from .results import Record, Results, pivot, with_interval
from .settings import listed, require
from .sparse_coding import Features
from .split import Split, arrange, make_split
from .view_models import Labelled
from .work import Work

# What each kind of feature adds before the name of a method.
PREFIXES = {"gei": "", "centred": "centred_", "lda": "lda_"}
_FALSE_ACCEPT_RATES = np.linspace(0, 0.2, 41)


def check(config: ConfigDict) -> None:
    sparse_coding.check(config)
    view_models.check(config)
    listed(config, "features", PREFIXES)
    listed(config, "methods", sparse_coding.METHODS)
    require(config.error != "camera", "config.error cannot be 'camera': it enrolled nobody")
    require(
        config.lda != "per_view" or "lda" not in listed(config, "features", PREFIXES),
        "config.lda cannot be 'per_view' here: every camera's features must share one space",
    )


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    whole, seed = make_split(data, config), config.seed
    train = view_models.training_set(config, whole)
    weights, enrolments = sparse_coding.camera_weights(config, whole), _enrolments(config, whole)
    notes = view_models.describe(whole, train)
    found: dict[str, list[Record]] = {k: [] for k in ("rows", "gains", "unseen_subjects", "roc")}
    scores, unconverged = scoring.labelled_scores({}, whole), 0
    classifiers = listed(config, "methods", sparse_coding.METHODS)

    for kind, number, arms in _trials(config, whole, train, enrolments, notes):
        enrolled = enrolments[number]
        split = whole._replace(probe_grid=whole.probe_grid[:, ~enrolled])
        views = {
            "gallery_views": whole.views[enrolled].tolist(),
            "probe_views": whole.views[~enrolled].tolist(),
        }
        for classifier in classifiers:
            plain, outcomes = PREFIXES[kind] + classifier, []
            for method, features in zip((plain, f"{plain}_completed"), arms, strict=True):
                name = f"{method}_{number + 1}"
                errors, failed = sparse_coding.classify(classifier, features, config, work, name)
                unconverged += failed
                # A subject without atoms leaves a finite residual, which must never win.
                errors = np.where(features.gallery.any(axis=(1, 2, 3)), errors, np.inf)
                outcomes.append(scoring.judge(errors, split, "all", weights[~enrolled]))
                scores[name] = _mean_errors(errors, split, weights[~enrolled])
                keys: Record = {"method": method, "classifier": classifier, "features": kind}
                keys |= {"completion": method != plain} | views
                for key, records in _measure(outcomes[-1], scores[name], split, seed).items():
                    found[key] += [keys | record for record in records]
            gains = scoring.paired_difference(outcomes[1], outcomes[0], split, seed)
            found["gains"] += [{"method": plain} | views | record for record in gains]

    notes += [*_best(found["rows"]), f"Probes that did not converge: {unconverged}."]
    return _present(found, scores, list(dict.fromkeys(notes)))


def _enrolments(config: ConfigDict, split: Split) -> list[np.ndarray]:
    """Masks of the cameras that enrol."""
    count = len(split.views)
    if config.gallery_views:
        masks = view_models.view_sets(config.gallery_views, split)
    else:
        sets = [(0, count // 2, count - 1)] * (count > 3) + [(count // 2,)]
        masks = [np.isin(np.arange(count), chosen) for chosen in sets]
    for mask in masks:
        names = ", ".join(split.views[mask].astype(str))
        require((split.gallery_grid[:, mask] >= 0).any(), f"the gallery has nothing from {names}")
        probing = split.seen * sparse_coding.camera_weights(config, split)
        require(probing[:, ~mask].any(), f"no probe was seen from a view other than {names}")
    return masks


def _trials(
    config: ConfigDict,
    split: Split,
    train: Labelled,
    enrolments: list[np.ndarray],
    notes: list[str],
) -> Iterator[tuple[str, int, list[Features]]]:
    """For each kind of feature and each enrolment, the features without and with completion."""
    parts = train.data, split.gallery, split.probes
    pixels = [sparse_coding.pixels(part, config.image_size) for part in parts]
    ours = view_models.configured(config)
    recipes = {
        "gei": ours._replace(lda="none"),
        "centred": ours._replace(lda="none", centre=True),
        "lda": ours,
    }
    for kind in listed(config, "features", PREFIXES):
        model = view_models.fit(recipes[kind], config, train, pixels[0])
        vtm = model.vtm
        assert vtm is not None
        if kind == "gei":  # the view means stay in the features, and the VTM alone removes them
            training, gallery, probes = pixels
            vtm = vtm._replace(mean=vtm.mean + model.embedding.offset)
        else:
            training, gallery, probes = (
                view_models.features(model.embedding, x, part, split)
                for x, part in zip(pixels, parts, strict=True)
            )
        pca = fit_pca(training, min(config.pca_dim, *training.shape))
        gallery, probes = arrange(gallery, split.gallery_grid), arrange(probes, split.probe_grid)
        for number, enrolled in enumerate(enrolments):
            present = (split.gallery_grid >= 0) & enrolled[:, None]
            dim = sparse_coding.usable_dim(pca.strength.size, gallery[present].shape, notes)
            asked = _reduce(config, pca, dim, probes[:, ~enrolled])
            galleries = gallery[:, enrolled], view_models.complete(vtm, gallery, present)
            yield kind, number, [Features(_reduce(config, pca, dim, g), asked) for g in galleries]


def _reduce(config: ConfigDict, pca: Subspace, dim: int, grid: np.ndarray) -> np.ndarray:
    y = project(pca, grid, centre=config.centre)[..., :dim]
    return np.asarray(unit_length(y) if config.unit_length else y)


def _mean_errors(errors: np.ndarray, split: Split, weights: np.ndarray) -> np.ndarray:
    """[walks, subjects]: fused errors on one scale, however many cameras saw the walk."""
    weights = split.seen * weights
    total = weights.sum(axis=1, keepdims=True)
    return np.asarray(fuse(errors, weights)) / np.where(total, total, np.nan)


def _measure(
    outcome: scoring.Outcome, errors: np.ndarray, split: Split, seed: int
) -> dict[str, list[Record]]:
    rows, roc = scoring.by_condition(outcome, split, seed), []
    for record in rows:
        walks = (split.condition == record["condition"]) & (outcome.counts > 0)
        pairs = errors[walks], split.truth[walks, None] == np.arange(len(split.subjects))
        record["map"] = 100 * float(np.mean(np.asarray(average_precision(*pairs))))
        record["eer"] = 100 * float(equal_error_rate(*pairs))
        false, true = roc_curve(*pairs)
        accepted = np.interp(_FALSE_ACCEPT_RATES, false, true)
        curve = {"false_accept": 100 * _FALSE_ACCEPT_RATES, "true_accept": 100 * accepted}
        roc.append(
            {"condition": record["condition"]} | {k: v.round(2).tolist() for k, v in curve.items()}
        )
    unseen = published.UNSEEN_SUBJECTS
    alone = (
        scoring.by_condition(outcome, split, seed, unseen) if published.is_casia_b(split) else []
    )
    return {"rows": rows, "unseen_subjects": alone, "roc": roc}


def _enrolled_by(record: Record) -> str:
    return ", ".join(map(str, record["gallery_views"]))


def _best(rows: list[Record]) -> Iterator[str]:
    for views, group in itertools.groupby(sorted(rows, key=_enrolled_by), _enrolled_by):
        records, leaders = list(group), []
        for condition in dict.fromkeys(record["condition"] for record in records):
            scores = {r["method"]: r["rank1"] for r in records if r["condition"] == condition}
            best = [method for method, score in scores.items() if score == max(scores.values())]
            leaders.append(f"{condition} {' = '.join(best)}")
        yield f"Best when enrolled by {views}: {'; '.join(leaders)}."


def _present(
    found: dict[str, list[Record]], scores: dict[str, np.ndarray], notes: list[str]
) -> Results:
    def labelled(key: str) -> list[Record]:
        return sorted(
            (record | {"enrolled by": _enrolled_by(record)} for record in found[key]),
            key=lambda record: -len(record["gallery_views"]),
        )

    down = ["enrolled by", "method"]
    tables = [
        pivot("Rank-1 % with 95% intervals, the other cameras fused", labelled("rows"), down),
        pivot(
            "Points gained by completion",
            labelled("gains"),
            down,
            cell=lambda record: with_interval(record, "difference"),
        ),
        pivot(
            "mAP % / equal error rate %",
            labelled("rows"),
            down,
            cell=lambda record: f"{record['map']:.1f} / {record['eer']:.1f}",
        ),
        pivot(
            f"Probes of subjects {published.UNSEEN_SUBJECTS} alone",
            labelled("unseen_subjects"),
            down,
        ),
    ]
    shown = found["rows"][0]["condition"], found["rows"][-1]["classifier"]
    points = [
        {"method": r["method"], "panel": f"{r['condition']}, enrolled by {r['enrolled by']}"}
        | {"false_accept_%": false, "true_accept": true}
        for r in labelled("roc")
        if (r["condition"], r["classifier"]) == shown
        for false, true in zip(r["false_accept"], r["true_accept"], strict=True)
    ]
    roc = plots.line_panels(
        points, "false_accept_%", panel="panel", y="true_accept", y_label="true accept %"
    )
    return Results(
        rows=found["rows"],
        tables=[table for table in tables if table.rows],
        extras={key: records for key, records in found.items() if key != "rows"},
        scores=scores,
        figures={"roc": roc},
        notes=notes,
    )
