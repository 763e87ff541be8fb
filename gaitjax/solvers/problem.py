"""A block of probes in the solvers' own coordinates, and the bounds that certify a solution.

With `Q` the dictionary's orthonormal basis and `c` the whitened probe, the problem and its dual are

    minimise  sum_g sqrt(eps + |b_g|^2)                         subject to  Q' b = c
    maximise  c . dual + sqrt(eps) sum_g sqrt(1 - |Q_g dual|^2)  subject to  |Q_g dual| <= 1

Probes lie along the last axis, so every step is two matrix products and contiguous arithmetic.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from gaitjax.linalg import matmul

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


def lay_out(grouped: Float[Array, "size groups rank"], targets: int) -> Basis:
    rows = grouped.reshape(-1, grouped.shape[-1])
    large = rows.size >= _BFLOAT16_FROM_ENTRIES and targets >= _BFLOAT16_FROM_TARGETS
    quick = jnp.bfloat16 if large and rows.dtype == jnp.float32 else rows.dtype
    spanned = (rows != 0).any(axis=0)
    sharing = jnp.minimum((grouped != 0).any(axis=(0, 2)).sum(), spanned.sum()).astype(rows.dtype)
    basis = Basis(grouped, rows.T, rows.astype(quick), rows.T.astype(quick), spanned, sharing)
    return jax.lax.optimization_barrier(basis)  # or XLA would transpose again at every step


class Problem(NamedTuple):
    basis: Basis
    target: Dual  # of length 1
    eps: PerProbe


class Iterate(NamedTuple):
    """A feasible point and a dual point, with bounds on the optimum less its constant part."""

    coef: Coef
    dual: Dual
    upper: PerProbe
    lower: PerProbe
    steps: Int[Array, " probes"]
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
    return coef + correlate(problem.basis, problem.target - combine(problem.basis, coef))


def upper_bound(problem: Problem, coef: Coef) -> PerProbe:
    """The objective less its constant part, in a form that does not cancel when eps is large."""
    squared, eps = squared_norms(coef), problem.eps[None]
    terms = squared / (jnp.sqrt(eps + squared) + jnp.sqrt(eps))
    return jnp.sum(jnp.where(squared == 0, 0, terms), axis=0)


def lower_bound(problem: Problem, dual: Dual, correlation: Coef) -> PerProbe:
    """The dual objective less the same constant, after scaling `dual` to be feasible."""
    squared = squared_norms(correlation)
    largest = squared.max(axis=0)
    excess = jnp.where(problem.eps > 0, jnp.maximum(largest, 1), largest)
    squared = jnp.minimum(squared / excess[None], 1)
    penalty = jnp.sum(squared / (1 + jnp.sqrt(1 - squared)), axis=0)
    gain = jnp.sum(problem.target * dual, axis=(0, 1)) / jnp.sqrt(excess)
    return gain - jnp.sqrt(problem.eps) * penalty


def relative_gap(iterate: Iterate) -> PerProbe:
    """Bounds `(objective - optimum) / (optimum - constant)`, with a margin for rounding."""
    gap = jnp.abs(iterate.upper - iterate.lower) / iterate.lower
    return jnp.where(iterate.upper == 0, 0, gap + 4 * jnp.finfo(gap.dtype).eps)


def least_squares_start(problem: Problem, slots: int) -> Iterate:
    """The solution of least length, which is the paper's first step."""
    coef = correlate(problem.basis, problem.target)
    length = jnp.sqrt(problem.eps + squared_norms(coef).max(axis=0))[None, None]
    dual = problem.target / length
    _, groups, _, probes = coef.shape
    return Iterate(
        coef,
        dual,
        upper_bound(problem, coef),
        lower_bound(problem, dual, coef / length[None]),
        jnp.ones(probes, jnp.int32),
        jnp.ones(probes, coef.dtype),
        jnp.zeros((slots, groups, probes), coef.dtype),
    )
