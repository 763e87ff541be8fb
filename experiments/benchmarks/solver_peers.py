"""Public solvers and the paper's loop, one probe at a time in single-threaded worker processes.

Each takes `rows` `[groups, size, rank]` and a `Target`, and returns coefficients `[groups, size]`.
Without a noise bound, the rows have orthonormal columns. Nothing here imports JAX.
"""

import contextlib
import logging
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from multiprocessing.pool import Pool
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

ACCURACY = 1e-3  # of the objective against Clarabel's, and of the constraint
_worker: dict[str, Any] = {}


class Target(NamedTuple):
    y: np.ndarray  # of length 1
    sigma: float
    optimum: float = 0
    penalty: float = 0  # of the group lasso that has the same solution


def clarabel(rows: np.ndarray, target: Target) -> np.ndarray:
    import cvxpy

    groups, size, rank = rows.shape
    coef = cvxpy.Variable((groups, size))
    missing = target.y - rows.reshape(-1, rank).T @ cvxpy.vec(coef, order="C")
    fits = cvxpy.norm(missing) <= target.sigma if target.sigma else missing == 0
    cvxpy.Problem(cvxpy.Minimize(cvxpy.sum(cvxpy.norm(coef, axis=1))), [fits]).solve("CLARABEL")
    return np.asarray(coef.value)


def spgl1(rows: np.ndarray, target: Target, patience: float) -> np.ndarray:
    """The products run in the precision of `rows`.

    Its objective is set by how long it waits before widening the norm ball, and under a
    noise bound by `opt_tol` too.
    """
    from scipy.sparse.linalg import LinearOperator
    from spgl1 import oneprojector, spgl1 as run

    groups, size, rank = rows.shape
    matrix = rows.reshape(-1, rank)

    def norms(x: np.ndarray) -> np.ndarray:
        return np.sqrt(np.einsum("gs,gs->g", *[x.reshape(groups, size)] * 2))

    def project(x: np.ndarray, _: Any, radius: float) -> np.ndarray:
        lengths = np.maximum(norms(x), 1e-300)
        return x * np.repeat(oneprojector(lengths, 1, radius) / lengths, size)

    operator = LinearOperator(
        matrix.T.shape,
        matvec=lambda x: (x.astype(rows.dtype) @ matrix).astype(float),
        rmatvec=lambda r: (matrix @ r.astype(rows.dtype)).astype(float),
        dtype=float,
    )
    grouped = {
        "project": project,
        "primal_norm": lambda x, _: norms(x).sum(),
        "dual_norm": lambda x, _: norms(x).max(),
    }
    settings = {
        "opt_tol": 1 / patience if target.sigma else ACCURACY,
        "dec_tol": 1 / patience,
        "iter_lim": 20_000,
    }
    coef = run(operator, target.y, sigma=target.sigma, **settings, **(grouped if size > 1 else {}))[
        0
    ]
    return coef.reshape(groups, size)


def spams(rows: np.ndarray, target: Target, steps: int) -> np.ndarray:
    """SPAMS has no equality constraint, so it solves a group lasso with a shrinking penalty."""
    from spams import fistaFlat

    groups, size, rank = rows.shape
    matrix, coef = rows.reshape(-1, rank).T, np.zeros((groups * size, 1), rows.dtype, order="F")
    last = target.penalty or 1e-5
    for penalty in last * (3.0 if target.sigma else 10.0) ** np.arange(3, -1, -1):
        coef = fistaFlat(
            np.asfortranarray(target.y[:, None], rows.dtype),
            matrix,
            coef,
            loss="square",
            regul="group-lasso-l2",
            size_group=size,
            lambda1=penalty,
            max_it=steps // 4,
            tol=1e-12,
            L0=float(_worker["largest_curvature"]),
            fixed_step=True,
            numThreads=1,
        )
    return coef.reshape(groups, size)


