"""Time `gaitjax prepare` beside OpenGait's pretreatment, each as a whole process."""

import argparse
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import loky
import psutil

from gaitjax.errors import InputError

_GAITJAX = [sys.executable, "-c", "from gaitjax.experiments.cli import main; main()", "prepare"]
_PEER, _OURS = "OpenGait", "gaitjax"


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # resident, summed over the process and its workers


def _resident(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.NoSuchProcess):
        return sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])
    return 0


def _run(command: list[str], work: Path) -> Cost:
    # Neither side is given the caller's BLAS tuning or compiled code.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("OPENBLAS_", "JAX_"))}
    environment["GAITJAX_CACHE_DIR"] = str(work / "cache")
    log = work / "output.log"
    with log.open("wb") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=work, env=environment, stdout=output, stderr=output)
        while process.poll() is None:
            peak = max(peak, _resident(process))
            with contextlib.suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - start
    if process.returncode:
        raise InputError(f"{' '.join(command)} failed: {log.read_text().splitlines()[-1:]}")
    return Cost(seconds, peak)


def _multiply(frames: Path, copies: int, work: Path) -> Path:
    """A tree that has every subject of `frames` several times, under new names."""
    tree = work / "frames"
    for subject in sorted(folder for folder in frames.iterdir() if folder.is_dir()):
        first = shutil.copytree(subject, tree / f"{subject.name}x0")
        for copy in range(1, copies):
            shutil.copytree(first, tree / f"{subject.name}x{copy}", copy_function=os.link)
    return tree


def _compare(tree: Path, script: Path | None, repeats: int, work: Path) -> dict[str, list[Cost]]:
    ours = [*_GAITJAX, str(tree), "--out=templates.npz"]
    costs: dict[str, list[Cost]] = {_PEER: [], _OURS: []}
    for _ in range(repeats):
        if script:
            shutil.rmtree(work / "pickles", ignore_errors=True)
            peer = [str(script), "-i", str(tree), "-o", "pickles", "-n", str(loky.cpu_count())]
            costs[_PEER].append(_run([sys.executable, *peer], work))
        shutil.rmtree(work / "cache" / "datasets", ignore_errors=True)
        costs[_OURS].append(_run(ours, work))
    return costs | {"gaitjax, data unchanged": [_run(ours, work)]}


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
    parser = argparse.ArgumentParser("gaitjax benchmark prepare", description=__doc__)
    add = parser.add_argument
    add("frames", type=Path, help="a folder of subject/walk/view/*.png")
    add("--opengait", type=Path, help="a checkout of OpenGait, which needs OpenCV")
    add("--copies", type=int, nargs="+", default=[1, 10], help="sizes, as multiples of the folder")
    add("--repeats", type=int, default=3, help="runs of which the median is shown")
    options = parser.parse_args(argv)
    script = options.opengait and options.opengait.resolve() / "datasets" / "pretreatment.py"
    if script and not script.is_file():
        raise InputError(f"{options.opengait} is not a checkout of OpenGait: {script} is missing")
    if not options.frames.is_dir():
        raise InputError(f"{options.frames} is not a folder")

    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        first = _run([*_GAITJAX, str(options.frames.resolve()), "--out=templates.npz"], work)
        for copies in options.copies:
            tree = _multiply(options.frames, copies, work)
            costs = _compare(tree, script, options.repeats, work)
            if copies == 1:
                costs["gaitjax, nothing compiled"] = [first]
            print(f"{sum(1 for _ in tree.rglob('*.png')):,} frames, {loky.cpu_count()} cores")
            _print(costs)
            shutil.rmtree(tree)
