"""From what a protocol measured of each method to records and scores, alike for every protocol."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gaitjax.io.public_sets import PUBLIC_SETS, Published
from gaitjax.io.selectors import in_order, select, some
from gaitjax.protocols.split import Split
from gaitjax.protocols.tables import FIGURES
from gaitjax.protocols.tally import Measured, Record, by_condition

_MOST_FOR_ALL_PAIRS = 4  # methods; more are each compared with the first
AXES = (
    "data",
    "methods",
    "galleries",
    "cameras",
    "subjects",
    "walk_subject",
    "walk_sequence",
    "walk_condition",
    "cases",
    "case_hits",
    "case_counts",
)


class Entry(NamedTuple):
    """A method that has been measured."""

    labels: Record  # "method" among them
    baseline: str
    measured: Measured


def describe(split: Split, trains: bool) -> str:
    people = split.subjects[split.enrolled]
    walks = some(split.labels("sequence", split.gallery_rows))
    count = len(set(split.data.view.tolist())) if len(split.views) == 1 else len(split.views)
    cameras = "one camera" if count == 1 else f"{count} cameras"
    text = (
        f"On {split.data.name}, {len(people):,} people ({people[0]} to {people[-1]}) are enrolled "
        f"from the walks {walks}, as seen by {cameras}: {(split.gallery_rows >= 0).sum():,} "
        f"templates. The probes are {len(np.unique(split.probe_rows[split.seen])):,} templates of "
        f"their walks {some(split.sequence)}."
    )
    if trains:
        others = in_order(split.training_data.subject[split.training_rows])
        source = f" of {split.training_data.name}" * (split.training_data is not split.data)
        span = f"({others[0]} to {others[-1]})"
        text += f" Methods that train learn from {len(others):,} other people{source} {span}."
    return text


def records(
    entries: dict[str, Entry], split: Split, protocol: str, seed: int
) -> dict[str, list[Record]]:
    found: dict[str, list[Record]] = defaultdict(list)
    known = PUBLIC_SETS.get(split.data.name)
    untuned = select(split.subjects, known.untuned if known else "")[split.truth]
    for labels, _, measured in entries.values():
        for tally in measured.tallies:
            found[tally.kind] += [labels | record for record in by_condition(tally, split, seed)]
            if not untuned.all() and tally.kind != "camera_counts":
                kind = "unseen_subjects" + f"_{tally.kind}" * (tally.kind != "summary")
                found[kind] += [labels | r for r in by_condition(tally, split, seed, untuned)]
        for kind, own in measured.records.items():
            found[kind] += [labels | record for record in own]
    found["differences"] = list(_differences(entries, split, seed))
    for source in _published(split, protocol):
        assert known
        figures = dict(zip(known.conditions, source.figures, strict=False))
        if source.training:
            found["published"] += [
                source.labels | {"condition": c, "rank1": x} for c, x in figures.items()
            ]
        for record in found["summary"]:
            labels = {k: v for k, v in record.items() if k not in {*FIGURES, "condition", "cohort"}}
            if not source.training and {"reduction": "pca"} | labels == source.labels:
                record["published"] = figures.get(record["condition"])
    return {"rows": found["summary"]} | {kind: own for kind, own in found.items() if own}


def _published(split: Split, protocol: str) -> list[Published]:
    """Where the data and the split are theirs."""
    known = PUBLIC_SETS.get(split.data.name)
    if not known or split.views != known.views or split.training_data is not split.data:
        return []
    walks = split.data.sequence
    usual = set(walks[select(walks, known.protocol.gallery_sequences)].tolist())
    trained_on = in_order(split.data.subject[split.training_rows]).tolist()
    return [
        source
        for source in known.published
        if (source.protocol, source.enrolled) == (protocol, len(split.enrolled))
        and set(split.labels("sequence", split.gallery_rows).tolist()) == usual
        and (
            not source.training
            or (len(trained_on) == source.training and trained_on[-1] < split.subjects[0])
        )
    ]


def _differences(entries: dict[str, Entry], split: Split, seed: int) -> Iterator[Record]:
    """With intervals from the same resampled subjects."""
    names = list(entries)
    pairs = [(entry.baseline, name) for name, entry in entries.items() if entry.baseline in entries]
    if not pairs:
        few = len(names) <= _MOST_FOR_ALL_PAIRS
        pairs = [pair for pair in itertools.combinations(names, 2) if few or pair[0] == names[0]]
    for baseline, name in pairs:
        ours, theirs = (
            [t for t in entries[n].measured.tallies if t.kind == "summary"]
            for n in (name, baseline)
        )
        for first, second in zip(ours, theirs, strict=True):
            hits = first.hits.astype(int) - second.hits
            paired = first._replace(hits=hits, measure="difference", extra=lambda _: {})
            for record in by_condition(paired, split, seed):
                yield entries[name].labels | {"minus": baseline} | record


def scores(entries: dict[str, Entry], split: Split) -> dict[str, np.ndarray]:
    """See docs/experiments.md."""
    arrays, cases, tallied = dict[str, np.ndarray](), [], []
    for name, (_, _, measured) in entries.items():
        named = measured.ranks > 0 if measured.named is None else measured.named
        for kind, values in {"ranks": measured.ranks, "named": named}.items():
            arrays |= {f"{name}_{kind}": values[:, :-1], f"{name}_fused_{kind}": values[:, -1]}
        arrays |= {} if measured.errors is None else {name: measured.errors}
        for tally in (tally for tally in measured.tallies if tally.kind == "summary"):
            cases.append(json.dumps({"method": name} | tally.labels))
            tallied.append(np.zeros((2, len(split.truth))))
            for condition in split.conditions:
                tallied[-1][:, split.condition == condition] = tally.by_walk(
                    split.condition == condition
                )
    walks = split.subjects[split.truth], split.sequence, split.condition
    axes = split.data.name, list(entries), measured.galleries, split.views, split.subjects, *walks
    return arrays | dict(
        zip(AXES, map(np.array, (*axes, cases, *np.swapaxes(tallied, 0, 1))), strict=True)
    )


def joined_scores(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The `scores` of splits that share their subjects and cameras, one's walks after another's."""
    axes = {
        axis: list(dict.fromkeys(name for part in parts for name in part[axis].tolist()))
        for axis in ("galleries", "cases")
    }

    def widened(part: dict[str, np.ndarray], values: np.ndarray, axis: str) -> np.ndarray:
        """With zeros along the last axis for what only other parts have."""
        whole = np.zeros((*values.shape[:-1], len(axes[axis])), values.dtype)
        whole[..., [axes[axis].index(name) for name in part[axis]]] = values
        return whole

    joined = parts[0] | {axis: np.array(names) for axis, names in axes.items()}
    for key in parts[0]:
        if key in ("case_hits", "case_counts"):
            joined[key] = np.concatenate([widened(p, p[key].T, "cases") for p in parts]).T
        elif key in parts[0]["methods"] or (key.startswith("walk_") and key in AXES):
            joined[key] = np.concatenate([part[key] for part in parts])
        elif key not in AXES:
            joined[key] = np.concatenate([widened(p, p[key], "galleries") for p in parts])
    return joined
