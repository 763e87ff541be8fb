"""A stage of Peaceman-Rachford splitting: two matrix products and a shrinkage a step."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from gaitjax.linalg import matmul
from gaitjax.solvers.noise import dual_length, held, overshoot
from gaitjax.solvers.problem import (
    Basis,
    Coef,
    Dual,
    Iterate,
    PerGroup,
    PerProbe,
    Problem,
    combine,
    correlate,
    lower_bound,
    make_feasible,
    spread,
    squared_norms,
    upper_bound,
)

_GAIN_GROWTH = 1.15  # at most, a step
_PRIMAL_SHARE = 0.44  # of the gain, as a power
_MOST_GAIN = 1000
_BOUND_CAUTION = 2.3  # on the gain that a noise bound allows


class Stage(NamedTuple):
    steps: ArrayLike
    first_log_step: ArrayLike  # relative to the natural step size, |coef| / |dual|
    last_log_step: ArrayLike
    relaxation: ArrayLike
    forgetting: ArrayLike  # the dual's running mean spans 1 / forgetting of the stage
    gain_share: ArrayLike  # the share of the largest stable gain that is used
    foresight: ArrayLike  # how far the dual's step looks ahead; 2 is the plain method
    momentum: ArrayLike  # of the dual
    moves_coef: ArrayLike


def run_stage(problem: Problem, iterate: Iterate, stage: Stage) -> Iterate:
    """Takes a stage's steps from a feasible point, then finds both bounds in full precision."""
    return certify(problem, iterate, take_steps(problem, iterate, stage), stage.moves_coef)


def certify(problem: Problem, iterate: Iterate, moved: Iterate, moves_coef: ArrayLike) -> Iterate:
    def settled() -> Iterate:
        feasible = make_feasible(problem, moved.coef)
        return iterate._replace(
            coef=feasible, upper=upper_bound(problem, feasible), gain=moved.gain
        )

    iterate = jax.lax.cond(moves_coef, settled, lambda: iterate)
    lower = lower_bound(problem, moved.dual, correlate(problem.basis, moved.dual))
    informed = jnp.ones_like(iterate.informed)
    return iterate._replace(
        dual=moved.dual, lower=jnp.fmax(iterate.lower, lower), informed=informed
    )


class _State(NamedTuple):
    coef: Coef
    dual: Dual
    mean_dual: Dual
    gain: PerProbe
    correlation: Coef  # Q dual
    residual: Dual  # c - Q' coef
    ascent: Dual  # the dual's last step
    radius: PerGroup  # of the smoothed norm
    multiplier: PerProbe  # of the noise bound, times the dual's step size


