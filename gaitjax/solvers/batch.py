"""Takes a batch of probes into the solvers' coordinates, and their solution back out."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from gaitjax.linalg import einsum, matmul, svd
from gaitjax.solvers.dictionary import Dictionary, colouring_matrix, whitened, whitening_matrix
from gaitjax.solvers.noise import Noise
from gaitjax.solvers.problem import Problem, lay_out, relative_gap
from gaitjax.solvers.rounds import Algorithm, Stopping, run_rounds


class Solution(NamedTuple):
    """What both solvers return.

    Args:
        coef: `[..., groups, size]`, which meets the constraint to rounding error.
        steps: `[...]`, how many each probe took.
        converged: `[...]`, whether `gap <= tol`.
        gap: `[...]`, a proven bound on the objective's excess over the optimum, relative to the
            optimum less its constant part `sum(weights) * sqrt(eps)`.
        support: `[..., groups]`, true for the groups in use. The others hold no more than the dust
            that `tol` and `eps` leave.
        dual: `[..., dim]`, the constraint's multipliers, which a warm start needs.
    """

    coef: Float[Array, "*probes groups size"]
    steps: Int[Array, " *probes"]
    converged: Bool[Array, " *probes"]
    gap: Float[Array, " *probes"]
    support: Bool[Array, "*probes groups"]
    dual: Float[Array, "*probes dim"]


class Probes(NamedTuple):
    """All that differs from probe to probe."""

    y: Float[Array, "probes cameras dim"]
    eps: Float[Array, " probes"]
    sigma: Float[Array, " probes"] | None
    start: (
        tuple[Float[Array, "probes cameras groups size"], Float[Array, "probes cameras dim"]] | None
    )


def solve_batch(
    algorithm: Algorithm, dictionary: Dictionary, stop: Stopping, probes: Probes
) -> Solution:
    """Scales each probe to length 1, so that no step depends on the input's units."""
    y, weights = probes.y, dictionary.weights[None, None, :, None]
    if y.size == 0:
        none = jnp.zeros(len(y), y.dtype)
        coef = jnp.zeros((*y.shape[:2], *dictionary.atoms.shape[:2]), y.dtype)
        return Solution(coef, none.astype(jnp.int32), none == 0, none, coef.any(axis=(1, 3)), y)
    rounding, reachable, noise, start = jnp.finfo(y.dtype).eps, jnp.array(True), None, None
    if probes.sigma is not None:
        dictionary, stretch, outside = _along_principal_axes(dictionary, y)
    target = whitened(dictionary, y)
    length = _lengths(target)
    length = jnp.where(length == 0, 1, length)
    if probes.sigma is not None:
        sigma = jnp.where(probes.sigma >= _lengths(y), jnp.inf, probes.sigma)
        noise, reachable = _noise(sigma, stretch, outside, length)
    # Beyond this the objective is quadratic to rounding error, and squares would overflow.
    root_eps = dictionary.weights[:, None] * (jnp.sqrt(probes.eps) / length)[None]
    eps, length = jnp.minimum(root_eps, 1 / rounding) ** 2, length[:, None, None]
    basis = lay_out(dictionary.basis, dictionary.metric, y[..., 0].size)
    problem = Problem(basis, (target / length).T, eps, noise)
    if probes.start:
        coef, dual = probes.start
        start = (
            (coef * weights / length[..., None]).T,
            matmul(dual, colouring_matrix(dictionary).T).T,
        )

    # Where rounding leaves more doubt than tol, further steps would prove nothing.
    tol = jnp.maximum(stop.tol - dictionary.rounding, dictionary.rounding / 4)
    end = run_rounds(algorithm, problem, stop._replace(tol=tol), start)
    coef = end.coef.transpose(0, 3, 2, 1) * length[..., None] / weights
    gap = jnp.where(end.upper == 0, 0, relative_gap(end) + dictionary.rounding)
    gap = jnp.where(reachable, gap, jnp.inf)
    dual = matmul(end.dual.swapaxes(1, 2), whitening_matrix(dictionary).T)
    support = _support(dictionary, probes.eps, coef, end.dual, jnp.minimum(gap, stop.tol))
    return Solution(coef, end.steps, gap <= stop.tol, gap, support, dual)


