"""`gaitjax prepare`: turn any supported source into one file of templates."""

import argparse
import os
import zipfile
from pathlib import Path

from gaitjax.errors import InputError
from gaitjax.io.dataset import Dataset, Preparation
from gaitjax.io.exclusions import Exclusions
from gaitjax.io.load import Reading, load_dataset
from gaitjax.io.prepared import METADATA, save_dataset

from ..console import Parser, count, describe_source


def _parse(argv: list[str]) -> argparse.Namespace:
    defaults = Preparation()
    parser = Parser("gaitjax prepare", description="Turn gait data into one file of templates.")
    add = parser.add_argument
    add("source", help="a folder or archive of videos, frames, GEIs or OpenGait files, or an .npz")
    add("--out", required=True, type=Path, metavar="FILE.npz", help="the file to write")
    add("--size", type=int, default=defaults.size, help="template height (default: %(default)s)")
    add("--alignment", default=defaults.alignment, help="opengait (default), height or stretch")
    add("--whole-cycles", action="store_true", help="average whole gait cycles, not all frames")
    add("--frequency", action="store_true", help="also store the frequency feature")
    add("--features", default="", metavar="NAME,...", help="the same for any features, by name")
    add(
        "--every-frame",
        action=argparse.BooleanOptionalAction,
        help="average every frame, or only those of walking (default: every one in public sets)",
    )
    add("--figures", type=Path, metavar="DIR", help="draw the period signal and contact sheets")
    add("--workers", type=int, help="decoding processes (default: one for each core)")
    add("--no-cache", action="store_true", help="keep nothing in the cache, and reuse nothing")
    parser.add_reading()
    parser.add_segmenter()
    return parser.parse_args(argv)


def _is_prepared(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as bundle:
            return f"{METADATA}.npy" in bundle.namelist()
    except zipfile.BadZipFile:
        return False


def _check_output(out: Path, source: Path) -> None:
    """Fail before the long work, and never overwrite what could not be made again."""
    if out.suffix.lower() != ".npz" or out.is_dir():
        raise InputError(f"--out must name an .npz file, not {out}")
    if out.resolve() == source.resolve():
        raise InputError(f"--out must not be the source itself, {source}")
    if out.exists() and out.stat().st_size and not _is_prepared(out):
        raise InputError(f"{out} exists and is not a prepared file; remove it or choose another")
    _make_folder(out.parent)


def _make_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write to the folder {folder}")


def _summary(data: Dataset, out: Path) -> str:
    _, height, width = data.templates.shape
    counts = [
        f"{count(len(data), 'template')} of {height}x{width}",
        count(len(set(data.subject)), "subject"),
        count(len(set(data.view)), "view"),
    ]
    if data.frames is not None:
        counts.append(f"from {count(data.frames.sum(), 'frame')}")
    return "\n".join([f"Wrote {out}: {data.name}, {', '.join(counts)}", *describe_source(data)])


def main(argv: list[str]) -> None:
    """Run the command on its arguments."""
    options = _parse(argv)
    out, figures = options.out.expanduser(), options.figures and options.figures.expanduser()
    features = [*filter(None, options.features.split(",")), *["frequency"] * options.frequency]
    try:
        _check_output(out, Path(options.source).expanduser())
        if figures:
            _make_folder(figures)
        data = load_dataset(
            options.source,
            layout=options.layout,
            exclude=options.exclude,
            size=options.size,
            alignment=options.alignment,
            whole_cycles=options.whole_cycles,
            features=features,
            every_frame=options.every_frame,
            segmenter=options.segmenter,
            cache=not options.no_cache,
            workers=options.workers,
        )
        for name in set(features) - data.features.keys():
            raise InputError(f"the {name} feature needs frames, and {options.source} holds none")
        save_dataset(data, out)
        print(_summary(data, out))
        if figures:
            from ..reports.template_pictures import draw_all  # late, as matplotlib is slow

            reading = Reading(options.layout, Exclusions(options.exclude))
            for file in draw_all(data, Path(options.source), reading, figures):
                print(f"Drew {file}")
    except OSError as error:
        raise InputError(f"cannot write {error.filename or out}: {error.strerror}") from error
