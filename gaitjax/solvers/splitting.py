"""A stage of Peaceman-Rachford splitting: two matrix products and a shrinkage a step."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from gaitjax.linalg import matmul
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

_GAIN_GROWTH = 1.3  # at most, a step
_PRIMAL_SHARE = 0.44  # of the gain, as a power
_MOST_GAIN = 1000


class Stage(NamedTuple):
    steps: ArrayLike
    first_log_step: ArrayLike  # relative to the natural step size, |coef| / |dual|
    last_log_step: ArrayLike
    relaxation: ArrayLike
    forgetting: ArrayLike  # the dual's running mean spans 1 / forgetting of the stage
    gain_share: ArrayLike  # the share of the largest stable gain that is used
    moves_coef: ArrayLike


def run_stage(problem: Problem, iterate: Iterate, stage: Stage) -> Iterate:
    """Takes a stage's steps from a feasible point, then finds both bounds in full precision."""
    coef, dual, gain = _take_steps(problem, iterate, stage)

    def settled() -> Iterate:
        feasible = make_feasible(problem, coef)
        return iterate._replace(coef=feasible, upper=upper_bound(problem, feasible), gain=gain)

    iterate = jax.lax.cond(stage.moves_coef, settled, lambda: iterate)
    lower = jnp.fmax(iterate.lower, lower_bound(problem, dual, correlate(problem.basis, dual)))
    return iterate._replace(dual=dual, lower=lower)


def _take_steps(problem: Problem, iterate: Iterate, stage: Stage) -> tuple[Coef, Dual, PerProbe]:
    """Only changes pass through the products, so their rounding error shrinks as the steps do."""
    coef, dual = iterate.coef, iterate.dual
    dtype = coef.dtype
    rows, columns = problem.basis.quick_rows, problem.basis.quick_columns

    def times(matrix: Array, change: Array, like: Array) -> Array:
        flat = change.reshape(matrix.shape[1], -1)
        return jnp.dot(matrix, flat, preferred_element_type=dtype).reshape(like.shape)

    natural = _natural_step(problem, iterate)
    steps, first, last, relaxation, forgetting, gain_share = (
        jnp.asarray(field).astype(dtype) for field in stage[:-1]
    )

    def step(index: Array, state: tuple[Array, ...], smooth: bool) -> tuple[Array, ...]:
        coef, dual, mean, gain, correlation, residual, radius = state
        done = jnp.asarray(index).astype(dtype) / jnp.maximum(steps - 1, 1)
        size = natural * jnp.exp(first + (last - first) * done) * gain**_PRIMAL_SHARE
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
        stable = _stable_gain(change.astype(dtype), fitted)
        gain = jnp.maximum(jnp.minimum(gain_share * stable, _GAIN_GROWTH * gain), 1)
        ascent = (residual - 2 * fitted) * (gain / size)[None, None]
        mean += jnp.minimum(forgetting / steps, 1) * (dual + ascent - mean)
        ascent = (relax * ascent).astype(rows.dtype)
        return (
            coef + relax * change.astype(dtype),
            dual + ascent.astype(dtype),
            mean,
            gain,
            correlation + times(rows, ascent, coef),
            residual - relax * fitted,
            radius,
        )

    def loop(smooth: bool) -> tuple[Coef, Dual, PerProbe]:
        radius = jnp.sqrt(problem.eps[None] + squared_norms(coef))
        correlation, residual = correlate(problem.basis, dual), jnp.zeros_like(dual)
        state = (coef, dual, dual, iterate.gain, correlation, residual, radius)
        end = jax.lax.fori_loop(0, stage.steps, lambda i, s: step(i, s, smooth), state)
        return end[0], end[2], end[3]

    return jax.lax.cond((problem.eps > 0).any(), lambda: loop(True), lambda: loop(False))


def _stable_gain(change: Coef, fitted: Dual) -> PerProbe:
    """How far the product of the primal and the dual step may exceed its textbook limit.

    That limit assumes that `Q'` keeps a change's whole length. A change of a few groups keeps only
    a small part, so the steps can be longer by as much, and most of all in a large gallery.
    """
    lengths = squared_norms(change)
    total = matmul(jnp.ones(len(lengths), lengths.dtype), lengths)
    kept = jnp.sum(fitted**2, axis=(0, 1))
    return jnp.where(_MOST_GAIN * kept > total, total / kept, _MOST_GAIN)


def _natural_step(problem: Problem, iterate: Iterate) -> PerProbe:
    """The step size that balances the primal and the dual error."""
    ratio = jnp.sqrt(
        squared_norms(iterate.coef).sum(axis=0) / jnp.sum(iterate.dual**2, axis=(0, 1))
    )
    # The starting point says little, but the number of groups that share the target says enough.
    guess = jnp.sqrt(problem.eps + 1.7 / problem.basis.sharing)
    return jnp.where(iterate.steps > 1, ratio, guess)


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
