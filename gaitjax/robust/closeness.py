"""Whether a match is good in itself, measured against how much that person's own walks differ.

The whitening of `fit_robust` is fitted to those very walks, so it would make them look too alike.
Distances here are between outlines, which no gallery has been fitted to.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gaitjax.linalg import as_float, einsum, unit_length
from gaitjax.robust.matching import on_grid
from gaitjax.robust.model import RobustModel
from gaitjax.robust.parts import cut, sliding, to_grid
from gaitjax.robust.people import People, face_one_way

_MOST_COMPARED = 48  # people; more would hardly move a median
_OUTLINE_BLUR = 1 / 16  # of the height
_OUTLINE_COLUMNS = 32  # at most, over a width equal to the height
_BEST_PARTS = 1 / 3  # about the share that a coat or a bag leaves alone
_EMPTY = 0.02  # of the template's mean level; a part below it shows nothing to compare
# All the rest are natural logarithms of ratios of squared distances.
# Each usual distance bounds the other. Otherwise erratic walks, or two people who happen to be
# very unlike, would make any stranger look close.
_LEAST_GAP, _MOST_GAP = 1.9, 2.4  # between people, over between walks
_COPY_GAP = 6.5  # a walk this close to the others is one of them again, and shows no variation
_LUCK = 0.3  # no part counts as closer than own walks are by more than this
_MOST_UNSTEADY = 2.0  # however much one person's walks differ, they earn no more allowance
_ROUGH_GAP = 1.7  # below this gap masks count as rough, and fully so 1 below it
_ROUGH_LUCK = 0.5  # how much closer a stranger then comes by chance
_STEADY_BY_LUCK = 0.2  # less steadiness than this sets nobody apart
_NO_MATCH = 3.0  # for an empty part
_STRANGERS_BEST_PARTS = 1.0  # the median of `Closeness.best_parts` over strangers
# Added to a person's isolation, for each unit of steadiness among rough masks and of loneliness.
_STEADINESS_COST, _LONELINESS_COST = 4.0, 0.85
_LONELY_FROM = -0.22  # the nearest other person's distance, over the outline's own length


class UsualDistances(NamedTuple):
    """The usual squared distances in each view, as logarithms."""

    centres: Float[Array, "views subjects rows columns"]
    between_people: Float[Array, "views parts"]
    between_walks: Float[Array, "views parts"]
    unsteadiness: Float[Array, "views subjects"]  # what a person adds to `between_walks`
    isolation: Float[Array, "views subjects"]  # how unlike the rest a person is; about 0.1
    roughness: Float[Array, " views"]  # from 0, to 1 if walks differ nearly as much as people


class Closeness(NamedTuple):
    """Of a probe to one subject."""

    whole: Float[Array, " *probes"]  # all parts, against the distance between people
    best_parts: Float[Array, " *probes"]  # against the distance between own walks
    isolation: Float[Array, " *probes"]  # the subject's


def _outlines(images: Float[Array, "n rows columns"]) -> Float[Array, "n rows columns"]:
    """Levels of even variance, less what runs on down a column and so only tells of girth."""
    columns = -(-images.shape[2] * min(_OUTLINE_COLUMNS, images.shape[1]) // images.shape[1])
    images = jax.image.resize(images, (*images.shape[:2], columns), "linear")
    rows = np.arange(images.shape[1]) / images.shape[1]
    blur = np.exp(-0.5 * ((rows[:, None] - rows) / _OUTLINE_BLUR) ** 2)
    detail = (np.eye(len(rows)) - blur / blur.sum(axis=1, keepdims=True)).astype(images.dtype)
    return einsum("ij,njc->nic", detail, jnp.arcsin(0.98 * jnp.clip(2 * images - 1, -1, 1)))


def _distances(images: Array, others: Array, parts: int) -> Float[Array, "parts n"]:
    """Between each image and its counterpart, whose parts may each slide a little sideways."""
    others = _outlines(others)
    difference = cut(_outlines(images) - others, parts)
    slid = jnp.sum(difference * unit_length(cut(sliding(others), parts)), axis=-1)
    return jnp.log(jnp.maximum(jnp.sum(difference**2, axis=-1) - slid**2, 1e-6))


def _median(x: Array, counted: Array, otherwise: ArrayLike = 0.0) -> Array:
    """Along the last axis."""
    median = jnp.nanmedian(jnp.where(jnp.broadcast_to(counted, x.shape), x, jnp.nan), axis=-1)
    return jnp.where(jnp.isnan(median), otherwise, median)


def _compared(people: People) -> Int[Array, " some"]:
    return jnp.argsort(~people.present, stable=True)[:_MOST_COMPARED]


def _between_people(people: People, parts: int) -> Float[Array, " parts"]:
    """Each person's median distance to the others comes first, so that outliers have no say."""
    chosen = _compared(people)
    centres, present = people.centres[chosen], people.present[chosen]
    outlines = _outlines(centres)
    vectors, slopes = cut(outlines, parts), unit_length(cut(sliding(outlines), parts))
    lengths = jnp.sum(vectors**2, axis=-1)
    squares = lengths[..., None] + lengths[:, None] - 2 * einsum("pad,pbd->pab", vectors, vectors)
    slid = einsum("pad,pbd->pab", vectors, slopes) - jnp.sum(vectors * slopes, axis=-1)[:, None]
    pairs = present[None] & ~jnp.eye(len(present), dtype=bool)
    return _median(_median(jnp.log(jnp.maximum(squares - slid**2, 1e-6)), pairs), present)


