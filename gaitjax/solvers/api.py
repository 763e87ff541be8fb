"""The two public solvers, and how they behave under JAX's transformations."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gaitjax.linalg import as_float, matmul
from gaitjax.solvers.dictionary import Dictionary, call_narrowed, factorize
from gaitjax.solvers.half_quadratic import half_quadratic
from gaitjax.solvers.implicit import coef_tangent
from gaitjax.solvers.problem import Problem, lay_out, relative_gap
from gaitjax.solvers.rounds import Algorithm, Stopping, run_rounds
from gaitjax.solvers.schedule import SPLITTING


class Solution(NamedTuple):
    """What both solvers return.

    Args:
        coef: `[..., groups, size]`, which meets the constraint to rounding error.
        steps: `[...]`, how many each probe took.
        converged: `[...]`, whether `gap <= tol`.
        gap: `[...]`, a proven bound on the objective's excess over the optimum, relative to the
            optimum less its constant part `groups * sqrt(eps)`.
    """

    coef: Float[Array, "*probes groups size"]
    steps: Int[Array, " *probes"]
    converged: Bool[Array, " *probes"]
    gap: Float[Array, " *probes"]


def solve(
    atoms: Float[ArrayLike, "groups size dim"] | Dictionary,
    y: Float[ArrayLike, "*probes dim"],
    eps: Float[ArrayLike, ""] = 0.0,
    tol: Float[ArrayLike, ""] = 1e-3,
    max_steps: Int[ArrayLike, ""] = 20_000,
    *,
    joint: bool = False,
) -> Solution:
    """Minimises `sum_g sqrt(eps + |b_g|^2)` subject to `X b = y`: equation (1) of Yin et al.

    All-zero atoms are padding. Where the atoms do not span `y`, the part that they span is fitted.
    A probe that is not finite comes back as NaN and unconverged. For `eps > 0` the coefficients
    are differentiable with respect to `atoms`, `y` and `eps`.

    With `joint`, `y` is `[..., cameras, dim]` and `coef` is `[..., cameras, groups, size]`: one
    norm covers a group in all cameras. A missing camera is a zero row of `y`.

    Args:
        atoms: `[groups, size, dim]`, or their `Dictionary` from `factorize`.
        y: `[..., dim]`, the probes.
        eps: The smoothing, from 0 up. It is no bound on noise.
        tol: Stop once `gap` is at most this.
        max_steps: Stop after so many steps, converged or not.
        joint: Code the cameras of a walk together.

    Returns:
        A `Solution`.

    >>> atoms = jnp.array([[[1.0, 0.0]], [[0.0, 1.0]], [[1.0, 1.0]]])
    >>> solution = solve(atoms, jnp.array([2.0, 2.0]))
    >>> abs(solution.coef).round(1).tolist(), bool(solution.converged)
    ([[0.0], [0.0], [2.0]], True)
    """
    return _solve(SPLITTING, joint, _factorized(atoms, y), y, eps, tol, max_steps)


def solve_half_quadratic(
    atoms: Float[ArrayLike, "groups size dim"] | Dictionary,
    y: Float[ArrayLike, "*probes dim"],
    eps: Float[ArrayLike, ""] = 0.0,
    tol: Float[ArrayLike, ""] = 1e-3,
    max_steps: Int[ArrayLike, ""] = 2_000,
    *,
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
        eps: The smoothing, from 0 up. It is no bound on noise.
        tol: Stop once `gap` is at most this.
        max_steps: Stop after so many steps, converged or not.
        joint: Code the cameras of a walk together.
        momentum: From 0 to below 1.

    Returns:
        A `Solution`.

    >>> atoms = jnp.array([[[1.0, 0.0]], [[0.0, 1.0]], [[1.0, 1.0]]])
    >>> solution = solve_half_quadratic(atoms, jnp.array([2.0, 2.0]), eps=1e-6)
    >>> abs(solution.coef).round(1).tolist(), bool(solution.converged)
    ([[0.0], [0.0], [2.0]], True)
    """
    return _solve(half_quadratic(momentum), joint, _factorized(atoms, y), y, eps, tol, max_steps)


def _factorized(atoms: ArrayLike | Dictionary, y: ArrayLike) -> Dictionary:
    if isinstance(atoms, Dictionary):
        return atoms
    atoms = as_float(atoms)
    return factorize(atoms.astype(np.promote_types(atoms.dtype, as_float(y).dtype)))


