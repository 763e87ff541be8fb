"""What an evaluation hands back, and how runs with several seeds become one."""

import dataclasses
import json
import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.io.names import printable
from gaitjax.protocols.summary import joined_scores
from gaitjax.protocols.tables import FIGURES, as_text, tables
from gaitjax.protocols.tally import Record


@dataclasses.dataclass(repr=False)
class Results:
    """What `evaluate` returns. Printing it shows the tables.

    Args:
        data: The name of the data set.
        protocol: The name of the protocol.
        description: Who was enrolled, from which walks, and how they were probed.
        rows: The headline records, as in `results.json`.
        records: Further lists of records, such as `summary` and `differences`.
        scores: The arrays of `scores.npz`: every probe's rank under every method.
        models: What each method that trains has learnt.
        notes: What was left out, lowered or decided by default.
        pieces: The folder of finished pieces, if they were kept.

    >>> import gaitjax
    >>> data = gaitjax.synthetic_dataset(3, views=(90,), size=16)
    >>> results = gaitjax.evaluate({"direct": gaitjax.methods.direct()}, data)
    >>> results.scores["direct_ranks"].shape  # walks, cameras, galleries
    (12, 1, 1)
    """

    data: str
    protocol: str
    description: str
    rows: list[Record]
    records: dict[str, list[Record]]
    scores: dict[str, np.ndarray]
    models: dict[str, Any]
    notes: list[str]
    pieces: Path | None = None

    def __repr__(self) -> str:
        shown = [as_text(table, self.data) for table in tables(self)]
        notes = "\n".join(map(printable, self.notes))
        return "\n\n".join(
            [textwrap.fill(printable(self.description), 100, break_on_hyphens=False), *shown, notes]
        ).strip()


def over_galleries(parts: list[Results]) -> Results:
    """As one, where each condition had a gallery of its own. Models are those of the first."""
    first = parts[0]
    if len(parts) == 1:
        return first
    kinds = dict.fromkeys(kind for part in parts for kind in part.records)
    records = {k: [r for part in parts for r in part.records.get(k, [])] for k in kinds}
    return dataclasses.replace(
        first,
        description=" ".join(
            f"For {', '.join(dict.fromkeys(part.scores['walk_condition']))}: {part.description}"
            for part in parts
        ),
        rows=[row for part in parts for row in part.rows],
        records=records | {"methods": first.records["methods"]},
        scores=joined_scores([part.scores for part in parts]),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def over_seeds(runs: dict[int, Results]) -> Results:
    """Each figure's mean over the seeds. Models and ranks are those of the first."""
    first, *others = runs.values()
    if not others:
        return first
    kinds = dict.fromkeys(kind for run in runs.values() for kind in run.records)
    records = {
        k: _means([r for run in runs.values() for r in run.records.get(k, [])]) for k in kinds
    }
    records["per_seed"] = [{"seed": seed} | row for seed, run in runs.items() for row in run.rows]
    scores = dict(first.scores)
    if all(np.array_equal(run.scores["walk_subject"], scores["walk_subject"]) for run in others):
        scores["case_hits"] = np.mean([run.scores["case_hits"] for run in runs.values()], axis=0)
    notes = list(dict.fromkeys(note for run in runs.values() for note in run.notes))
    notes.append(
        f"Figures and the ends of intervals are means over the seeds {', '.join(map(str, runs))}; "
        "sd is the standard deviation between them."
    )
    rows = _means([row for run in runs.values() for row in run.rows])
    return dataclasses.replace(first, rows=rows, records=records, scores=scores, notes=notes)


def _means(records: list[Record]) -> list[Record]:
    alike: dict[str, list[Record]] = {}
    for record in records:
        labels = {key: value for key, value in record.items() if key not in FIGURES}
        alike.setdefault(json.dumps(labels, default=str), []).append(record)
    means = []
    for group in alike.values():
        mean = dict(group[0])
        for key in FIGURES & mean.keys():
            values = [record[key] for record in group if record.get(key) is not None]
            if any(value != values[0] for value in values):
                average = np.mean(values, axis=0).tolist()
                mean[key] = round(average) if isinstance(values[0], int) else average
        measure = next(
            (key for key in ("difference", mean.get("measure", "rank1")) if key in mean), None
        )
        if measure and len(group) > 1:
            mean["sd"] = float(np.std([record[measure] for record in group], ddof=1))
        means.append(mean)
    return means
