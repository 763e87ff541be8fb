"""Tables for a paper. They need the package booktabs."""

import re
from collections.abc import Sequence

from gaitjax.io.names import printable
from gaitjax.protocols.tables import Table

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def _text(text: str) -> str:
    escaped = printable(text).translate(_ESCAPES)
    # After the end of a row, these would be read as its options.
    return "{}" + escaped if escaped.lstrip().startswith(("[", "*")) else escaped


def as_latex(table: Table, data: str) -> str:
    def line(cells: Sequence[str]) -> str:
        labels, figures = map(_text, cells[: table.labels]), map(_text, cells[table.labels :])
        return " & ".join([*labels, *(re.sub(r"-(?=\d+\.)", "$-$", x) for x in figures)]) + r" \\"

    lines = [
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_text(f'{table.title} ({data})')}}}",
        rf"\begin{{tabular}}{{{('l' * table.labels).ljust(len(table.header), 'r')}}}",
        r"\toprule",
        line(table.header),
    ]
    for index, row in enumerate(table.rows):
        grouped = table.header[0] == "condition" and row[0] != table.rows[index - 1][0]
        lines += [r"\midrule"] * (not index or grouped) + [line(row)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}"])
