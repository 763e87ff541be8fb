"""A block of probes in the solvers' own coordinates, and the bounds that certify a solution.

With `Q` the dictionary's basis, `c` the whitened probe and `b` the coefficients times their
weights, the problem and its dual are

    minimise  sum_g sqrt(eps_g + |b_g|^2)                         subject to  Q' b = c
    maximise  c . dual + sum_g sqrt(eps_g (1 - |Q_g dual|^2))     subject to  |Q_g dual| <= 1

A noise bound lets `c - Q' b` lie in an ellipsoid, and takes what this can gain off the dual.
Probes lie along the last axis, so every step is two matrix products and contiguous arithmetic.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from gaitjax.linalg import matmul
from gaitjax.solvers.hardware import has_fast_bfloat16
from gaitjax.solvers.noise import Noise, dual_length, excess

Coef = Float[Array, "size groups cameras probes"]
Dual = Float[Array, "rank cameras probes"]
PerGroup = Float[Array, "groups probes"]
PerProbe = Float[Array, " probes"]

_MOST_TERMS_UNROLLED = 64
# Below these sizes matrix products are too cheap for bfloat16 to pay.
_BFLOAT16_FROM_ENTRIES = 100_000
_BFLOAT16_FROM_TARGETS = 16


class Basis(NamedTuple):
    """`Q`, in each layout and precision that the steps use."""

    grouped: Float[Array, "size groups rank"]
    columns: Float[Array, "rank atoms"]
    quick_rows: Float[Array, "atoms rank"]
    quick_columns: Float[Array, "rank atoms"]
    spanned: Bool[Array, " rank"]
    sharing: Float[Array, ""]  # about how many groups a solution uses
    metric: Float[Array, "groups 1"]  # each group's share of a step


def lay_out(
    grouped: Float[Array, "size groups rank"], metric: Float[Array, " groups"], targets: int
) -> Basis:
    rows = grouped.reshape(-1, grouped.shape[-1])
    large = rows.size >= _BFLOAT16_FROM_ENTRIES and targets >= _BFLOAT16_FROM_TARGETS
    quick = (
        jnp.bfloat16 if large and rows.dtype == jnp.float32 and has_fast_bfloat16() else rows.dtype
    )
    spanned = (rows != 0).any(axis=0)
    sharing = jnp.minimum((grouped != 0).any(axis=(0, 2)).sum(), spanned.sum()).astype(rows.dtype)
    layouts = grouped, rows.T, rows.astype(quick), rows.T.astype(quick)
    basis = Basis(*layouts, spanned, sharing, metric[:, None])
    return jax.lax.optimization_barrier(basis)  # or XLA would transpose again at every step


class Problem(NamedTuple):
    basis: Basis
    target: Dual  # of length 1
    eps: PerGroup
    noise: Noise | None

    def of_probes(self, rows: Int[Array, " probes"]) -> "Problem":
        noise = self.noise and Noise(self.noise.stretch, *(x[rows] for x in self.noise[1:]))
        return Problem(self.basis, self.target[..., rows], self.eps[:, rows], noise)


class Iterate(NamedTuple):
    """A feasible point and a dual point, with bounds on the optimum less its constant part."""

    coef: Coef
    dual: Dual
    upper: PerProbe
    lower: PerProbe
    steps: Int[Array, " probes"]
    informed: Bool[Array, " probes"]  # false while it is the least-squares guess
    gain: PerProbe  # of the splitting's steps
    memory: Float[Array, "slots groups probes"]  # what a method carries from round to round


def combine(basis: Basis, coef: Coef) -> Dual:
    """`Q' coef`."""
    product = matmul(basis.columns, coef.reshape(basis.columns.shape[1], -1))
    return product.reshape(-1, *coef.shape[2:])


def correlate(basis: Basis, dual: Dual) -> Coef:
    """`Q dual`."""
    product = matmul(basis.grouped.reshape(-1, len(dual)), dual.reshape(len(dual), -1))
    return product.reshape(*basis.grouped.shape[:2], *dual.shape[1:])


def squared_norms(coef: Coef) -> PerGroup:
    size, _, cameras, _ = coef.shape
    if size * cameras > _MOST_TERMS_UNROLLED:
        return jnp.sum(coef * coef, axis=(0, 2))
    # XLA fuses a written-out sum with its neighbours; a reduction makes a step 2.5 times slower.
    first, *rest = (coef[i, :, j] ** 2 for i in range(size) for j in range(cameras))
    return sum(rest, first)


def spread(values: PerGroup) -> Float[Array, "1 groups 1 probes"]:
    """Shapes one value a group to multiply coefficients."""
    return values[None, :, None]


def make_feasible(problem: Problem, coef: Coef) -> Coef:
    """The nearest point that meets the constraint."""
    missing = problem.target - combine(problem.basis, coef)
    if problem.noise:
        missing = excess(problem.noise, missing)
    return coef + spread(problem.basis.metric) * correlate(problem.basis, missing)


def upper_bound(problem: Problem, coef: Coef) -> PerProbe:
    """The objective less its constant part, in a form that does not cancel when eps is large."""
    squared, eps = squared_norms(coef), problem.eps
    terms = squared / (jnp.sqrt(eps + squared) + jnp.sqrt(eps))
    return jnp.sum(jnp.where(squared == 0, 0, terms), axis=0)


def lower_bound(problem: Problem, dual: Dual, correlation: Coef) -> PerProbe:
    """The dual objective less the same constant, after scaling `dual` to be feasible."""
    squared = squared_norms(correlation)
    largest = squared.max(axis=0)
    scale = jnp.where(problem.eps[0] > 0, jnp.maximum(largest, 1), largest)
    squared = jnp.minimum(squared / scale[None], 1)
    penalty = jnp.sum(jnp.sqrt(problem.eps) * squared / (1 + jnp.sqrt(1 - squared)), axis=0)
    gain = jnp.sum(problem.target * dual, axis=(0, 1))
    if problem.noise:
        gain -= problem.noise.outer * dual_length(problem.noise, dual)
    return jnp.fmax(gain / jnp.sqrt(scale) - penalty, 0)


def relative_gap(iterate: Iterate) -> PerProbe:
    """Bounds `(objective - optimum) / (optimum - constant)`, with a margin for rounding."""
    gap = jnp.abs(iterate.upper - iterate.lower) / iterate.lower
    return jnp.where(iterate.upper == 0, 0, gap + 4 * jnp.finfo(gap.dtype).eps)


def first_iterate(problem: Problem, slots: int, start: tuple[Coef, Dual] | None) -> Iterate:
    """From the feasible point nearest to `start`, or to zero."""
    dual, groups, probes = problem.target, *problem.eps.shape
    if problem.noise:
        dual = excess(problem.noise, dual)
    correlation = correlate(problem.basis, dual)
    coef = spread(problem.basis.metric) * correlation
    length = jnp.sqrt((problem.eps + squared_norms(correlation)).max(axis=0))[None, None]
    length = jnp.where(length > 0, length, 1)
    dual, correlation = dual / length, correlation / length[None]
    upper, warm = upper_bound(problem, coef), jnp.zeros(probes, bool)
    lower = lower_bound(problem, dual, correlation)
    if start:
        near, seen = make_feasible(problem, start[0]), correlate(problem.basis, start[1])
        bounds = upper_bound(problem, near), lower_bound(problem, start[1], seen)
        largest = jnp.sqrt(jnp.maximum(squared_norms(seen).max(axis=0), 1))
        warm = (bounds[0] < 2 * upper) & (bounds[1] > lower / 2)  # or else it is no help
        coef = jnp.where(warm[None, None, None], near, coef)
        dual = jnp.where(warm[None, None], start[1] / largest[None, None], dual)
        upper, lower = jnp.where(warm, bounds[0], upper), jnp.where(warm, bounds[1], lower)
    return Iterate(
        coef,
        dual,
        upper,
        lower,
        jnp.zeros(probes, jnp.int32),
        warm,
        jnp.ones(probes, coef.dtype),
        jnp.zeros((slots, groups, probes), coef.dtype),
    )
