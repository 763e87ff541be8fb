"""The field's standard protocol: every probe against the gallery of each view in turn."""

import functools

import numpy as np

from gaitjax.errors import require
from gaitjax.protocols.split import Split
from gaitjax.protocols.tally import Measured, Protocol, Record, Tally, by_condition, unconverged
from gaitjax.protocols.trial import Trial


class CrossView(Protocol):
    """The gallery holds one view at a time."""

    def describe(self, split: Split) -> str:
        views, enrolled = split.views, (split.gallery_rows >= 0).any(axis=(0, 2))
        require(
            len(views) > 1, f"moving between views takes 2, and the data has only view {views[0]}"
        )
        pairs = np.outer(split.seen.any(axis=0), enrolled) & ~np.eye(len(views), dtype=bool)
        require(pairs.any(), "no probe was seen from a view other than the gallery's")
        return (
            "Every probe is compared with the gallery of each view in turn. The result is the mean "
            "over the pairs of views that differ. A probe whose subject has no template in the "
            "gallery's view counts as a miss."
        )

    def measure(self, trial: Trial) -> Measured:
        split, count, failures = trial.split, len(trial.split.views), 0
        whole = np.zeros((len(split.truth), count + 1, count), np.int32)
        ranks, tallies = whole[:, :count], []
        for index, view in enumerate(split.views):
            if (members := trial.members(views=[view])).people:
                found = trial.camera_ranks(members, split.views)
                ranks[..., index] = found["ranks"]
                failures += unconverged(found, split.seen)
        if "exact_view" in found:
            tallies.append(Tally({}, found["exact_view"], split.seen, "exact", "view_estimate"))
        across = (ranks > 0) & ~np.eye(count, dtype=bool)
        means = functools.partial(_other_means, ranks, split)
        tallies.append(Tally({}, ranks == 1, across, balanced=True, extra=means))
        by_view = [
            Tally({"probe_view": view}, ranks[:, [index]] == 1, across[:, [index]], balanced=True)
            for index, view in enumerate(split.views)
        ]
        records = {
            "rows": _cells(ranks, split),
            "by_probe_view": [r for one in by_view for r in by_condition(one, split, trial.seed)],
        }
        return Measured(list(map(str, split.views)), whole, tallies, records, unconverged=failures)


def _shares(ranks: np.ndarray, rank: int = 1) -> np.ndarray:
    """[probe view, gallery view]: rank-k %, and NaN where a cell is empty."""
    counts = (ranks > 0).sum(axis=0)
    return 100 * ((ranks > 0) & (ranks <= rank)).sum(axis=0) / np.where(counts, counts, np.nan)


def _cells(ranks: np.ndarray, split: Split) -> list[Record]:
    records = []
    for condition in split.conditions:
        own = ranks[split.condition == condition]
        shares, counts = _shares(own), (own > 0).sum(axis=0)
        records += [
            {"condition": condition, "probe_view": split.views[i], "gallery_view": split.views[j]}
            | {"rank1": float(shares[i, j]), "probes": int(counts[i, j])}
            for i, j in np.argwhere(counts)
        ]
    return records


def _other_means(ranks: np.ndarray, split: Split, walks: np.ndarray) -> Record:
    def mean(cells: np.ndarray, rank: int = 1) -> float | None:
        values = _shares(ranks[walks], min(rank, len(split.subjects)))[cells]
        return float(np.nanmean(values)) if np.isfinite(values).any() else None

    views, same = np.array(split.views), np.eye(len(split.views), dtype=bool)
    angles = views.dtype.kind != "U"
    adjacent = mean(abs(views[:, None] - views) == np.diff(views).min()) if angles else None
    return {"rank5": mean(~same, 5), "adjacent": adjacent, "same_view": mean(same)}
