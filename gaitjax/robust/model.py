"""Learns, for each view and body part, which differences between templates to ignore."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from gaitjax.linalg import as_float, cholesky, cholesky_solve, einsum, matmul, unit_length
from gaitjax.robust.description import KINDS, describe, rows_of_a_part
from gaitjax.robust.parts import to_grid, working_grid
from gaitjax.robust.people import People, face_one_way, mean_of


class Variation(NamedTuple):
    """The shares of the kinds of variation in the covariance that is whitened."""

    walks: float = 1.0  # between one person's walks
    people: float = 0.15  # between people, so that a common trait counts less than a rare one
    noise: float = 0.1  # of single features; must be positive
    streaks: float = 20.0  # times `noise`: noise down the body, as when the camera has moved


PARTS = 15
_USUAL_VARIATION = Variation()
_AMPLE = 384  # templates a view
_STREAK_FADING = 0.995  # the correlation of features a 64th of the height apart


class RobustModel(NamedTuple):
    """What `fit_robust` learns of a gallery.

    Args:
        mean: Each view's mean template, on the working grid.
        origin: The mean of the enrolled people's descriptors.
        whitening: For each view and part, a matrix of determinant 1.
        enrolled: Each subject's parts, whitened and of unit length.
        lengths: Of each part after whitening, as the mean logarithm over the enrolled.
        oddness: How far the logarithm of each subject's own length exceeds that.
        present: Who was enrolled in which view.
    """

    mean: Float[Array, "views rows columns"]
    origin: Float[Array, "views parts 1 dim"]
    whitening: Float[Array, "views parts dim dim"]
    enrolled: Float[Array, "views parts subjects dim"]
    lengths: Float[Array, "views parts 1"]
    oddness: Float[Array, "views parts subjects"]
    present: Bool[Array, "views subjects"]


@functools.partial(jax.jit, static_argnames="parts")
def fit_robust(
    gallery: Float[ArrayLike, "subjects views size height width"],
    cohort: Float[ArrayLike, "others views cohort_size height width"] | None = None,
    variation: Variation = _USUAL_VARIATION,
    parts: int = PARTS,
) -> RobustModel:
    """Whitens each part in each view by `C = sum_k variation[k] * S_k / mean(diag(S_k))`.

    The `S_k` are the scatter matrices that `Variation` names, and a subject is the mean of their
    templates' edge descriptors, once these face one way. All-zero templates are padding. The
    `cohort` holds other people, best with their bags and coats, in the gallery's order of views;
    it adds to the scatter between walks and between people.
    Scatter from few templates is unreliable, so with `n < 384` enrolled in a view, noise grows by
    `384 / n`.

    Args:
        gallery: `[subjects, views, size, height, width]` in 0..1.
        cohort: Other people in the same layout, or None.
        variation: The share of each kind of scatter.
        parts: How many overlapping strips a template is cut into.

    Returns:
        A `RobustModel`, for `robust_errors`.

    >>> gallery = jax.random.uniform(jax.random.key(0), (5, 2, 3, 16, 16))
    >>> fit_robust(gallery).enrolled.shape
    (2, 15, 5, 144)
    """
    gallery = as_float(gallery)
    if gallery.ndim != 5 or not gallery.size or parts < 1:
        raise ValueError(
            "fit_robust needs a gallery [subjects, views, size, height, width] and at least one "
            f"part, not {gallery.shape} and {parts}"
        )
    groups = [gallery]
    if cohort is not None:
        groups.append(jnp.asarray(cohort).astype(gallery.dtype))
        if groups[1].ndim != 5 or groups[1].shape[1] != gallery.shape[1]:
            raise ValueError(
                f"the cohort must be [others, {gallery.shape[1]} views, size, height, width], "
                f"not {groups[1].shape}"
            )
    grid = working_grid(gallery.shape[3], gallery.shape[4], parts)
    walks, traits, speckle, streaked = (jnp.asarray(x).astype(gallery.dtype) for x in variation)
    rows = np.arange(rows_of_a_part(grid[0], parts))
    along = _STREAK_FADING ** (abs(rows[:, None] - rows) * 128 / (len(rows) * (parts + 1)))
    streaks = jnp.kron(along.astype(gallery.dtype), jnp.eye(KINDS, dtype=gallery.dtype))
    noise = speckle * (jnp.eye(len(streaks), dtype=gallery.dtype) + streaked * streaks)

    def fit_view(view: Array) -> RobustModel:
        people = face_one_way([to_grid(group[:, view], grid) for group in groups])
        centres, present = people[0].centres, people[0].present
        origins, offsets, deviations = zip(*(_described(p, parts) for p in people), strict=True)
        scarcity = _AMPLE / jnp.clip(people[0].real.sum(), 1, _AMPLE).astype(gallery.dtype)
        # A few enrolled alone would have the very traits that tell them apart whitened away.
        kinds = [jnp.concatenate(x, axis=1) for x in (deviations, offsets)]
        whitening = _whitening(kinds, [walks, traits], scarcity * noise)
        white = matmul(offsets[0], whitening)
        own = log_lengths(white)
        usual = _mean(own[..., None], present[None, :, None])[..., 0]
        mean, enrolled = mean_of(centres, present), unit_length(white)
        return RobustModel(mean, origins[0], whitening, enrolled, usual, own - usual, present)

    return jax.lax.map(fit_view, jnp.arange(gallery.shape[1]))


def log_lengths(white: Float[Array, "parts n dim"]) -> Float[Array, "parts n"]:
    return jnp.log(einsum("pnd,pnd->pn", white, white) + 1e-12) / 2


def _mean(x: Float[Array, "*batch n dim"], counted: Array) -> Float[Array, "*batch 1 dim"]:
    count = jnp.maximum(counted.sum(axis=-2, keepdims=True), 1).astype(x.dtype)
    return jnp.where(counted, x, 0).sum(axis=-2, keepdims=True) / count


def _described(people: People, parts: int) -> tuple[Array, Array, Array]:
    """The mean descriptor, each person's offset from it, and each walk's from theirs."""
    walks = people.centres[:, None] + people.deviations
    flat = describe(walks.reshape(-1, *walks.shape[2:]), parts)
    described, real = flat.reshape(parts, *people.real.shape, -1), people.real[None, :, :, None]

    def centred(x: Array, counted: Array) -> tuple[Array, Array]:
        mean = _mean(x, counted)
        return mean, jnp.where(counted, x - mean, 0)

    centres, deviations = centred(described, real)
    return *centred(centres[:, :, 0], real.any(axis=2)), deviations.reshape(flat.shape)


def _whitening(
    kinds: list[Float[Array, "parts _ dim"]], shares: list[Array], noise: Float[Array, "dim dim"]
) -> Float[Array, "parts dim dim"]:
    dim = kinds[0].shape[-1]
    scaled = []
    for rows, share in zip(kinds, shares, strict=True):
        # Repeated templates leave only rounding error, which the constant keeps small.
        variance = jnp.sum(rows**2, axis=(1, 2), keepdims=True) / dim + 1e-8
        scaled.append(rows * jnp.sqrt(share) * jax.lax.rsqrt(variance))
    rows = jnp.concatenate(scaled, axis=1)
    covariance = einsum("pni,pnj->pij", rows, rows) + noise[None]

    def invert_root(matrix: Array) -> Array:
        lower = cholesky(matrix)
        return cholesky_solve(lower, lower) * jnp.exp(jnp.log(jnp.diagonal(lower)).mean())

    return jax.lax.map(invert_root, covariance)
