"""The default method: splitting whose step size sweeps down and then up.

At a fixed step size the two bounds close slowly, because each is spoilt to first order by a small
violation of its constraints. A small step removes the primal violation and a large one the dual's.
So a round approaches the optimum, settles the coefficients, and then certifies them. A probe that
misses is usually held back by its dual, so every other round works on the dual alone.

Later rounds are longer and use less of the gain, so they tend to the plain method, which always
converges. The constants affect speed only. They were fitted on CASIA-B subjects 001-074, synthetic
walkers and random problems.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from gaitjax.solvers.problem import Iterate, Problem
from gaitjax.solvers.rounds import Algorithm, Stopping, unless_finished
from gaitjax.solvers.splitting import Stage, run_stage

APPROACH = Stage(
    steps=47,
    first_log_step=0.8,
    last_log_step=-0.7,
    relaxation=1.8,
    forgetting=6.0,
    gain_share=0.86,
    moves_coef=True,
)
SETTLE = Stage(
    steps=18,
    first_log_step=-0.45,
    last_log_step=-8.1,
    relaxation=1.77,
    forgetting=0.1,
    gain_share=1.08,
    moves_coef=True,
)
CERTIFY = Stage(
    steps=18,
    first_log_step=2.0,
    last_log_step=8.1,
    relaxation=1.8,
    forgetting=8.4,
    gain_share=0.76,
    moves_coef=False,
)
RAISE_DUAL = Stage(
    steps=14,
    first_log_step=3.4,
    last_log_step=5.8,
    relaxation=1.95,
    forgetting=11.0,
    gain_share=0.45,
    moves_coef=False,
)
RECERTIFY = Stage(
    steps=9,
    first_log_step=6.4,
    last_log_step=10.2,
    relaxation=1.9,
    forgetting=10.0,
    gain_share=0.75,
    moves_coef=False,
)
_STAGES = (APPROACH, SETTLE, CERTIFY, RAISE_DUAL, RECERTIFY)
_ROUND_STARTS = (0, 3, 5)
_FEWEST_STEPS = 8


def _plan(problem: Problem, repeats: Int[Array, ""], stop: Stopping) -> Stage:
    """Every stage, with the length that this problem needs after so many repeats."""
    size, groups, _ = problem.basis.grouped.shape
    cameras, again = problem.target.shape[1], repeats.astype(jnp.float32)
    crowding = groups / (problem.basis.sharing.astype(jnp.float32) * cameras)
    for_shape = jnp.clip(0.67 * crowding**0.27, 0.6, 1.5) * (1.7 if size * cameras == 1 else 1)
    for_tol = jnp.clip((1e-3 / stop.tol.astype(jnp.float32)) ** 0.15, 0.5, 3)
    for_round = jnp.where(repeats == 0, 1, jnp.minimum(0.75 * 1.7**again, 64))
    stages = jax.tree.map(lambda *fields: jnp.array(fields, jnp.float32), *_STAGES)
    steps = (for_shape * for_tol * for_round * stages.steps).astype(jnp.int32)
    return stages._replace(
        steps=jnp.maximum(steps, _FEWEST_STEPS), gain_share=stages.gain_share * 0.9**again
    )


def _run_round(
    problem: Problem, iterate: Iterate, round_: Int[Array, ""], stop: Stopping
) -> Iterate:
    stages = _plan(problem, round_ // 2, stop)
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


SPLITTING = Algorithm(_run_round, slots=0)
