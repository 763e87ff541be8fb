"""The report: one HTML file that needs no network."""

import base64
import html
import itertools
import json
from typing import Any

from gaitjax.protocols.results import Results
from gaitjax.protocols.tables import Table, label, shown, tables, varying

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #ddd; padding: .25rem .8rem; text-align: left }
td { white-space: nowrap }
h2 { font-size: 1.1rem; margin-top: 2rem }
dt { font-weight: bold }
img { max-width: 100% }
div, pre { overflow-x: auto }
"""
_ALWAYS = {
    "gallery, probe": "The enrolled walks, and a walk whose walker is to be named.",
    "template": "One image that sums up one walk, as one camera saw it.",
    "rank-1": "The share of probes whose best match is the right person.",
    "[low, high]": "A 95% interval, from resampling the people.",
}
_WHERE_SHOWN = {
    "nm": "Walking normally.",
    "bg": "Carrying a bag.",
    "cl": "Wearing a coat.",
    "fusion": "single: each camera names the walk on its own. all: its cameras name it together.",
    "cohort": "Whether the method also learnt from other people how walks vary.",
    "minus": "The method whose result on the same probes was subtracted.",
    "without": "The ingredient that was taken away.",
    "enrolled": "How many people were in the gallery.",
    "corruption": "occlusion: half of the figure is hidden. impostor: another person is shown.",
    "measure": "named: enrolled walks given the right name. accepted: strangers given a name.",
}


def headline(results: Results) -> str:
    measure = "named" if results.protocol == "open_set" else "rank1"
    records = [record for record in shown(results, "summary") if measure in record]
    keys, lines = varying(records, "condition"), dict[str, list[dict]]()
    for record in records:
        name = ", ".join(
            f"{key} {label(record[key])}" for key in keys if record.get(key) is not None
        )
        lines.setdefault(name, []).append(record)
    best = max(lines, key=lambda name: sum(record[measure] for record in lines[name]))
    figures = ", ".join(
        f"{record[measure]:.1f}% of {record['condition']}" for record in lines[best]
    )
    outcome = "the right name is given" if measure == "named" else "the right person ranks first"
    return (
        f"{'At best, with' if len(lines) > 1 else 'With'} {best}, {outcome} for {figures} probes."
    )


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(text)}</{name}>"


def _table(table: Table) -> str:
    lines = [("th", table.header), *(("td", row) for row in table.rows)]
    body = "".join(f"<tr>{''.join(_tag(t, c) for c in cells)}</tr>" for t, cells in lines)
    return f"{_tag('h2', table.title)}<div><table>{body}</table></div>"


def _image(name: str, png: bytes) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f'<p><img alt="{html.escape(name)}" src="{source}"></p>'


def as_html(
    results: Results, about: dict[str, Any], methods: dict[str, str], pictures: dict[str, bytes]
) -> str:
    title, (first, *others) = f"{about['config']['experiment']} on {results.data}", tables(results)
    words = {word for table in (first, *others) for word in table.header}
    terms = _ALWAYS | {word: text for word, text in _WHERE_SHOWN.items() if word in words} | methods
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"{_tag('title', title)}<style>{_STYLE}</style>{_tag('h1', title)}",
            f"<p>{_tag('strong', headline(results))}</p>{_tag('p', results.description)}",
            _table(first),
            f"<ul>{''.join(_tag('li', note) for note in results.notes)}</ul>",
            _tag("h2", "What the labels mean"),
            f"<dl>{''.join(_tag('dt', k) + _tag('dd', v) for k, v in terms.items() if v)}</dl>",
            *map(_table, others),
            *itertools.starmap(_image, pictures.items()),
            _tag("h2", "Settings"),
            _tag("pre", json.dumps(about, indent=2, ensure_ascii=False, default=str)),
            "</html>",
        ]
    )
