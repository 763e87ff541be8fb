"""The view transformation method at several ranks, from one SVD and one compilation."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
from gaitjax.metrics import ranks
from gaitjax.sweeps import sweep_vtm_rank
from gaitjax.views import fit_vtm

from . import plots, view_models, view_pairs
from .results import Results
from .settings import axis, require, require_range
from .split import Split, make_split
from .work import Work


def check(config: ConfigDict) -> None:
    view_pairs.check(config)
    axis(config, "vtm_rank", int)
    require_range(config, "vtm_rank", 1)


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split = make_split(data, config)
    train = view_models.training_set(config, split)
    x, centre = view_models.vectors(train.data), config.remove_view_means
    recipe = view_models.Recipe(config.lda, centre, share=1.0, transform=False)
    embedding = view_models.fit(recipe, config, train, x).embedding
    table = view_models.table(embedding, train, x)
    full = int(fit_vtm(*table, centre=centre).rank)
    tried = sorted({min(rank, full) for rank in axis(config, "vtm_rank", int)})

    ranker = _ranker(config.direction, config.distance)
    shared = np.array(tried), table, centre
    places = view_pairs.rank_with(ranker, shared, embedding, split, work, "ranks", len(tried))
    rows = [
        {"method": "gei_lda_tsvd", "vtm_rank": rank} | record
        for index, rank in enumerate(tried)
        for record in view_pairs.summarise(places[:, :, index], split, config.seed)
    ]
    require(rows, view_pairs.ONE_VIEW)
    by_probe_view = {
        condition: np.array(
            [_by_probe_view(places[:, :, i], split, condition) for i in range(len(tried))]
        )
        for condition in split.conditions
    }
    views = split.views.tolist()
    return Results(
        rows=rows,
        tables=[view_pairs.summary_table("The VTM's rank", rows, ["vtm_rank"], split)],
        figures={
            "cross_view_mean": plots.line_panels(rows, "vtm_rank"),
            "by_probe_view": plots.heat_maps(by_probe_view, "rank", tried, "probe view", views),
        },
        notes=[*view_models.describe(split, train), f"The full rank is {full}."],
    )


def _by_probe_view(places: np.ndarray, split: Split, condition: str) -> np.ndarray:
    """Each probe view's mean over the other gallery views."""
    grid = view_pairs.grid_of(places, split, split.condition == condition)
    np.fill_diagonal(grid, np.nan)
    return np.ma.masked_invalid(grid).mean(axis=1).filled(np.nan)


@functools.cache
def _ranker(direction: str, distance: str) -> Callable[..., jax.Array]:
    def rank(shared: Any, rows: Any) -> jax.Array:
        (gallery, (tried, table, centre)), (probes, truth) = shared, rows
        errors = sweep_vtm_rank(
            gallery, probes, tried, *table, centre=centre, direction=direction, distance=distance
        )
        return jax.numpy.moveaxis(ranks(errors, truth[None, ..., None]), 0, 2)

    return rank
