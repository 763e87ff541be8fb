"""Writes a run's files, and keeps those of another run."""

import io
import itertools
import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np

from gaitjax.io.atomic import write_atomically
from gaitjax.io.scratch import remove_at_death
from gaitjax.protocols.results import Results
from gaitjax.protocols.tables import tables

from . import plots
from .latex import as_latex
from .page import as_html
from .spreadsheet import as_csv

# Names from users' folders are drawn as they are, and publishers refuse the default Type 3 fonts.
_DRAWING: Any = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42}


def _pictures(results: Results) -> dict[str, bytes]:
    files = {}
    with matplotlib.rc_context(_DRAWING), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, title, figure in filter(lambda drawn: drawn[2], plots.draw(results)):
            figure.suptitle(f"{title} ({results.data})")
            for kind in ("png", "pdf"):
                figure.savefig(picture := io.BytesIO(), format=kind, dpi=100)
                files[f"{name}.{kind}"] = picture.getvalue()
                figure.set_layout_engine("none")  # it is slow, and done by now
    return files


def write(
    results: Results, about: dict[str, Any], methods: dict[str, str], workdir: Path
) -> Path | None:
    """Returns where another run's files were moved, if there were any. `methods` explains each."""
    files = _pictures(results)
    pictures = {
        name.removesuffix(".png"): png for name, png in files.items() if name.endswith(".png")
    }
    latex = [as_latex(table, results.data) for table in tables(results)]
    files["tables.tex"] = "\n\n".join([r"% Needs \usepackage{booktabs}.", *latex, ""]).encode()
    files["results.csv"] = as_csv([row | {"data": results.data} for row in results.rows])
    files["report.html"] = as_html(results, about, methods, pictures).encode()
    names = [*files, "scores.npz", "results.json"]
    summary = about | {"description": results.description, "rows": results.rows, **results.records}
    summary |= {"notes": results.notes, "files": names}
    files["results.json"] = json.dumps(summary, indent=1, default=_plain).encode()

    # Nothing is replaced until every file is whole, and results.json arrives last.
    with tempfile.TemporaryDirectory(dir=workdir, prefix=".writing-") as staging:
        remove_at_death(Path(staging))
        for name, content in files.items():
            Path(staging, name).write_bytes(content)
        arrays: dict[str, Any] = results.scores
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


def _plain(value: Any) -> Any:
    """For what a user's labels and settings may hold."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
