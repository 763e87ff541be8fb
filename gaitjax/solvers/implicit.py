"""Derivatives of a solution, from the optimality conditions and not from the steps taken.

They are the gradient of the Lagrangian,
`sum_g w_g sqrt(eps + |b_g|^2) + v . (y - X b) - sigma |v|`.
JAX differentiates them to any order; what is here solves their linear systems.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from gaitjax.linalg import cholesky, cholesky_solve, einsum, matmul, triangular_factor
from gaitjax.solvers.batch import Probes, Solution
from gaitjax.solvers.dictionary import Dictionary, colouring_matrix, whitening_matrix

Point = tuple[Float[Array, "cameras groups size"], Float[Array, "cameras rank"]]

_MOST_NEWTON_STEPS, _REFINEMENTS = 40, 4
_SETTLED = 0.01  # a Newton step moves no group by more than this share of its radius


class _Terms(NamedTuple):
    """The problem, with the multipliers `v` in the coordinates of `basis`."""

    basis: Float[Array, "groups size rank"]
    weights: Float[Array, "1 groups 1"]
    target: Float[Array, "*probes cameras rank"]
    eps: Float[Array, " *probes"]
    sigma: Float[Array, " *probes"] | None


def follow_optimum(
    dictionary: Dictionary, probes: Probes, solution: Solution
) -> tuple[Array, Array]:
    """Zeros that have the derivatives of the optimum's `coef` and `dual`, or else NaN ones."""
    fixed, solution = jax.lax.stop_gradient((dictionary, solution))
    terms, dual = (
        _Terms(dictionary.atoms, dictionary.weights[None, :, None], *probes[:3]),
        solution.dual,
    )
    silent = (solution.coef == 0).all(axis=(1, 2, 3))
    if terms.sigma is None:
        axes = _span(dictionary.atoms, fixed)
        terms = terms._replace(basis=matmul(terms.basis, axes), target=matmul(terms.target, axes))
        dual = matmul(dual, colouring_matrix(fixed).T)
    else:  # a probe within the bound has a code of zero, and keeps it
        silent &= terms.sigma > 0
        terms = terms._replace(sigma=jnp.where(silent, 0, terms.sigma))
    points, trust = _each(_settle, jax.lax.stop_gradient(terms), (solution.coef, dual))
    coef, dual = _at_optimum(terms, points)
    if terms.sigma is None:
        dual = matmul(dual, axes.T)
    else:
        trust = jnp.where(silent, 0, trust)
    coef, dual = (x - jax.lax.stop_gradient(x) for x in (coef, dual))
    return trust[:, None, None, None] * coef, trust[:, None, None] * dual


def _each(function: Callable[..., Any], terms: _Terms, *more: Any) -> Any:
    """`function(terms, *more)` for one probe after another."""
    return jax.lax.map(lambda x: function(_Terms(*terms[:2], *x[0]), *x[1:]), (terms[2:], *more))


@jax.custom_jvp
def _at_optimum(terms: _Terms, points: Point) -> Point:
    """`points`, plus a Newton step of zero. Inside `scan`, JAX differentiates that again."""

    def step(terms: _Terms, point: Point) -> Point:
        zero = jax.tree.map(lambda x: x - jax.lax.stop_gradient(x), _conditions(terms, point))
        move = _solve_jacobian(jax.lax.stop_gradient(terms), point, zero)
        return jax.tree.map(jnp.subtract, point, move)

    return _each(step, terms, points)


@_at_optimum.defjvp
def _(primals: tuple[_Terms, Point], tangents: tuple[_Terms, Point]) -> tuple[Point, Point]:
    terms, changes, points = primals[0], tangents[0], _at_optimum(*primals)

    # Recomputed on the way back, so that memory does not hold a factorisation for every probe.
    @jax.checkpoint
    def follow(terms: _Terms, point: Point, own: tuple) -> Point:
        change = _Terms(*changes[:2], *own)
        right = jax.jvp(lambda terms: _conditions(terms, point), (terms,), (change,))[1]
        return jax.tree.map(jnp.negative, _solve_jacobian(terms, point, right))

    return points, _each(follow, terms, points, changes[2:])


def _span(atoms: Array, fixed: Dictionary) -> Float[Array, "dim rank"]:
    """Axes for the atoms' span. Short of full rank, they turn with the atoms."""
    axes = whitening_matrix(fixed)
    moved = colouring_matrix(fixed._replace(atoms=atoms - fixed.atoms))
    turned = matmul(moved.T, matmul(axes.T, axes))
    return axes + jnp.where((fixed.basis != 0).any(axis=(0, 1)).sum() < len(axes), turned, 0)


def _squares(coef: Array) -> Float[Array, "1 groups 1"]:
    return jnp.sum(coef**2, axis=(0, 2), keepdims=True)


