"""Tells the enrolled from strangers: the best match must stand out, and be good in itself.

The constants were fitted to CASIA-B's subjects 001-074, KTH's persons 01-12 and synthetic walkers,
in galleries of 2 to 50 people, with and without one person who was recorded unlike the rest.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gaitjax.linalg import as_float
from gaitjax.robust.closeness import Closeness, UsualDistances, measure_closeness
from gaitjax.robust.matching import USUAL_WEIGHTING, Weighting, robust_errors
from gaitjax.robust.model import RobustModel

FALSE_ACCEPT = 0.01
RATES = 0.001, 0.5  # rarer mistakes than these could not be checked on any data at hand
# Rivals who all match alike would make any best match stand out, so this deviation of errors
# counts as that many more of them.
_USUAL_DEVIATION, _USUAL_RIVALS = 0.226, 26.6
_ENOUGH_RIVALS = 16  # beyond so many, it fades
_CLOSE = -2.6  # `Closeness.whole` of a match that leaves no doubt
_HARMLESS_ISOLATION = 0.12
_ISOLATION_COST, _BEST_PARTS_COST = 1.1, 0.19
_MOST_IMPOSTORS = 512  # templates a view; more would hardly move two moments


class ImpostorLaw(NamedTuple):
    """A normal law for the square root of a stranger's best score."""

    people: Int[Array, " *views"]  # how many were there to be mistaken for
    centre: Float[Array, " *views"]
    spread: Float[Array, " *views"]


@jax.jit
def standard_scores(
    errors: Float[ArrayLike, "*probes subjects"],
    rivals: Bool[ArrayLike, "*#probes subjects"] = True,
) -> Float[Array, "*probes subjects"]:
    """`(mean - errors) / deviation`, with both moments taken over all `rivals` but the best.

    Infinite errors are no rivals. The fewer there are, the nearer the deviation is drawn to the
    usual one.

    >>> standard_scores(0.22 * jnp.array([1.0, 5.0, 6.0, 7.0])).round().astype(int).tolist()
    [5, 1, 0, -1]
    """
    errors = as_float(errors)
    is_best = jax.nn.one_hot(errors.argmin(axis=-1), errors.shape[-1], dtype=bool)
    rivals = jnp.broadcast_to(jnp.asarray(rivals), errors.shape) & jnp.isfinite(errors) & ~is_best
    count = rivals.sum(axis=-1).astype(errors.dtype)
    mean = jnp.where(rivals, errors, 0).sum(axis=-1) / jnp.maximum(count, 1)
    mean = jnp.where(count > 0, mean, errors.min(axis=-1))
    squares = jnp.sum(jnp.where(rivals, errors - mean[..., None], 0) ** 2, axis=-1)
    imagined = _USUAL_RIVALS * _ENOUGH_RIVALS / jnp.maximum(count, _ENOUGH_RIVALS)
    squares += imagined * _USUAL_DEVIATION**2
    deviation = jnp.sqrt(squares / (jnp.maximum(count - 1, 0) + imagined))
    return (mean[..., None] - errors) / deviation[..., None]


def doubt(closeness: Closeness) -> Float[Array, " *probes"]:
    """Scores are multiplied by `exp(-doubt)`. It is 0 for a usual walk of a usual person.

    Somebody who is unlike the rest of the gallery stands out for every stranger who is unlike it
    in the same way. So the more isolated they are, the more it can cost not to be close to them.
    """
    isolation = jnp.maximum(closeness.isolation - _HARMLESS_ISOLATION, 0)
    not_close = jnp.clip(closeness.whole - _CLOSE, 0, isolation)
    return _ISOLATION_COST * not_close + _BEST_PARTS_COST * jnp.maximum(closeness.best_parts, 0)


