"""Accuracy measures over errors `[probe, subject]`, where a lower error is a better match.

A subject with no gallery entry has an infinite error. Their probes stay in every count, as misses.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from gaitjax.linalg import as_float


@jax.jit
def ranks(
    errors: Float[ArrayLike, "*probes subjects"], truth: Int[ArrayLike, " *probes"]
) -> Int[Array, " *probes"]:
    """The rank of the true subject, from 1. Ties and NaN count against it.

    A `truth` that is no subject's index, such as -1, comes after them all.

    Args:
        errors: `[..., subjects]`; lower is more alike.
        truth: `[...]`, the index of each probe's subject.

    Returns:
        `[...]`, where 1 is a hit.

    >>> ranks(jnp.array([[0.1, 0.5], [0.3, 0.3]]), jnp.array([0, 0])).tolist()
    [1, 2]
    """
    errors = jnp.asarray(errors)
    truth = jnp.broadcast_to(jnp.asarray(truth), errors.shape[:-1])
    own = jnp.take_along_axis(errors, truth[..., None], axis=-1)
    enrolled = (truth >= 0) & (truth < errors.shape[-1])
    return jnp.where(enrolled, jnp.sum(~(errors > own), axis=-1), errors.shape[-1] + 1)


@functools.partial(jax.jit, static_argnames="resamples")
def bootstrap_interval(
    key: PRNGKeyArray,
    hits: Float[ArrayLike, " subjects"],
    counts: Float[ArrayLike, " subjects"],
    resamples: int = 2000,
) -> Float[Array, " 2"]:
    """A 95% interval for `sum(hits) / sum(counts)`, resampling subjects rather than probes.

    One person's probes succeed or fail together, so they are not independent. For a paired
    difference between two methods, pass the difference of their hits.

    Args:
        key: For the resampling.
        hits: `[subjects]`, each one's successes.
        counts: `[subjects]`, each one's probes.
        resamples: How many times to resample.

    Returns:
        The lower and the upper end, as shares.

    >>> bootstrap_interval(jax.random.key(0), jnp.ones(5), 2 * jnp.ones(5)).tolist()
    [0.5, 0.5]
    """
    hits = as_float(hits)
    counts = jnp.asarray(counts).astype(hits.dtype)
    drawn = jax.random.randint(key, (resamples, len(hits)), 0, len(hits))
    rates = hits[drawn].sum(axis=1) / counts[drawn].sum(axis=1)
    return jnp.quantile(rates, jnp.array([0.025, 0.975], hits.dtype))


@functools.partial(jax.jit, static_argnames="longest")
def cumulative_match(
    places: Int[ArrayLike, "*probes"], longest: int, counted: Bool[ArrayLike, "*#probes"] = True
) -> Float[Array, " longest"]:
    """The CMS curve of the `counted` probes' `ranks`. Entry `k - 1` is the rank-k accuracy.

    Args:
        places: The result of `ranks`, in any shape.
        longest: The last rank of the curve.
        counted: A mask of the probes that count.

    Returns:
        `[longest]`, as shares.

    >>> cumulative_match(jnp.array([1, 1, 3, 9]), longest=3).tolist()
    [0.5, 0.5, 0.75]
    """
    places = jnp.asarray(places)
    weights = jnp.broadcast_to(jnp.asarray(counted), places.shape).ravel().astype(jnp.int32)
    within = jnp.cumsum(jax.ops.segment_sum(weights, places.ravel() - 1, longest))
    return as_float(within) / as_float(weights.sum())


@jax.jit
def average_precision(
    errors: Float[ArrayLike, "*probes items"], relevant: Bool[ArrayLike, "*probes items"]
) -> Float[Array, " *probes"]:
    """Each probe's mean precision at its relevant items; the mean over probes is the mAP.

    With one relevant item it is 1 / rank. Ties and NaN count against a probe, and one with no
    relevant item scores 0.

    Args:
        errors: `[..., items]`; lower is more alike.
        relevant: Of that shape: which items are the right ones.

    Returns:
        `[...]`, from 0 to 1.

    >>> average_precision(jnp.arange(4.0), jnp.array([True, False, False, True])).tolist()
    0.75
    """

    def one_probe(errors: Array, relevant: Array) -> Array:
        found, accepted = _accepted(errors, relevant)
        precision = jnp.where(relevant, found / accepted, 0)
        return precision.sum() / jnp.maximum(relevant.sum(dtype=found.dtype), 1)

    return jnp.vectorize(one_probe, signature="(n),(n)->()")(as_float(errors), relevant)


@jax.jit
def roc_curve(
    errors: Float[ArrayLike, "*pairs"], genuine: Bool[ArrayLike, "*pairs"]
) -> tuple[Float[Array, " points"], Float[Array, " points"]]:
    """The false and true accept rates as the threshold rises through the errors, from (0, 0).

    Tied errors repeat a point, so that the shape does not depend on the values.

    Args:
        errors: Of pairs of a probe and a subject, in any shape; lower is more alike.
        genuine: Of that shape: whether the pair is one person.

    Returns:
        The false and the true accept rates, each with one point more than there are pairs.

    >>> false, true = roc_curve(jnp.array([0.3, 0.1, 0.2]), jnp.array([False, True, False]))
    >>> false.tolist(), true.tolist()
    ([0.0, 0.0, 0.5, 1.0], [0.0, 1.0, 1.0, 1.0])
    """
    true, accepted = _accepted(as_float(errors).ravel(), jnp.ravel(genuine))
    false, true = (jnp.pad(jnp.sort(count), (1, 0)) for count in (accepted - true, true))
    return false / false[-1], true / true[-1]


@jax.jit
def equal_error_rate(
    errors: Float[ArrayLike, "*pairs"], genuine: Bool[ArrayLike, "*pairs"]
) -> Float[Array, ""]:
    """The rate at which false accepts equal false rejects, interpolated along the ROC curve.

    Args:
        errors: Of pairs of a probe and a subject, in any shape; lower is more alike.
        genuine: Of that shape: whether the pair is one person.

    Returns:
        A share, from 0 to 1.

    >>> equal_error_rate(jnp.arange(4.0), jnp.array([True, False, True, False])).tolist()
    0.5
    """
    false, true = roc_curve(errors, genuine)
    return jnp.interp(jnp.ones((), false.dtype), false + true, false)


@jax.jit
def cross_view_mean(cells: Float[ArrayLike, "*batch views views"]) -> Float[Array, " *batch"]:
    """The plain mean of the cells where probe and gallery views differ. NaN cells are left out.

    Args:
        cells: `[..., probe view, gallery view]`.

    Returns:
        `[...]`, in the unit of the cells.

    >>> cross_view_mean(jnp.array([[100.0, 40.0], [60.0, 100.0]])).tolist()
    50.0
    """
    cells = as_float(cells)
    same_view = jnp.broadcast_to(jnp.eye(cells.shape[-1], dtype=bool), cells.shape)
    return jnp.nanmean(jnp.where(same_view, jnp.nan, cells), axis=(-2, -1))


def _accepted(
    errors: Float[Array, " n"], genuine: Bool[Array, " n"]
) -> tuple[Float[Array, " n"], Float[Array, " n"]]:
    """With each error as the threshold, how many genuine pairs pass and how many in all."""
    errors = jnp.where(jnp.isnan(errors), jnp.inf, errors)
    order = jnp.argsort(errors)
    accepted = jnp.searchsorted(errors[order], errors, side="right")
    found = jnp.cumsum(genuine[order], dtype=jnp.int32)[accepted - 1]
    return found.astype(errors.dtype), accepted.astype(errors.dtype)
