"""What every protocol measures of a method, and how that becomes records with intervals."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from gaitjax.metrics import bootstrap_interval, cumulative_match
from gaitjax.protocols.split import Split
from gaitjax.protocols.trial import Trial
from gaitjax.settings import Settings

Record = dict[str, Any]
_Z = 1.96  # for 95%


class Tally(NamedTuple):
    """Which probes count toward one percentage, and which of those are hits."""

    labels: Record
    hits: np.ndarray  # [walks, ...]
    counted: np.ndarray  # [walks, ...]
    measure: str = "rank1"
    kind: str = "summary"  # the key of `Results.records` that it goes to
    balanced: bool = (
        False  # each cell of the later axes weighs the same, however many probes it has
    )
    extra: Callable[[np.ndarray], Record] = lambda walks: {}  # further fields, over some walks

    def by_walk(self, walks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Hits and probes of each of these walks."""
        counted = self.counted[walks].reshape(walks.sum(), self.counted[0].size)
        hits, weight = self.hits[walks].reshape(counted.shape) * counted, np.ones(1)
        if self.balanced:
            weight = 1 / np.maximum(counted.sum(axis=0), 1)
            # A probe that meets several galleries is still only one probe.
            weight *= self.counted[walks].any(axis=-1).sum() / max((counted * weight).sum(), 1e-9)
        return (hits * weight).sum(axis=1), (counted * weight).sum(axis=1)


class Measured(NamedTuple):
    """Of one method."""

    galleries: list[str]
    ranks: np.ndarray  # [walks, cameras + 1, galleries], 0 for no probe; the last camera is fusion
    tallies: list[Tally]
    records: dict[str, list[Record]]  # without "rows", the summary serves as those
    named: np.ndarray | None = None  # as `ranks`, where a probe can be left without a name
    errors: np.ndarray | None = None  # [walks, cameras, subjects], where there is one gallery
    unconverged: int = 0


class Protocol(Settings):
    """How galleries are formed and probed."""

    def describe(self, split: Split) -> str:
        """In words. It is called before any work, and refuses a split that will not do."""
        raise NotImplementedError

    def measure(self, trial: Trial) -> Measured:
        raise NotImplementedError


def unconverged(match: dict[str, np.ndarray], present: np.ndarray) -> int:
    return int((~match["converged"] & present).sum()) if "converged" in match else 0


def _wilson_interval(hits: float, count: float) -> tuple[float, float]:
    """As if probes were independent."""
    middle, reach = (
        hits + _Z**2 / 2,
        _Z * math.sqrt(max(hits * (count - hits), 0) / count + _Z**2 / 4),
    )
    return max(middle - reach, 0) / (count + _Z**2), (middle + reach) / (count + _Z**2)


def percent(
    subject: np.ndarray, hits: np.ndarray, counts: np.ndarray, seed: int, measure: str
) -> Record:
    """A percentage with its 95% interval. For the `measure` "difference", hits may be negative."""
    hits, counts = np.bincount(subject, hits), np.bincount(subject, counts)
    probed = counts > 0
    interval = np.asarray(bootstrap_interval(jax.random.key(seed), hits[probed], counts[probed]))
    # Resampling sees no doubt where all subjects did alike, however few their probes.
    least, most = _wilson_interval(abs(hits.sum()), counts.sum())
    least, most = (-most, -least) if hits.sum() < 0 else (least, most)
    if measure == "difference" and abs(hits.sum()) < 1e-9:
        least = -most
    low, high = (
        round(100 * float(x), 2) for x in (min(interval[0], least), max(interval[1], most))
    )
    value = float(100 * hits.sum() / counts.sum())
    return {measure: value, "low": low, "high": high, "probes": round(counts.sum())}


def by_condition(tally: Tally, split: Split, seed: int, among: Any = True) -> list[Record]:
    """One record a condition, over the walks in the mask `among`."""
    records = []
    for condition in split.conditions:
        walks = (split.condition == condition) & among
        hits, counts = tally.by_walk(walks)
        if counts.any():
            figures = percent(split.truth[walks], hits, counts, seed, tally.measure)
            records.append(tally.labels | {"condition": condition} | figures | tally.extra(walks))
    return records


def cms(ranks: np.ndarray, longest: int, walks: np.ndarray) -> Record:
    """The cumulative match score at each rank from 1, as percentages."""
    counted = (ranks > 0) & walks.reshape(-1, *[1] * (ranks.ndim - 1))
    return {"cms": [round(100 * x, 3) for x in cumulative_match(ranks, longest, counted).tolist()]}
