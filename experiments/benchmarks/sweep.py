"""Times `gaitjax.sweep` beside one solve for each of its cells, and compares their answers."""

import functools
import itertools

import jax
import numpy as np

import gaitjax

from ..plan import load_config
from .inputs import load, parser_with_data, reduced
from .timing import time_call

_PROBES_A_PIECE = 1320


def _separately(gallery: np.ndarray, y: np.ndarray, eps: float, dim: int) -> np.ndarray:
    atoms, probes = (gaitjax.unit_length(jax.device_put(x[..., :dim])) for x in (gallery, y))
    dictionary = gaitjax.factorize(gaitjax.group_atoms(atoms))
    pieces = np.array_split(probes, -(-len(y) // _PROBES_A_PIECE))
    codes = ((gaitjax.solve(dictionary, piece, eps).coef, piece) for piece in pieces)
    return np.concatenate([gaitjax.residual_errors(atoms, *code) for code in codes])


def main(argv: list[str]) -> None:
    data, config = (
        load(parser_with_data("sweep", __doc__).parse_args(argv).data),
        load_config("sweep"),
    )
    gallery, y = reduced(gaitjax.split_dataset(data), max(config.pca_dim))
    all_eps, dims = np.array(config.eps), np.array(config.pca_dim)
    print(f"{len(y):,} probes of {data.name}")
    swept, cold, warm = time_call(
        lambda: gaitjax.sweep(gallery, y, all_eps, dims).errors, repeats=1
    )
    print(f"The {len(all_eps)} x {len(dims)} sweep: {warm:.1f} s ({cold:.1f} s with compilation)")
    print(f"{'eps':>8}{'dimension':>11}{'alone, warm s':>15}{'same labels %':>15}")
    seconds = np.zeros((len(all_eps), len(dims)))
    for (i, eps), (j, dim) in itertools.product(enumerate(config.eps), enumerate(config.pca_dim)):
        # eps is traced, so only a dimension's first run compiles.
        run = functools.partial(_separately, gallery, y, eps, dim)
        errors, first, again = time_call(run, repeats=int(i == 0))
        seconds[i, j] = min(first, again)
        same = np.mean(errors.argmin(axis=-1) == swept[i, j].argmin(axis=-1))
        print(f"{eps:8g}{dim:11}{seconds[i, j]:15.1f}{100 * same:15.2f}", flush=True)
    print(
        f"Separate solves: {seconds.sum():.1f} s, or {len(dims) * seconds[:, -1].sum():.1f} s if "
        f"all had dimension {dims[-1]}"
    )
