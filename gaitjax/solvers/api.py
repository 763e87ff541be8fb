"""The two public solvers."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from gaitjax.linalg import as_float
from gaitjax.solvers.batch import Probes, Solution
from gaitjax.solvers.dictionary import Dictionary, factorize
from gaitjax.solvers.half_quadratic import half_quadratic
from gaitjax.solvers.hardware import on_each_core
from gaitjax.solvers.rounds import Algorithm, Stopping
from gaitjax.solvers.schedule import SPLITTING
from gaitjax.solvers.transforms import transformable


def solve(
    atoms: Float[ArrayLike, "groups size dim"] | Dictionary,
    y: Float[ArrayLike, "*probes dim"],
    eps: Float[ArrayLike, ""] = 0.0,
    tol: Float[ArrayLike, ""] = 1e-3,
    max_steps: Int[ArrayLike, ""] = 20_000,
    *,
    sigma: Float[ArrayLike, "*#probes"] | None = None,
    weights: Float[ArrayLike, " groups"] | None = None,
    start: Solution | None = None,
    joint: bool = False,
) -> Solution:
    """Minimises `sum_g sqrt(eps + |b_g|^2)` subject to `X b = y`: equation (1) of Yin et al.

    All-zero atoms are padding. Where the atoms do not span `y`, the part that they span is fitted.
    A probe that is not finite comes back as NaN and unconverged. For `eps > 0` the coefficients
    are differentiable with respect to `atoms`, `y`, `eps`, `sigma` and `weights`.

    With `joint`, `y` is `[..., cameras, dim]` and `coef` is `[..., cameras, groups, size]`: one
    norm covers a group in all cameras. A missing camera is a zero row of `y`.

    Args:
        atoms: `[groups, size, dim]`, or their `Dictionary` from `factorize`.
        y: `[..., dim]`, the probes.
        eps: The smoothing, from 0 up. For noise, see `sigma`.
        tol: Stop once `gap` is at most this.
        max_steps: Stop after so many steps, converged or not.
        sigma: A bound on noise: `|X b - y| <= sigma` replaces `X b = y`. One, or one a probe.
        weights: `[groups]`, positive: what each group's norm costs. With a `Dictionary` it is
            quicker to give them to `factorize`.
        start: The `Solution` of a similar problem with the same shapes, to start from.
        joint: Code the cameras of a walk together.

    Returns:
        A `Solution`.

    >>> atoms = jnp.array([[[1.0, 0.0]], [[0.0, 1.0]], [[1.0, 1.0]]])
    >>> solution = solve(atoms, jnp.array([2.0, 2.0]))
    >>> abs(solution.coef).round(1).tolist(), bool(solution.converged)
    ([[0.0], [0.0], [2.0]], True)
    """
    dictionary = _factorized(atoms, y, weights)
    return _solve(SPLITTING, dictionary, y, eps, tol, max_steps, sigma, start, joint)


def solve_half_quadratic(
    atoms: Float[ArrayLike, "groups size dim"] | Dictionary,
    y: Float[ArrayLike, "*probes dim"],
    eps: Float[ArrayLike, ""] = 0.0,
    tol: Float[ArrayLike, ""] = 1e-3,
    max_steps: Int[ArrayLike, ""] = 2_000,
    *,
    sigma: Float[ArrayLike, "*#probes"] | None = None,
    weights: Float[ArrayLike, " groups"] | None = None,
    start: Solution | None = None,
    joint: bool = False,
    momentum: float = 0.8,
) -> Solution:
    """Solves the same problem as `solve` by the paper's iteration, equations (9) and (10).

    Each step sets `P = 1 / sqrt(eps + |b_g|^2)` and `b = P^-1 X' (X P^-1 X')^-1 y`, with `momentum`
    on `log P`; zero gives the paper's own steps. An `eps` too small to matter at `tol` is raised
    inside `P`, while `gap` always refers to the `eps` given.

    Args:
        atoms: `[groups, size, dim]`, or their `Dictionary` from `factorize`.
        y: `[..., dim]`, the probes.
        eps: The smoothing, from 0 up. For noise, see `sigma`.
        tol: Stop once `gap` is at most this.
        max_steps: Stop after so many steps, converged or not.
        sigma: A bound on noise: `|X b - y| <= sigma` replaces `X b = y`. One, or one a probe.
        weights: `[groups]`, positive: what each group's norm costs. With a `Dictionary` it is
            quicker to give them to `factorize`.
        start: The `Solution` of a similar problem with the same shapes, to start from.
        joint: Code the cameras of a walk together.
        momentum: From 0 to below 1.

    Returns:
        A `Solution`.

    >>> atoms = jnp.array([[[1.0, 0.0]], [[0.0, 1.0]], [[1.0, 1.0]]])
    >>> solution = solve_half_quadratic(atoms, jnp.array([2.0, 2.0]), eps=1e-6)
    >>> abs(solution.coef).round(1).tolist(), bool(solution.converged)
    ([[0.0], [0.0], [2.0]], True)
    """
    algorithm, dictionary = half_quadratic(momentum), _factorized(atoms, y, weights)
    return _solve(algorithm, dictionary, y, eps, tol, max_steps, sigma, start, joint)


def _factorized(atoms: Any, y: ArrayLike, weights: ArrayLike | None) -> Dictionary:
    if isinstance(atoms, Dictionary):
        return atoms if weights is None else factorize(atoms.atoms, weights)
    if as_float(y).dtype == jnp.float64:
        atoms = as_float(atoms).astype(jnp.float64)
    return factorize(atoms, weights)


def _solve(
    algorithm: Algorithm,
    dictionary: Dictionary,
    y: ArrayLike,
    eps: ArrayLike,
    tol: ArrayLike,
    max_steps: ArrayLike,
    sigma: ArrayLike | None,
    start: Solution | None,
    joint: bool,
) -> Solution:
    if isinstance(sigma, int | float) and sigma == 0:
        sigma = None  # the same problem, in quicker steps
    y = as_float(y)
    stop, probes = _arrange(dictionary, y, eps, tol, max_steps, sigma, start, joint)
    run = functools.partial(transformable(algorithm), dictionary, stop)
    # Each core would repeat what an algorithm prepares, and their LAPACK threads would fight.
    if algorithm.prepare or any(map(_elsewhere, jax.tree.leaves((dictionary, stop, probes)))):
        solution = run(probes)
    else:
        solution = on_each_core(run, probes, math.prod(y.shape[:-1]), dictionary.basis.size)
    return _reshape(solution, y.shape[:-1], joint)


def _elsewhere(x: Array) -> bool:
    """Whether it is traced, or on another device than the first CPU."""
    first = jax.local_devices()[0]
    return isinstance(x, jax.core.Tracer) or x.devices() != {first} or first.platform != "cpu"


@functools.partial(jax.jit, static_argnames="joint")
def _arrange(
    dictionary: Dictionary,
    y: Array,
    eps: ArrayLike,
    tol: ArrayLike,
    max_steps: ArrayLike,
    sigma: ArrayLike | None,
    start: Solution | None,
    joint: bool,
) -> tuple[Stopping, Probes]:
    groups, size, dim = dictionary.atoms.shape
    if y.ndim < 1 + joint or y.shape[-1] != dim:
        wanted = f"[..., {'cameras, ' * joint}{dim}]"
        raise ValueError(f"y must have shape {wanted} to match the atoms, not {y.shape}")
    batch, cameras = (y.shape[:-2], y.shape[-2]) if joint else (y.shape[:-1], 1)

    def flat(name: str, x: ArrayLike, *shape: int) -> Array:
        x = as_float(x).astype(dictionary.atoms.dtype)
        wanted = (*y.shape[:-1], *shape) if shape else batch
        if x.shape != wanted[len(wanted) - x.ndim :] or x.ndim < len(shape):
            raise ValueError(f"{name} must have shape {wanted} or its last axes, not {x.shape}")
        return jnp.broadcast_to(x, wanted).reshape(
            math.prod(batch), *[cameras][: len(shape)], *shape
        )

    probes = Probes(
        flat("y", y, dim),
        flat("eps", eps),
        None if sigma is None else flat("sigma", sigma),
        start
        and (flat("start.coef", start.coef, groups, size), flat("start.dual", start.dual, dim)),
    )
    tol, max_steps = as_float(tol).astype(probes.y.dtype), jnp.asarray(max_steps).astype(jnp.int32)
    return Stopping(tol, max_steps), probes


@functools.partial(jax.jit, static_argnames=("shape", "joint"))
def _reshape(solution: Solution, shape: tuple[int, ...], joint: bool) -> Solution:
    coef, *each, dual = solution
    each = [x.reshape((*shape[: len(shape) - joint], *x.shape[1:])) for x in each]
    coef, dual = (x.reshape(*shape, *x.shape[2:]) for x in (coef, dual))
    return Solution._make([coef, *each, dual])
