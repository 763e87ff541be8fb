"""The cross-view protocol: every probe against the gallery of each view in turn."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from gaitjax.metrics import cross_view_mean, ranks
from gaitjax.views import Embedding, cross_view_errors, embed
from gaitjax.views.matching import DIRECTIONS, DISTANCES

from . import plots, published, view_models
from .results import Record, Table, pivot, with_interval
from .scoring import percent
from .settings import require, require_choice
from .split import Split, arrange, index_grid, index_of, select
from .view_models import Model, Recipe
from .work import Work

_VALUES_A_PIECE = 40_000_000
ONE_VIEW = "no probe was seen from a view other than the gallery's"
NO_FREQUENCY = (
    "fg_svd is left out: the frequency feature needs frames, and this data holds only templates "
    "(gaitjax prepare --frequency keeps it)."
)


def check(config: ConfigDict) -> None:
    view_models.check(config)
    require_choice(config, "distance", DISTANCES)
    require_choice(config, "direction", DIRECTIONS)


def recipes(config: ConfigDict) -> dict[str, Recipe]:
    """The paper's methods and the controls."""
    ours = view_models.configured(config)
    return {
        "direct": Recipe("none", centre=False, share=1.0, transform=False),
        "lda": ours._replace(lda="shared", transform=False),
        "fg_svd": Recipe("none", ours.centre, share=1.0, frequency=True),
        "gei_tsvd": ours._replace(lda="none"),
        "gei_lda_tsvd": ours,
        "gei_lda_tsvd_paper": Recipe(ours.lda, centre=False, share=0.6),
    }


def rank_probes(
    model: Model,
    split: Split,
    work: Work,
    name: str,
    direction: str,
    distance: str,
    frequency: bool = False,
    assumed_view: np.ndarray | None = None,
) -> np.ndarray:
    """[walks, probe view, gallery view]: the true subject's rank, or 0 where there is no probe.

    The method is told `assumed_view` for each row of `split.probes`; by default, the true one.
    """
    ranker, (embedding, vtm) = _ranker(direction, distance), model
    return rank_with(ranker, vtm, embedding, split, work, name, 1, frequency, assumed_view)


