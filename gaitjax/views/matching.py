"""Match probes from every view against the gallery of every view (sections 4 and 5.1)."""

import functools
from collections.abc import Callable
from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from gaitjax.linalg import as_float
from gaitjax.recognition import nearest_neighbour
from gaitjax.views.vtm import Vtm, compress, transform_view

Direction = Literal["gallery_to_probe", "probe_to_gallery"]
Distance = Literal["euclidean", "l1"]
DIRECTIONS: tuple[str, ...] = get_args(Direction)
DISTANCES: tuple[str, ...] = get_args(Distance)
_VALUES_AT_ONCE = 2**24


@functools.partial(jax.jit, static_argnames=("direction", "distance"))
def cross_view_errors(
    gallery: Float[ArrayLike, "subjects views size dim"],
    probes: Float[ArrayLike, "walks views dim"],
    vtm: Vtm | None = None,
    *,
    direction: Direction = "gallery_to_probe",
    distance: Distance = "euclidean",
) -> Float[Array, "walks probe_view gallery_view subjects"]:
    """Equation (9) from each probe to each subject's nearest template in each gallery view.

    Where the two views differ, `vtm` first moves one side to the other's view (equation 7). All
    pairs of views are one vmapped call, taken a gallery view at a time if memory requires.
    All-zero gallery entries are padding, and a subject with nothing else is infinitely far.

    Args:
        gallery: `[subjects, views, size, dim]`, in which all-zero atoms are padding.
        probes: `[walks, views, dim]`.
        vtm: From `fit_vtm`; None transforms nothing.
        direction: `"gallery_to_probe"` or `"probe_to_gallery"`: which side is moved.
        distance: `"euclidean"` or `"l1"`.

    Returns:
        `[walks, probe view, gallery view, subjects]`.

    >>> from gaitjax.views.vtm import fit_vtm
    >>> people = jax.random.normal(jax.random.key(0), (5, 3, 40))
    >>> errors = cross_view_errors(people[:, :, None], people, fit_vtm(people))
    >>> errors[:, 0, 2].argmin(-1).tolist()
    [0, 1, 2, 3, 4]
    """
    if direction not in DIRECTIONS:
        raise ValueError(f"direction must be one of {DIRECTIONS}, not {direction!r}")
    gallery, probes = as_float(gallery), as_float(probes)
    real, views = (gallery != 0).any(-1, keepdims=True), jnp.arange(gallery.shape[1])
    if vtm is None:
        return _all_pairs(lambda g, p, *_: nearest(g, p, distance), gallery, probes)

    unmoved = jax.vmap(functools.partial(nearest, distance=distance), 1, 1)(gallery, probes)
    if distance == "euclidean" and vtm.projection.shape[2] + 1 < gallery.shape[-1]:
        vtm, (walks, probes) = compress(vtm, gallery.swapaxes(1, 2), probes)
        gallery = walks.swapaxes(1, 2)
    model = vtm

    def moved(enrolled: Array, y: Array, gallery_view: Array, probe_view: Array) -> Array:
        if direction == "gallery_to_probe":
            enrolled = transform_view(model, enrolled, gallery_view, probe_view)
        else:
            y = transform_view(model, y, probe_view, gallery_view)
        return nearest(jnp.where(real[:, gallery_view], enrolled, 0), y, distance)

    same_view = (views[:, None] == views[None])[None, :, :, None]
    return jnp.where(same_view, unmoved[:, :, None], _all_pairs(moved, gallery, probes))


def nearest(
    gallery: Float[Array, "subjects size dim"],
    y: Float[Array, "walks dim"],
    distance: Distance = "euclidean",
) -> Float[Array, "walks subjects"]:
    """Equation (9) within one view: the distance to each subject's nearest template."""
    if distance not in DISTANCES:
        raise ValueError(f"distance must be one of {DISTANCES}, not {distance!r}")
    if distance == "euclidean":
        return nearest_neighbour(gallery[:, None], y)
    padding = jnp.where((gallery != 0).any(-1), 0, jnp.inf).astype(gallery.dtype)
    return jax.lax.map(
        lambda one: (jnp.abs(gallery - one[None, None]).sum(-1) + padding).min(-1), y
    )


def _all_pairs(
    match: Callable[..., Array],
    gallery: Float[Array, "subjects views size dim"],
    probes: Float[Array, "walks views dim"],
) -> Float[Array, "walks probe_view gallery_view subjects"]:
    views = jnp.arange(gallery.shape[1])

    def against(view: Array) -> Float[Array, "walks probe_view subjects"]:
        return jax.vmap(match, (None, 1, None, 0), 1)(gallery[:, view], probes, view, views)

    if (gallery.size + probes.size) * len(views) <= _VALUES_AT_ONCE:
        return jax.vmap(against, out_axes=2)(views)
    return jnp.moveaxis(jax.lax.map(against, views), 0, 2)
