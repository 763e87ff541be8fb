"""Times both solvers at their defaults beside public ones.

Each peer gets orthonormalised rows for free and every core. It is timed at the cheapest setting
that is accurate enough for all the probes, and with hindsight at the cheapest for each. Under a
noise bound, SPAMS and adelie are also told the penalty that meets it, which a user must search for.
"""

import argparse
import functools
import importlib.util
import os
from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np

from gaitjax.errors import require
from gaitjax.io.dataset import Dataset
from gaitjax.linalg import unit_length
from gaitjax.methods.sparse import SOLVERS
from gaitjax.protocols.split import split_dataset
from gaitjax.protocols.tables import Table, as_text
from gaitjax.recognition import group_atoms
from gaitjax.solvers import factorize, hardware, solve

from . import solver_peers as peers
from .inputs import load, parser_with_data, reduced
from .timing import time_call

SHAPES: dict[str, dict[str, Any]] = {
    "paper": {},
    "ungrouped": {"groups": "atom"},
    "subject_groups": {"groups": "subject"},
    "20_subjects": {"split": {"seed": 0, "draw": 20}},
    "pca_50": {"pca_dim": 50},
    "pca_400": {"pca_dim": 400},
    "sigma": {"sigma": 0.1},
    "sigma_random": {"sigma": 0.2, "random": True},
}


def main(argv: list[str]) -> None:
    installed = [name for name in peers.PEERS if name != "adelie" or importlib.util.find_spec(name)]
    parser = parser_with_data("solvers", __doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--peers", nargs="*", choices=peers.PEERS, default=installed)
    parser.add_argument("--solvers", nargs="*", choices=SOLVERS, default=list(SOLVERS))
    parser.add_argument("--checked", type=int, default=32, help="probes checked against Clarabel")
    parser.add_argument("--batch", type=int, default=1024, help="probes in a large batch")
    parser.add_argument("--float32", action="store_true", help="as on a CPU without bfloat16")
    flags = parser.parse_args(argv)
    if flags.float32:
        hardware.__cpu_features__["AVX512BF16"] = False
    require(1 <= flags.checked <= flags.batch, "--checked must be between 1 and --batch")
    for module in {"cvxpy", *flags.peers} & {"cvxpy", "spgl1", "spams", "adelie"}:
        require(importlib.util.find_spec(module), f"{module} is missing: see docs/benchmarks.md")

    data = load(flags.data)
    for shape in flags.shapes:
        atoms, y = problem(data, SHAPES[shape], flags.batch)
        table = Table(
            f"{shape}: {' x '.join(map(str, atoms.shape))} (groups x size x dimension)",
            ["solver", "probes", "worst error", "ms a probe", "first call s"],
            list(_measure(atoms, y, SHAPES[shape].get("sigma", 0), flags)),
        )
        print(
            as_text(table, "random atoms" if "random" in shape else data.name),
            end="\n\n",
            flush=True,
        )


def problem(data: Dataset, settings: dict[str, Any], probes: int) -> tuple[np.ndarray, np.ndarray]:
    """The atoms and randomly drawn probes of the main experiment, with some settings changed."""
    if settings.get("random"):
        return _random_problem(settings["sigma"], probes)
    usual: dict[str, Any] = {"split": {}, "pca_dim": 200, "groups": "view"}
    settings = usual | settings
    gallery, y = reduced(split_dataset(data, **settings["split"]), settings["pca_dim"])
    atoms = np.asarray(group_atoms(jnp.asarray(gallery), settings["groups"]))
    return atoms, np.random.default_rng(0).permutation(y)[:probes]


def _random_problem(noise: float, probes: int) -> tuple[np.ndarray, np.ndarray]:
    """Five groups and noise. Random atoms are well conditioned, which suits the peers best."""
    random = np.random.default_rng(0)
    atoms = unit_length(jnp.asarray(random.normal(size=(1100, 4, 200))))
    chosen = np.asarray(atoms)[random.integers(1100, size=(probes, 5))]
    clean = unit_length(np.einsum("pgs,pgsd->pd", random.normal(size=(probes, 5, 4)), chosen))
    y = clean + noise * unit_length(jnp.asarray(random.normal(size=clean.shape)))
    return np.asarray(atoms), np.asarray(y)


def _measure(
    atoms: np.ndarray, y: np.ndarray, sigma: float, flags: argparse.Namespace
) -> Iterator[list[str]]:
    rows, known = atoms.astype(float), y[: flags.checked].astype(float)
    if not sigma:  # a bound holds in the features' own units
        basis, triangle = np.linalg.qr(rows.reshape(-1, atoms.shape[-1]))
        rows, known = basis.reshape(atoms.shape), np.linalg.solve(triangle.T, known.T).T
    lengths, cores = np.linalg.norm(known, axis=1), os.cpu_count() or 1
    asked = [peers.Target(t / n, sigma / n) for t, n in zip(known, lengths, strict=True)]
    with peers.workers(rows) as pool:
        targets, times = zip(*pool.map(peers.find_optimum, asked, chunksize=1), strict=True)
        yield _line("clarabel", len(targets), 0, np.mean(times) / cores)
        for name in (name for name in flags.peers if not (sigma and name == "paper_loop")):
            least = 0.0
            for label in (f"{name}, tuned for each probe", name):
                jobs = [(name, target, least) for target in targets]
                errors, seconds, efforts = np.transpose(pool.starmap(peers.cheapest_run, jobs, 1))
                yield _line(label, len(targets), errors.max(), seconds.mean() / cores)
                least = efforts.max()

    factorizing = time_call(lambda: factorize(atoms))
    yield _line("factorize, once", 1, 0, factorizing.warm, factorizing.cold)
    for solver in map(SOLVERS.__getitem__, flags.solvers):
        batch = len(y) if solver is solve else min(len(y), 256)
        for probes in dict.fromkeys((batch, len(targets), 1)):
            call = functools.partial(
                solver, factorizing.result, jnp.asarray(y[:probes]), sigma=sigma
            )
            solution, cold, warm = time_call(call, repeats=2)
            found = zip(targets, lengths, np.asarray(solution.coef), strict=False)
            errors = [peers.error(rows, target, coef / length) for target, length, coef in found]
            yield _line(solver.__name__, probes, np.max(errors), warm / probes, cold)


def _line(name: str, probes: int, error: float, seconds: float, cold: float = 0) -> list[str]:
    figures = f"{error:.1e}" if error else "", f"{1e3 * seconds:.4g}", f"{cold:.1f}" if cold else ""
    return [name, str(probes), *figures]
