"""Enrols each group of the test subjects in turn, with all the others as strangers."""

from functools import partial

import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from gaitjax.gallery.identification import Gallery, check_query
from gaitjax.gallery.records import Records
from gaitjax.gallery.review import FEWEST_PEOPLE
from gaitjax.gallery.store import Stored
from gaitjax.io.dataset import Dataset

from . import published, scoring
from .results import Record, Results, pivot, with_interval
from .settings import require
from .split import Split, arrange, make_split
from .work import Work

_TITLES = {
    "named": "Enrolled walks given the right name, %",
    "misnamed": "Enrolled walks given a wrong name, %",
    "accepted": "Strangers' walks given a name, %",
}


def check(config: ConfigDict) -> None:
    sizes = config.gallery_sizes
    require(
        sizes and all(isinstance(size, int) and size >= FEWEST_PEOPLE for size in sizes),
        f"config.gallery_sizes must list whole numbers of people from {FEWEST_PEOPLE} up, "
        f"not {sizes}",
    )
    check_query(1, config.false_accept, 1)


def _outcomes(
    split: Split, probes: np.ndarray, names: np.ndarray, config: ConfigDict
) -> dict[tuple[str, str], scoring.Outcome]:
    """By (fusion, measure), for the gallery of `names`."""
    records = Records.of(split.gallery.take(np.isin(split.gallery.subject, names)))
    if config.cohort:
        records = records.merge(Records.of(split.train, cohort=True))
    gallery, truth = Gallery(Stored(records, {})), split.subjects[split.truth]
    queries = {
        "single": (split.probes.templates[:, None], split.probe_grid),
        "all": (probes, np.arange(len(probes))[:, None]),
    }
    outcomes = {}
    for fusion, (walks, grid) in queries.items():
        answers = gallery.identify_walks(walks, false_accept=config.false_accept, top=1)
        accepted = np.array([answer.identity is not None for answer in answers])[grid]
        right = np.array([answer.candidates[0].name for answer in answers])[grid] == truth[:, None]
        enrolled = np.isin(truth, names)[:, None]
        for measure, (hit, counted) in {
            "rank1": (right, enrolled),
            "named": (accepted & right, enrolled),
            "misnamed": (accepted & ~right, enrolled),
            "accepted": (accepted, ~enrolled),
        }.items():
            counted = counted & (grid >= 0)
            outcomes[fusion, measure] = scoring.Outcome((hit & counted).sum(1), counted.sum(1))
    return outcomes


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split, seed = make_split(data, config), config.seed
    require(len(split.train) or not config.cohort, "config.cohort needs training subjects")
    require(
        len(split.subjects) > FEWEST_PEOPLE,
        f"open_set needs {FEWEST_PEOPLE + 1} test subjects, to enrol {FEWEST_PEOPLE} and keep a "
        f"stranger, and has {len(split.subjects)}",
    )
    probes = arrange(split.probes.templates, split.probe_grid)
    pooled: list[Record] = []
    unseen: list[Record] = []
    each: list[Record] = []
    most = max(len(split.subjects) // 2, FEWEST_PEOPLE)
    for size in dict.fromkeys(min(size, most) for size in config.gallery_sizes):
        groups = split.subjects[: len(split.subjects) // size * size].reshape(-1, size)
        bar = tqdm(groups, f"Galleries of {size}", disable=None, leave=False)
        galleries = [_outcomes(split, probes, names, config) for names in bar]
        for key in galleries[0]:
            keys = {"method": "robust", "enrolled": size, "fusion": key[0], "measure": key[1]}
            total = scoring.Outcome(*np.sum([outcomes[key] for outcomes in galleries], axis=0))
            pooled += [keys | record for record in scoring.by_condition(total, split, seed)]
            if published.is_casia_b(split):
                records = scoring.by_condition(total, split, seed, published.UNSEEN_SUBJECTS)
                unseen += [keys | record for record in records]
            for names, outcomes in zip(groups, galleries, strict=True):
                records = scoring.by_condition(outcomes[key], split, seed)
                each += [keys | {"gallery": f"{names[0]}..{names[-1]}"} | r for r in records]

    worst: dict[tuple[int, str, str], Record] = {}
    for record in _measure(each, "accepted"):
        cell = record["enrolled"], record["fusion"], record["condition"]
        worst[cell] = max(worst.get(cell, record), record, key=lambda r: r["accepted"])
    alone = f", walks of subjects {published.UNSEEN_SUBJECTS} alone"
    sections = [
        *((title, measure, _measure(pooled, measure)) for measure, title in _TITLES.items()),
        (_TITLES["accepted"] + ", in the worst gallery", "accepted", list(worst.values())),
        *(
            (title + alone, measure, _measure(unseen, measure))
            for measure, title in _TITLES.items()
        ),
    ]
    return Results(
        rows=_rows(pooled),
        tables=[
            pivot(title, records, ["enrolled", "fusion"], cell=partial(with_interval, key=measure))
            for title, measure, records in sections
            if records
        ],
        extras={"unseen_subjects": _rows(unseen), "galleries": _rows(each)},
        notes=[
            f"The threshold is set for {100 * config.false_accept:g}% false accepts.",
            *split.notes,
        ],
    )


def _measure(records: list[Record], measure: str) -> list[Record]:
    """One measure's records, with the percentage under its own name."""
    return [
        record | {measure: record["rank1"]} for record in records if record["measure"] == measure
    ]


def _rows(records: list[Record]) -> list[Record]:
    """The closed-set records, each with the other measures as further fields."""

    def place(record: Record) -> tuple:
        return record["enrolled"], record["fusion"], record.get("gallery"), record["condition"]

    rows = {place(record): record for record in _measure(records, "rank1")}
    for measure in _TITLES:
        for record in _measure(records, measure):
            rows.get(place(record), {})[measure] = record[measure]
    return [{k: v for k, v in row.items() if k != "measure"} for row in rows.values()]