def rank_with(
    ranker: Callable[..., jax.Array],
    settings: Any,
    embedding: Embedding,
    split: Split,
    work: Work,
    name: str,
    models: int,
    frequency: bool = False,
    assumed_view: np.ndarray | None = None,
) -> np.ndarray:
    """Lays out `ranker((gallery, settings), (probes, truth))`, which tries `models` at once."""
    gallery, probes = (view_models.vectors(d, frequency) for d in (split.gallery, split.probes))
    gallery = view_models.features(embedding, gallery, split.gallery, split)
    view = index_of(split.probes.view, split.views) if assumed_view is None else assumed_view
    grid = index_grid((view,), (len(split.views),)).T
    rows = (
        arrange(np.asarray(embed(embedding, probes, view)), grid),
        arrange(index_of(split.probes.subject, split.subjects), grid),
    )
    shared = arrange(gallery, split.gallery_grid), settings
    values_a_row = models * len(split.views) * (split.gallery_grid.size + gallery.shape[1])
    found = work.map(name, ranker, shared, rows, max(_VALUES_A_PIECE // values_a_row, 16))
    by_row = np.empty((len(view), *found.shape[2:]), np.int32)
    by_row[grid[grid >= 0]] = found[grid >= 0]
    return arrange(by_row, split.probe_grid)


@functools.cache
def _ranker(direction: str, distance: str) -> Callable[..., jax.Array]:
    def rank(shared: Any, rows: Any) -> jax.Array:
        (gallery, vtm), (probes, truth) = shared, rows
        errors = cross_view_errors(gallery, probes, vtm, direction=direction, distance=distance)
        return ranks(errors, truth[..., None])

    return rank


def cells(places: np.ndarray, split: Split) -> list[Record]:
    """A record for each condition and each pair of views that has probes and a gallery."""
    records, views = [], split.views.tolist()
    for condition in split.conditions:
        hits, counts = (x.sum(axis=0) for x in _tally(places, split, split.condition == condition))
        records += [
            {"condition": condition, "probe_view": views[i], "gallery_view": views[j]}
            | {"rank1": float(100 * hits[i, j] / counts[i, j]), "probes": int(counts[i, j])}
            for i, j in np.argwhere(counts)
        ]
    return records


def grid_of(places: np.ndarray, split: Split, walks: np.ndarray, rank: int = 1) -> np.ndarray:
    """[probe view, gallery view]: rank-k % of these walks, NaN where a cell is empty."""
    hits, counts = (x.sum(axis=0) for x in _tally(places, split, walks, rank))
    return 100 * hits / np.where(counts, counts, np.nan)


def summarise(places: np.ndarray, split: Split, seed: int, subjects: str = "*") -> list[Record]:
    """For each condition, the cross-view mean with its interval, and the means of some cells."""
    chosen, records = select(split.subjects, subjects)[split.truth], []
    same_view = np.eye(len(split.views), dtype=bool)
    for condition in split.conditions:
        walks = chosen & (split.condition == condition)
        hits, counts = _tally(places, split, walks)
        if not counts[:, ~same_view].any():
            continue
        # Each cell weighs the same, however many probes it has.
        weight = ~same_view / np.maximum(counts.sum(axis=0), 1)
        hits, counts = ((x * weight).sum(axis=(1, 2)) for x in (hits, counts))
        grid = grid_of(places, split, walks)
        records.append(
            {"condition": condition}
            | percent(split.truth[walks], hits, counts, seed)
            | {
                "probes": int(split.seen[walks].sum()),
                "rank5": float(cross_view_mean(grid_of(places, split, walks, rank=5))),
                "adjacent": _mean(grid[_adjacent(split.views)]),
                "same_view": _mean(grid[same_view]),
            }
        )
    return records


def summaries(
    places: dict[str, np.ndarray], split: Split, seed: int
) -> tuple[list[Record], list[Record], list[Table]]:
    """Each method's summary over all probes and over the unseen subjects', and both as tables."""

    def over(subjects: str) -> list[Record]:
        return [
            {"method": name} | record
            for name, found in places.items()
            for record in summarise(found, split, seed, subjects)
        ]

    everyone = over("*")
    require(everyone, ONE_VIEW)
    unseen = over(published.UNSEEN_SUBJECTS) if published.is_casia_b(split) else []
    titled = {
        "All probes": everyone,
        f"Probes of subjects {published.UNSEEN_SUBJECTS} alone": unseen,
    }
    return everyone, unseen, [summary_table(t, r, ["method"], split) for t, r in titled.items()]


def pairs_table(rows: list[Record], method: str, split: Split) -> Table:
    """One method's `cells` in the first condition."""
    first = split.conditions[0]
    return pivot(
        f"Rank-1 % of {method} on {first}, by probe view (down) and gallery view (across)",
        [row for row in rows if row["method"] == method and row["condition"] == first],
        ["probe_view"],
        "gallery_view",
        lambda record: f"{record['rank1']:.1f}",
    )


def pairs_figure(places: np.ndarray, method: str, split: Split) -> Figure:
    views = split.views.tolist()
    grids = {
        f"{method}, {condition}": grid_of(places, split, split.condition == condition)
        for condition in split.conditions
    }
    return plots.heat_maps(grids, "probe view", views, "gallery view", views)


def summary_table(title: str, records: list[Record], down: list[str], split: Split) -> Table:
    """The cross-view mean and, where views are angles, the mean for the nearest ones."""

    def cell(record: Record) -> str:
        near = "" if record["adjacent"] is None else f" / {record['adjacent']:.1f}"
        return with_interval(record) + near

    title = f"{title}: cross-view mean rank-1 % with 95% intervals"
    if split.views.dtype.kind != "U":
        title += f" / views {np.diff(split.views).min()}° apart"
    return pivot(title, records, down, cell=cell)


def _tally(
    places: np.ndarray, split: Split, walks: np.ndarray, rank: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Hits and counts, `[walks, probe view, gallery view]`."""
    enrolled = split.gallery_grid[..., 0] >= 0
    counts = split.seen[walks][:, :, None] & enrolled.any(axis=0)
    findable = enrolled[split.truth[walks]][:, None]
    return counts & findable & (places[walks] <= rank), counts


def _adjacent(views: np.ndarray) -> np.ndarray:
    if views.dtype.kind == "U":
        return np.zeros((len(views), len(views)), bool)
    return np.abs(views[:, None] - views) == np.diff(views).min()


def _mean(values: np.ndarray) -> float | None:
    return float(np.nanmean(values)) if np.isfinite(values).any() else None
