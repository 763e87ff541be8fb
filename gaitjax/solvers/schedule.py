"""The default method: splitting whose step size sweeps down and then up.

At a fixed step size the two bounds close slowly, because each is spoilt to first order by a small
violation of its constraints. A small step removes the primal violation and a large one the dual's.
So a round approaches the optimum, settles the coefficients, and then certifies them. A probe that
misses is usually held back by its dual, so every other round works on the dual alone.

The constants affect speed only. They were fitted on CASIA-B subjects 001-074.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from gaitjax.solvers.problem import Iterate, Problem
from gaitjax.solvers.rounds import Method, Stopping, unless_finished
from gaitjax.solvers.splitting import Stage, run_stage

APPROACH = Stage(46, 0.3, -0.5, 2.0, 8.0, 1.0, True)
SETTLE = Stage(22, -0.2, -7.0, 1.9, 0.2, 1.0, True)
CERTIFY = Stage(16, 2.5, 8.2, 2.0, 6.0, 1.2, False)
RAISE_DUAL = Stage(16, 2.3, 4.9, 2.0, 16.0, 1.0, False)
RECERTIFY = Stage(10, 6.0, 12.0, 2.0, 10.0, 1.2, False)
_STAGES = (APPROACH, SETTLE, CERTIFY, RAISE_DUAL, RECERTIFY)
_ROUND_STARTS = (0, 3, 5)
_FEWEST_STEPS = 8


def _stretch(problem: Problem, round_: Int[Array, ""], stop: Stopping) -> Float[Array, ""]:
    """How much longer than usual this round's stages are."""
    _, groups, _ = problem.basis.grouped.shape
    crowding = groups / (problem.basis.sharing.astype(jnp.float32) * problem.target.shape[1])
    for_shape = jnp.maximum(0.38 * crowding**0.62, 0.6)
    for_tol = jnp.clip((1e-3 / stop.tol.astype(jnp.float32)) ** 0.2, 0.5, 3)
    repeats = (round_ // 2).astype(jnp.float32)
    for_round = jnp.where(repeats == 0, 1, jnp.minimum(0.4 * 1.6**repeats, 8))
    return for_shape * for_tol * for_round


def _advance(problem: Problem, iterate: Iterate, round_: Int[Array, ""], stop: Stopping) -> Iterate:
    stages = jax.tree.map(lambda *fields: jnp.array(fields), *_STAGES)
    steps = _stretch(problem, round_, stop) * stages.steps.astype(jnp.float32)
    stages = stages._replace(steps=jnp.maximum(steps.astype(jnp.int32), _FEWEST_STEPS))
    first, end = (jnp.array(_ROUND_STARTS)[round_ % 2 + offset] for offset in (0, 1))

    def next_stage(state: tuple[Iterate, Array]) -> tuple[Iterate, Array]:
        iterate, index = state
        stage = jax.tree.map(lambda field: field[index], stages)
        stage = stage._replace(steps=jnp.minimum(stage.steps, stop.steps_left(iterate)))
        moved = run_stage(problem, iterate, stage)
        moved = moved._replace(steps=moved.steps + stage.steps)
        return unless_finished(stop, iterate, moved), index + 1

    def going(state: tuple[Iterate, Array]) -> Array:
        return (state[1] < end) & ~stop.finished(state[0]).all()

    return jax.lax.while_loop(going, next_stage, (iterate, first))[0]


SPLITTING = Method(_advance, slots=0)
