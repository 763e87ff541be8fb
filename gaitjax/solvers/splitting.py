"""The default method: Peaceman-Rachford splitting whose step size sweeps down and then up.

At a fixed step size the two bounds close slowly, because each is spoilt to first order by a small
violation of its constraints. A small step removes the primal violation and a large one the dual's,
so each round has three stages: approach the optimum, settle the coefficients, and certify them.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from gaitjax.solvers.problem import (
    Coef,
    Dual,
    Iterate,
    PerGroup,
    PerProbe,
    Problem,
    correlate,
    lower_bound,
    make_feasible,
    spread,
    squared_norms,
    upper_bound,
)
from gaitjax.solvers.rounds import Method, Stopping, unless_finished

# Below these sizes matrix products are too cheap for bfloat16 to pay.
_BFLOAT16_FROM_ENTRIES = 100_000
_BFLOAT16_FROM_COLUMNS = 16


class Stage(NamedTuple):
    steps: ArrayLike
    first_log_step: ArrayLike  # relative to the natural step size, |coef| / |dual|
    last_log_step: ArrayLike
    relaxation: ArrayLike
    forgetting: ArrayLike  # the dual's running mean spans 1 / forgetting of the stage
    moves_coef: ArrayLike


APPROACH = Stage(44, 0.5, -0.6, 2.0, 6.0, True)
SETTLE = Stage(24, 0.3, -6.0, 1.86, 0.3, True)
CERTIFY = Stage(14, 3.2, 8.4, 2.0, 5.0, False)
LATER = (0.3, 1.5, 12.0)


def advance(problem: Problem, iterate: Iterate, round_: Int[Array, ""], stop: Stopping) -> Iterate:
    stages = jax.tree.map(lambda *fields: jnp.array(fields), APPROACH, SETTLE, CERTIFY)
    # Most probes that miss after one round are close; those that keep missing need long rounds.
    growth = LATER[0] * LATER[1] ** (round_.astype(jnp.float32) - 1)
    stretch = jnp.where(round_ == 0, 1, jnp.minimum(growth, LATER[2]))
    steps = jnp.maximum((stretch * stages.steps.astype(jnp.float32)).astype(jnp.int32), 10)
    stages = stages._replace(steps=steps)

    def next_stage(state: tuple[Iterate, Array]) -> tuple[Iterate, Array]:
        iterate, index = state
        stage = jax.tree.map(lambda field: field[index], stages)
        stage = stage._replace(steps=jnp.minimum(stage.steps, stop.steps_left(iterate)))
        moved = run_stage(problem, iterate, stage)
        moved = moved._replace(steps=moved.steps + stage.steps)
        return unless_finished(stop, iterate, moved), index + 1

    def going(state: tuple[Iterate, Array]) -> Array:
        return (state[1] < len(steps)) & ~stop.finished(state[0]).all()

    return jax.lax.while_loop(going, next_stage, (iterate, jnp.array(0)))[0]


SPLITTING = Method(advance, slots=0)


def run_stage(problem: Problem, iterate: Iterate, stage: Stage) -> Iterate:
    """Takes a stage's steps from a feasible point, then finds both bounds in full precision."""
    coef, dual = _take_steps(problem, iterate, stage)

    def settled() -> tuple[Coef, PerProbe]:
        feasible = make_feasible(problem, coef)
        return feasible, upper_bound(problem, feasible)

    coef, upper = jax.lax.cond(stage.moves_coef, settled, lambda: (iterate.coef, iterate.upper))
    lower = jnp.fmax(iterate.lower, lower_bound(problem, dual, correlate(problem.basis, dual)))
    return iterate._replace(coef=coef, dual=dual, upper=upper, lower=lower)


