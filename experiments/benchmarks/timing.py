"""Times a call cold and warm, or a whole process with its memory."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from gaitjax.errors import InputError

GAITJAX = (sys.executable, "-c", "from gaitjax.experiments.cli import main; main()")
_SECONDS_A_SAMPLE = 0.1


class Timing(NamedTuple):
    result: Any
    cold: float  # seconds for the first call, which compiles
    warm: float  # the best of the later calls


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # resident, summed over the process and its workers


def time_call(call: Callable[[], Any], repeats: int = 3) -> Timing:
    seconds = []
    for _ in range(1 + repeats):
        started = time.perf_counter()
        result = jax.block_until_ready(call())
        seconds.append(time.perf_counter() - started)
    return Timing(result, seconds[0], min(seconds[1:] or seconds))


def time_with_best_threads(call: Callable[[], Any], repeats: int = 3) -> Timing:
    """For NumPy peers, whose thread pools can make several cores slower than one."""
    from threadpoolctl import threadpool_limits

    timings = []
    for threads in sorted({1, os.cpu_count() or 1}):
        with threadpool_limits(threads):
            timings.append(time_call(call, repeats))
    return min(timings, key=lambda timing: timing.warm)


def time_process(command: Sequence[str | Path], folder: Path) -> Cost:
    """Runs in `folder`, with a cache there: the first command in a folder starts cold."""
    import psutil

    environment = {k: v for k, v in os.environ.items() if not k.startswith(("OPENBLAS_", "JAX_"))}
    environment["GAITJAX_CACHE_DIR"] = str(folder / "cache")
    words, log = list(map(str, command)), folder / "output.log"
    with log.open("wb") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(words, cwd=folder, env=environment, stdout=output, stderr=output)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with contextlib.suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(_SECONDS_A_SAMPLE)
        seconds = time.perf_counter() - start
    if process.returncode:
        raise InputError(f"{' '.join(words)} failed: {log.read_text().splitlines()[-1:]}")
    return Cost(seconds, peak)
