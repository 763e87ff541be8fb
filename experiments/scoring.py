"""From errors `[walk, camera, subject]` to records of accuracy, for every multi-camera method."""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np

from gaitjax.metrics import bootstrap_interval, cumulative_match, ranks
from gaitjax.recognition import fuse

from .results import Record
from .split import Split, select

FUSIONS = {"single": "one camera", "all": "all cameras"}
_MOST_CAMERA_SETS = 55  # every pair of 11 cameras; larger families are sampled
_CMS_RANKS = 20


class Outcome(NamedTuple):
    """Of each walk's probes, how many were named correctly and how many there were."""

    hits: np.ndarray
    counts: np.ndarray


def judge(
    errors: np.ndarray, split: Split, fusion: str, weights: np.ndarray | float = 1
) -> Outcome:
    """Scores each camera on its own (`single`) or each walk's cameras together (`all`)."""
    if fusion == "single":
        hits = np.asarray(ranks(errors, split.truth[:, None])) == 1
        return Outcome((hits & split.seen).sum(axis=1), split.seen.sum(axis=1))
    weights = np.asarray(split.seen * weights, np.float32)
    counted = weights.any(axis=1)
    hits = np.asarray(ranks(fuse(errors, weights), split.truth)) == 1
    return Outcome((hits & counted).astype(int), counted.astype(int))


def _wilson_interval(hits: float, count: float) -> tuple[float, float]:
    """At 95%, as if probes were independent."""
    middle, reach = (
        hits + 1.96**2 / 2,
        1.96 * math.sqrt(hits * (count - hits) / count + 1.96**2 / 4),
    )
    return max(middle - reach, 0) / (count + 1.96**2), (middle + reach) / (count + 1.96**2)


def percent(
    subject: np.ndarray, hits: np.ndarray, counts: np.ndarray, seed: int, signed: bool = False
) -> Record:
    """`rank1` with its 95% interval, and the number of `probes`. Differences are `signed`."""
    hits, counts = np.bincount(subject, hits), np.bincount(subject, counts)
    probed = counts > 0
    interval = bootstrap_interval(jax.random.key(seed), hits[probed], counts[probed])
    # Resampling sees no doubt where all subjects did alike, however few their probes.
    least, most = _wilson_interval(abs(hits.sum()), counts.sum())
    least, most = (-most, -least) if hits.sum() < 0 else (least, most)
    if signed and not hits.sum():
        least = -most
    low, high = (
        round(100 * float(x), 2) for x in (min(interval[0], least), max(interval[1], most))
    )
    rank1 = float(100 * hits.sum() / counts.sum())
    return {"rank1": rank1, "low": low, "high": high, "probes": int(counts.sum())}


def by_condition(
    outcome: Outcome, split: Split, seed: int, subjects: str = "*", signed: bool = False
) -> list[Record]:
    """One record a condition, over the probes of the selected subjects."""
    chosen = select(split.subjects, subjects)[split.truth] & (outcome.counts > 0)
    return [
        {"condition": condition}
        | percent(split.truth[walks], outcome.hits[walks], outcome.counts[walks], seed, signed)
        for condition in split.conditions
        if (walks := chosen & (split.condition == condition)).any()
    ]


def paired_difference(first: Outcome, second: Outcome, split: Split, seed: int) -> list[Record]:
    """`first - second` in points, with an interval from the same resampled subjects."""
    records = by_condition(
        Outcome(first.hits - second.hits, first.counts), split, seed, signed=True
    )
    return [{"difference": record.pop("rank1")} | record for record in records]


def by_camera(errors: np.ndarray, split: Split) -> list[Record]:
    """Each camera's accuracy on its own."""
    hits = np.asarray(ranks(errors, split.truth[:, None])) == 1
    return [
        {"condition": condition, "view": view}
        | {"rank1": float(100 * hits[walks, camera].mean()), "probes": int(walks.sum())}
        for condition in split.conditions
        for camera, view in enumerate(split.views.tolist())
        if (walks := split.seen[:, camera] & (split.condition == condition)).any()
    ]


def match_curves(errors: Mapping[str, np.ndarray], split: Split) -> list[Record]:
    """The points of each method's CMS curve with one camera."""
    points, longest = [], min(_CMS_RANKS, len(split.subjects))
    for (method, scores), condition in itertools.product(errors.items(), split.conditions):
        counted = split.seen & (split.condition == condition)[:, None]
        curve = cumulative_match(ranks(scores, split.truth[:, None]), longest, counted)
        points += [
            {"method": method, "condition": condition, "rank": rank, "cms": 100 * share}
            for rank, share in enumerate(curve.tolist(), 1)
        ]
    return points


def by_camera_count(
    errors: np.ndarray, split: Split, seed: int, weights: np.ndarray | float = 1
) -> list[Record]:
    """Fused accuracy with 1, 2, ... cameras, pooled over choices of which cameras they are."""
    cameras, records, on_device = len(split.views), [], jax.device_put(errors)
    random = np.random.default_rng(seed)
    for count in range(1, cameras + 1):
        if math.comb(cameras, count) <= _MOST_CAMERA_SETS:
            sets = np.array(list(itertools.combinations(range(cameras), count)))
        else:
            sets = random.random((_MOST_CAMERA_SETS, cameras)).argsort(axis=1)[:, :count]
        masks = [np.isin(np.arange(cameras), chosen) for chosen in sets]
        pooled = np.sum([judge(on_device, split, "all", weights * mask) for mask in masks], axis=0)
        records += [{"cameras": count} | r for r in by_condition(Outcome(*pooled), split, seed)]
    return records


def labelled_scores(errors: Mapping[str, np.ndarray], split: Split) -> dict[str, np.ndarray]:
    """Each method's errors, NaN where a camera missed the walk, and the labels of their axes."""
    return {
        **{name: np.where(split.seen[..., None], value, np.nan) for name, value in errors.items()},
        "walk_subject": split.subjects[split.truth],
        "walk_sequence": split.sequence,
        "walk_condition": split.condition,
        "cameras": split.views,
        "subjects": split.subjects,
    }
