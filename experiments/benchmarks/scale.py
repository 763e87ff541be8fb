"""Times structure sparsity on ever larger galleries of synthetic walkers."""

import dataclasses
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gaitjax.io.dataset import UsualSplit
from gaitjax.io.load import load_dataset
from gaitjax.io.prepared import save_dataset
from gaitjax.io.synthetic import SEQUENCES, VIEWS, synthetic_dataset
from gaitjax.protocols.split import split_dataset
from gaitjax.recognition import group_atoms, residual_errors
from gaitjax.solvers import factorize, solve

from ..console import Parser
from .inputs import reduced
from .timing import time_call

_OU_MVLP_VIEWS = (*range(0, 91, 15), *range(180, 271, 15))
# People, views and gallery walks.
_GALLERIES = {
    "paper": (100, VIEWS, 4),
    "tenfold": (1000, VIEWS, 4),
    "ou_mvlp": (5154, _OU_MVLP_VIEWS, 1),
}
_PROBED_PEOPLE, _PROBE_WALKS = 16, ("nm-05", "bg-01", "cl-01")


def _render(name: str, path: Path) -> None:
    people, views, walks = _GALLERIES[name]
    gallery = synthetic_dataset(people, views=views, sequences=SEQUENCES[:walks])
    probes = synthetic_dataset(_PROBED_PEOPLE, views=views, sequences=_PROBE_WALKS)
    probes = dataclasses.replace(probes, subject=np.char.zfill(probes.subject, len(str(people))))
    columns: dict[str, Any] = {
        key: np.concatenate([column, getattr(probes, key)])
        for key, column in vars(gallery).items()
        if isinstance(column, np.ndarray)
    }
    protocol = UsualSplit(",".join(SEQUENCES[:walks]))
    save_dataset(dataclasses.replace(gallery, protocol=protocol, **columns), path, durable=False)


def _peak_bytes() -> int:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource  # which only Unix has

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (sys.platform == "darwin" or 1024)


def _measure(path: Path) -> list[float]:
    """Atoms, milliseconds and steps a probe, the share that converged, and peak gigabytes."""
    split = split_dataset(load_dataset(path))
    gallery, y = jax.device_put(reduced(split))
    y = y[:512]
    dictionary = factorize(group_atoms(gallery))

    def classify() -> tuple[jax.Array, ...]:
        solution = solve(dictionary, y)
        return solution.steps, solution.converged, residual_errors(gallery, solution.coef, y)

    (steps, converged, _), _, seconds = time_call(classify, repeats=1)
    per_probe = 1e3 * seconds / len(y), float(steps.mean()), 100 * float(converged.mean())
    return [int((split.gallery_rows >= 0).sum()), *per_probe, _peak_bytes() / 1e9]


def main(argv: list[str]) -> None:
    parser = Parser("gaitjax benchmark scale", description=__doc__)
    parser.add_argument("--galleries", nargs="+", choices=_GALLERIES, default=list(_GALLERIES))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep and reuse the templates")
    options = parser.parse_args(argv)
    print("structure_sparse on synthetic walkers; the peak includes the templates and PCA")
    header = ("people", "atoms", "ms a probe", "steps", "converged %", "peak GB")
    print("".join(f"{title:>13}" for title in header))
    # A fresh process for each job gives each its own peak.
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in options.galleries:
            path = folder / f"{name}.npz"
            if not path.exists():
                pool.submit(_render, name, path).result()
            line = [_GALLERIES[name][0], *pool.submit(_measure, path).result()]
            print("".join(f"{round(figure, 2):13,}" for figure in line), flush=True)
