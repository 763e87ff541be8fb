"""Times the default sweep beside one run for each of its cells, and compares their answers."""

import functools
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .. import sparse_coding, sweep
from ..settings import load_config
from ..split import Split, make_split
from ..work import Work
from .inputs import config_and_data, parser_with_data
from .timing import time_call


def _afresh(run: Callable[[Work], Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return run(Work(Path(folder)))


def _separately(split: Split, eps: float, dim: int, work: Work) -> np.ndarray:
    config = load_config("structure_sparsity")
    config.eps, config.pca_dim = eps, dim
    features = sparse_coding.pca_features(config, split, [])
    return sparse_coding.classify("structure_sparse", features, config, work).errors


def main(argv: list[str]) -> None:
    config, data = config_and_data(
        "sweep", parser_with_data("sweep", __doc__).parse_args(argv).data
    )
    split, all_eps, dims = make_split(data, config), list(config.eps), list(config.pca_dim)

    def whole_grid(work: Work) -> np.ndarray:
        features = sparse_coding.pca_features(config, split, [])
        return sweep.classify(features, all_eps, dims, config, work)[0]

    print(f"PCA and {len(split.probes):,} probes of {data.name}")
    swept, cold, warm = time_call(lambda: _afresh(whole_grid), repeats=1)
    print(f"The {len(all_eps)} x {len(dims)} sweep: {warm:.1f} s ({cold:.1f} s with compilation)")
    print(f"{'eps':>8}{'dimension':>11}{'alone, warm s':>15}{'same labels %':>15}")
    seconds = np.zeros((len(all_eps), len(dims)))
    for (i, eps), (j, dim) in itertools.product(enumerate(all_eps), enumerate(dims)):
        run = functools.partial(_afresh, functools.partial(_separately, split, eps, dim))
        # eps is traced, so only a dimension's first run compiles.
        errors, first, again = time_call(run, repeats=int(i == 0))
        seconds[i, j] = min(first, again)
        same = (errors.argmin(axis=-1) == swept[i, j].argmin(axis=-1))[split.seen].mean()
        print(f"{eps:8g}{dim:11}{seconds[i, j]:15.1f}{100 * same:15.2f}", flush=True)
    print(
        f"Separate runs: {seconds.sum():.1f} s, or {len(dims) * seconds[:, -1].sum():.1f} s if all "
        f"had dimension {dims[-1]}"
    )
