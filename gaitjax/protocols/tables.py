"""Lays records out as tables."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gaitjax.io.names import printable
from gaitjax.io.public_sets import PUBLIC_SETS

if TYPE_CHECKING:
    from gaitjax.protocols.results import Results

Record = dict[str, Any]
# The fields of a record that are measured. All others say what was.
FIGURES = {
    *("rank1", "low", "high", "sd", "probes", "published", "unconverged", "difference", "exact"),
    *("rank5", "adjacent", "same_view", "cms", "map", "eer", "false_accept", "true_accept"),
    *("named", "misnamed", "accepted"),
}
_MEASURES = {
    "named": "Enrolled walks given the right name, %",
    "misnamed": "Enrolled walks given a wrong name, %",
    "accepted": "Strangers' walks given a name, %",
    "rank1": "Rank-1 %",
    "exact": "Views estimated exactly, %",
}
# The kind of record, the field that is shown, and the title. Each appears if it has records.
_TABLES = (
    *(("summary", measure, f"{title} with 95% intervals") for measure, title in _MEASURES.items()),
    ("published", "rank1", "Rank-1 % published by others for this protocol"),
    ("by_probe_view", "rank1", "Rank-1 % by probe view, identical views left out"),
    ("summary", "adjacent", "Rank-1 % between neighbouring views"),
    ("summary", "map", "Mean average precision %"),
    ("summary", "eer", "Equal error rate %"),
    ("worst_gallery", "accepted", _MEASURES["accepted"] + ", in the worst gallery"),
    ("differences", "difference", "Paired differences, in points"),
    ("camera_counts", "rank1", "Rank-1 % by the number of cameras"),
    ("corrupted", "rank1", "Rank-1 % with some cameras corrupted"),
    ("view_estimate", "exact", _MEASURES["exact"]),
    *(("unseen_subjects", m, f"{title}, subjects {{}} alone") for m, title in _MEASURES.items()),
    (
        "unseen_subjects_corrupted",
        "rank1",
        "Rank-1 % with some cameras corrupted, subjects {} alone",
    ),
)
_ACROSS = {"by_probe_view": "probe_view", "camera_counts": "cameras"}


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # how many of the columns say what a line is


def label(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        ", ".join(map(str, value))
        if isinstance(value, list)
        else ""
        if value is None
        else str(value)
    )


def varying(records: Sequence[Record], *excepted: str) -> list[str]:
    """The method, and the labels that tell more than its name does."""
    keys = dict.fromkeys(key for record in records for key in record)
    methods = {record["method"] for record in records}
    return [
        key
        for key in keys
        if key not in {*FIGURES, *excepted, "probe_views"}
        and (
            key in ("run", "method", "minus")
            or len({(r["method"], label(r.get(key))) for r in records}) > len(methods)
        )
    ]


def _cell(record: Record, value: str, full: bool) -> str:
    text = f"{record[value]:.1f}"
    if full and "low" in record:
        text += f" [{record['low']:.1f}, {record['high']:.1f}]"
    if full and record.get("sd"):
        text += f" sd {record['sd']:.1f}"
    return text + (f" paper {record['published']:g}" if full and record.get("published") else "")


def pivot(title: str, records: Sequence[Record], value: str, across: str = "condition") -> Table:
    """One column for each value of `across`, and one line for each mix of the other labels."""
    columns, down = list(dict.fromkeys(r[across] for r in records)), varying(records, across)
    full = across == "condition" and (value in _MEASURES or value == "difference")
    lines: dict[tuple[str, ...], dict[Any, str]] = {}
    for record in records:
        line = lines.setdefault(tuple(label(record.get(key)) for key in down), {})
        line[record[across]] = _cell(record, value, full)
    rows = [
        [*keys, *(cells.get(column, "") for column in columns)] for keys, cells in lines.items()
    ]
    return Table(title, [*down, *map(str, columns)], rows, len(down))


def shown(results: "Results", kind: str) -> list[Record]:
    """Without what one camera makes redundant."""
    records = results.records.get(kind, [])
    if len(results.scores["cameras"]) > 1:
        return records
    return [record for record in records if record.get("fusion") != "all" and "view" not in record]


def tables(results: "Results") -> Iterator[Table]:
    untuned = PUBLIC_SETS[results.data].untuned if results.data in PUBLIC_SETS else ""
    for kind, value, title in _TABLES:
        records = [record for record in shown(results, kind) if record.get(value) is not None]
        if kind == "differences":
            records = [r for r in records if r.get("measure", "named") in ("named", "accepted")]
        if kind == "by_probe_view" and records:
            records = _with_means(records, results.records["summary"])
        if records:
            yield pivot(title.format(untuned), records, value, _ACROSS.get(kind, "condition"))


def _with_means(records: list[Record], summary: list[Record]) -> list[Record]:
    """In the order of the field's standard table: by condition, and then by method."""
    conditions = list(dict.fromkeys(record["condition"] for record in summary))
    both = [*records, *(record | {"probe_view": "mean"} for record in summary)]
    both.sort(key=lambda record: conditions.index(record["condition"]))
    return [{"condition": record["condition"]} | record for record in both]


def as_text(table: Table, data: str) -> str:
    lines = [list(map(printable, line)) for line in (table.header, *table.rows)]
    widths = [max(len(line[i]) for line in lines) for i in range(len(table.header))]
    body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([printable(f"{table.title} ({data})"), *body])
