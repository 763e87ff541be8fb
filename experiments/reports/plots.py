"""The plots of a run. Each is drawn where the results have its records."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gaitjax.protocols.results import Results
from gaitjax.protocols.tables import Record, label, shown, varying

_MOST_LINES = 10  # there are no more colours
_TITLES = {
    "rank1": "rank-1 %",
    "named": "given the right name, %",
    "cms": "CMS %",
    "true_accept": "true accepts %",
    "false_accept": "false accepts %",
}


def _grouped(records: Sequence[Record], keys: Sequence[str]) -> dict[str, list[Record]]:
    def part(record: Record, key: str) -> str:
        plain = isinstance(record[key], str) and key != "without"
        return record[key] if plain else f"{key} {label(record[key])}"

    groups: dict[str, list[Record]] = {}
    for record in records:
        name = ", ".join(part(record, key) for key in keys if record.get(key) is not None)
        groups.setdefault(name, []).append(record)
    return groups


def _panels(
    records: Sequence[Record], width: float, height: float
) -> tuple[Figure, list[tuple[Axes, list[Record]]]]:
    """One for each condition."""
    groups = _grouped(records, ["condition"])
    figure = Figure(figsize=(2.5 + width * len(groups), height), layout="constrained")
    row = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, title in zip(row, groups, strict=True):
        axes.set_title(title)
    return figure, list(zip(row, groups.values(), strict=True))


def _lines(records: Sequence[Record], x: str, y: str = "rank1") -> Figure | None:
    """`y` against `x`, with a band where the records have an interval. A record may be a curve."""
    keys = varying(records, "condition", x)
    names = list(_grouped(records, keys))
    if not 0 < len(names) <= _MOST_LINES:
        return None
    (figure, panels), handles = _panels(records, 3.6, 3.8), {}
    for axes, own in panels:
        for name, points in _grouped(own, keys).items():
            colour, (xs, ys) = (
                f"C{names.index(name)}",
                (np.hstack([r[k] for r in points]) for k in (x, y)),
            )
            (handles[name],) = axes.plot(xs, ys, marker=".", color=colour)
            if y in ("rank1", "named") and "low" in points[0]:
                low, high = ([r[key] for r in points] for key in ("low", "high"))
                axes.fill_between(xs, low, high, alpha=0.12, linewidth=0, color=colour)
        axes.set_xlabel(_TITLES.get(x, x.replace("_", " ")))
        axes.grid(alpha=0.3)
        if xs.dtype.kind == "i":
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0][0].set_ylabel(_TITLES[y])
    figure.legend(list(handles.values()), list(handles), loc="outside right center")
    return figure


def _intervals(records: Sequence[Record], y: str) -> Figure:
    keys = varying(records, "condition")
    names = list(_grouped(records, keys))
    figure, panels = _panels(records, 3, 1.4 + 0.25 * len(names))
    for axes, own in panels:
        groups = _grouped(own, keys)
        value, low, high = (
            np.array([g[0][key] for g in groups.values()]) for key in (y, "low", "high")
        )
        axes.errorbar(
            value, list(map(names.index, groups)), xerr=abs(np.array([low, high]) - value), fmt="o"
        )
        axes.set(
            xlabel=_TITLES[y],
            yticks=range(len(names)),
            yticklabels=names,
            ylim=(len(names) - 0.5, -0.5),
        )
        axes.grid(alpha=0.3)
    return figure


def _heat_maps(records: Sequence[Record], down: str, across: str) -> Figure:
    """Grids of percentages, each cell with its number."""
    ys, xs = (list(dict.fromkeys(record[key] for record in records)) for key in (down, across))
    figure, panels = _panels(records, 0.4 * max(len(xs), 6), 1.5 + 0.36 * max(len(ys), 4))
    for axes, own in panels:
        grid = np.full((len(ys), len(xs)), np.nan)
        for record in own:
            i, j, value = ys.index(record[down]), xs.index(record[across]), record["rank1"]
            grid[i, j], ink = value, "black" if value > 60 else "white"
            axes.text(j, i, f"{value:.0f}", ha="center", va="center", color=ink, in_layout=False)
        axes.pcolormesh(range(len(xs)), range(len(ys)), grid, vmin=0, vmax=100)
        axes.set(
            xlabel=across.replace("_", " "), xticks=range(len(xs)), xticklabels=list(map(str, xs))
        )
        axes.set(yticks=range(len(ys)), yticklabels=list(map(str, ys)), ylim=(len(ys) - 0.5, -0.5))
    panels[0][0].set_ylabel(down.replace("_", " "))
    return figure


def draw(results: Results) -> Iterator[tuple[str, str, Any]]:
    """A file name, a title and a figure, which is None where there is nothing to show."""
    y = "named" if results.protocol == "open_set" else "rank1"
    summary = [record for record in shown(results, "summary") if y in record]
    yield "summary", "Results with 95% intervals", _intervals(summary, y)
    swept = [key for key in varying(summary, "condition", "fusion") if key != "method"]
    if y == "rank1" and all(
        type(record.get(key)) in (int, float) for record in summary for key in swept
    ):
        if len(swept) == 1:
            yield "sweep", f"Accuracy by {swept[0]}", _lines(summary, swept[0])
        elif len(swept) == 2:
            grids = _grouped(summary, varying(summary, "condition", *swept))
            for number, (name, records) in enumerate(grids.items(), 1):
                yield f"sweep_{number}", name, _heat_maps(records, *swept)
    for name, kind, x in (
        ("number_of_cameras", "camera_counts", "cameras"),
        ("each_camera", "per_camera", "view"),
        ("by_probe_view", "by_probe_view", "probe_view"),
    ):
        yield name, name.replace("_", " ").capitalize(), _lines(shown(results, kind), x)
    curves = [record for record in shown(results, "cms") or summary if "cms" in record]
    curves = [record | {"rank": np.arange(len(record["cms"])) + 1} for record in curves]
    yield "cms", "Cumulative match score of one camera", _lines(curves, "rank", "cms")
    totals = {name: sum(r[y] for r in own) for name, own in _grouped(summary, ["method"]).items()}
    best = sorted(totals, key=lambda name: -totals[name])
    curves = [record for record in shown(results, "roc") if record["method"] in best[:3]]
    yield "roc", "Verification by the best methods", _lines(curves, "false_accept", "true_accept")
    cells = [row for row in results.rows if row["method"] == best[0] and "gallery_view" in row]
    if cells and not varying(cells, "condition", "probe_view", "gallery_view")[1:]:
        yield (
            "view_pairs",
            f"Rank-1 % of {best[0]}",
            _heat_maps(cells, "probe_view", "gallery_view"),
        )