def _spare(terms: _Terms) -> Array:
    """1 for a coordinate that nothing else determines."""
    spare = (terms.basis == 0).all(axis=(0, 1))
    return (spare if terms.sigma is None else spare & (terms.sigma == 0)).astype(terms.eps.dtype)


def _length(dual: Array) -> Array:
    squared = jnp.sum(dual**2)
    return jnp.sqrt(jnp.where(squared > 0, squared, 1))


def _conditions(terms: _Terms, point: Point) -> Point:
    coef, dual = point
    slope = terms.weights * coef / jnp.sqrt(terms.eps + _squares(coef))
    missing = terms.target - einsum("cgs,gsr->cr", coef, terms.basis) - _spare(terms)[None] * dual
    if terms.sigma is not None:
        missing -= terms.sigma * dual / _length(dual)
    return slope - einsum("gsr,cr->cgs", terms.basis, dual), missing


def _rough_inverse(terms: _Terms, point: Point) -> Callable[[Point], Point]:
    """Of the conditions' Jacobian. Eliminating `b` leaves one positive definite system.

    A large group resists growth by only `eps / |b|^3`, which would swamp that system. So the
    resistance has a floor here, and refinement makes up the difference.
    """
    (coef, dual), basis = point, terms.basis
    radius = jnp.sqrt(terms.eps + _squares(coef)) / terms.weights
    eps = jnp.maximum(terms.eps, 100 * jnp.finfo(coef.dtype).eps * _squares(coef))
    ridge = _spare(terms)
    along = einsum("cgs,gsr->gcr", coef * jnp.sqrt(radius / eps), basis).reshape(len(basis), -1)
    if terms.sigma is not None:
        ridge += terms.sigma / _length(dual)
    across = einsum("gsi,gsj->ij", basis * radius[0, :, :, None], basis) + jnp.diag(ridge)
    root = jnp.kron(jnp.eye(len(coef), dtype=coef.dtype), cholesky(across).T)
    lower = triangular_factor(jnp.concatenate([along, root])).T  # no squares, which lose digits

    def solve_schur(right: Array) -> Array:
        return cholesky_solve(lower, right.reshape(-1)).reshape(dual.shape)

    def eliminate(v: Array) -> Array:
        return radius * (v + coef * jnp.sum(coef * v, axis=(0, 2), keepdims=True) / eps)

    if terms.sigma is not None:  # |v| has no curvature along v: Sherman and Morrison's formula
        flat = dual * jnp.sqrt(terms.sigma / _length(dual) ** 3)
        lever = solve_schur(flat)
        lever /= 1 - jnp.sum(flat * lever)

    def inverse(right: Point) -> Point:
        d_dual = -solve_schur(right[1] + einsum("cgs,gsr->cr", eliminate(right[0]), basis))
        if terms.sigma is not None:
            d_dual += lever * jnp.sum(flat * d_dual)
        return eliminate(right[0] + einsum("gsr,cr->cgs", basis, d_dual)), d_dual

    return inverse


def _solve_jacobian(terms: _Terms, point: Point, right: Point) -> Point:
    flat, unflatten = ravel_pytree(right)
    inverse = _rough_inverse(*jax.lax.stop_gradient((terms, point)))

    def jacobian(move: Array) -> Array:
        moved = jax.jvp(functools.partial(_conditions, terms), (point,), (unflatten(move),))[1]
        return ravel_pytree(moved)[0]

    def refined(jacobian: Callable[[Array], Array], right: Array) -> Array:
        def refine(_: int, found: Array) -> Array:
            return found + ravel_pytree(inverse(unflatten(right - jacobian(found))))[0]

        return jax.lax.fori_loop(0, _REFINEMENTS, refine, jnp.zeros_like(right))

    return unflatten(jax.lax.custom_linear_solve(jacobian, flat, refined, symmetric=True))


def _settle(terms: _Terms, point: Point) -> tuple[Point, Array]:
    """Newton's method, since curvature changes over sqrt(eps), far less than `tol` resolves.

    Also gives 1 if it settled, and NaN if not.
    """

    def step(state: tuple[Point, Array, Array]) -> tuple[Point, Array, Array]:
        point, _, count = state
        move = _solve_jacobian(terms, point, _conditions(terms, point))
        squares = _squares(move[0]) / (terms.eps + _squares(point[0]))
        # No group moves by more than its radius, past which its curvature says nothing.
        point = point[0] - move[0] * jax.lax.rsqrt(1 + squares), point[1] - move[1]
        return point, jnp.sqrt(squares.max()), count + 1

    first = (
        point,
        jnp.where((point[0] == 0).all(), 0, jnp.inf).astype(terms.eps.dtype),
        jnp.int32(0),
    )
    point, size, _ = jax.lax.while_loop(
        lambda s: (s[1] > _SETTLED) & (s[2] < _MOST_NEWTON_STEPS), step, first
    )
    return point, jnp.where((size <= _SETTLED) & (terms.eps > 0), 1, jnp.nan).astype(size.dtype)
