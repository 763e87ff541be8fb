"""Figure 6 of Kusakunniran et al.: rank-1 for every pair of views, beside two controls."""

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
from gaitjax.views import estimate_view, fit_view_estimator

from . import plots, published, scoring, view_models, view_pairs
from .results import Record, Results, pivot, with_interval
from .settings import listed, require
from .split import Split, arrange, index_of, make_split
from .work import Work

_MAIN = "gei_lda_tsvd"


def check(config: ConfigDict) -> None:
    view_pairs.check(config)
    listed(config, "methods", view_pairs.recipes(config))


def load_options(config: ConfigDict) -> dict[str, bool]:
    return {"frequency": "fg_svd" in listed(config, "methods", view_pairs.recipes(config))}


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split, seed, recipes = make_split(data, config), config.seed, view_pairs.recipes(config)
    train = view_models.training_set(config, split)
    methods, notes = listed(config, "methods", recipes), view_models.describe(split, train)
    if data.frequency is None and "fg_svd" in methods:
        methods.remove("fg_svd")
        require(methods, view_pairs.NO_FREQUENCY)
        notes.append(view_pairs.NO_FREQUENCY)

    guess = _estimate_views(split)
    places, vtm_ranks = {}, {}
    for method in methods:
        recipe = recipes[method]
        x = view_models.vectors(train.data, recipe.frequency)
        model = view_models.fit(recipe, config, train, x)
        if model.vtm is not None:
            vtm_ranks[method] = int(model.vtm.rank)
        told = {method: None} | ({f"{method}_estimated_view": guess} if method == _MAIN else {})
        for name, view in told.items():
            places[name] = view_pairs.rank_probes(
                model, split, work, name, config.direction, config.distance, recipe.frequency, view
            )

    rows = [{"method": m} | r for m in methods for r in view_pairs.cells(places[m], split)]
    summary, unseen, tables = view_pairs.summaries(places, split, seed)
    right = arrange(guess == index_of(split.probes.view, split.views), split.probe_grid)
    outcome = scoring.Outcome(right.sum(axis=1), split.seen.sum(axis=1))
    estimates = _view_estimates(outcome, split, seed)

    shown = _MAIN if _MAIN in methods else methods[-1]
    tables += [
        view_pairs.pairs_table(rows, shown, split),
        pivot("Views estimated exactly, %", estimates, ["subjects"], cell=_exact),
    ]
    if vtm_ranks:
        notes.append(f"VTM ranks: {', '.join(f'{m} {r}' for m, r in vtm_ranks.items())}.")
    return Results(
        rows=rows,
        tables=[table for table in tables if table.rows],
        extras={
            "summary": summary,
            "unseen_subjects": unseen,
            "view_estimate": estimates,
            "vtm_ranks": vtm_ranks,
        },
        scores=scoring.labelled_scores({}, split) | {f"{n}_ranks": p for n, p in places.items()},
        figures=_figures({method: places[method] for method in methods}, shown, split),
        notes=notes,
    )


def _estimate_views(split: Split) -> np.ndarray:
    """Each probe's view, as judged from every walk of the training subjects."""
    train = view_models.label(split.train, split)
    estimator = fit_view_estimator(view_models.vectors(train.data), train.view, train.views)
    return np.asarray(estimate_view(estimator, view_models.vectors(split.probes)))


def _view_estimates(outcome: scoring.Outcome, split: Split, seed: int) -> list[Record]:
    groups = {"all": "*"}
    if published.is_casia_b(split):
        groups[published.UNSEEN_SUBJECTS] = published.UNSEEN_SUBJECTS
    return [
        {"subjects": name, "exact": record.pop("rank1")} | record
        for name, selector in groups.items()
        for record in scoring.by_condition(outcome, split, seed, selector)
    ]


def _exact(record: Record) -> str:
    return with_interval(record, "exact")


def _figures(places: dict[str, np.ndarray], shown: str, split: Split) -> dict[str, Figure]:
    """Heat maps of one method, and every method's curves for a few probe views."""
    views, first = split.views.tolist(), split.conditions[0]
    panels = [views[round(share * (len(views) - 1))] for share in (0.1, 0.3, 0.5, 0.7)]
    curves = [
        record | {"method": method, "panel": f"{first}, probe view {record['probe_view']}"}
        for method, found in places.items()
        for record in view_pairs.cells(found, split)
        if record["condition"] == first and record["probe_view"] in panels
    ]
    figures = {"view_pairs": view_pairs.pairs_figure(places[shown], shown, split)}
    if curves:
        figures["by_gallery_view"] = plots.line_panels(curves, "gallery_view", panel="panel")
    return figures
