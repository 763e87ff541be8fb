"""The fitted cross-view model, and matching with it."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from gaitjax.learned.descriptors import Layout, describe, standardise
from gaitjax.linalg import as_float, einsum, unit_length
from gaitjax.recognition import nearest_neighbour
from gaitjax.views.estimate import ViewEstimator, estimate_view

_TEMPLATES_AT_ONCE = 128
_FLOOR = 0.1  # the cosine distance below which a part gains little by matching still better


class Maps(NamedTuple):
    """For each part and view, `z @ linear + relu(z @ hidden + bias) @ output`."""

    linear: Float[Array, "parts views features dim"]
    hidden: Float[Array, "parts features units"]  # the same for all views
    bias: Float[Array, "parts views units"]
    output: Float[Array, "parts views units dim"]


class CrossViewModel(NamedTuple):
    """What `fit_cross_view` learns.

    Args:
        layout: How a template is cut into parts.
        estimator: Tells a template's view.
        bases: The principal directions of each descriptor.
        view_means: Of each part's features.
        maps: Take the features of each view to the space that all share.
        origins: Taken from each part there, so that what all people have in common counts less.
    """

    layout: Layout
    estimator: ViewEstimator
    bases: tuple[Float[Array, "strips _ features"], ...]
    view_means: Float[Array, "parts views features"]
    maps: Maps
    origins: Float[Array, "parts views dim"]


def part_features(
    layout: Layout,
    bases: tuple[Float[Array, "strips _ features"], ...],
    images: Float[Array, "n channels size size"],
) -> Float[Array, "n parts features"]:
    """Each part's descriptor along its principal directions."""
    pairs = zip(describe(layout, images), bases, strict=True)
    return jnp.concatenate([einsum("nsk,skf->nsf", x, basis) for x, basis in pairs], axis=1)


def apply_maps(
    maps: Maps, z: Float[Array, "parts views n features"]
) -> Float[Array, "parts views n dim"]:
    """Centred features as unit vectors in the space that the views share."""
    units = jax.nn.relu(einsum("pvnf,pfu->pvnu", z, maps.hidden) + maps.bias[:, :, None])
    linear = einsum("pvnf,pvfd->pvnd", z, maps.linear)
    return unit_length(linear + einsum("pvnu,pvud->pvnd", units, maps.output))


