"""The paper's method: alternate between group weights and a weighted least-norm solution."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gaitjax.linalg import einsum, matmul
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
_OVERSHOOT = 0.375  # of the momentum; from about 0.7 the steps oscillate
_GRAMS_FROM_PROBES = 6
_MOST_GRAM_BYTES = 400_000_000

Grams = Float[Array, "groups triangle"] | None


@functools.cache  # the same object each time, so that jit finds its compiled code
def half_quadratic(momentum: float) -> Algorithm:
    return Algorithm(
        functools.partial(_run_round, momentum=momentum), slots=2, prepare=_group_grams
    )


def _run_round(
    problem: Problem,
    iterate: Iterate,
    round_: Int[Array, ""],
    stop: Stopping,
    grams: Grams,
    momentum: float,
) -> Iterate:
    groups = problem.basis.grouped.shape[1]
    rounding = jnp.finfo(iterate.coef.dtype).eps
    # A weight of zero would stay zero. This floor costs the objective a fraction of `tol`.
    least = 0.3 * jnp.maximum(stop.tol, 300 * rounding) * iterate.lower / groups
    eps = jnp.maximum(problem.eps, least**2)[None]

    def step(_: Array, iterate: Iterate) -> Iterate:
        aim = jnp.log(eps + squared_norms(iterate.coef)) / 2
        used, last_aim = iterate.memory
        upper = upper_bound(problem, iterate.coef)
        # Momentum pauses after a step uphill, so the paper's descent step has the last word.
        descending = (iterate.steps > 1) & (upper <= iterate.upper)
        inertia = jnp.where(descending, momentum, 0).astype(aim.dtype)[None]
        aim += _OVERSHOOT * inertia * (aim - used)
        used = jnp.maximum(aim + inertia * (aim - last_aim), jnp.log(eps) / 2)
        radius = jnp.exp(used)
        dual = _weighted_multipliers(problem, radius, grams)  # equation (9)
        coef = spread(radius) * correlate(problem.basis, dual)  # equation (10)
        solved = jnp.isfinite(dual).all(axis=(0, 1), keepdims=True)
        return iterate._replace(
            coef=jnp.where(solved[None], coef, iterate.coef),
            dual=jnp.where(solved, dual, iterate.dual),
            upper=upper,
            steps=iterate.steps + 1,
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
    return unless_finished(stop, iterate, run_stage(problem, moved, CERTIFY))


def _group_grams(problem: Problem) -> tuple[Grams]:
    """The lower triangle of each `Q_g' Q_g`, where there are enough probes to repay it."""
    basis = problem.basis.grouped
    row, column = np.tril_indices(basis.shape[-1])
    needed = basis.shape[1] * len(row) * basis.dtype.itemsize
    if problem.target.shape[-1] < _GRAMS_FROM_PROBES or needed > _MOST_GRAM_BYTES:
        return (None,)
    return (jax.lax.map(lambda q: matmul(q.T, q)[row, column], basis.swapaxes(0, 1)),)


def _weighted_multipliers(problem: Problem, radius: PerGroup, grams: Grams) -> Dual:
    """`(X P^-1 X')^-1 y` for each probe, where `P^-1` holds each group's radius."""
    basis = problem.basis.grouped
    rank = basis.shape[-1]
    place = np.zeros((rank, rank), np.int32)
    place[np.tril_indices(rank)] = np.arange(rank * (rank + 1) // 2)
    unspanned = (~problem.basis.spanned).astype(basis.dtype)

    def solve_one(inputs: tuple[Array, Array]) -> Array:
        weights, target = inputs
        if grams is None:
            normal = einsum("sgi,sgj->ij", basis * weights[None, :, None], basis)
        else:
            normal = weights.at[place].get(mode="promise_in_bounds")
        lower = jax.lax.linalg.cholesky(normal + jnp.diag(unspanned), symmetrize_input=False)
        return jax.scipy.linalg.cho_solve((lower, True), target)

    # With stored Grams, every probe's matrix comes from one large product.
    weights = radius.T if grams is None else matmul(radius.T, grams)
    duals = jax.lax.map(solve_one, (weights, jnp.moveaxis(problem.target, -1, 0)))
    return jnp.moveaxis(duals, 0, -1)
