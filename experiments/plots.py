"""The plots that experiments draw."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .results import Record


def line_panels(
    records: Sequence[Record],
    x: str,
    line: str = "method",
    panel: str = "condition",
    y: str = "rank1",
    y_label: str = "rank-1 %",
) -> Figure:
    """`y` against `x`, with a band where the records have an interval."""
    panels = list(dict.fromkeys(record[panel] for record in records))
    lines = list(dict.fromkeys(record[line] for record in records))
    figure = Figure(figsize=(1.5 + 3.6 * len(panels), 3.8), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    handles = {}
    for axes, title in zip(row, panels, strict=True):
        for colour, label in enumerate(lines):
            points = [r for r in records if r[panel] == title and r[line] == label]
            xs, style = [r[x] for r in points], {"color": f"C{colour}"}
            (handles[label],) = axes.plot(xs, [r[y] for r in points], marker=".", **style)
            if points and "low" in points[0]:
                low, high = ([r[key] for r in points] for key in ("low", "high"))
                axes.fill_between(xs, low, high, alpha=0.12, linewidth=0, **style)
        axes.set(title=str(title), xlabel=x.replace("_", " "))
        axes.grid(alpha=0.3)
        if isinstance(records[0][x], int):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    row[0].set_ylabel(y_label)
    figure.legend(list(handles.values()), list(map(str, lines)), loc="outside right center")
    return figure


def cms_panels(points: Sequence[Record], line: str = "method") -> Figure:
    return line_panels(points, "rank", line, y="cms", y_label="CMS %")


def heat_maps(
    panels: Mapping[str, np.ndarray],
    y_label: str,
    y_ticks: Sequence[Any],
    x_label: str,
    x_ticks: Sequence[Any],
) -> Figure:
    """Grids of percentages side by side, each cell with its number. NaN stays blank."""
    width, height = 1.2 + 0.4 * max(len(x_ticks), 6), 1.5 + 0.36 * max(len(y_ticks), 4)
    figure = Figure(figsize=(width * len(panels), height), layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, grid) in zip(row, panels.items(), strict=True):
        axes.imshow(grid, vmin=0, vmax=100, aspect="auto")
        axes.set(title=title, xlabel=x_label, ylabel=y_label)
        axes.set_xticks(range(len(x_ticks)), list(map(str, x_ticks)))
        axes.set_yticks(range(len(y_ticks)), list(map(str, y_ticks)))
        for i, j in np.argwhere(np.isfinite(grid)):
            ink = "black" if grid[i, j] > 60 else "white"
            axes.text(
                j, i, f"{grid[i, j]:.0f}", ha="center", va="center", color=ink, in_layout=False
            )
    return figure
