"""Tells the enrolled from strangers by how far the best match stands out from its rivals."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gaitjax.linalg import as_float
from gaitjax.robust.matching import robust_errors
from gaitjax.robust.model import RobustModel

_MOST_REHEARSALS = 512  # templates a view; more would hardly move two moments


class Strangers(NamedTuple):
    """A log-normal law for a stranger's best standard score."""

    people: Int[Array, " *views"]  # how many were there to be mistaken for
    centre: Float[Array, " *views"]  # of the logarithm
    spread: Float[Array, " *views"]


@jax.jit
def standard_scores(
    errors: Float[ArrayLike, "*probes subjects"],
    rivals: Bool[ArrayLike, "*#probes subjects"] = True,
) -> Float[Array, "*probes subjects"]:
    """`(mean - errors) / deviation`, with both moments taken over all `rivals` but the best.

    A coat or a small gallery changes the scale of all errors alike, which this removes. Infinite
    errors are no rivals. A lone rival has no deviation, and 1 is taken.

    >>> standard_scores(jnp.array([1.0, 5.0, 6.0, 7.0])).tolist()
    [5.0, 1.0, 0.0, -1.0]
    """
    errors = as_float(errors)
    is_best = jax.nn.one_hot(errors.argmin(axis=-1), errors.shape[-1], dtype=bool)
    rivals = jnp.broadcast_to(jnp.asarray(rivals), errors.shape) & jnp.isfinite(errors) & ~is_best
    count, mean, deviation = _moments(errors, rivals)
    mean = jnp.where(count > 0, mean, errors.min(axis=-1))
    deviation = jnp.where(count > 1, jnp.maximum(deviation, 1e-6), 1)
    return (mean[..., None] - errors) / deviation[..., None]


def _moments(x: Array, counted: Array) -> tuple[Array, Array, Array]:
    """Along the last axis: how many are counted, their mean and their standard deviation."""
    count = counted.sum(axis=-1).astype(x.dtype)
    mean = jnp.where(counted, x, 0).sum(axis=-1) / jnp.maximum(count, 1)
    squares = jnp.where(counted, x - mean[..., None], 0) ** 2
    return count, mean, jnp.sqrt(squares.sum(axis=-1) / jnp.maximum(count - 1, 1))


@jax.jit
def fit_strangers(
    errors: Float[ArrayLike, "templates subjects"], owner: Int[ArrayLike, " templates"]
) -> Strangers:
    """Lets enrolled templates play strangers, by hiding each one's `owner` (-1 for padding).

    A few people can by luck look very unlike each other, so neither moment may fall below what is
    usual for a gallery of this size: the gallery can only make the threshold stricter.

    >>> errors = jax.random.normal(jax.random.key(0), (40, 20))
    >>> int(fit_strangers(errors, jnp.arange(40) % 20).people)
    20
    """
    errors, owner = as_float(errors), jnp.asarray(owner)
    people = jnp.isfinite(errors).any(axis=0).sum()
    # Fitted to real strangers against 6 to 50 people, drawn from CASIA-B's subjects 001-074.
    size = jnp.maximum(people, 3).astype(errors.dtype)
    usual_centre = jnp.log(2 * jnp.log(size)) / 2 + 0.07 + 0.5 / (size - 2)
    usual_spread = jnp.sqrt(0.05 + 0.75 / (size - 2))

    hidden = jnp.where(jax.nn.one_hot(owner, errors.shape[1], dtype=bool), jnp.inf, errors)
    best = jnp.log(standard_scores(hidden).max(axis=1))
    # Somebody who was enrolled under two names is no stranger, and must not shut everybody out.
    plausible = jnp.abs(best - usual_centre) < 5 * usual_spread
    _, centre, spread = _moments(best, (owner >= 0) & plausible)
    return Strangers(people, jnp.maximum(centre, usual_centre), jnp.maximum(spread, usual_spread))


def choose_rehearsals(real: Bool[Array, "subjects size"]) -> tuple[Array, Array, Array]:
    """Templates for `fit_strangers`, everybody's first before any second: subject, slot, owner."""
    chosen = jnp.argsort(~real.T.ravel(), stable=True)[:_MOST_REHEARSALS]
    slot, subject = jnp.divmod(chosen, len(real))
    return subject, slot, jnp.where(real[subject, slot], subject, -1)


@jax.jit
def calibrate(
    model: RobustModel, gallery: Float[ArrayLike, "subjects views size height width"]
) -> Strangers:
    """`fit_strangers` in each view of the gallery that `model` was fitted on.

    >>> from gaitjax.robust import fit_robust
    >>> gallery = jax.random.uniform(jax.random.key(0), (9, 2, 3, 16, 16)).at[0, 1].set(0)
    >>> calibrate(fit_robust(gallery), gallery).people.tolist()
    [9, 8]
    """
    templates = as_float(gallery)

    def in_view(view: Array) -> Strangers:
        subject, slot, owner = choose_rehearsals((templates[:, view] != 0).any(axis=(2, 3)))
        one_view = jax.tree.map(lambda leaf: leaf[view][None], model)
        return fit_strangers(robust_errors(one_view, templates[subject, view, slot]), owner)

    return jax.lax.map(in_view, jnp.arange(templates.shape[1]))


@jax.jit
def acceptance_threshold(
    strangers: Strangers, false_accept: Float[ArrayLike, ""]
) -> Float[Array, " *views"]:
    """The score that this share of strangers exceeds, plus a standard error of the law's centre.

    >>> law = Strangers(jnp.array(100), jnp.array(0.0), jnp.array(1.0))
    >>> round(float(jnp.log(acceptance_threshold(law, 0.025))), 2)
    2.06
    """
    dtype = strangers.centre.dtype
    quantile = -jax.scipy.special.ndtri(jnp.asarray(false_accept).astype(dtype))
    margin = jax.lax.rsqrt(jnp.maximum(strangers.people, 1).astype(dtype))
    return jnp.exp(strangers.centre + strangers.spread * (quantile + margin))
