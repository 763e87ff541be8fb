"""What an experiment hands back, before it is printed or written."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

Record = dict[str, Any]


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclasses.dataclass
class Results:
    rows: list[Record]  # the headline records, for results.json and results.csv
    tables: list[Table] = dataclasses.field(default_factory=list)  # printed, and in the report
    extras: dict[str, Any] = dataclasses.field(default_factory=dict)  # more keys of results.json
    scores: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # scores.npz
    figures: dict[str, Figure] = dataclasses.field(default_factory=dict)  # NAME.png
    notes: list[str] = dataclasses.field(default_factory=list)


def with_interval(record: Record, key: str = "rank1") -> str:
    """`88.5 [83.0, 93.5]`, followed by the published figure where the record has one."""
    text = f"{record[key]:.1f} [{record['low']:.1f}, {record['high']:.1f}]"
    return text if record.get("published") is None else f"{text} paper {record['published']:g}"


def pivot(
    title: str,
    records: Sequence[Record],
    down: Sequence[str],
    across: str = "condition",
    cell: Callable[[Record], str] = with_interval,
) -> Table:
    """One line for each value of the `down` keys and one column for each value of `across`."""
    columns = list(dict.fromkeys(record[across] for record in records))
    lines: dict[tuple[str, ...], dict[Any, str]] = {}
    for record in records:
        lines.setdefault(tuple(str(record[key]) for key in down), {})[record[across]] = cell(record)
    rows = [[*keys, *(cells.get(c, "") for c in columns)] for keys, cells in lines.items()]
    return Table(title, [*down, *map(str, columns)], rows)
