"""The learned method beside the paper's, for every pair of probe and gallery views."""

import hashlib

import numpy as np
from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
from gaitjax.io.model import Origin, save_model

from . import cross_view_models, published, scoring, view_models, view_pairs
from .results import Results, Table
from .settings import require
from .split import Split, make_split
from .work import Work

_PAPER, _LEARNED = "gei_lda_tsvd", "learned"
# Cross-view means on CASIA-B by the number of training subjects, from Table 1 of Chao et al.
# (GaitSet, AAAI 2019) and, for GaitGL, OpenGait's model zoo.
_PUBLISHED = {
    24: {"GaitSet": (79.5, 68.6, 40.9)},
    62: {"MGAN": (68.1, 54.7, 31.5)},
    74: {
        "Wu et al.'s CNNs": (94.1, 72.4, 54.0),
        "GaitSet": (95.0, 87.2, 70.4),
        "GaitGL": (97.4, 94.5, 83.6),
    },
}

load_options = cross_view_models.load_options


def check(config: ConfigDict) -> None:
    view_pairs.check(config)
    cross_view_models.check(config)


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split, settings = make_split(data, config), cross_view_models.configured(config)
    train = cross_view_models.training_set(config, split)
    places = {_PAPER: _rank_by_paper(config, split, work)}
    require(view_pairs.summarise(places[_PAPER], split, config.seed), view_pairs.ONE_VIEW)
    model = cross_view_models.fit(
        _LEARNED, lambda: cross_view_models.plan(settings, train, config.seed), work
    )
    for name, given in ((_LEARNED, False), (f"{_LEARNED}_given_views", True)):
        places[name] = cross_view_models.rank_probes(model, split, work, name, given)

    # Named by its content, so that no run replaces the model of another.
    digest = hashlib.sha256(np.asarray(model.maps.linear).tobytes()).hexdigest()[:8]
    path, views = work.folder.parent / f"model-{digest}.npz", split.views.tolist()
    if work.leads:
        save_model(path, model, Origin(data.name, tuple(views), data.preparation))

    rows = [
        {"method": m} | r for m in (_PAPER, _LEARNED) for r in view_pairs.cells(places[m], split)
    ]
    summary, unseen, tables = view_pairs.summaries(places, split, config.seed)
    tables += [_published(split, train.subjects), view_pairs.pairs_table(rows, _LEARNED, split)]
    return Results(
        rows=rows,
        tables=[table for table in tables if table.rows],
        extras={"summary": summary, "unseen_subjects": unseen, "model": path.name},
        scores=scoring.labelled_scores({}, split) | {f"{n}_ranks": p for n, p in places.items()},
        figures={"view_pairs": view_pairs.pairs_figure(places[_LEARNED], _LEARNED, split)},
        notes=[
            *view_models.describe(split, train),
            f"{_LEARNED} estimates the view of every template. {_PAPER} is given the views.",
            f"The fitted model is {path.name}.",
        ],
    )


def _rank_by_paper(config: ConfigDict, split: Split, work: Work) -> np.ndarray:
    train = view_models.training_set(config, split)
    recipe = view_models.configured(config)
    model = view_models.fit(recipe, config, train, view_models.vectors(train.data))
    return view_pairs.rank_probes(model, split, work, _PAPER, config.direction, config.distance)


def _published(split: Split, trained_on: int) -> Table:
    """Others' figures, where the split is theirs."""
    theirs = (
        published.is_casia_b(split)
        and split.subjects.tolist() == [f"{number:03}" for number in range(trained_on + 1, 125)]
        and split.gallery_grid.shape[1:] == (11, 4)
    )
    figures = _PUBLISHED.get(trained_on, {}) if theirs else {}
    lines = [[method, *map(str, means)] for method, means in figures.items()]
    return Table("Published cross-view means of deep networks", ["", *published.CONDITIONS], lines)
