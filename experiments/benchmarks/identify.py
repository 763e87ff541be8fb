"""Times the robust method, enrolment and identification, in Python and as whole processes."""

import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import gaitjax
from gaitjax.gallery.editing import enroll
from gaitjax.gallery.identification import open_gallery
from gaitjax.protocols.split import Split

from .inputs import load, parser_with_data
from .timing import GAITJAX, time_call, time_process


def _report(what: str, cold: float, warm: float) -> None:
    print(f"{what:58}{1000 * cold:10,.1f}{1000 * warm:10,.1f}", flush=True)


def _report_command(what: str, folder: Path, *commands: Sequence[str | Path]) -> None:
    first, *later = (time_process(command, folder).seconds for command in commands)
    _report(what, first, min(later))


def _whole_protocol(split: Split) -> None:
    """Once each, with fitting and compilation, as an experiment meets them."""
    robust = gaitjax.methods.robust(cohort=len(split.training_rows) > 0)
    for name, method in {
        "robust": robust,
        "structure_sparse": gaitjax.methods.structure_sparse(),
    }.items():
        started = time.perf_counter()
        gaitjax.evaluate({name: method}, split.data)
        seconds = time.perf_counter() - started
        print(f"{name} fits and scores {split.seen.sum():,} probes in {seconds:.1f} s")


def _gallery(split: Split, folder: Path, clips: list[str]) -> None:
    path, cameras = folder / "gallery.npz", split.probe_rows[0]
    walk = split.data.templates[cameras[cameras >= 0]]
    images = [folder / f"gei-{index}.png" for index in range(len(walk))]
    for image, template in zip(images, walk, strict=True):
        Image.fromarray(np.round(255 * template).astype(np.uint8)).save(image)

    print(f"{f'{len(split.subjects)} people, {len(split.views)} cameras':58}  first ms  later ms")
    enroll(path, split.data.take(split.gallery_rows[split.gallery_rows >= 0]))
    _report("open_gallery", *time_call(lambda: open_gallery(path))[1:])
    gallery = open_gallery(path)
    paths = [images[0], *(Path(clip).absolute() for clip in clips)]
    queries: dict[str, Any] = {"one template": walk[0], f"{len(walk)} templates of a walk": walk}
    for what, query in (queries | {clip.name: clip for clip in paths}).items():
        _report(f"Gallery.identify, {what}", *time_call(partial(gallery.identify, query), 20)[1:])
    _report_command("python -c 'import jax'", folder, *3 * [[sys.executable, "-c", "import jax"]])
    for clip in paths:
        command: list[str | Path] = [*GAITJAX, "identify", path, clip]
        _report_command(f"gaitjax identify, {clip.name}", folder, *3 * [command])
    for what, verb, rest in (
        ("enroll, one more person", "enroll", [*images, "--name"]),
        ("remove", "remove", []),
    ):
        commands: list[list[Any]] = [[*GAITJAX, verb, path, *rest, f"new-{n}"] for n in range(2)]
        _report_command(f"gaitjax {what}", folder, *commands)
    print(f"The gallery file has {path.stat().st_size / 1e6:.0f} MB")


def main(argv: list[str]) -> None:
    parser = parser_with_data("identify", __doc__)
    parser.add_argument("--clip", action="append", default=[], help="a further clip to identify")
    options = parser.parse_args(argv)
    split = gaitjax.split_dataset(load(options.data))
    print(f"On {split.data.name}")
    with tempfile.TemporaryDirectory() as folder:
        _whole_protocol(split)
        _gallery(split, Path(folder), options.clip)
