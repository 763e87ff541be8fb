"""Prints a run's results and writes its files."""

import base64
import csv
import html
import io
import itertools
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.io.atomic import write_atomically
from gaitjax.io.scratch import remove_at_death

from .console import printable
from .results import Record, Results, Table

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #ddd; padding: .25rem .8rem; text-align: left }
td { white-space: nowrap }
h2 { font-size: 1.1rem; margin-top: 2rem }
img { max-width: 100% }
div, pre { overflow-x: auto }
"""


def table_as_text(table: Table, data_name: str) -> str:
    lines = [list(map(printable, line)) for line in (table.header, *table.rows)]
    widths = [max(len(line[i]) for line in lines) for i in range(len(table.header))]
    body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([f"{table.title} ({data_name})", *body])


def as_text(results: Results, data_name: str) -> str:
    tables = [table_as_text(table, data_name) for table in results.tables]
    return "\n\n".join([*tables, "\n".join(map(printable, results.notes))])


def write(results: Results, about: dict[str, Any], workdir: Path) -> Path | None:
    """Writes the run's files. Returns where another run's files were moved, if there were any."""
    data_name = about["data"]["name"]
    files = {"results.csv": _as_csv([row | {"data": data_name} for row in results.rows]).encode()}
    for name, figure in results.figures.items():
        figure.suptitle(f"{name.replace('_', ' ').capitalize()} ({data_name})")
        figure.savefig(picture := io.BytesIO(), format="png", dpi=100)
        files[f"{name}.png"] = picture.getvalue()
    pictures = {name: files[f"{name}.png"] for name in results.figures}
    files["report.html"] = _as_html(results, about, pictures).encode()
    names = [*files, "scores.npz", "results.json"]
    summary = about | {"rows": results.rows, **results.extras, "notes": results.notes}
    files["results.json"] = json.dumps(summary | {"files": names}, indent=1).encode()

    # Nothing is replaced until every file is whole, and results.json arrives last.
    with tempfile.TemporaryDirectory(dir=workdir, prefix=".writing-") as staging:
        remove_at_death(Path(staging))
        for name, content in files.items():
            Path(staging, name).write_bytes(content)
        arrays: dict[str, Any] = results.scores | {"data": np.array(data_name)}
        with write_atomically(Path(staging, "scores.npz")) as scores:  # for the owner's eyes only
            np.savez(scores, allow_pickle=False, **arrays)
        moved_to = _set_aside_other_run(workdir, names, about["run"])
        for name in names:
            Path(staging, name).replace(workdir / name)
    return moved_to


def _set_aside_other_run(workdir: Path, names: list[str], run: str) -> Path | None:
    try:
        earlier = json.loads((workdir / "results.json").read_bytes())
        if earlier["run"] == run:
            return None
        names = [*names, *earlier["files"]]
    except (OSError, ValueError, KeyError, TypeError):
        pass  # not ours, so only the files that would be replaced are moved
    in_the_way = [path for path in workdir.iterdir() if path.name in names]
    if not in_the_way:
        return None
    folders = (workdir / f"earlier-{number}" for number in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir()
    for path in in_the_way:
        path.replace(folder / path.name)
    return folder


def _as_csv(rows: list[Record]) -> str:
    def as_cell(value: Any) -> Any:
        # A spreadsheet would run these as formulas.
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else value

    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: as_cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _as_html(results: Results, about: dict[str, Any], pictures: dict[str, bytes]) -> str:
    def tag(name: str, text: str) -> str:
        return f"<{name}>{html.escape(text)}</{name}>"

    def table(table: Table) -> str:
        lines = [("th", table.header), *(("td", row) for row in table.rows)]
        body = "".join(f"<tr>{''.join(tag(t, c) for c in cells)}</tr>" for t, cells in lines)
        return f"{tag('h2', table.title)}<div><table>{body}</table></div>"

    def image(name: str, png: bytes) -> str:
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        return f'<p><img alt="{html.escape(name)}" src="{source}"></p>'

    title = f"{about['config']['experiment']} on {about['data']['name']}"
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"{tag('title', title)}<style>{_STYLE}</style>{tag('h1', title)}",
            f"<ul>{''.join(tag('li', note) for note in results.notes)}</ul>",
            *map(table, results.tables),
            *itertools.starmap(image, pictures.items()),
            tag("h2", "Settings"),
            tag("pre", json.dumps(about, indent=2, ensure_ascii=False)),
            "</html>",
        ]
    )
