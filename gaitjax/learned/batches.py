"""What training learns from, and the people that it invents for each step."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from gaitjax.learned.model import CrossViewModel
from gaitjax.learned.settings import CrossViewSettings


class TrainingData(NamedTuple):
    """What training reads and never changes."""

    settings: CrossViewSettings
    key: PRNGKeyArray
    start: CrossViewModel  # the closed form
    features: Float[Array, "parts people views walks features"]  # centred; zero where absent
    present: Bool[Array, "people views walks"]
    straying: Float[Array, "people views walks"]  # high for walks in coats, say
    view_sharing: Float[Array, "views views"]  # how far each view's update reaches the others


class Batch(NamedTuple):
    """Probes and gallery walks, each a weighted sum of the rows of a part's features, and noise."""

    rows: Int[Array, "2 terms views batch"]
    weights: Float[Array, "2 terms 1 batch 1"]
    noise: Float[Array, "2 views batch features"]
    seen: Bool[Array, "views batch"]


def walk_odds(data: TrainingData, odd: bool) -> Float[Array, "people views walks"]:
    """In logarithms. People are enrolled as they usually look, and probed in whatever they wear."""
    return data.settings.contrast * (1 if odd else -2) * data.straying


def draw_batch(data: TrainingData, key: PRNGKeyArray) -> Batch:
    """Two walks of each of some invented people in every view."""
    settings, dtype = data.settings, data.straying.dtype
    _, people, views, walks, features = data.features.shape
    batch, view = min(settings.batch, people), jnp.arange(views)[:, None]
    keys = iter(jax.random.split(key, 16))

    def some_walk(person: Int[Array, "#views batch"], odd: bool) -> Int[Array, "views batch"]:
        odds = walk_odds(data, odd)[person, view]
        walk = jax.random.categorical(next(keys), jnp.where(data.present[person, view], odds, -1e9))
        return (person * views + view) * walks + walk

    person = jax.random.permutation(next(keys), people)[None, :batch]
    second = jax.random.randint(next(keys), (1, batch), 0, people)
    lender = jax.random.randint(next(keys), (views, batch), 0, people)
    lent = [some_walk(lender, odd) for odd in (True, False)]
    rows = [[some_walk(person, odd), some_walk(second, False), *lent] for odd in (True, False)]
    share = settings.blend * jax.random.normal(next(keys), (batch,), dtype)
    one = jnp.ones_like(share)
    weights = [[one, share, borrow * one, -borrow * one] for borrow in (settings.borrow, 0.0)]
    noise = settings.noise * jax.random.normal(next(keys), (2, views, batch, features), dtype)
    seen = data.present[person, view].any(axis=-1)
    return Batch(jnp.array(rows), jnp.array(weights)[:, :, None, :, None], noise, seen)


def gather(features: Array, part: Array, batch: Batch) -> Float[Array, "2 1 views batch features"]:
    flat = features.reshape(-1, features.shape[-1])
    rows = batch.rows + part * (len(flat) // len(features))
    terms = jnp.take(flat, rows, axis=0, mode="clip").astype(batch.noise.dtype)
    return (jnp.sum(batch.weights * terms, axis=1) + batch.noise)[:, None]