def adelie(rows: np.ndarray, target: Target, effort: float) -> np.ndarray:
    """Block coordinate descent down a path of penalties."""
    import adelie

    groups, size, rank = rows.shape
    last, first = target.penalty or 1e-5, np.linalg.norm(rows @ target.y, axis=1).max()
    path = np.geomspace(first, last, 2 + round(2 * np.log10(first / last))) / rank
    state = adelie.grpnet(
        rows.reshape(-1, rank).T,
        adelie.glm.gaussian(target.y),
        groups=np.arange(groups) * size,
        penalty=np.ones(groups),
        lmda_path=path,
        tol=1 / effort,
        max_iters=1_000_000,
        intercept=False,
        early_exit=False,
        progress_bar=False,
    )
    return state.betas[-1].toarray().reshape(groups, size)


def paper_loop(rows: np.ndarray, target: Target, steps: int) -> np.ndarray:
    """Equation (10) of Yin et al. in NumPy, with an eps too small to matter."""
    groups, size, rank = rows.shape
    matrix, radius = rows.reshape(-1, rank), np.ones(groups)
    for _ in range(steps):
        root = np.repeat(np.sqrt(radius), size)
        scaled = matrix * root[:, None]
        coef = (root * (scaled @ np.linalg.solve(scaled.T @ scaled, target.y))).reshape(
            groups, size
        )
        radius = np.sqrt(1e-12 + np.sum(coef**2, axis=1))
    return coef


class Peer(NamedTuple):
    solve: Callable[[np.ndarray, Target, Any], np.ndarray]
    precision: str
    efforts: tuple[float, ...]  # its accuracy settings, cheapest first


_PATIENCE = tuple(1e3 * 2.0**i for i in range(16))
PEERS = {
    "spgl1": Peer(spgl1, "float64", _PATIENCE),
    "spgl1_float32": Peer(spgl1, "float32", _PATIENCE),
    "spams": Peer(spams, "float32", tuple(round(80 * 1.3**i) for i in range(22))),
    "adelie": Peer(adelie, "float64", tuple(1e5 * 3.0**i for i in range(16))),
    "paper_loop": Peer(paper_loop, "float64", tuple(round(10 * 1.25**i) for i in range(20))),
}


def error(rows: np.ndarray, target: Target, coef: np.ndarray) -> float:
    """The worse of the objective's relative error and the constraint's."""
    objective = np.linalg.norm(coef, axis=1).sum() / target.optimum
    missing = np.linalg.norm(np.tensordot(coef, rows, 2) - target.y)
    return float(np.maximum(abs(objective - 1), missing - target.sigma))


@contextlib.contextmanager
def workers(rows: np.ndarray) -> Iterator[Pool]:
    """One process a core, each with one BLAS thread: the quickest way to run these peers."""
    with mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1"):
        pool = multiprocessing.get_context("spawn").Pool(os.cpu_count(), _receive, (rows,))
    with pool:
        yield pool


def _receive(rows: np.ndarray) -> None:
    logging.disable()  # spgl1 warns of every failed line search
    curvature = np.linalg.norm(rows.reshape(-1, rows.shape[-1]), 2) ** 2
    _worker.update(float64=rows, float32=rows.astype(np.float32), largest_curvature=curvature)


def find_optimum(target: Target) -> tuple[Target, float]:
    """The target with Clarabel's objective and penalty, and the seconds that those took."""
    started, rows = time.perf_counter(), _worker["float64"]
    coef = clarabel(rows, target)
    penalty = np.linalg.norm(rows @ (target.y - np.tensordot(coef, rows, 2)), axis=1).max()
    found = np.linalg.norm(coef, axis=1).sum(), float(penalty) if target.sigma else 0
    return Target(*target[:2], *found), time.perf_counter() - started


def cheapest_run(name: str, target: Target, least: float = 0) -> tuple[float, float, float]:
    """The error, seconds and effort of the first accurate setting that is at least `least`."""
    peer = PEERS[name]
    for effort in (effort for effort in peer.efforts if effort >= least):
        started = time.perf_counter()
        coef = peer.solve(_worker[peer.precision], target, effort)
        seconds = time.perf_counter() - started
        if (reached := error(_worker["float64"], target, coef)) <= ACCURACY:
            break
    return reached, seconds, effort
