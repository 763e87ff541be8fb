"""Figure 7 of Kusakunniran et al.: several gallery views moved to the probe's, by equation (8)."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
from gaitjax.metrics import cumulative_match, ranks
from gaitjax.views.matching import DISTANCES, nearest

from . import plots, published, view_models
from .results import Record, Results, pivot
from .scoring import percent
from .settings import require, require_choice, require_range
from .split import Split, arrange, make_split, select
from .work import Work

_DISTANCES_A_PIECE = 20_000_000


def check(config: ConfigDict) -> None:
    view_models.check(config)
    require_choice(config, "distance", DISTANCES)
    require_range(config, "cms_ranks", 1)
    require_range(config, "nearest_views", 1)
    counts = config.nearest_views
    require(
        counts and all(isinstance(count, int) for count in counts),
        f"config.nearest_views must list whole numbers, not {counts}",
    )


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split = make_split(data, config)
    train = view_models.training_set(config, split)
    cases, notes = _cases(config, split), view_models.describe(split, train)
    if split.views.dtype.kind == "U" and not config.gallery_views:
        notes.append("The cameras have no angles, so nearest means nearest in order of name.")
    recipe = view_models.configured(config)
    model = view_models.fit(recipe, config, train, view_models.vectors(train.data))
    assert model.vtm is not None
    gallery, probes = (
        arrange(view_models.features(model.embedding, view_models.vectors(part), part, split), grid)
        for part, grid in ((split.gallery, split.gallery_grid), (split.probes, split.probe_grid))
    )

    longest = min(config.cms_ranks, len(split.subjects))
    piece = max(_DISTANCES_A_PIECE // split.gallery_grid[:, 0].size, 16)
    places = {name: np.zeros(split.seen.shape, np.int32) for name, _, _ in cases}
    rows = []
    for number, (name, view, sources) in enumerate(cases):
        present = (split.gallery_grid >= 0) & sources[:, None]
        moved = view_models.complete(model.vtm, gallery, present)[:, view]
        asked = probes[:, view], split.truth
        found = work.map(f"case-{number + 1}", _ranker(config.distance), moved, asked, piece)
        found[~present.any(axis=(1, 2))[split.truth]] = len(split.subjects) + 1
        places[name][:, view] = found * split.seen[:, view]
        keys = {"method": "gei_lda_tsvd", "probe_view": split.views[view].item()}
        keys["gallery_views"] = split.views[sources].tolist()
        records = _curves(places[name][:, [view]], split, longest, config.seed)
        rows += [keys | record for record in records]

    def pooled(subjects: str) -> list[Record]:
        return [
            {"gallery": name} | record
            for name, found in places.items()
            for record in _curves(found, split, longest, config.seed, subjects)
        ]

    summary = pooled("*")
    unseen = pooled(published.UNSEEN_SUBJECTS) if published.is_casia_b(split) else []
    points = [
        {"gallery": record["gallery"], "condition": record["condition"], "rank": rank, "cms": share}
        for record in summary
        for rank, share in enumerate(record["cms"], 1)
    ]
    tables = [
        pivot("Rank-1 % with 95% intervals, over all probe views", summary, ["gallery"]),
        pivot(f"Probes of subjects {published.UNSEEN_SUBJECTS} alone", unseen, ["gallery"]),
        pivot(
            "Cumulative match score % by rank",
            [point for point in points if point["rank"] in (1, 2, 3, 5, 10, longest)],
            ["condition", "gallery"],
            "rank",
            lambda point: f"{point['cms']:.1f}",
        ),
    ]
    return Results(
        rows=rows,
        tables=[table for table in tables if table.rows],
        extras={"summary": summary, "unseen_subjects": unseen},
        figures={"cms": plots.cms_panels(points, "gallery")},
        notes=notes,
    )


def _cases(config: ConfigDict, split: Split) -> list[tuple[str, int, np.ndarray]]:
    """A name for the gallery, the probe's view, and a mask of the gallery's views."""
    probed = np.flatnonzero(split.seen.any(axis=0)).tolist()
    if config.gallery_views:
        cases = [
            (", ".join(split.views[mask].astype(str)), view, mask)
            for mask in view_models.view_sets(config.gallery_views, split)
            for view in probed
            if not mask[view]
        ]
        require(cases, "no probe was seen from a view outside config.gallery_views")
        return cases
    order = np.arange(len(split.views))
    place = order if split.views.dtype.kind == "U" else split.views
    apart = np.abs(place[:, None] - place)
    if split.views.dtype.kind != "U":
        apart = np.minimum(apart % 360, -apart % 360)
    by_distance = apart.argsort(axis=1, kind="stable")
    return [
        (
            f"{count} nearest",
            view,
            np.isin(order, by_distance[view][by_distance[view] != view][:count]),
        )
        for count in sorted({min(count, len(order) - 1) for count in config.nearest_views})
        for view in probed
    ]


@functools.cache
def _ranker(distance: Any) -> Callable[..., jax.Array]:
    return lambda gallery, rows: ranks(nearest(gallery, rows[0], distance), rows[1])


def _curves(
    places: np.ndarray, split: Split, longest: int, seed: int, subjects: str = "*"
) -> list[Record]:
    """Rank-1 and the CMS curve for each condition, from ranks `[walks, views]`; 0 is no probe."""
    chosen, records = select(split.subjects, subjects)[split.truth], []
    for condition in split.conditions:
        counted = (places > 0) & (chosen & (split.condition == condition))[:, None]
        if counted.any():
            hits = (counted & (places == 1)).sum(axis=1)
            curve = cumulative_match(places, longest, counted).tolist()
            records.append(
                {"condition": condition}
                | percent(split.truth, hits, counted.sum(axis=1), seed)
                | {"cms": [round(100 * share, 3) for share in curve]}
            )
    return records
