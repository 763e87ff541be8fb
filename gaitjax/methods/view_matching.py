"""Matches probes with a gallery that other cameras recorded, through a VTM."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gaitjax.method import Grid
from gaitjax.methods.view_models import ViewModel, complete
from gaitjax.settings import Settings, setting
from gaitjax.views import Vtm, transform_view
from gaitjax.views.matching import DIRECTIONS, DISTANCES, nearest
from gaitjax.views.vtm import compress


class Matching(Settings):
    """How features are compared."""

    distance: str = setting(
        "euclidean", "The paper names one, and writes the other.", choices=DISTANCES
    )
    direction: str = setting("gallery_to_probe", "Which side changes its view.", choices=DIRECTIONS)


class Enrolled(NamedTuple):
    model: ViewModel
    gallery: Grid
    vtm: Vtm | None = None  # for `_coordinates`
    targets: Any = (
        None  # the gallery moved to the views it lacks, or else where probes are moved to
    )


@jax.jit
def _coordinates(matching: Matching, vtm: Vtm, x: Any, views: Any) -> tuple[Vtm, jax.Array]:
    """The VTM, and features `[..., views, dim]`, in the fewest dimensions that keep distances."""
    if matching.distance != "euclidean" or vtm.projection.shape[2] + 1 >= x.shape[-1]:
        return vtm, x
    of_views = vtm._replace(**{name: getattr(vtm, name)[views] for name in Vtm._fields[:-1]})
    return compress(vtm)[0], compress(of_views, x)[1][0]


def enrol(matching: Matching, model: ViewModel, gallery: Grid) -> Enrolled:
    if model.vtm is None:
        return Enrolled(model, gallery)
    walks = gallery.templates.swapaxes(1, 2)
    vtm, walks = _coordinates(matching, model.vtm, walks, model.numbers(gallery))
    targets = np.asarray(walks).swapaxes(1, 2) * gallery.present[..., None]
    if matching.direction == "gallery_to_probe":
        everywhere = dataclasses.replace(gallery, templates=targets).in_views(model.views)
        targets = complete(vtm, everywhere) * ~everywhere.present[..., None]
    return Enrolled(model, gallery, vtm, jax.device_put(targets))


def errors(matching: Matching, enrolled: Enrolled, probes: Grid) -> jax.Array:
    """Equation (9). Nothing is transformed between a view and itself."""
    model, gallery, vtm, targets = enrolled
    if vtm is None:
        return _nearest(matching, gallery.templates, probes.templates)
    own, known = model.numbers(probes), model.numbers(gallery)
    y = _coordinates(matching, model.vtm, probes.templates, own)[1]
    found = _across_views(matching, vtm, targets, known, y, own)
    for camera, view in np.argwhere(own[:, None] == known):
        unmoved = _nearest(matching, gallery.templates[:, view], probes.templates[:, camera])
        found = _lowered(found, camera, unmoved)
    return found


@jax.jit
def _lowered(found: jax.Array, camera: int, others: jax.Array) -> jax.Array:
    return found.at[:, camera].min(others)


@jax.jit
def _nearest(matching: Any, gallery: jax.Array, y: jax.Array) -> jax.Array:
    atoms, dim = gallery.reshape(len(gallery), -1, gallery.shape[-1]), gallery.shape[-1]
    return nearest(atoms, y.reshape(-1, dim), matching.distance).reshape(*y.shape[:-1], -1)


@jax.jit
def _across_views(
    matching: Matching, vtm: Vtm, targets: jax.Array, known: Any, y: jax.Array, own: Any
) -> jax.Array:
    def camera(y: jax.Array, view: jax.Array) -> jax.Array:
        if matching.direction == "gallery_to_probe":
            return _nearest(matching, targets[:, view], y)

        def moved_to(gallery: jax.Array, other: jax.Array) -> jax.Array:
            found = _nearest(matching, gallery, transform_view(vtm, y, view, other))
            return jnp.where(other == view, jnp.inf, found)

        return jax.vmap(moved_to, (1, 0))(targets, known).min(axis=0)

    return jax.vmap(camera, (1, 0), 1)(y, own)
