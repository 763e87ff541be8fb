"""The enrolled of one view, each as their mean walk and the deviations from it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from gaitjax.linalg import einsum, matmul, unit_length

_POWER_STEPS = 6


class People(NamedTuple):
    centres: Float[Array, "subjects rows columns"]
    deviations: Float[Array, "subjects size rows columns"]  # zero for padding
    real: Bool[Array, "subjects size"]

    @property
    def present(self) -> Bool[Array, " subjects"]:
        return self.real.any(axis=1)


def mean_of(images: Float[Array, "n rows columns"], real: Bool[Array, " n"]) -> Array:
    return images.sum(axis=0) / jnp.maximum(real.sum(), 1).astype(images.dtype)


def _asymmetry(images: Float[Array, "*batch rows columns"]) -> Float[Array, "*batch dim"]:
    """Changes sign when an image is mirrored."""
    return unit_length((images - images[..., ::-1]).reshape(*images.shape[:-2], -1))


def _contrary(asymmetry: Float[Array, "n dim"]) -> Bool[Array, " n"]:
    """Which rows point against the principal axis, taken the way that most of them point."""

    def refine(_: int, axis: Array) -> Array:
        return unit_length(matmul(matmul(asymmetry, axis), asymmetry))

    # The most typical row, so that the order of the rows has no say.
    first = asymmetry[matmul(asymmetry**2, jnp.sum(asymmetry**2, axis=0)).argmax()]
    along = einsum("nd,d->n", asymmetry, jax.lax.fori_loop(0, _POWER_STEPS, refine, first))
    return jnp.where(along.sum() < 0, along > 0, along < 0)


def _mirrored_if(mirror: Bool[Array, " *batch"], images: Array) -> Array:
    mirror = mirror.reshape(*mirror.shape, *[1] * (images.ndim - mirror.ndim))
    return jnp.where(mirror, images[..., ::-1], images)


def face_one_way(groups: list[Float[Array, "_ _ rows columns"]]) -> list[People]:
    """Mirrors centred templates until each person's agree, and then people until all do.

    In that order, a lopsided gait seen from the front stays whole, where a rule for single
    templates would mirror some of a person's walks and average it away.
    """
    people = []
    for images in groups:
        images = _mirrored_if(jax.vmap(_contrary)(_asymmetry(images)), images)
        real = (images != 0).any(axis=(2, 3))
        centres = jax.vmap(mean_of)(images, real)
        deviations = jnp.where(real[..., None, None], images - centres[:, None], 0)
        people.append(People(centres, deviations, real))
    contrary, faced = _contrary(_asymmetry(jnp.concatenate([p.centres for p in people]))), []
    for centres, deviations, real in people:
        mirror, contrary = contrary[: len(real)], contrary[len(real) :]
        faced.append(People(_mirrored_if(mirror, centres), _mirrored_if(mirror, deviations), real))
    return faced