def take_steps(
    problem: Problem, iterate: Iterate, stage: Stage, whole_likeness: PerProbe | None = None
) -> Iterate:
    """Only changes pass through the products, so their rounding error shrinks as the steps do.

    For a working set, which is neither feasible nor smooth, give the `likeness` of all groups.
    """
    basis, noise, dtype = problem.basis, problem.noise, iterate.coef.dtype
    quick = basis.quick_rows.dtype

    def times(matrix: Array, change: Array, like: Array) -> Array:
        flat = change.reshape(matrix.shape[1], -1)
        return jnp.dot(matrix, flat, preferred_element_type=dtype).reshape(like.shape)

    correlation = correlate(basis, iterate.dual)
    whole = whole_likeness is None
    alike = likeness(correlation) if whole_likeness is None else whole_likeness
    natural = _natural_step(problem, iterate, alike)
    steps, first, last, relaxation, forgetting, gain_share, foresight, momentum = (
        jnp.asarray(field).astype(dtype) for field in stage[:-1]
    )

    def step(index: Array, now: _State, smooth: bool) -> _State:
        done = jnp.asarray(index).astype(dtype) / jnp.maximum(steps - 1, 1)
        size = natural * jnp.exp(first + (last - first) * done) * now.gain**_PRIMAL_SHARE
        sizes, radius, multiplier = basis.metric * size[None], now.radius, now.multiplier
        # The last step is not relaxed, so that it ends on the sparse point itself.
        relax = jnp.where(index == stage.steps - 1, 1, relaxation)
        point = now.coef + spread(sizes) * now.correlation
        if smooth:
            radius = _refine_radius(radius, squared_norms(point), sizes, problem.eps)
            kept = radius / (radius + sizes)
        else:
            kept = jnp.maximum(1 - sizes * jax.lax.rsqrt(squared_norms(point)), 0)
        change = (spread(kept) * point - now.coef).astype(quick)
        fitted = times(basis.quick_columns, change, now.dual)
        felt = jnp.sum(fitted**2, axis=(0, 1))
        if noise:
            firmness = held(noise, multiplier * size / now.gain)
            felt = jnp.minimum(
                felt, _BOUND_CAUTION * _felt_within_bound(firmness, now.dual, fitted)
            )
        stable = _stable_gain(basis, change.astype(dtype), felt)
        gain = jnp.maximum(jnp.minimum(gain_share * stable, _GAIN_GROWTH * now.gain), 1)
        rate, missing = gain / size, now.residual - foresight * fitted
        if noise:
            ahead = now.dual / rate[None, None]
            missing, multiplier = overshoot(noise, ahead + missing, multiplier / rate)
            missing, multiplier = missing - ahead, multiplier * rate
        ascent = missing * rate[None, None] + momentum * now.ascent
        mean = now.mean_dual + jnp.minimum(forgetting / steps, 1) * (
            now.dual + ascent - now.mean_dual
        )
        rounded = (relax * ascent).astype(quick)
        return _State(
            now.coef + relax * change.astype(dtype),
            now.dual + rounded.astype(dtype),
            mean,
            gain,
            now.correlation + times(basis.quick_rows, rounded, now.coef),
            now.residual - relax * fitted,
            ascent,
            radius,
            multiplier,
        )

    coef, dual, still = iterate.coef, iterate.dual, jnp.zeros_like(iterate.dual)
    residual, multiplier = still, jnp.zeros_like(natural)
    if noise or not whole:
        residual = problem.target - combine(basis, coef)
    if noise:
        multiplier = dual_length(noise, dual) / jnp.where(noise.inner > 0, noise.inner, 1)
    radius = jnp.sqrt(problem.eps + squared_norms(coef))
    start = _State(coef, dual, dual, iterate.gain, correlation, residual, still, radius, multiplier)

    def loop(smooth: bool) -> Iterate:
        end = jax.lax.fori_loop(0, stage.steps, lambda i, s: step(i, s, smooth), start)
        return iterate._replace(coef=end.coef, dual=end.mean_dual, gain=end.gain)

    if not whole:
        return loop(False)
    return jax.lax.cond((problem.eps > 0).any(), lambda: loop(True), lambda: loop(False))


def _stable_gain(basis: Basis, change: Coef, felt: PerProbe) -> PerProbe:
    """How far the product of the primal and the dual step may exceed its textbook limit.

    That limit assumes that `Q'` keeps a change's whole length. A change of a few groups keeps only
    a small part, so the steps can be longer by as much, and most of all in a large gallery.
    """
    total = matmul(1 / basis.metric[:, 0], squared_norms(change))
    return jnp.where(_MOST_GAIN * felt > total, total / felt, _MOST_GAIN)


def _felt_within_bound(firmness: Array, dual: Dual, fitted: Dual) -> PerProbe:
    """A noise bound gives way to a change, except across its surface, where `dual` points."""
    across = jnp.sum((1 - firmness) * dual * fitted, axis=(0, 1)) ** 2
    across /= jnp.sum((1 - firmness) * dual**2, axis=(0, 1))
    return jnp.sum(firmness * fitted**2, axis=(0, 1)) + jnp.nan_to_num(across)


def likeness(correlation: Coef) -> PerProbe:
    """From 1 up. Under a loose bound on noise, all groups correlate with the dual alike."""
    norms = jnp.sqrt(squared_norms(correlation))
    mean = jnp.mean(norms, axis=0, where=norms > 0)
    return jnp.clip(0.5 * mean / jnp.std(norms, axis=0, where=norms > 0), 1, 30)


def _natural_step(problem: Problem, iterate: Iterate, alike: PerProbe) -> PerProbe:
    """The step size that balances the primal and the dual error."""
    primal = matmul(1 / problem.basis.metric[:, 0], squared_norms(iterate.coef))
    ratio = jnp.sqrt(primal / jnp.sum(iterate.dual**2, axis=(0, 1)))
    # The starting point says little, but the number of groups that share the target says enough.
    guess = jnp.sqrt(problem.eps.mean(axis=0) + 1.7 * primal / problem.basis.sharing)
    if problem.noise:
        # Only the groups' differences are in error, and a short start's few groups have far to go.
        ratio, guess = 0.5 * ratio * alike**1.7, guess * alike * primal**-0.4
    return jnp.where(iterate.informed, ratio, guess)


def _refine_radius(
    radius: PerGroup,
    squared: PerGroup,
    size: PerGroup,
    eps: PerGroup,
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
