"""Time `gaitjax prepare` beside OpenGait's pretreatment, each as a whole process."""

import itertools
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import jax
import loky
import numpy as np
from PIL import Image

from gaitjax.errors import InputError
from gaitjax.io.synthetic import VIEWS
from gaitjax.walkers import render_walk, sample_outfit, sample_walker

from ..console import Parser
from .timing import GAITJAX, Cost, time_process

_PEER, _OURS = "OpenGait", "gaitjax"
_OPTIONS = "--out=templates.npz", "--every-frame"  # as OpenGait does, whatever the names are


def _render(folder: Path) -> Path:
    """Four synthetic walkers, each filmed by 11 cameras for 80 frames of 320x240."""
    for person, view in itertools.product(range(4), VIEWS):
        key = jax.random.key(person)
        walker, times = sample_walker(key), np.arange(80)
        frames = render_walk(key, walker, sample_outfit(key), view, times, shape=(160, 96))
        clip = folder / f"{person:03}" / "nm-01" / f"{view:03}"
        clip.mkdir(parents=True)
        for time, mask in enumerate(np.pad(frames, ((0, 0), (40, 40), (112, 112)))):
            Image.fromarray(mask * np.uint8(255)).save(clip / f"{time:03}.png")
    return folder


def _multiply(frames: Path, copies: int, work: Path) -> Path:
    """A tree that has every subject of `frames` several times, under new names."""
    tree = work / "frames"
    for subject in sorted(folder for folder in frames.iterdir() if folder.is_dir()):
        first = shutil.copytree(subject, tree / f"{subject.name}x0")
        for copy in range(1, copies):
            shutil.copytree(first, tree / f"{subject.name}x{copy}", copy_function=os.link)
    return tree


def _compare(tree: Path, script: Path | None, repeats: int, work: Path) -> dict[str, list[Cost]]:
    ours = [*GAITJAX, "prepare", str(tree), *_OPTIONS]
    costs: dict[str, list[Cost]] = {_PEER: [], _OURS: []}
    for _ in range(repeats):
        if script:
            shutil.rmtree(work / "pickles", ignore_errors=True)
            peer = [str(script), "-i", str(tree), "-o", "pickles", "-n", str(loky.cpu_count())]
            costs[_PEER].append(time_process([sys.executable, *peer], work))
        shutil.rmtree(work / "cache" / "datasets", ignore_errors=True)
        costs[_OURS].append(time_process(ours, work))
    return costs | {"gaitjax, data unchanged": [time_process(ours, work)]}


def _print(costs: dict[str, list[Cost]]) -> None:
    medians = {
        name: statistics.median(c.seconds for c in runs) for name, runs in costs.items() if runs
    }
    for name, seconds in medians.items():
        peak = max(cost.peak_bytes for cost in costs[name]) / 1e9
        ratio = f"{medians[_PEER] / seconds:6.1f}x" if _PEER in medians else ""
        print(f"  {name:28}{seconds:8.2f} s{peak:6.2f} GB{ratio}", flush=True)


def main(argv: list[str]) -> None:
    """Run the benchmark on its arguments."""
    parser = Parser("gaitjax benchmark prepare", description=__doc__)
    add = parser.add_argument
    add("frames", nargs="?", type=Path, help="subject/walk/view/*.png (default: synthetic walkers)")
    add("--opengait", type=Path, help="a checkout of OpenGait, which needs OpenCV")
    add("--copies", type=int, nargs="+", default=[1, 10], help="sizes, as multiples of the folder")
    add("--repeats", type=int, default=3, help="runs of which the median is shown")
    options = parser.parse_args(argv)
    script = options.opengait and options.opengait.resolve() / "datasets" / "pretreatment.py"
    if script and not script.is_file():
        raise InputError(f"{options.opengait} is not a checkout of OpenGait: {script} is missing")
    if options.frames and not options.frames.is_dir():
        raise InputError(f"{options.frames} is not a folder")

    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        frames = options.frames.resolve() if options.frames else _render(work / "walkers")
        print(f"On {options.frames or 'synthetic walkers'}")
        first = time_process([*GAITJAX, "prepare", frames, *_OPTIONS], work)
        for copies in options.copies:
            tree = _multiply(frames, copies, work)
            costs = _compare(tree, script, options.repeats, work)
            if copies == 1:
                costs["gaitjax, nothing compiled"] = [first]
            print(f"{sum(1 for _ in tree.rglob('*.png')):,} frames, {loky.cpu_count()} cores")
            _print(costs)
            shutil.rmtree(tree)