def _between_walks(people: People, between_people: Array) -> tuple[Array, Array]:
    """From each walk to the mean of that person's others: the usual, and each one's excess."""
    centres, deviations, real = people
    count = real.sum(axis=1, keepdims=True).astype(centres.dtype)
    walks = centres[:, None] + deviations
    others = centres[:, None] - deviations / jnp.maximum(count - 1, 1)[..., None, None]
    flat = (-1, *centres.shape[1:])
    distances = _distances(walks.reshape(flat), others.reshape(flat), len(between_people))
    distinct = (between_people[:, None] - distances).mean(axis=0).reshape(real.shape) < _COPY_GAP
    counted = real & (count > 1) & distinct
    usual = _median(distances, counted.ravel(), between_people)
    excess = _median((distances - usual[:, None]).mean(axis=0).reshape(real.shape), counted)
    return usual, jnp.clip(excess, -_MOST_UNSTEADY, _MOST_UNSTEADY)


def _isolation(view: RobustModel) -> Float[Array, " subjects"]:
    excess = view.oddness - _median(view.oddness, view.present)[:, None]
    return jnp.maximum(excess, 0).mean(axis=0)


def _loneliness(people: People, parts: int) -> Float[Array, " subjects"]:
    """Needs no majority to say what is usual, so it tells in a group of two or three as well."""
    vectors, chosen = cut(_outlines(people.centres), parts), _compared(people)
    lengths = jnp.sum(vectors**2, axis=-1)[..., None]
    products = einsum("pad,pbd->pab", vectors, vectors[:, chosen])
    squares = lengths + lengths[:, chosen].mT - 2 * products
    distances = jnp.log(jnp.maximum(squares, 1e-6) / (lengths + 1e-6)).mean(axis=0)
    others = people.present[chosen][None] & (jnp.arange(len(distances))[:, None] != chosen[None])
    nearest = jnp.min(distances, axis=1, where=others, initial=_NO_MATCH)
    return jnp.where(others.any(axis=1), jnp.maximum(nearest - _LONELY_FROM, 0), 0)


@jax.jit
def fit_usual_distances(
    model: RobustModel, gallery: Float[ArrayLike, "subjects views size height width"]
) -> UsualDistances:
    """Measures the gallery that `model` was fitted on."""
    templates = as_float(gallery)

    def in_view(index: Array) -> UsualDistances:
        view = jax.tree.map(lambda leaf: leaf[index], model)
        (people,) = face_one_way([to_grid(templates[:, index], view.mean.shape)])
        # A cohort may have turned the model the other way.
        facing = jnp.sum(people.centres.sum(axis=0) * (view.mean - view.mean[:, ::-1]))
        centres = jnp.where(facing < 0, people.centres[..., ::-1], people.centres)
        between_people = _between_people(people, len(view.whitening))
        between_walks, unsteadiness = _between_walks(people, between_people)
        roughness = jnp.clip(_ROUGH_GAP - (between_people - between_walks).mean(), 0, 1)
        # Among rough masks, clean ones are a trait too, and one that every clean stranger shares.
        steadiness = roughness * jnp.maximum(-unsteadiness - _STEADY_BY_LUCK, 0)
        isolation = _isolation(view) + _STEADINESS_COST * steadiness
        isolation += _LONELINESS_COST * _loneliness(people, len(view.whitening))
        return UsualDistances(
            centres,
            jnp.minimum(between_people, between_walks + _MOST_GAP),
            jnp.minimum(between_walks, between_people - _LEAST_GAP),
            unsteadiness,
            jnp.where(view.present, isolation, 0),
            roughness,
        )

    return jax.lax.map(in_view, jnp.arange(templates.shape[1]))


@jax.jit
def measure_closeness(
    model: RobustModel,
    scales: UsualDistances,
    probes: Float[ArrayLike, "*probes height width"],
    view: Int[Array, " *probes"],
    subject: Int[Array, " *probes"],
) -> Closeness:
    """How close each probe, or its mirror image, is to one subject in one view."""
    images, parts = on_grid(model, probes), model.whitening.shape[1]
    shape, view, subject = view.shape, view.ravel(), subject.ravel()
    unsteadiness = scales.unsteadiness[view, subject][None]
    # Half of it, since a few walks are a poor guide to the next. But somebody who looks steady
    # may have been seen from where everybody looks alike.
    own = scales.between_walks[view].T + unsteadiness / 2
    people = scales.between_people[view].T + jnp.minimum(unsteadiness / 2, unsteadiness)
    people -= _ROUGH_LUCK * scales.roughness[view][None]

    def one_way(images: Array) -> tuple[Array, Array]:
        distances = _distances(images, scales.centres[view, subject], parts)
        distances = jnp.where(_is_empty(images, parts), people + _NO_MATCH, distances)
        excess = jnp.maximum(distances - own, -_LUCK)
        best = jnp.sort(excess, axis=0)[: max(round(parts * _BEST_PARTS), 1)]
        return (excess + own - people).mean(axis=0), best.mean(axis=0)

    both_ways = jax.vmap(one_way)(jnp.stack([images, images[..., ::-1]]))
    whole, best_parts = (x.min(axis=0).reshape(shape) for x in both_ways)
    return Closeness(whole, best_parts, scales.isolation[view, subject].reshape(shape))


def unmeasured_closeness(scales: UsualDistances, subject: Int[Array, " *probes"]) -> Closeness:
    """For probes from views that the gallery lacks: that of a usual stranger."""
    isolation = scales.isolation.max(axis=0)
    zero = jnp.zeros(subject.shape, isolation.dtype)
    return Closeness(zero, zero + _STRANGERS_BEST_PARTS, isolation[subject])


def _is_empty(images: Array, parts: int) -> Bool[Array, "parts n"]:
    return cut(images, parts).mean(axis=-1) < _EMPTY * images.mean(axis=(1, 2))[None]
