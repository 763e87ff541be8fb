"""Steps on only the groups that may matter to a probe. The certificate still covers all groups."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from gaitjax.solvers.problem import Iterate, Problem, correlate, lay_out, squared_norms
from gaitjax.solvers.splitting import Stage, certify, likeness, take_steps

_ATOMS_AT_LEAST, _GROUPS_AT_LEAST = 8, 2.7  # in a set, for each dimension and camera
_LEAST_SAVING = 8  # a lone probe's products are several times dearer than a block's
_FROM_ENTRIES = 1_000_000


def _groups_kept(problem: Problem) -> int:
    size, _, rank = problem.basis.grouped.shape
    return round(rank * problem.target.shape[1] * max(_ATOMS_AT_LEAST / size, _GROUPS_AT_LEAST))


def pay(problem: Problem) -> bool:
    size, groups, rank = problem.basis.grouped.shape
    large = (
        groups >= _LEAST_SAVING * _groups_kept(problem) and size * groups * rank >= _FROM_ENTRIES
    )
    return large and jax.default_backend() == "cpu"


def run_stages(
    problem: Problem,
    iterate: Iterate,
    waiting: Bool[Array, " probes"],
    stages: Stage,
    first: Int[Array, ""],
    end: Int[Array, ""],
) -> Iterate:
    """Each waiting probe takes these stages on the groups that correlate most with its dual."""
    basis, kept = problem.basis, _groups_kept(problem)
    correlation = correlate(basis, iterate.dual)
    promise, alike = squared_norms(correlation).T, likeness(correlation)

    def run_probe(row: Array, start: Iterate) -> Iterate:
        groups = jax.lax.top_k(promise[row].astype(jnp.float32), kept)[1]
        own = lay_out(basis.grouped[:, groups], basis.metric[groups, 0], targets=1)
        part = problem.of_probes(row[None])._replace(basis=own, eps=jnp.zeros_like(own.metric))

        def next_stage(index: Array, now: Iterate) -> Iterate:
            stage = jax.tree.map(lambda field: field[index], stages)
            moved = take_steps(part, now, stage, alike[row[None]])
            now = jax.lax.cond(stage.moves_coef, lambda: moved, lambda: now)
            return now._replace(dual=moved.dual, steps=now.steps + stage.steps)

        moved = jax.lax.fori_loop(
            first, end, next_stage, start._replace(coef=start.coef[:, groups])
        )
        return moved._replace(coef=jnp.zeros_like(start.coef).at[:, groups].set(moved.coef))

    apart = jax.tree.map(lambda field: jnp.moveaxis(field, -1, 0)[..., None], iterate)
    apart = jax.lax.map(
        lambda x: jax.lax.cond(waiting[x[0]], run_probe, lambda _, start: start, *x),
        (jnp.arange(len(waiting)), apart),
    )
    moved = jax.tree.map(lambda field: jnp.moveaxis(field[..., 0], 0, -1), apart)
    moves_coef = jnp.asarray(stages.moves_coef)[first]
    return certify(problem, iterate._replace(steps=moved.steps), moved, moves_coef)
