"""Records as CSV, in which text stays text."""

import csv
import io
from collections.abc import Sequence
from typing import Any


def as_csv(rows: list[dict[str, Any]], first: Sequence[str] = ()) -> bytes:
    def as_cell(value: Any) -> Any:
        # A spreadsheet would run these as formulas.
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else value

    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in (first, *rows) for key in row)))
    writer.writeheader()
    writer.writerows({key: as_cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue().encode(errors="backslashreplace")
