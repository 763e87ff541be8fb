"""`gaitjax compare`: paired differences between the results of several runs."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gaitjax.errors import InputError, require
from gaitjax.io.npz import open_npz
from gaitjax.io.synthetic import NAME as SYNTHETIC
from gaitjax.protocols.summary import AXES
from gaitjax.protocols.tables import as_text, pivot
from gaitjax.protocols.tally import Record, percent

from ..console import Parser
from ..reports.latex import as_latex


class _Run(NamedTuple):
    name: str
    protocol: str
    fingerprint: str
    scores: dict[str, Any]
    cases: list[Record]
    conditions: list[str]


def _read(name: str) -> _Run:
    folder = Path(name).expanduser()
    require((folder / "results.json").is_file(), f"{name} is not the workdir of a finished run")
    with open_npz(folder / "scores.npz") as arrays:
        require("cases" in arrays, f"{name} was written by an earlier release; run it again")
        scores = {key: arrays[key] for key in AXES}
    try:
        about = json.loads((folder / "results.json").read_bytes())
        cases = [json.loads(case) for case in scores["cases"]]
        conditions = list(dict.fromkeys(record["condition"] for record in about["summary"]))
        return _Run(
            name,
            about["config"]["protocol"],
            about["data"]["fingerprint"],
            scores,
            cases,
            conditions,
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the results in {name} are damaged: {error}") from error


def _differences(run: _Run, first: _Run) -> Iterator[Record]:
    both, scores = f"{first.name} and {run.name}", run.scores
    require(run.protocol == first.protocol, f"{both} have different protocols")
    same_people = run.fingerprint == first.fingerprint or SYNTHETIC not in (
        scores["data"],
        first.scores["data"],
    )
    same_walks = all(
        np.array_equal(scores[k], first.scores[k]) for k in AXES if k.startswith("walk")
    )
    require(same_people and same_walks, f"{both} probed different walks, so they cannot be paired")
    subject = np.unique(scores["walk_subject"], return_inverse=True)[1]
    for (i, ours), (j, theirs) in itertools.product(enumerate(run.cases), enumerate(first.cases)):
        namesake = ours["method"] in first.scores["methods"]
        redundant = len(scores["cameras"]) == 1 and ours.get("fusion") == "all"
        if redundant or ours != theirs | ({} if namesake else {"method": ours["method"]}):
            continue
        counts, hits = (
            scores["case_counts"][i],
            scores["case_hits"][i] - first.scores["case_hits"][j],
        )
        require(
            np.allclose(counts, first.scores["case_counts"][j]), f"{both} count different probes"
        )
        for condition in run.conditions:
            walks = scores["walk_condition"] == condition
            if not counts[walks].any():
                continue
            labels = {"run": run.name} | ours | {"minus": theirs["method"], "condition": condition}
            yield labels | percent(subject[walks], hits[walks], counts[walks], 0, "difference")


def main(argv: list[str]) -> None:
    parser = Parser(
        "gaitjax compare",
        description="Gives each later run's methods less the first run's of the same name, or less "
        "all of the first run's where it has none, with 95%% intervals over the same subjects.",
    )
    parser.add_argument("run", nargs="+", help="two or more workdirs")
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print one JSON line a difference")
    forms.add_argument("--latex", action="store_true", help="print a LaTeX table")
    options = parser.parse_intermixed_args(argv)
    require(len(options.run) > 1, "comparing takes at least 2 workdirs")
    first, *others = map(_read, options.run)
    records = [record for run in others for record in _differences(run, first)]
    require(records, "the runs measured nothing in common")
    data = " and ".join(dict.fromkeys(str(run.scores["data"]) for run in (first, *others)))
    table = pivot(f"Paired differences from {first.name}, in points", records, "difference")
    if options.json:
        print("\n".join(json.dumps(record | {"data": data}) for record in records))
    else:
        print((as_latex if options.latex else as_text)(table, data))
        if not options.latex and any(run.fingerprint != first.fingerprint for run in others):
            print("The runs' templates differ, though their labels agree.")
