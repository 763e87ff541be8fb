"""Runs a method on many probes in blocks, and drops each probe once it is certified."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from gaitjax.solvers.problem import Coef, Dual, Iterate, Problem, first_iterate, relative_gap

# Wide enough for matrix products to near their peak rate, narrow enough to stay in the cache.
_CPU_COLUMNS = 32
_ACCELERATOR_COLUMNS = 2048
_FEWEST_PROBES = 16


class Stopping(NamedTuple):
    tol: Float[Array, ""]
    max_steps: Int[Array, ""]

    def finished(self, iterate: Iterate) -> Bool[Array, " probes"]:
        # Written so that a NaN gap counts as finished.
        return ~(relative_gap(iterate) > self.tol) | (iterate.steps >= self.max_steps)

    def steps_left(self, iterate: Iterate) -> Int[Array, ""]:
        """Unfinished probes advance together, so they have all taken the same number of steps."""
        return self.max_steps - jnp.where(self.finished(iterate), 0, iterate.steps).max()


class Algorithm(NamedTuple):
    run_round: Callable[..., Iterate]  # (problem, iterate, round, stopping, *prepared)
    slots: int  # rows of `Iterate.memory`
    prepare: Callable[[Problem], tuple[Any, ...]] | None = None  # work that all blocks share
    first_warm_round: int = 0  # rounds before 0 are short ones, for a solve that is given a start


def unless_finished(stop: Stopping, before: Iterate, after: Iterate) -> Iterate:
    """Freezes finished probes, so that no probe's result depends on its neighbours."""
    finished = stop.finished(before)
    return jax.tree.map(
        lambda old, new: jnp.where(jnp.broadcast_to(finished, old.shape), old, new), before, after
    )


def run_rounds(
    algorithm: Algorithm, problem: Problem, stop: Stopping, start: tuple[Coef, Dual] | None
) -> Iterate:
    """The final iterate of every probe, with probes along the first axis."""
    _, cameras, probes = problem.target.shape
    columns = _CPU_COLUMNS if jax.default_backend() == "cpu" else _ACCELERATOR_COLUMNS
    blocks = -(-probes // max(columns // cameras, _FEWEST_PROBES))
    width = -(-probes // blocks)
    if blocks > 1:
        width += -width % _FEWEST_PROBES  # whole vector registers
    prepared = algorithm.prepare(problem) if algorithm.prepare else ()

    def probes_first(iterate: Iterate) -> Iterate:
        return jax.tree.map(lambda field: jnp.moveaxis(field, -1, 0), iterate)

    def next_round(state: tuple[Iterate, Array]) -> tuple[Iterate, Array]:
        iterates, round_ = state
        waiting = ~stop.finished(iterates)
        # Probes of like eps need about as many steps, so they share a block.
        queue = jnp.argsort(jnp.where(waiting, problem.eps[0], jnp.inf))
        # Slots past the end of the queue count as finished, and are not written back.
        queue = jnp.where(waiting[queue], queue, probes)
        queue = jnp.pad(queue, (0, blocks * width - probes), constant_values=probes)

        def next_block(block: Array, iterates: Iterate) -> Iterate:
            slots = jax.lax.dynamic_slice_in_dim(queue, block * width, width)
            rows = jnp.where(slots < probes, slots, slots[0])
            part = problem.of_probes(rows)
            iterate = jax.tree.map(lambda field: jnp.moveaxis(field[rows], 0, -1), iterates)
            iterate = iterate._replace(
                steps=jnp.where(slots < probes, iterate.steps, stop.max_steps)
            )
            moved = probes_first(algorithm.run_round(part, iterate, round_, stop, *prepared))
            return jax.tree.map(lambda a, b: a.at[slots].set(b, mode="drop"), iterates, moved)

        return jax.lax.fori_loop(0, -(-waiting.sum() // width), next_block, iterates), round_ + 1

    first = probes_first(first_iterate(problem, algorithm.slots, start))
    state = first, jnp.array(algorithm.first_warm_round if start else 0, jnp.int32)
    return jax.lax.while_loop(lambda s: ~stop.finished(s[0]).all(), next_round, state)[0]
