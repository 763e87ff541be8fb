"""Two protocols in which some cameras enrol and the others probe."""

import functools
from collections.abc import Collection

import numpy as np

from gaitjax.errors import require
from gaitjax.io.selectors import select
from gaitjax.method import View
from gaitjax.metrics import average_precision, equal_error_rate, roc_curve
from gaitjax.protocols.same_view import Fusing
from gaitjax.protocols.split import Split
from gaitjax.protocols.tally import (
    Measured,
    Protocol,
    Record,
    Tally,
    by_condition,
    cms,
    unconverged,
)
from gaitjax.protocols.trial import Probing, Trial
from gaitjax.settings import setting

_FALSE_ACCEPT_RATES = np.linspace(0, 0.2, 41)
_MISS = " A probe whose subject has no template in the gallery's views counts as a miss."


def _chosen_sets(text: str, split: Split) -> list[np.ndarray]:
    """A mask over the views for each of the selectors in a text such as `0,90/90`."""
    names, masks = np.array(split.views, str), {}
    for selector in text.split("/"):
        mask = select(names, selector.strip("()[] "), "gallery_views")
        require(not mask.all(), f"gallery_views: {selector!r} leaves no view to probe from")
        masks[mask.tobytes()] = mask
    return list(masks.values())


def _views(split: Split, mask: np.ndarray) -> tuple[View, ...]:
    return tuple(split.views[index] for index in np.flatnonzero(mask))


def _listed(split: Split, mask: np.ndarray) -> str:
    return ", ".join(map(str, _views(split, mask)))


def _several_views(split: Split) -> None:
    only = f"the data has only view {split.views[0]}"
    require(len(split.views) > 1, f"moving between views takes 2, and {only}")


class MultiToOne(Protocol):
    """Figure 7 of Kusakunniran et al.: the gallery holds several views, but never the probe's."""

    nearest_views: tuple[int, ...] = setting(
        (1, 2, 4, 10), "How many of the probe's neighbours enrol.", 1
    )
    gallery_views: str = setting("", "Or these sets of views instead, such as 54,126/0,90,180.")
    cms_ranks: int = setting(20, "The length of the CMS curves.", 1)

    def ignored(self) -> Collection[str]:
        return ["nearest_views"] * bool(self.gallery_views)

    def describe(self, split: Split) -> str:
        _several_views(split)
        require(self._cases(split), "no probe was seen from a view outside the gallery's")
        unordered = isinstance(split.views[0], str) and not self.gallery_views
        return (
            "Every probe is compared with galleries that hold some of the other views."
            + " The cameras have no angles, so nearest means nearest in order of name." * unordered
            + _MISS
        )

    def _cases(self, split: Split) -> list[tuple[str, int, np.ndarray]]:
        """A name for the gallery, the probe's view, and a mask of the gallery's views."""
        probed, order = np.flatnonzero(split.seen.any(axis=0)).tolist(), np.arange(len(split.views))
        if self.gallery_views:
            masks = _chosen_sets(self.gallery_views, split)
            return [(_listed(split, m), view, m) for m in masks for view in probed if not m[view]]
        apart = abs(order[:, None] - order)
        if not isinstance(split.views[0], str):
            turn = np.subtract.outer(split.views, split.views)
            apart = np.minimum(turn % 360, -turn % 360)
        by_distance = np.where(order[:, None] == order, np.inf, apart).argsort(
            axis=1, kind="stable"
        )
        return [
            (f"{count} nearest", view, np.isin(order, by_distance[view, :count]))
            for count in sorted({min(count, len(order) - 1) for count in self.nearest_views})
            for view in probed
        ]

    def measure(self, trial: Trial) -> Measured:
        split, cases, rows, failures = trial.split, self._cases(trial.split), [], 0
        names = list(dict.fromkeys(name for name, _, _ in cases))
        ranks = np.zeros((len(split.truth), len(split.views) + 1, len(names)), np.int32)

        def tally(labels: Record, found: np.ndarray) -> Tally:
            curve = functools.partial(cms, found, min(self.cms_ranks, len(split.subjects)))
            return Tally(labels, found == 1, found > 0, extra=curve)

        for name, view, sources in cases:
            own = ranks[:, view, names.index(name)]
            own[:] = (len(split.subjects) + 1) * split.seen[:, view]
            if (members := trial.members(views=_views(split, sources))).people:
                found = trial.camera_ranks(members, (split.views[view],))
                own[:] = found["ranks"][:, 0]
                failures += unconverged(found, split.seen[:, [view]])
            labels = {
                "probe_view": split.views[view],
                "gallery_views": list(_views(split, sources)),
            }
            rows += by_condition(tally(labels, own), split, trial.seed)
        tallies = [tally({"gallery": name}, ranks[..., n]) for n, name in enumerate(names)]
        return Measured(names, ranks, tallies, {"rows": rows}, unconverged=failures)