def _take_steps(problem: Problem, iterate: Iterate, stage: Stage) -> tuple[Coef, Dual]:
    """Only changes pass through the products, so their rounding error shrinks as the steps do."""
    coef, dual = iterate.coef, iterate.dual
    dtype = coef.dtype
    rows = problem.basis.reshape(-1, len(dual))
    large = rows.size >= _BFLOAT16_FROM_ENTRIES and dual[0].size >= _BFLOAT16_FROM_COLUMNS
    rows = rows.astype(jnp.bfloat16 if large and dtype == jnp.float32 else dtype)
    columns = jax.lax.optimization_barrier(rows.T)  # transposed once, not at every step

    def times(matrix: Array, change: Array, like: Array) -> Array:
        flat = change.reshape(matrix.shape[1], -1)
        return jnp.dot(matrix, flat, preferred_element_type=dtype).reshape(like.shape)

    natural = _natural_step(problem, iterate)
    steps, first, last, relaxation, forgetting = (jnp.asarray(f).astype(dtype) for f in stage[:5])

    def step(index: Array, state: tuple[Array, ...], smooth: bool) -> tuple[Array, ...]:
        coef, correlation, residual, dual, mean, radius = state
        done = jnp.asarray(index).astype(dtype) / jnp.maximum(steps - 1, 1)
        size = natural * jnp.exp(first + (last - first) * done)
        # The last step is not relaxed, so that it ends on the sparse point itself.
        relax = jnp.where(index == stage.steps - 1, 1, relaxation)
        point = coef + size[None, None, None] * correlation
        if smooth:
            radius = _refine_radius(radius, squared_norms(point), size[None], problem.eps[None])
            kept = radius / (radius + size[None])
        else:
            kept = jnp.maximum(1 - size[None] * jax.lax.rsqrt(squared_norms(point)), 0)
        change = (spread(kept) * point - coef).astype(rows.dtype)
        fitted = times(columns, change, dual)
        ascent = (residual - 2 * fitted) / size[None, None]
        mean += jnp.minimum(forgetting / steps, 1) * (dual + ascent - mean)
        ascent = (relax * ascent).astype(rows.dtype)
        return (
            coef + relax * change.astype(dtype),
            correlation + times(rows, ascent, coef),
            residual - relax * fitted,
            dual + ascent.astype(dtype),
            mean,
            radius,
        )

    def loop(smooth: bool) -> tuple[Coef, Dual]:
        radius = jnp.sqrt(problem.eps[None] + squared_norms(coef))
        state = (coef, correlate(problem.basis, dual), jnp.zeros_like(dual), dual, dual, radius)
        end = jax.lax.fori_loop(0, stage.steps, lambda i, s: step(i, s, smooth), state)
        return end[0], end[4]

    return jax.lax.cond((problem.eps > 0).any(), lambda: loop(True), lambda: loop(False))


def _natural_step(problem: Problem, iterate: Iterate) -> PerProbe:
    """The step size that balances the primal and the dual error."""
    ratio = jnp.sqrt(
        squared_norms(iterate.coef).sum(axis=0) / jnp.sum(iterate.dual**2, axis=(0, 1))
    )
    # The starting point says little. About min(groups, rank) groups will share a unit target.
    weight = jnp.sum(problem.basis**2, axis=(0, 2))
    sharing = jnp.minimum(jnp.count_nonzero(weight).astype(weight.dtype), weight.sum())
    return jnp.where(iterate.steps > 1, ratio, jnp.sqrt(problem.eps + 1.7 / sharing))


def _refine_radius(
    radius: PerGroup,
    squared: PerGroup,
    size: Float[Array, "1 probes"],
    eps: Float[Array, "1 probes"],
) -> PerGroup:
    """One Newton step toward the root `r` of `eps / r^2 + squared / (r + size)^2 = 1`.

    The proximal point of `sqrt(eps + |b|^2)` is `point * r / (r + size)`. The root moves little
    between steps, so one correction a step keeps up with it.
    """
    least = jnp.maximum(jnp.sqrt(eps), jnp.sqrt(squared) - size)
    radius = jnp.maximum(radius, least)
    near, far = 1 / radius, 1 / (radius + size)
    smoothing, data = eps * near * near, squared * far * far
    total = smoothing + data
    radius += total * (jnp.sqrt(total) - 1) / (smoothing * near + data * far)
    return jnp.where(eps > 0, jnp.maximum(radius, least), least)
