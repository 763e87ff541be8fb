"""Measures any methods under any protocol."""

import dataclasses
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gaitjax.errors import InputError, require
from gaitjax.io.dataset import Dataset
from gaitjax.method import Method
from gaitjax.protocols import PROTOCOLS, summary
from gaitjax.protocols.identity import digest
from gaitjax.protocols.results import Results, over_galleries, over_seeds
from gaitjax.protocols.split import Split, lacking, splits_of
from gaitjax.protocols.tally import Protocol
from gaitjax.protocols.trial import Shared, Trial
from gaitjax.protocols.work import Work

_TAKEN = (*summary.AXES, "file", "allow_pickle")  # as names in scores.npz


class Variant(NamedTuple):
    """A method with the labels that its records get, as for an ablation or a grid of settings.

    Args:
        method: The method.
        labels: Further fields of its records. A `"method"` among them replaces its name there, and
            one that the method's `describe` reports takes the value that was really used.
        baseline: The name of the method that paired differences are taken from.
        optional: If the data lacks its feature or training subjects, leave it out with a note.

    >>> import gaitjax
    >>> data = gaitjax.synthetic_dataset(3, views=(90,), size=16)
    >>> l1 = Variant(gaitjax.methods.direct(distance="l1"), {"method": "direct", "distance": "l1"})
    >>> row = evaluate({"l1": l1}, data).rows[0]
    >>> row["method"], row["distance"]
    ('direct', 'l1')
    """

    method: Method
    labels: Mapping[str, Any] = {}
    baseline: str = ""
    optional: bool = False


def evaluate(
    methods: Mapping[str, Method | Variant],
    data: Dataset,
    protocol: str = "same_view",
    *,
    split: Mapping[str, Any] | None = None,
    training: Dataset | None = None,
    seeds: Sequence[int] = (0,),
    workdir: str | Path | None = None,
    keep_pieces: bool = False,
    **settings: Any,
) -> Results:
    """Trains, enrols and probes each method, on every device, and sums up with intervals.

    Args:
        methods: Each under the name that its records get.
        data: As from `load_dataset`.
        protocol: `"same_view"`, `"cross_view"`, `"open_set"`, `"multi_to_one"` or
            `"missing_views"`. See docs/protocols.md.
        split: Keywords of `split_dataset`, such as `{"test_subjects": "075..124"}`.
        training: Another data set for the methods that train.
        seeds: For training and resampling. With several, figures are means over them, and test
            subjects that are drawn at random are drawn anew for each.
        workdir: A folder for finished pieces, so that a call after a kill goes on from there.
        keep_pieces: Leave them there at the end, in `Results.pieces`.
        **settings: The protocol's, such as `false_accept=0.05`.

    Returns:
        `Results`, whose `rows` are the records of `results.json`.

    Raises:
        InputError: A setting is impossible, or a method does not fit the data or the contract.

    >>> import gaitjax
    >>> data = gaitjax.synthetic_dataset(3, views=(90,), size=16)
    >>> row = evaluate({"pixels": gaitjax.methods.direct()}, data).rows[0]
    >>> row["method"], row["fusion"], row["condition"], row["rank1"], row["probes"]
    ('pixels', 'single', 'nm', 100.0, 4)
    """
    rules, variants = make_protocol(protocol, settings), _variants(methods)
    require(
        isinstance(data, Dataset), f"data must be a Dataset, as from load_dataset, not {type(data)}"
    )
    seeds, selection = list(dict.fromkeys(map(int, seeds))), dict(split or {})
    require(seeds and min(seeds) >= 0 and max(seeds) < 2**31, "seeds must be from 0 to 2147483647")
    folder = None
    if workdir is not None:
        sets = [each.fingerprint() for each in (data, training) if each is not None]
        folder = Path(workdir).expanduser() / f"unfinished-{digest(sets, protocol, variants)[:16]}"
    work, shared, runs = Work(folder), Shared(), {}
    for number, seed in enumerate(seeds):
        drawn = {"seed": selection["seed"] + number} if selection.get("seed", -1) >= 0 else {}
        splits = splits_of(data, training, **selection | drawn)
        runs[seed] = over_galleries(
            [_one_split(variants, one, protocol, rules, seed, work, shared) for one in splits]
        )
    results = over_seeds(runs)
    if work.resumed:
        results.notes.append(f"Resumed: {work.resumed} finished pieces were read back.")
    if work.folder and not keep_pieces:
        shutil.rmtree(work.folder, ignore_errors=True)
    return dataclasses.replace(results, pieces=work.folder if keep_pieces else None)


