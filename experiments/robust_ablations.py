"""The robust method with one ingredient taken away at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
from gaitjax.robust import Variation

from . import robust_scoring, scoring
from .results import Record, Results, pivot
from .split import make_split
from .work import Work

check = robust_scoring.check


class _Ablation(NamedTuple):
    fitting: dict[str, Any]
    matching: dict[str, float]
    judge: Callable[..., scoring.Outcome] = robust_scoring.judge_robustly


_COMPLETE = "nothing"
_ABLATIONS = {
    _COMPLETE: _Ablation({}, {}),
    "parts": _Ablation({"parts": 1}, {}),
    "scatter of walks": _Ablation({"variation": Variation(walks=0)}, {}),
    "scatter of people": _Ablation({"variation": Variation(people=0)}, {}),
    "widening": _Ablation({"variation": Variation(widening=0)}, {}),
    "sliding": _Ablation({"variation": Variation(sliding=0)}, {}),
    "streaks": _Ablation({"variation": Variation(streaks=0)}, {}),
    "trust in parts": _Ablation({}, {"distrust": 0.0}),
    # So high a floor makes the logarithm a straight line, whose slope the view's cost must match.
    "logarithm": _Ablation({}, {"floor": 100.0, "view_cost": 0.01}),
    "view misfit": _Ablation({}, {"view_cost": 0.0}),
    "camera weights": _Ablation({}, {}, lambda seen, *rest: scoring.judge(seen.errors, *rest)),
}


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split, seed = make_split(data, config), config.seed
    corrupted = robust_scoring.corrupted_cameras(split, config)
    records: list[Record] = []
    for cohort, people in robust_scoring.cohorts(split).items():
        for without, (fitting, matching, judge) in _ABLATIONS.items():
            model = robust_scoring.fit(split, people, **fitting)
            name = f"without {without}" + " with cohort" * cohort
            evidence = robust_scoring.score_probes(model, split, work, name, **matching)
            cases = {fusion: (evidence, fusion) for fusion in scoring.FUSIONS}
            if corrupted.any():
                impostor = robust_scoring.with_impostor(evidence, split, corrupted, seed)
                cases["impostor"] = impostor, "all"
            records += [
                {"method": "robust", "cohort": cohort, "without": without, "fusion": case} | record
                for case, (spoilt, fusion) in cases.items()
                for record in scoring.by_condition(judge(spoilt, split, fusion), split, seed)
            ]
    titles = {
        "single": "Rank-1 % with one camera",
        "all": "Rank-1 % with all cameras",
        "impostor": "Rank-1 % when some of the cameras show somebody else",
    }
    tables = [
        pivot(title, [r for r in records if r["fusion"] == case], ["cohort", "without"])
        for case, title in titles.items()
    ]
    return Results(
        rows=[r for r in records if r["without"] == _COMPLETE and r["fusion"] in scoring.FUSIONS],
        tables=[table for table in tables if table.rows],
        extras={"ablations": records},
        notes=split.notes,
    )
