"""From labelled templates to a cross-view model."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from gaitjax.errors import InputError
from gaitjax.learned.batches import TrainingData
from gaitjax.learned.closed_form import fit_basis, fit_shared_space
from gaitjax.learned.descriptors import describe, standardise
from gaitjax.learned.model import CrossViewModel, Maps, part_features
from gaitjax.learned.settings import CrossViewSettings
from gaitjax.learned.training import init, step, trained_model
from gaitjax.learned.warps import warp_person
from gaitjax.linalg import unit_length
from gaitjax.views.estimate import fit_view_estimator

_SAMPLE = 2048  # templates that the principal directions and the view estimator are fitted to
_STORED = jnp.float16  # the features of all the copies take most of the memory


def fit_cross_view(
    key: PRNGKeyArray,
    templates: Float[ArrayLike, "subjects views walks height width"],
    settings: CrossViewSettings | None = None,
) -> CrossViewModel:
    """Learns to embed other people's templates so that their views agree.

    It starts from `fit_shared_space` and minimises `contrastive_loss`. All-zero templates are
    padding. Walks with bags and coats teach it to ignore those; it needs no labels for them, nor
    angles for the views. For progress and resumption, call `prepare_training`, `init`, `step` and
    `trained_model` yourself.

    Args:
        key: For all that is random in training.
        templates: `[subjects, views, walks, height, width]` in 0..1, of at least 2 subjects.
        settings: By default those of docs/learned.md.

    Returns:
        A `CrossViewModel`, for `compare_templates` and `embed_templates`.

    >>> from gaitjax.learned import Layout, compare_templates
    >>> people = jax.random.uniform(jax.random.key(0), (12, 1, 8, 8))
    >>> templates = jnp.stack([people, people / 2], axis=1)  # a bright view and a dim one
    >>> settings = CrossViewSettings(Layout(size=8, strips=2), people=0, features=8, steps=5)
    >>> model = fit_cross_view(jax.random.key(1), templates[:9], settings)
    >>> compare_templates(model, templates[9:, 0], templates[9:, 1, 0]).argmin(axis=1).tolist()
    [0, 1, 2]
    """
    data = prepare_training(key, templates, settings or CrossViewSettings())
    return trained_model(data, step(data, init(data), data.settings.steps))


@jax.jit
def prepare_training(
    key: PRNGKeyArray,
    templates: Float[ArrayLike, "subjects views walks height width"],
    settings: CrossViewSettings,
) -> TrainingData:
    """Describes the subjects and their warped copies, and fits the closed form to them."""
    layout, images = settings.layout, standardise(settings.layout, templates)
    if images.ndim != 6 or len(images) < 2 or not images.size:
        raise InputError(
            "training takes templates laid out as [subjects, views, walks, ...] with at least 2 "
            f"subjects, not {jnp.shape(templates)}"
        )
    sample_key, basis_key, warp_key, hidden_key, batch_key = jax.random.split(key, 5)
    subjects, views, walks = images.shape[:3]
    present = (images != 0).any(axis=(3, 4, 5))

    rows = _sample_rows(sample_key, present)
    sample = images.reshape(-1, *images.shape[3:])[rows]
    view = jnp.where(present.ravel()[rows], rows // walks % views, -1)
    estimator = fit_view_estimator(sample[:, 0].reshape(len(rows), -1), view, max(views, 2))
    basis = functools.partial(
        fit_basis, basis_key, view=view, views=views, features=settings.features
    )
    bases = []
    for name in layout.descriptors:
        (described,) = describe(dataclasses.replace(layout, descriptors=(name,)), sample)
        bases.append(jax.lax.map(basis, described.swapaxes(0, 1)))
        # Or XLA would hold all the descriptors of the sample at once.
        sample, bases = jax.lax.optimization_barrier((sample, bases))

    copies = max(-(-settings.people // subjects), 1)
    present = jnp.tile(present, (copies, 1, 1))
    weight = present[..., None].astype(images.dtype)

    # Both loops fill in one array, as a second would not fit in 4 GB.
    def add_person(person: Array, z: Array) -> Array:
        own = images[person % subjects].reshape(-1, *images.shape[3:])
        warped = warp_person(jax.random.fold_in(warp_key, person), own, person >= subjects)
        found = part_features(layout, tuple(bases), warped).swapaxes(0, 1).astype(_STORED)
        return jax.lax.dynamic_update_index_in_dim(z, found.reshape(z[:, 0].shape), person, 1)

    def start_part(z: Array, part: Array) -> tuple[Array, tuple[Array, Array, Array]]:
        own = z[part].astype(images.dtype)
        mean = jnp.sum(own * weight, axis=(0, 2)) / jnp.maximum(weight.sum(axis=(0, 2)), 1)
        own = (own - mean[None, :, None]) * weight
        linear = fit_shared_space(own, present, settings.dim, settings.ridge)
        z = jax.lax.dynamic_update_index_in_dim(z, own.astype(_STORED), part, 0)
        return z, (mean, linear, _straying(own, present))

    z = jnp.zeros((layout.parts, *present.shape, settings.features), _STORED)
    z = jax.lax.fori_loop(0, len(present), add_person, z)
    features, started = jax.lax.scan(start_part, z, jnp.arange(len(z)))
    view_means, linear, straying = started
    shape = layout.parts, settings.features, settings.units
    hidden = jax.random.normal(hidden_key, shape, images.dtype) / settings.features**0.5
    bias = jnp.zeros((layout.parts, views, settings.units), images.dtype)
    maps = Maps(linear, hidden, bias, jnp.zeros((*bias.shape, settings.dim), images.dtype))
    origins = jnp.zeros_like(linear[:, :, 0])
    start = CrossViewModel(layout, estimator, tuple(bases), view_means, maps, origins)
    sharing = _view_sharing(images, settings.sharing)
    return TrainingData(settings, batch_key, start, features, present, straying.mean(0), sharing)


def _straying(
    z: Float[Array, "people views walks features"], present: Bool[Array, "people views walks"]
) -> Float[Array, "people views walks"]:
    """Each walk's squared distance from its person's mean, over the usual one there, in logs."""
    counts = jnp.maximum(present.sum(axis=2, keepdims=True, dtype=z.dtype), 1)
    means = z.sum(axis=2, keepdims=True) / counts[..., None]
    logs = jnp.where(present, jnp.log(jnp.mean((z - means) ** 2, axis=-1) + 1e-3), 0)
    return logs - logs.sum(axis=2, keepdims=True) / counts


def _sample_rows(key: PRNGKeyArray, present: Bool[Array, "subjects views walks"]) -> Array:
    """Places in the flattened grid, taking each view's templates in turn and padding last."""
    luck = jnp.where(present, jax.random.uniform(key, present.shape), 2).swapaxes(0, 1)
    turn = luck.reshape(len(luck), -1).argsort(axis=1).argsort(axis=1).reshape(luck.shape)
    return jnp.where(present, turn.swapaxes(0, 1), present.size).ravel().argsort()[:_SAMPLE]


def _view_sharing(
    images: Float[Array, "subjects views walks channels size size"], sharing: float
) -> Float[Array, "views views"]:
    """Falls with the distance between two views' mean templates, so cameras need no angles."""
    views = images.shape[1]
    means = unit_length(images[:, :, :, 0].sum(axis=(0, 2)).reshape(views, -1))
    distance = jnp.linalg.norm(means[:, None] - means[None], axis=-1)
    nearest = jnp.where(jnp.eye(views, dtype=bool), 2, distance).min(axis=1)
    return unit_length(sharing ** (distance / jnp.maximum(jnp.median(nearest), 1e-6)))
