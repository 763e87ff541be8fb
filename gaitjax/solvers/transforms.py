"""How a solve behaves under `vmap` and under derivatives."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from gaitjax.solvers.batch import Probes, Solution, solve_batch
from gaitjax.solvers.dictionary import Dictionary, call_narrowed
from gaitjax.solvers.implicit import follow_optimum
from gaitjax.solvers.rounds import Algorithm, Stopping

Solver = Callable[[Dictionary, Stopping, Probes], Solution]
_ALL_MAPPED = Solution._make([True] * len(Solution._fields))


@functools.cache
def transformable(algorithm: Algorithm) -> Solver:
    return jax.jit(_differentiable(_mappable(functools.partial(solve_batch, algorithm))))


def _mappable(solver: Solver) -> Solver:
    batched = jax.custom_batching.custom_vmap(solver)

    @batched.def_vmap
    def _(lanes: int, mapped: list[Any], *args: Any) -> tuple[Solution, Solution]:
        if any(jax.tree.leaves(mapped[:2])):
            # One dictionary at a time bounds memory, and no lane waits for the slowest.
            def lane(index: Array) -> Any:
                dictionary, *rest = jax.tree.map(lambda x, m: x[index] if m else x, [*args], mapped)
                return call_narrowed(batched, dictionary, *rest)

            return jax.lax.map(lane, jnp.arange(lanes)), _ALL_MAPPED

        # Lanes that share a dictionary are just more probes.
        def merged(x: Array, is_mapped: bool) -> Array:
            return jax.lax.collapse(x if is_mapped else jax.lax.broadcast(x, [lanes]), 0, 2)

        flat = batched(*args[:2], jax.tree.map(merged, args[2], mapped[2]))
        return jax.tree.map(
            lambda x: x.reshape(lanes, len(x) // lanes, *x.shape[1:]), flat
        ), _ALL_MAPPED

    return batched


def _differentiable(solver: Solver) -> Solver:
    differentiable = jax.custom_jvp(lambda *args: solver(*args))

    @differentiable.defjvp
    def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Solution, Solution]:
        solution = solver(*jax.lax.stop_gradient(primals))
        follow = functools.partial(follow_optimum, solution=solution)
        zeros, (d_coef, d_dual) = jax.jvp(follow, primals[::2], tangents[::2])
        none = Solution._make(np.zeros(x.shape, jax.dtypes.float0) for x in solution)
        # The zeros carry the derivatives of this rule's own result, for higher orders.
        coef, dual = (
            x + jnp.nan_to_num(z)
            for x, z in zip((solution.coef, solution.dual), zeros, strict=True)
        )
        changes = none._replace(coef=d_coef, gap=jnp.zeros_like(solution.gap), dual=d_dual)
        return solution._replace(coef=coef, dual=dual), changes

    return differentiable
