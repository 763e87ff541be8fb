"""Enrols each group of the test subjects in turn, with all the others as strangers."""

import statistics

import numpy as np

from gaitjax.errors import require
from gaitjax.protocols.split import Split
from gaitjax.protocols.tally import Measured, Protocol, Record, Tally, by_condition
from gaitjax.protocols.trial import Members, Probing, Trial
from gaitjax.protocols.work import Arrays
from gaitjax.robust.open_set import FALSE_ACCEPT, RATES
from gaitjax.settings import setting

_FEWEST = 2  # people in a gallery
_FOLDS = 5


class OpenSet(Protocol):
    """Strangers are about, and must get no name."""

    gallery_sizes: tuple[int, ...] = setting(
        (50, 10), "People enrolled at once; at most half of all.", _FEWEST
    )
    false_accept: float = setting(
        FALSE_ACCEPT, "The share of strangers who may get a name.", *RATES
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.gallery_sizes, "gallery_sizes must list some numbers of people")

    def _sizes(self, split: Split) -> list[int]:
        most = max(len(split.enrolled) // 2, _FEWEST)
        return list(dict.fromkeys(min(size, most) for size in self.gallery_sizes))

    def describe(self, split: Split) -> str:
        require(
            len(split.enrolled) > _FEWEST,
            f"open_set needs {_FEWEST + 1} test subjects, to enrol {_FEWEST} and keep a stranger, "
            f"and has {len(split.enrolled)}",
        )
        return (
            f"Each group of {' or '.join(map(str, self._sizes(split)))} is enrolled in turn, and "
            "all the others are strangers. The threshold is set from the gallery alone, for "
            f"{100 * self.false_accept:g}% false accepts."
        )

    def measure(self, trial: Trial) -> Measured:
        split, people = trial.split, trial.split.enrolled
        groups = [
            group
            for size in self._sizes(split)
            for group in people[: len(people) // size * size].reshape(-1, size)
        ]
        decide = (
            trial.identify if trial.method.identify else lambda *given: _by_threshold(trial, *given)
        )
        answers = [decide(trial.members(group), self.false_accept) for group in groups]
        probed = np.column_stack([split.seen, split.seen.any(axis=1)])[..., None]
        ranks, named = (
            np.stack([a[key] for a in answers], -1) * probed for key in ("ranks", "named")
        )
        names = [f"{split.subjects[group[0]]}..{split.subjects[group[-1]]}" for group in groups]

        def tallies(galleries: list[int], **more: str) -> list[Tally]:
            labels = {"enrolled": len(groups[galleries[0]]), **more}
            return _tallies(
                ranks[..., galleries], named[..., galleries], len(split.subjects), labels
            )

        def rows(some: list[Tally]) -> list[Record]:
            return _rows(
                [record for one in some for record in by_condition(one, split, trial.seed)]
            )

        sizes = np.array(list(map(len, groups)))
        pooled = [
            t
            for size in self._sizes(split)
            for t in tallies(np.flatnonzero(sizes == size).tolist())
        ]
        each = [row for n, name in enumerate(names) for row in rows(tallies([n], gallery=name))]
        worst: dict[tuple, Record] = {}
        for row in sorted(each, key=lambda row: -row.get("accepted", 0)):
            cell = {key: row[key] for key in ("enrolled", "fusion", "condition")}
            worst.setdefault(tuple(cell.values()), cell | {"accepted": row.get("accepted")})
        order = [worst[row["enrolled"], row["fusion"], row["condition"]] for row in rows(pooled)]
        records = {"rows": rows(pooled), "galleries": each, "worst_gallery": order}
        return Measured(names, ranks, pooled, records, named=named)


def _tallies(ranks: np.ndarray, named: np.ndarray, people: int, labels: Record) -> list[Tally]:
    enrolled, stranger = (ranks > 0) & (ranks <= people), ranks > people
    measures = {
        "named": (named & (ranks == 1), enrolled),
        "misnamed": (named & (ranks > 1), enrolled),
        "accepted": (named, stranger),
        "rank1": (ranks == 1, enrolled),
    }
    return [
        Tally(
            labels | {"fusion": fusion, "measure": measure},
            hits[:, cameras],
            counted[:, cameras],
            measure,
        )
        for fusion, cameras in {"single": slice(-1), "all": slice(-1, None)}.items()
        for measure, (hits, counted) in measures.items()
    ]


def _rows(records: list[Record]) -> list[Record]:
    """The closed-set records, each with the other measures as further fields."""

    def cell(record: Record) -> tuple:
        return record["enrolled"], record["fusion"], record["condition"]

    rows = {cell(record): dict(record) for record in records if record["measure"] == "rank1"}
    for record in records:
        rows.get(cell(record), {})[record["measure"]] = record[record["measure"]]
    return [{k: v for k, v in row.items() if k != "measure"} for row in rows.values()]


def _best_errors(trial: Trial, members: Members, probing: Probing) -> tuple[np.ndarray, np.ndarray]:
    """All errors `[walks, cameras + 1, people]`, and the best one's, or NaN without a probe.

    For all cameras together that is its mean over them, as fused errors may be on any scale.
    """
    match, seen = trial.match(members, probing), trial.probes(probing).present
    alone = match if trial.single is trial else trial.single.match(members, probing)
    fused = trial.fuse(match, seen)
    own = np.take_along_axis(match["errors"], fused.argmin(axis=1)[:, None, None], axis=2)[..., 0]
    together = own.sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    best = np.column_stack([np.where(seen, alone["errors"].min(axis=2), np.nan), together])
    return np.concatenate([alone["errors"], fused[:, None]], axis=1), best


def _by_threshold(trial: Trial, members: Members, false_accept: float) -> Arrays:
    """Names a probe whose least error lies below what is usual for strangers.

    The enrolled play the strangers, a fifth at a time, against a gallery of the others.
    """
    people, views, found = np.array(members.people), trial.split.views, []
    folds = np.array_split(people, min(_FOLDS, len(people)))
    for hidden in folds:
        others = trial.members(np.setdiff1d(people, hidden))
        found.append(_best_errors(trial, others, Probing(views, tuple(hidden.tolist())))[1])
    strangers = np.concatenate(found)
    # The whole gallery offers a stranger more people to resemble.
    rate = false_accept * (1 - 1 / len(folds))
    single, together = (_threshold(x, rate, len(people)) for x in np.split(strangers, [-1], axis=1))
    errors, best = _best_errors(trial, members, Probing(views))
    named = best < np.array([single] * len(views) + [together])
    return {"ranks": trial.ranks(errors, members), "named": named}


def _threshold(errors: np.ndarray, rate: float, people: int) -> float:
    """A normal law's quantile, since a few people are too few to count so rare an event."""
    errors = errors[np.isfinite(errors)]
    if not len(errors):
        return -np.inf
    centre, z = np.median(errors), -statistics.NormalDist().inv_cdf(rate)
    spread = np.sqrt(2 * np.mean(np.minimum(errors - centre, 0) ** 2))
    # Student's correction, as one person's errors are nearly one observation.
    z = (z + (z**3 + z) / (4 * (people - 1))) * np.sqrt(1 + 1 / people)
    return float(min(centre - z * spread, np.quantile(errors, rate)))
