"""The default method: splitting whose step size sweeps down and then up.

At a fixed step size the two bounds close slowly, because each is spoilt to first order by a small
violation of its constraints. A small step removes the primal violation and a large one the dual's.
So a round approaches the optimum, settles the coefficients, and then certifies them. A probe that
misses is usually held back by its dual, so every other round works on the dual alone.

Later rounds are longer and use less gain and momentum, so they tend to the plain method, which
always converges. The constants affect speed only. They were fitted on CASIA-B subjects 001-074,
synthetic walkers and random problems.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from gaitjax.solvers import working_sets
from gaitjax.solvers.problem import Iterate, Problem
from gaitjax.solvers.rounds import Algorithm, Stopping, unless_finished
from gaitjax.solvers.splitting import Stage, run_stage

APPROACH = Stage(
    steps=41,
    first_log_step=0.8,
    last_log_step=-0.7,
    relaxation=1.76,
    forgetting=6.0,
    gain_share=1.0,
    foresight=2.2,
    momentum=0.24,
    moves_coef=True,
)
SETTLE = Stage(
    steps=18,
    first_log_step=-0.55,
    last_log_step=-8.0,
    relaxation=1.48,
    forgetting=0.15,
    gain_share=1.09,
    foresight=2.2,
    momentum=0.3,
    moves_coef=True,
)
CERTIFY = Stage(
    steps=19,
    first_log_step=1.55,
    last_log_step=7.8,
    relaxation=1.68,
    forgetting=7.8,
    gain_share=1.05,
    foresight=1.7,
    momentum=0.0,
    moves_coef=False,
)
RAISE_DUAL = Stage(
    steps=14,
    first_log_step=3.8,
    last_log_step=4.3,
    relaxation=1.9,
    forgetting=14.0,
    gain_share=0.41,
    foresight=2.0,
    momentum=-0.1,
    moves_coef=False,
)
RECERTIFY = Stage(
    steps=9,
    first_log_step=5.9,
    last_log_step=11.0,
    relaxation=1.63,
    forgetting=21.0,
    gain_share=1.0,
    foresight=2.0,
    momentum=0.15,
    moves_coef=False,
)
_STAGES = (APPROACH, SETTLE, CERTIFY, RAISE_DUAL, RECERTIFY)
_ROUND_STARTS = (0, 3, 5)
_FEWEST_STEPS = 5
# In a large gallery, a few steps on all groups choose each probe's working set.
_SURVEY_STEPS, _SURVEY_LAST_LOG_STEP, _AFTER_SURVEY = 28, 0.2, 0.5
_ROUNDS_IN_SETS = 6  # later ones use every group, so that too small a set cannot stall them
# Factors on every stage's length, by the problem and then by the round.
_USUAL, _CROWDING_POWER, _UNGROUPED, _JOINT, _BOUNDED = 0.67, 0.27, 1.56, 1.13, 0.8
_WARM, _REPEAT, _GROWTH = 0.4, 0.55, 1.7


def _plan(problem: Problem, repeats: Int[Array, ""], stop: Stopping) -> Stage:
    """Every stage, with the length that this problem needs after so many repeats."""
    size, groups, _ = problem.basis.grouped.shape
    cameras, again = problem.target.shape[1], jnp.maximum(repeats, 0).astype(jnp.float32)
    crowding = groups / (problem.basis.sharing.astype(jnp.float32) * cameras)
    for_shape = jnp.clip(_USUAL * crowding**_CROWDING_POWER, 0.6, 1.5)
    for_shape *= _JOINT if cameras > 1 else _UNGROUPED if size == 1 else 1
    for_shape *= _BOUNDED if problem.noise else 1
    for_tol = jnp.clip((1e-3 / stop.tol.astype(jnp.float32)) ** 0.15, 0.5, 3)
    for_round = jnp.where(repeats < 0, _WARM, 1)
    for_round = jnp.where(repeats > 0, jnp.minimum(_REPEAT * _GROWTH**again, 64), for_round)
    stages = jax.tree.map(lambda *fields: jnp.array(fields, jnp.float32), *_STAGES)
    steps = (for_shape * for_tol * for_round * stages.steps).astype(jnp.int32)
    daring = 0.9**again
    return stages._replace(
        steps=jnp.maximum(steps, _FEWEST_STEPS),
        gain_share=stages.gain_share * daring,
        foresight=2 + (stages.foresight - 2) * daring,
        momentum=stages.momentum * daring,
    )


def _run_stages(
    problem: Problem, iterate: Iterate, stop: Stopping, stages: Stage, first: Array, end: Array
) -> Iterate:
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


def _run_round(
    problem: Problem, iterate: Iterate, round_: Int[Array, ""], stop: Stopping
) -> Iterate:
    stages: Any = _plan(problem, round_ // 2, stop)
    first, end = (jnp.array(_ROUND_STARTS)[round_ % 2 + offset] for offset in (0, 1))
    if not working_sets.pay(problem):
        return _run_stages(problem, iterate, stop, stages, first, end)

    in_sets = (problem.eps == 0).all() & (round_ < _ROUNDS_IN_SETS)  # smoothing uses every group
    in_sets &= stages.steps.sum() + _SURVEY_STEPS <= stop.steps_left(iterate)
    surveying = in_sets & ~iterate.informed.all()
    survey = stages._replace(
        steps=jnp.where(in_sets, _SURVEY_STEPS, stages.steps),
        last_log_step=jnp.where(in_sets, _SURVEY_LAST_LOG_STEP, stages.last_log_step),
    )
    last = jnp.where(in_sets, first + surveying.astype(first.dtype), end)
    iterate = _run_stages(problem, iterate, stop, survey, first, last)
    rest = jnp.where(surveying, _AFTER_SURVEY, 1) * stages.steps[0].astype(jnp.float32)
    stages = stages._replace(steps=stages.steps.at[0].set(rest.astype(jnp.int32)))

    def on_working_sets() -> Iterate:
        waiting = ~stop.finished(iterate)
        moved = working_sets.run_stages(problem, iterate, waiting, stages, first, end)
        return unless_finished(stop, iterate, moved)

    return jax.lax.cond(in_sets, on_working_sets, lambda: iterate)


SPLITTING = Algorithm(_run_round, slots=0, first_warm_round=-2)