@jax.jit
def fit_impostor_law(
    scores: Float[ArrayLike, " impostors"],
    people: ArrayLike,
    walks: ArrayLike,
    roughness: ArrayLike = 0.0,
) -> ImpostorLaw:
    """The law for a gallery of so many `people` with so many `walks` each.

    `scores` are the best ones of enrolled templates that played strangers, and NaN for padding.
    All scores are lower, the greater the `roughness` of its `UsualDistances`.
    A few people can by luck look very unlike each other, so neither moment may fall below what is
    usual for a gallery of this size: the gallery can only make the threshold stricter.

    >>> usual, alike = (fit_impostor_law(jnp.full(40, score), 20, 4) for score in (0.5, 2.25))
    >>> round(float(usual.centre), 2), float(alike.centre)
    (1.11, 1.5)
    """
    roots, people = jnp.sqrt(jnp.maximum(as_float(scores), 0)), jnp.asarray(people)
    size, walks = (jnp.maximum(x, 1).astype(roots.dtype) for x in (people, jnp.asarray(walks)))
    roughness = jnp.asarray(roughness).astype(roots.dtype)
    usual_centre = jnp.maximum(0.63 * jnp.sqrt(jnp.log(size)), 0.95) + 0.34 / walks**2
    usual_spread = 0.195 + 0.48 / size
    usual_centre, usual_spread = (x * (1 - 0.075 * roughness) for x in (usual_centre, usual_spread))

    # Somebody who was enrolled under two names is no stranger, and must not shut everybody out.
    roots = jnp.where(roots < usual_centre + 5 * usual_spread, roots, jnp.nan)
    centre = jnp.fmax(jnp.nanmedian(roots), usual_centre)
    # From the upper half alone, since doubt draws the lower one out, and by the fourth moment,
    # since lookalikes make its tail heavy.
    spread = (2 / 3 * jnp.nanmean(jnp.maximum(roots - centre, 0) ** 4)) ** 0.25
    return ImpostorLaw(people, centre, jnp.fmax(spread, usual_spread))


def choose_impostors(real: Bool[Array, "subjects size"]) -> tuple[Array, Array, Array]:
    """Templates to play strangers, everybody's first before any second: subject, slot, owner."""
    chosen = jnp.argsort(~real.T.ravel(), stable=True)[:_MOST_IMPOSTORS]
    slot, subject = jnp.divmod(chosen, len(real))
    return subject, slot, jnp.where(real[subject, slot], subject, -1)


def leave_owner_out(
    errors: Float[Array, "templates subjects"], owner: Int[Array, " templates"]
) -> tuple[Float[Array, " templates"], Int[Array, " templates"]]:
    """The best standard score and whose it is, with each `owner` hidden. -1 owns padding."""
    hidden = jnp.where(jax.nn.one_hot(owner, errors.shape[1], dtype=bool), jnp.inf, errors)
    best = jnp.where(owner >= 0, standard_scores(hidden).max(axis=1), jnp.nan)
    return best, hidden.argmin(axis=1)


@jax.jit
def calibrate(
    model: RobustModel,
    scales: UsualDistances,
    gallery: Float[ArrayLike, "subjects views size height width"],
    weighting: Weighting = USUAL_WEIGHTING,
) -> ImpostorLaw:
    """`fit_impostor_law` in each view of the gallery that `model` and `scales` were fitted on.

    >>> from gaitjax.robust import fit_robust
    >>> from gaitjax.robust.closeness import fit_usual_distances
    >>> gallery = jax.random.uniform(jax.random.key(0), (9, 2, 3, 16, 16)).at[0, 1].set(0)
    >>> model = fit_robust(gallery)
    >>> calibrate(model, fit_usual_distances(model, gallery), gallery).people.tolist()
    [9, 8]
    """
    templates = as_float(gallery)

    def in_view(view: Array) -> ImpostorLaw:
        real = (templates[:, view] != 0).any(axis=(2, 3))
        subject, slot, owner = choose_impostors(real)
        probes = templates[subject, view, slot]
        alone, measures = jax.tree.map(lambda leaf: leaf[view][None], (model, scales))
        scores, best = leave_owner_out(robust_errors(alone, probes, weighting), owner)
        closeness = measure_closeness(alone, measures, probes, jnp.zeros_like(best), best)
        scores *= jnp.exp(-doubt(closeness))
        return fit_impostor_law(scores, *count_people(real), scales.roughness[view])

    return jax.lax.map(in_view, jnp.arange(templates.shape[1]))


def count_people(real: Bool[Array, "subjects size"]) -> tuple[Array, Array]:
    """How many there are, and how many walks each has, with those who have few counting most."""
    walks = real.sum(axis=1).astype(jnp.float32)
    return real.any(axis=1).sum(), 1 / jnp.mean(1 / walks, where=walks > 0)


@jax.jit
def acceptance_threshold(
    strangers: ImpostorLaw, false_accept: Float[ArrayLike, ""]
) -> Float[Array, " *views"]:
    """The score that this share of strangers exceeds.

    >>> law = ImpostorLaw(jnp.array(100), jnp.array(0.0), jnp.array(1.0))
    >>> round(float(acceptance_threshold(law, 0.025)) ** 0.5, 2)
    1.96
    """
    dtype = strangers.centre.dtype
    quantile = -jax.scipy.special.ndtri(jnp.asarray(false_accept).astype(dtype))
    return (strangers.centre + strangers.spread * quantile) ** 2