class MissingViews(Fusing):
    """Some cameras enrol, and all the others are fused."""

    gallery_views: str = setting(
        "",
        "Sets of enrolling views, such as 0,90/90; empty: both ends and the middle / the middle.",
    )

    def describe(self, split: Split) -> str:
        _several_views(split)
        for mask in self._enrolling(split):
            names = _listed(split, mask)
            require(
                (split.gallery_rows[:, mask] >= 0).any(), f"the gallery has nothing from {names}"
            )
            require(
                self.weights(split)[:, ~mask].any(),
                f"no probe was seen from a view other than {names}",
            )
        return "Some cameras enrol, and each walk is named from all the others together." + _MISS

    def _enrolling(self, split: Split) -> list[np.ndarray]:
        count = len(split.views)
        if self.gallery_views:
            return _chosen_sets(self.gallery_views, split)
        sets = [(0, count // 2, count - 1)] * (count > 3) + [(count // 2,)]
        return [np.isin(np.arange(count), chosen) for chosen in sets]

    def measure(self, trial: Trial) -> Measured:
        split, masks, tallies, roc, failures = trial.split, self._enrolling(trial.split), [], [], 0
        ranks = np.zeros((len(split.truth), len(split.views) + 1, len(masks)), np.int32)
        genuine = split.truth[:, None] == np.arange(len(split.subjects))
        for number, mask in enumerate(masks):
            members, others = trial.members(views=_views(split, mask)), _views(split, ~mask)
            match, weights = trial.match(members, Probing(others)), self.weights(split)[:, ~mask]
            failures += unconverged(match, split.seen[:, ~mask])
            # Shares keep the fused errors on one scale, however many cameras saw the walk.
            fused = trial.fuse(
                match, weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
            )
            found = ranks[:, -1, number] = trial.ranks(fused, members) * weights.any(axis=1)
            labels: Record = {
                "gallery_views": list(_views(split, mask)),
                "probe_views": list(others),
            }
            pairs = trial.widened(fused, members), genuine
            tallies.append(
                Tally(
                    labels,
                    found == 1,
                    found > 0,
                    extra=functools.partial(_verification, *pairs, found > 0),
                )
            )
            for condition in split.conditions:
                if (walks := (split.condition == condition) & (found > 0)).any():
                    roc.append(labels | {"condition": condition} | _roc(*(x[walks] for x in pairs)))
        return Measured(
            [_listed(split, m) for m in masks], ranks, tallies, {"roc": roc}, unconverged=failures
        )


def _verification(
    errors: np.ndarray, genuine: np.ndarray, counted: np.ndarray, walks: np.ndarray
) -> Record:
    pairs = errors[walks & counted], genuine[walks & counted]
    precision = float(np.asarray(average_precision(*pairs)).mean())
    return {"map": 100 * precision, "eer": 100 * float(equal_error_rate(*pairs))}


def _roc(errors: np.ndarray, genuine: np.ndarray) -> Record:
    accepted = np.interp(_FALSE_ACCEPT_RATES, *roc_curve(errors, genuine))
    curve = {"false_accept": _FALSE_ACCEPT_RATES, "true_accept": accepted}
    return {name: (100 * rates).round(2).tolist() for name, rates in curve.items()}