@jax.jit
def embed_templates(
    model: CrossViewModel,
    templates: Float[ArrayLike, "*n height width"],
    view: Int[ArrayLike, " *#n"] | None = None,
) -> Float[Array, "*n embedding"]:
    """A unit vector for each template, comparable across views. All-zero templates give zeros.

    Args:
        model: From `fit_cross_view` or `load_model`.
        templates: Values in 0..1, of any size. A model fitted with the frequency feature takes
            `[*n, 1 + harmonics, height, width]`.
        view: Each template's place among the training views; one outside them gives NaN. By
            default it is estimated, and an unknown camera counts as the most similar known one.

    Returns:
        `[..., embedding]`.

    >>> from gaitjax import learned
    >>> templates = jax.random.uniform(jax.random.key(0), (9, 2, 1, 8, 8))
    >>> small = learned.CrossViewSettings(learned.Layout(8, 2), people=0, features=8, steps=5)
    >>> model = learned.fit_cross_view(jax.random.key(1), templates, small)
    >>> embed_templates(model, templates).shape
    (9, 2, 1, 512)
    """
    images = standardise(model.layout, templates).astype(model.view_means.dtype)
    batch, images = images.shape[:-3], images.reshape(-1, *images.shape[-3:])
    if view is None:
        views = estimate_view(model.estimator, images[:, 0].reshape(-1, model.layout.size**2))
    else:
        views = jnp.broadcast_to(jnp.asarray(view), batch).ravel()

    def in_own_view(piece: tuple[Array, Array]) -> Float[Array, "n parts dim"]:
        images, views = piece
        z = part_features(model.layout, model.bases, images).swapaxes(0, 1)
        # Mapping as every view and picking one is quicker than gathering each template's maps.
        in_every_view = apply_maps(model.maps, z[:, None] - model.view_means[:, :, None])
        in_every_view = unit_length(in_every_view - model.origins[:, :, None])
        index = views.reshape(1, 1, -1, 1)
        picked = jnp.take_along_axis(in_every_view, index, axis=1, wrap_negative_indices=False)
        real = (images != 0).any(axis=(1, 2, 3))
        return jnp.where(real[:, None, None], picked[:, 0].swapaxes(0, 1), 0)

    pieces = max(-(-len(images) // _TEMPLATES_AT_ONCE), 1)
    width = max(-(-len(images) // pieces), 1)
    cut = tuple(jnp.resize(x, (pieces, width, *x.shape[1:])) for x in (images, views))
    vectors = jax.lax.map(in_own_view, cut).reshape(pieces * width, -1)[: len(images)]
    return unit_length(vectors).reshape(*batch, vectors.shape[1])


@functools.partial(jax.jit, static_argnames="parts")
def compare_embeddings(
    gallery: Float[ArrayLike, "subjects *size embedding"],
    y: Float[ArrayLike, "*probes embedding"],
    parts: int = 1,
) -> Float[Array, "*probes subjects"]:
    """The distance, 0 to 2, from each probe to the direction of each subject's mean embedding.

    Given the number of parts, it is a geometric mean over them, in which those that a coat covers
    count less. Zero vectors are padding, and a subject with nothing else is infinitely far.

    Args:
        gallery: `[subjects, ..., embedding]`, from `embed_templates`.
        y: `[..., embedding]`, the probes.
        parts: `model.layout.parts`, or 1 to compare the vectors whole.

    Returns:
        `[..., subjects]`; the least names the probe.

    >>> gallery = jnp.array([[[1.0, 0.0], [0.0, 0.0]], [[0.6, 0.8], [-0.6, 0.8]]])
    >>> (compare_embeddings(gallery, jnp.array([0.0, 1.0])) ** 2).round(3).tolist()
    [2.0, 0.0]
    """
    gallery = as_float(gallery)
    if gallery.shape[-1] % parts:
        raise ValueError(f"embeddings of length {gallery.shape[-1]} do not have {parts} parts")
    sums = gallery.reshape(len(gallery), -1, gallery.shape[-1]).sum(axis=1)
    y = jnp.asarray(y).astype(gallery.dtype)

    def add(total: Array, part: tuple[Array, ...]) -> tuple[Array, None]:
        distances = nearest_neighbour(unit_length(part[0])[:, None, None], parts**0.5 * part[1])
        return total + jnp.log1p(distances**2 / (2 * _FLOOR)), None

    cut = [
        jnp.moveaxis(x.reshape(*x.shape[:-1], parts, x.shape[-1] // parts), -2, 0)
        for x in (sums, y)
    ]
    total, _ = jax.lax.scan(add, jnp.zeros((*y.shape[:-1], len(sums)), y.dtype), tuple(cut))
    return jnp.sqrt(2 * _FLOOR * jnp.expm1(total / parts))


@jax.jit
def compare_templates(
    model: CrossViewModel,
    gallery: Float[ArrayLike, "subjects *size height width"],
    probes: Float[ArrayLike, "*probes height width"],
) -> Float[Array, "*probes subjects"]:
    """Each probe's error for each subject, whatever views the templates on either side show.

    All-zero gallery templates are padding. To query one gallery often, keep its `embed_templates`
    and call `compare_embeddings` with `model.layout.parts`.

    Args:
        model: From `fit_cross_view` or `load_model`.
        gallery: `[subjects, ..., height, width]`.
        probes: `[..., height, width]`.

    Returns:
        `[..., subjects]`; the least names the probe.

    >>> from gaitjax import learned
    >>> templates = jax.random.uniform(jax.random.key(0), (9, 2, 1, 8, 8))
    >>> small = learned.CrossViewSettings(learned.Layout(8, 2), people=0, features=8, steps=5)
    >>> model = learned.fit_cross_view(jax.random.key(1), templates, small)
    >>> compare_templates(model, templates[:, 0], templates[4, 0, 0]).argmin().item()
    4
    """
    enrolled, y = (embed_templates(model, templates) for templates in (gallery, probes))
    return compare_embeddings(enrolled, y, model.layout.parts)