def _lengths(x: Float[Array, "probes cameras dim"]) -> Float[Array, " probes"]:
    peak = jnp.abs(x).max(axis=(1, 2), keepdims=True)
    return peak[:, 0, 0] * jnp.linalg.norm(x / jnp.where(peak == 0, 1, peak), axis=(1, 2))


def _along_principal_axes(dictionary: Dictionary, y: Array) -> tuple[Dictionary, Array, Array]:
    """Also gives the length in features of each new axis, and of what they miss of each probe."""
    colouring = colouring_matrix(dictionary)
    turn, stretch, axes = svd(jnp.where(jnp.isfinite(colouring), colouring, 0))
    rank = (dictionary.basis != 0).any(axis=(0, 1)).sum()
    spanned = jnp.arange(len(stretch)) < rank
    turn, axes = jnp.where(spanned[None], turn, 0), jnp.where(spanned[:, None], axes, 0)
    outside = jnp.where(rank < y.shape[-1], _lengths(y - matmul(matmul(y, axes.T), axes)), 0)
    basis, mixture = matmul(dictionary.basis, turn), matmul(dictionary.mixture, turn)
    stretch = jnp.where(spanned, stretch, stretch[0])
    return dictionary._replace(basis=basis, mixture=mixture), stretch, outside


def _noise(sigma: Array, stretch: Array, outside: Array, length: Array) -> tuple[Noise, Array]:
    """The bound on what the atoms span, and whether any solution meets `sigma`."""
    longest, rounding = jnp.where(stretch[0] > 0, stretch[0], 1), jnp.finfo(sigma.dtype).eps
    bound, outside = sigma / length / longest, outside / length / longest
    reachable = (sigma == 0) | (bound >= outside)
    bound = jnp.sqrt(jnp.maximum((bound - outside) * (bound + outside), 0))
    bound = jnp.minimum(bound, 2)  # zero is a solution from 1 on
    # The axes' lengths are known to a rounding error of the longest.
    inner, outer = jnp.maximum(bound - rounding, 0), jnp.where(bound > 0, bound + rounding, 0)
    return Noise(jnp.maximum(stretch / longest, rounding)[:, None, None], inner, outer), reachable


def _support(dictionary: Dictionary, eps: Array, coef: Array, dual: Array, gap: Array) -> Array:
    """Groups with a part in the objective, or in `y`, that the gap cannot account for."""
    squares, eps = jnp.sum(coef**2, axis=(1, 3)), eps[:, None]
    sizes = dictionary.weights, jnp.linalg.norm(dictionary.atoms, axis=2).max(axis=1)
    costs, parts = (jnp.sqrt(squares) * x[None] for x in sizes)
    costs, parts = (x / x.sum(axis=1, keepdims=True) for x in (costs, parts))
    dust = gap[:, None] / len(dictionary.atoms) ** 0.5 + 8 * jnp.finfo(coef.dtype).eps
    # At the optimum a group has no coefficients or no slack. Whichever is the smaller is the error.
    seen = jnp.sqrt(jnp.sum(einsum("sgr,prc->psgc", dictionary.basis, dual) ** 2, axis=(1, 3)))
    slack = jnp.sqrt(squares / (eps + squares)) - seen
    paid_for = (costs > dust) & (slack < 3 * costs / costs.max(axis=1, keepdims=True))
    nearly_free = parts > dust + 30 * costs
    # Smoothing gives a group that is not needed a norm of the order of sqrt(eps).
    return (paid_for | nearly_free) & (squares > 9 * eps)