@functools.partial(jax.jit, static_argnames=("algorithm", "joint"))
def _solve(
    algorithm: Algorithm,
    joint: bool,
    dictionary: Dictionary,
    y: ArrayLike,
    eps: ArrayLike,
    tol: ArrayLike,
    max_steps: ArrayLike,
) -> Solution:
    groups, size, dim = dictionary.atoms.shape
    y, eps, tol = (as_float(x).astype(dictionary.atoms.dtype) for x in (y, eps, tol))
    if y.ndim < 1 + joint or y.shape[-1] != dim:
        wanted = f"[..., {'cameras, ' * joint}{dim}]"
        raise ValueError(f"y must have shape {wanted} to match the atoms, not {y.shape}")
    probes, cameras = (y.shape[:-2], y.shape[-2]) if joint else (y.shape[:-1], 1)
    if y.size == 0:
        gap = jnp.zeros(probes, y.dtype)
        coef = jnp.zeros((*y.shape[:-1], groups, size), y.dtype)
        return Solution(coef, gap.astype(jnp.int32), gap == 0, gap)

    stop = Stopping(tol, jnp.asarray(max_steps).astype(jnp.int32))
    coef, steps, gap = _transformable(algorithm)(
        dictionary, stop, y.reshape(-1, cameras, dim), jnp.broadcast_to(eps, probes).reshape(-1)
    )
    steps, gap = steps.reshape(probes), gap.reshape(probes)
    return Solution(coef.reshape(*y.shape[:-1], groups, size), steps, gap <= tol, gap)


@functools.cache
def _transformable(algorithm: Algorithm) -> Callable[..., tuple[Array, Array, Array]]:
    """`_solve_batch` with its own rules for `vmap` and for derivatives."""
    batched = jax.custom_batching.custom_vmap(functools.partial(_solve_batch, algorithm))

    @batched.def_vmap
    def _(lanes: int, mapped: list[Any], *args: Any) -> tuple[Any, Any]:
        if any(jax.tree.leaves(mapped[:2])):
            # One dictionary at a time bounds memory, and no lane waits for the slowest.
            def lane(index: Array) -> Any:
                dictionary, *rest = jax.tree.map(lambda x, m: x[index] if m else x, [*args], mapped)
                return call_narrowed(batched, dictionary, *rest)

            return jax.lax.map(lane, jnp.arange(lanes)), (True, True, True)
        # Lanes that share a dictionary are just more probes.
        y, eps = (
            x if is_mapped else jnp.broadcast_to(x, (lanes, *x.shape))
            for x, is_mapped in zip(args[2:], mapped[2:], strict=True)
        )
        flat = batched(*args[:2], y.reshape(-1, *y.shape[2:]), eps.reshape(-1))
        return tuple(x.reshape(lanes, -1, *x.shape[1:]) for x in flat), (True, True, True)

    differentiable = jax.custom_jvp(lambda *args: batched(*args))

    @differentiable.defjvp
    def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
        (dictionary, _, y, eps), (d_dictionary, _, d_y, d_eps) = primals, tangents
        coef, steps, gap = differentiable(*primals)
        d_coef = coef_tangent(
            dictionary.whitener, (dictionary.atoms, y, eps), (d_dictionary.atoms, d_y, d_eps), coef
        )
        no_steps = np.zeros(steps.shape, jax.dtypes.float0)
        return (coef, steps, gap), (d_coef, no_steps, jnp.zeros_like(gap))

    return differentiable


def _solve_batch(
    algorithm: Algorithm,
    dictionary: Dictionary,
    stop: Stopping,
    y: Float[Array, "probes cameras dim"],
    eps: Float[Array, " probes"],
) -> tuple[Array, Array, Array]:
    """Scales each probe to length 1, so that no step depends on the input's units."""
    target = matmul(y, dictionary.whitener)
    peak = jnp.abs(target).max(axis=(1, 2), keepdims=True)
    length = peak * jnp.linalg.norm(target / peak, axis=(1, 2), keepdims=True)
    length = jnp.where(peak == 0, 1, length)
    # Beyond this the objective is quadratic to rounding error, and squares would overflow.
    largest_eps = jnp.finfo(y.dtype).eps ** -2
    eps = jnp.minimum((jnp.sqrt(eps) / length[:, 0, 0]) ** 2, largest_eps)
    basis = lay_out(dictionary.basis, targets=y[..., 0].size)
    end = run_rounds(algorithm, Problem(basis, (target / length).T, eps), stop)
    coef = end.coef.transpose(0, 3, 2, 1) * length[..., None]
    return coef, end.steps, relative_gap(end)