def make_protocol(name: str, settings: Mapping[str, Any]) -> Protocol:
    require(name in PROTOCOLS, f"protocol must be one of {', '.join(PROTOCOLS)}, not {name!r}")
    for key in settings.keys() - {field.name for field in PROTOCOLS[name].declared()}:
        raise InputError(f"the protocol {name} has no setting {key!r}")
    protocol = PROTOCOLS[name](**settings)
    protocol.refuse_ignored()
    return protocol


def _variants(methods: Mapping[str, Any]) -> dict[str, Variant]:
    require(isinstance(methods, Mapping) and methods, "methods must be a dict of names and methods")
    variants = {name: m if isinstance(m, Variant) else Variant(m) for name, m in methods.items()}
    for name, variant in variants.items():
        require(isinstance(name, str) and name not in _TAKEN, f"a method cannot be called {name!r}")
        require(
            isinstance(variant.method, Method),
            f"{name} is no gaitjax.Method; call a factory, or give a function to from_features",
        )
    return variants


def _usable(variants: dict[str, Variant], split: Split, notes: list[str]) -> dict[str, Variant]:
    usable, reasons = {}, []
    for name, variant in variants.items():
        method = variant.method
        why = lacking(split.data, method.reads) or (
            method.train and lacking(split.training_data, method.reads)
        )
        if method.train and not len(split.training_rows):
            why = "it needs training subjects, and there are none; see split.train_subjects"
        if why:
            require(variant.optional, f"{name}: {why}")
            reasons.append(f"{name} is left out: {why}.")
        else:
            usable[name] = variant
    require(usable, " ".join(reasons))
    notes += reasons
    return usable


def _one_split(
    variants: dict[str, Variant],
    split: Split,
    name_of_protocol: str,
    protocol: Protocol,
    seed: int,
    work: Work,
    shared: Shared,
) -> Results:
    how, notes, models = protocol.describe(split), list(split.notes), {}
    entries: dict[str, summary.Entry] = {}
    variants = _usable(variants, split, notes)
    # Made first, while a method's own state is as it was given.
    trials = [Trial(name, v.method, split, seed, work, shared) for name, v in variants.items()]
    facts = []
    for trial, (name, variant) in zip(trials, variants.items(), strict=True):
        try:
            measured = protocol.measure(trial)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        notes += filter(None, [trial.facts.pop("note", "")])
        labels = {"method": name} | {k: trial.facts.get(k, v) for k, v in variant.labels.items()}
        if any(labels == entry.labels for entry in entries.values()):
            continue  # a setting was lowered to one that has been tried
        entries[name] = summary.Entry(labels, variant.baseline, measured)
        facts.append(labels | trial.facts | {"unconverged": measured.unconverged})
        if measured.unconverged:
            notes.append(f"{measured.unconverged:,} of the solves of {name} did not converge.")
        if trial.method.train:
            models[name] = trial.model
    records = summary.records(entries, split, name_of_protocol, seed) | {"methods": facts}
    return Results(
        data=split.data.name,
        protocol=name_of_protocol,
        description=f"{summary.describe(split, bool(models))} {how}",
        rows=records.pop("rows"),
        records=records,
        scores=summary.scores(entries, split),
        models=models,
        notes=list(dict.fromkeys(notes)),
    )
