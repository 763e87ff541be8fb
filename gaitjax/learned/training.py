"""Refine the closed form by gradient, so that each part picks out a person across views."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from gaitjax.learned.model import CrossViewModel, Maps, apply_maps
from gaitjax.learned.settings import CrossViewSettings
from gaitjax.linalg import einsum


class TrainingData(NamedTuple):
    """What training reads and never changes."""

    settings: CrossViewSettings
    key: PRNGKeyArray
    start: CrossViewModel  # the closed form
    features: Float[Array, "parts people views walks features"]  # centred; zero where absent
    present: Bool[Array, "people views walks"]
    view_sharing: Float[Array, "views views"]  # how far each view's update reaches the others


class TrainingState(NamedTuple):
    """What training changes. With the same data, it is all that resuming needs."""

    step: Int[Array, ""]
    change: Maps  # from the closed form, before views share it
    optimiser: optax.OptState
    loss: Float[Array, ""]  # a moving average


def init(data: TrainingData) -> TrainingState:
    """The state before the first step."""
    change = jax.tree.map(jnp.zeros_like, data.start.maps)
    loss = jnp.zeros((), data.features.dtype)
    return TrainingState(jnp.zeros((), jnp.int32), change, _adam(data.settings).init(change), loss)


@jax.jit
def step(data: TrainingData, state: TrainingState, steps: int) -> TrainingState:
    """Takes up to `steps` steps of Adam. How they are divided among calls changes nothing."""
    settings, dtype = data.settings, data.features.dtype
    stop = jnp.minimum(state.step + jnp.asarray(steps, jnp.int32), settings.steps)

    def one_step(state: TrainingState) -> TrainingState:
        batch = _draw_batch(data, jax.random.fold_in(data.key, state.step))
        loss, gradient = jax.value_and_grad(
            lambda change: contrastive_loss(_maps(data, change), *batch, settings.sharpness)
        )(state.change)
        with jax.numpy_dtype_promotion("standard"):  # optax raises floats to its integer count
            update, optimiser = _adam(settings).update(gradient, state.optimiser)
        change = optax.apply_updates(state.change, update)
        span = jnp.minimum(state.step + 1, 20).astype(dtype)
        average = state.loss + (loss - state.loss) / span
        return TrainingState(state.step + 1, change, optimiser, average)

    return jax.lax.while_loop(lambda state: state.step < stop, one_step, state)


def trained_model(data: TrainingData, state: TrainingState) -> CrossViewModel:
    """The model as far as training has got."""
    return data.start._replace(maps=_maps(data, state.change))


def contrastive_loss(
    maps: Maps,
    probes: Float[Array, "parts views batch features"],
    gallery: Float[Array, "parts views batch features"],
    seen: Bool[Array, "views batch"],
    sharpness: float,
) -> Float[Array, ""]:
    """The cross-entropy of naming each probe from one view's gallery by one part's cosines.

    It is the mean over parts, probes and gallery views. Parts are scored alone because together
    they name the training subjects too easily to learn anything more.
    """
    y, enrolled = sharpness * apply_maps(maps, probes), apply_maps(maps, gallery)
    weight = seen.astype(y.dtype)
    parts, views, batch, dim = y.shape
    logits = einsum("pnd,pmd->pnm", enrolled.reshape(parts, -1, dim), y.reshape(parts, -1, dim))
    # Cosines are bounded, so the softmax needs no pass to find its maximum.
    odds = jnp.exp(logits).reshape(parts, views, batch, views, batch)
    total = jnp.sum(odds * weight[None, :, :, None, None], axis=2)
    pairs = weight[:, None] * weight[None]
    wrong = jnp.sum(pairs[None] * jnp.log(jnp.where(pairs[None] > 0, total, 1)))
    y, enrolled = (jnp.sum(x * weight[None, :, :, None], axis=1) for x in (y, enrolled))
    return (wrong - jnp.sum(y * enrolled)) / (parts * jnp.maximum(pairs.sum(), 1))


def _adam(settings: CrossViewSettings) -> optax.GradientTransformation:
    return optax.adam(optax.cosine_decay_schedule(settings.learning_rate, max(settings.steps, 1)))


def _maps(data: TrainingData, change: Maps) -> Maps:
    """The start plus the change, which similar views share. The output layer learns slower."""
    linear, output = (
        einsum("uv,pvfd->pufd", data.view_sharing, x) for x in (change.linear, change.output / 2)
    )
    return jax.tree.map(jnp.add, data.start.maps, change._replace(linear=linear, output=output))


def _draw_batch(data: TrainingData, key: PRNGKeyArray) -> tuple[Array, Array, Array]:
    """Two walks of each of some invented people in every view, and which views they have."""
    settings, dtype = data.settings, data.features.dtype
    parts, people, views, walks, features = data.features.shape
    batch, view = min(settings.batch, people), jnp.arange(views)[:, None]
    keys = iter(jax.random.split(key, 12))

    def some_walk(person: Int[Array, "#views batch"]) -> Float[Array, "parts views batch features"]:
        walk = jax.random.categorical(next(keys), jnp.where(data.present[person, view], 0, -1e9))
        row = ((person * views + view) * walks + walk).ravel()
        rows = jnp.take(data.features.reshape(parts, -1, features), row, axis=1, mode="clip")
        return rows.reshape(parts, views, batch, features)

    def noise() -> Float[Array, "1 views batch features"]:
        # Parts do not meet in the loss, so one draw serves them all.
        return settings.noise * jax.random.normal(next(keys), (1, views, batch, features), dtype)

    person = jax.random.permutation(next(keys), people)[None, :batch]
    second = jax.random.randint(next(keys), (1, batch), 0, people)
    lender = jax.random.randint(next(keys), (views, batch), 0, people)
    share = settings.blend * jax.random.normal(next(keys), (1, 1, batch, 1), dtype)
    probes, gallery = (some_walk(person) + share * some_walk(second) + noise() for _ in range(2))
    probes += settings.borrow * (some_walk(lender) - some_walk(lender))
    return probes, gallery, data.present[person, view].any(axis=-1)
