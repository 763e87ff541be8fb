"""The paper's method: alternate between group weights and a weighted least-norm solution."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gaitjax.linalg import cholesky_solve, einsum, matmul, solve_lower
from gaitjax.solvers.noise import dual_length
from gaitjax.solvers.problem import (
    Dual,
    Iterate,
    PerGroup,
    Problem,
    correlate,
    lower_bound,
    make_feasible,
    spread,
    squared_norms,
    upper_bound,
)
from gaitjax.solvers.rounds import Algorithm, Stopping, unless_finished
from gaitjax.solvers.schedule import CERTIFY
from gaitjax.solvers.splitting import run_stage

_FIRST_ROUND_STEPS = 16
_LATER_ROUND_STEPS = 4
_UNGROUPED_DUAL_STEPS = 120  # the smaller the groups, the further the multipliers lag
_OVERSHOOT = 0.375  # of the momentum; from about 0.7 the steps oscillate
_RIDGE_STEPS = 3
_GRAMS_FROM_PROBES = 6
_MOST_GRAM_BYTES = 400_000_000

Grams = Float[Array, "groups triangle"] | None


@functools.cache  # the same object each time, so that jit finds its compiled code
def half_quadratic(momentum: float) -> Algorithm:
    return Algorithm(
        functools.partial(_run_round, momentum=momentum),
        slots=2,
        prepare=_group_grams,
        first_warm_round=1,
    )


def _run_round(
    problem: Problem,
    iterate: Iterate,
    round_: Int[Array, ""],
    stop: Stopping,
    grams: Grams,
    momentum: float,
) -> Iterate:
    size, groups, _ = problem.basis.grouped.shape
    rounding = jnp.finfo(iterate.coef.dtype).eps
    # A weight of zero would stay zero. This floor costs the objective a fraction of `tol`.
    least = 0.3 * jnp.maximum(stop.tol, 300 * rounding) * iterate.lower / groups
    eps = jnp.maximum(problem.eps, least[None] ** 2)

    def step(_: Array, iterate: Iterate) -> Iterate:
        aim = jnp.log(eps + squared_norms(iterate.coef)) / 2
        aim = jnp.where(iterate.informed[None], aim, 0)  # the paper starts from equal weights
        used, last_aim = iterate.memory
        upper = upper_bound(problem, iterate.coef)
        # Momentum pauses after a step uphill, so the paper's descent step has the last word.
        descending = (iterate.steps > 1) & (upper <= iterate.upper)
        inertia = jnp.where(descending, momentum, 0).astype(aim.dtype)[None]
        aim += _OVERSHOOT * inertia * (aim - used)
        used = jnp.maximum(aim + inertia * (aim - last_aim), jnp.log(eps) / 2)
        radius = jnp.exp(used)
        dual = _weighted_multipliers(problem, radius, iterate.dual, grams)  # equation (9)
        coef = spread(radius) * correlate(problem.basis, dual)  # equation (10)
        solved = jnp.isfinite(dual).all(axis=(0, 1), keepdims=True)
        return iterate._replace(
            coef=jnp.where(solved[None], coef, iterate.coef),
            dual=jnp.where(solved, dual, iterate.dual),
            upper=upper,
            steps=iterate.steps + 1,
            informed=jnp.ones_like(iterate.informed),
            memory=jnp.stack([used, aim]),
        )

    steps = jnp.where(round_ == 0, _FIRST_ROUND_STEPS, _LATER_ROUND_STEPS)
    moved = jax.lax.fori_loop(0, jnp.minimum(steps, stop.steps_left(iterate)), step, iterate)
    coef = make_feasible(problem, moved.coef)
    lower = lower_bound(problem, moved.dual, correlate(problem.basis, moved.dual))
    moved = moved._replace(
        coef=coef, upper=upper_bound(problem, coef), lower=jnp.fmax(iterate.lower, lower)
    )
    # The multipliers' bound lags the coefficients. Tightening it leaves them as they are.
    certify = CERTIFY._replace(steps=jnp.maximum(_UNGROUPED_DUAL_STEPS // size, CERTIFY.steps))
    return unless_finished(stop, iterate, run_stage(problem, moved, certify))


def _group_grams(problem: Problem) -> tuple[Grams]:
    """The lower triangle of each `Q_g' Q_g`, where there are enough probes to repay it."""
    basis = problem.basis.grouped
    row, column = np.tril_indices(basis.shape[-1])
    needed = basis.shape[1] * len(row) * basis.dtype.itemsize
    if problem.target.shape[-1] < _GRAMS_FROM_PROBES or needed > _MOST_GRAM_BYTES:
        return (None,)
    return (jax.lax.map(lambda q: matmul(q.T, q)[row, column], basis.swapaxes(0, 1)),)


def _weighted_multipliers(problem: Problem, radius: PerGroup, last: Dual, grams: Grams) -> Dual:
    """`(X P^-1 X')^-1 y` for each probe, where `P^-1` holds each group's radius."""
    basis, noise = problem.basis.grouped, problem.noise
    rank = basis.shape[-1]
    place = np.zeros((rank, rank), np.int32)
    place[np.tril_indices(rank)] = np.arange(rank * (rank + 1) // 2)
    unspanned = (~problem.basis.spanned).astype(basis.dtype)

    def solve_one(inputs: tuple[Any, ...]) -> Array:
        weights, target, bound = inputs
        if grams is None:
            normal = einsum("sgi,sgj->ij", basis * weights[None, :, None], basis)
        else:
            normal = weights.at[place].get(mode="promise_in_bounds")
        normal += jnp.diag(unspanned)
        if noise:
            return _within_bound(normal, target, noise.stretch[:, 0], *bound)
        return cholesky_solve(_root(normal), target)

    # With stored Grams, every probe's matrix comes from one large product.
    weights = radius.T if grams is None else matmul(radius.T, grams)
    bounds = noise and (noise.inner, noise.inner / dual_length(noise, last))
    duals = jax.lax.map(solve_one, (weights, jnp.moveaxis(problem.target, -1, 0), bounds))
    return jnp.moveaxis(duals, 0, -1)


def _within_bound(
    normal: Array, target: Array, stretch: Array, bound: Array, ridge: Array
) -> Array:
    """Adds the ridge that leaves a residual of `bound`, by Newton's method from the last one."""

    def improve(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        ridge = state[0]
        lower = _root(normal + jnp.diag(ridge / stretch[:, 0] ** 2))
        dual = cholesky_solve(lower, target)
        length = jnp.linalg.norm(dual / stretch)
        slope = 1 - ridge * jnp.sum(solve_lower(lower, dual / stretch**2 / length) ** 2)
        factor = 1 + (ridge * length / bound - 1) / jnp.maximum(slope, 1e-3)
        return jnp.where(bound > 0, ridge / jnp.maximum(factor, 0.1), 0), dual

    return jax.lax.fori_loop(0, _RIDGE_STEPS, improve, (ridge, target))[1]


def _root(normal: Array) -> Array:
    return jax.lax.linalg.cholesky(normal, symmetrize_input=False)
