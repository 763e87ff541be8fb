"""Accuracy measures over errors `[probe, subject]`, where a lower error is a better match."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from gaitjax.linalg import as_float


@jax.jit
def ranks(
    errors: Float[ArrayLike, "*probes subjects"], truth: Int[ArrayLike, " *probes"]
) -> Int[Array, " *probes"]:
    """The place of the true subject, from 1. Ties and NaN count against it.

    >>> ranks(jnp.array([[0.1, 0.5], [0.3, 0.3]]), jnp.array([0, 0])).tolist()
    [1, 2]
    """
    errors = jnp.asarray(errors)
    truth = jnp.broadcast_to(jnp.asarray(truth), errors.shape[:-1])
    own = jnp.take_along_axis(errors, truth[..., None], axis=-1)
    return jnp.sum(~(errors > own), axis=-1)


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

    >>> bootstrap_interval(jax.random.key(0), jnp.ones(5), 2 * jnp.ones(5)).tolist()
    [0.5, 0.5]
    """
    hits = as_float(hits)
    counts = jnp.asarray(counts).astype(hits.dtype)
    drawn = jax.random.randint(key, (resamples, len(hits)), 0, len(hits))
    rates = hits[drawn].sum(axis=1) / counts[drawn].sum(axis=1)
    return jnp.quantile(rates, jnp.array([0.025, 0.975], hits.dtype))
