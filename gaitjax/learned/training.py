"""Refine the closed form by gradient, so that each part picks out a person across views."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from gaitjax.learned.batches import TrainingData, draw_batch, gather, walk_odds
from gaitjax.learned.model import CrossViewModel, Maps, apply_maps
from gaitjax.learned.settings import CrossViewSettings
from gaitjax.linalg import einsum

# How fast each kind of weight learns, beside the linear ones.
_HIDDEN_PACE, _OUTPUT_PACE = 0.3, 0.5
_AMPLE_PEOPLE = 96  # for a mean


class TrainingState(NamedTuple):
    """What training changes. With the same data, it is all that resuming needs."""

    step: Int[Array, ""]
    change: Maps  # from the closed form, before views share it
    optimiser: optax.OptState
    loss: Float[Array, ""]  # a moving average


def init(data: TrainingData) -> TrainingState:
    """The state before the first step."""
    change = jax.tree.map(jnp.zeros_like, data.start.maps)
    loss = jnp.zeros((), data.straying.dtype)
    return TrainingState(jnp.zeros((), jnp.int32), change, _adam(data.settings).init(change), loss)


@jax.jit
def step(data: TrainingData, state: TrainingState, steps: int) -> TrainingState:
    """Takes up to `steps` steps of Adam. How they are divided among calls changes nothing."""
    settings, dtype = data.settings, data.straying.dtype
    stop = jnp.minimum(state.step + jnp.asarray(steps, jnp.int32), settings.steps)

    def one_step(state: TrainingState) -> TrainingState:
        batch = draw_batch(data, jax.random.fold_in(data.key, state.step))

        def of_part(own: tuple[Array, Maps, Maps]) -> tuple[Array, Maps]:
            part, start, change = own
            probes, gallery = gather(data.features, part, batch)

            def loss(change: Maps) -> Array:
                maps = _maps(_alone(start), _alone(change), data.view_sharing)
                return contrastive_loss(maps, probes, gallery, batch.seen, settings.sharpness)

            return jax.value_and_grad(loss)(change)

        # Parts do not meet in the loss, and one at a time they fit in a processor's cache.
        # Mapping them in batches would crash jax 0.10.2 on a CPU under `vmap`.
        parts = jnp.arange(len(data.features)), data.start.maps, state.change
        losses, gradient = jax.lax.map(of_part, parts)
        with jax.numpy_dtype_promotion("standard"):  # optax raises floats to its integer count
            update, optimiser = _adam(settings).update(gradient, state.optimiser)
        change = optax.apply_updates(state.change, update)
        span = jnp.minimum(state.step + 1, 20).astype(dtype)
        average = state.loss + (losses.mean() - state.loss) / span
        return TrainingState(state.step + 1, change, optimiser, average)

    return jax.lax.while_loop(lambda state: state.step < stop, one_step, state)


@jax.jit
def trained_model(data: TrainingData, state: TrainingState) -> CrossViewModel:
    """The model as far as training has got."""
    maps = _maps(data.start.maps, state.change, data.view_sharing)
    _, _, views, _, features = data.features.shape
    weights = jnp.where(data.present, jnp.exp(walk_odds(data, odd=False)), 0)[:_AMPLE_PEOPLE]
    weights = weights.swapaxes(0, 1).reshape(views, -1)
    weights /= jnp.maximum(weights.sum(axis=1, keepdims=True), 1e-6)

    def usual(part: tuple[Maps, Array]) -> Float[Array, "views dim"]:
        z = part[1].swapaxes(0, 1).reshape(1, views, -1, features).astype(weights.dtype)
        embedded = apply_maps(_alone(part[0]), z)
        return einsum("vn,vnd->vd", weights, embedded[0])

    origins = jax.lax.map(usual, (maps, data.features[:, :_AMPLE_PEOPLE]))
    return data.start._replace(maps=maps, origins=data.settings.centring * origins)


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


def _alone(part: Maps) -> Maps:
    """One part's maps, as those of a model that has no others."""
    return jax.tree.map(lambda x: x[None], part)


def _maps(start: Maps, change: Maps, view_sharing: Float[Array, "views views"]) -> Maps:
    """The start plus the change, which similar views share."""
    linear, output = (
        einsum("uv,pvfd->pufd", view_sharing, x)
        for x in (change.linear, _OUTPUT_PACE * change.output)
    )
    change = Maps(linear, _HIDDEN_PACE * change.hidden, change.bias, output)
    return jax.tree.map(jnp.add, start, change)
