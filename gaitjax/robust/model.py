"""Learns, for each view and body part, which differences between templates to ignore."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from gaitjax.linalg import as_float, cholesky, cholesky_solve, einsum, matmul, unit_length
from gaitjax.robust.parts import cut, sliding, to_grid, widening, working_grid
from gaitjax.robust.people import People, face_one_way, mean_of


class Variation(NamedTuple):
    """The shares of the kinds of variation in the covariance that is whitened."""

    walks: float = 1.0  # between one person's walks
    people: float = 0.15  # between people, so that a common trait counts less than a rare one
    widening: float = 0.25  # of the outline, which stands in for coats that nobody was seen in
    noise: float = 0.025  # of single pixels; must be positive
    sliding: float = 0.3  # of a part to one side
    streaks: float = 1.4  # times `noise`: noise down a column, as when an edge is misplaced


PARTS = 15
_USUAL_VARIATION = Variation()
_AMPLE = 384  # templates a view
_STREAK_FADING = 0.8  # the correlation of pixels a 64th of the height apart


class RobustModel(NamedTuple):
    """What `fit_robust` learns of a gallery.

    Args:
        mean: Each view's mean template, on the working grid.
        whitening: For each view and part, a matrix of determinant 1.
        enrolled: Each subject's parts, whitened and of unit length.
        present: Who was enrolled in which view.
    """

    mean: Float[Array, "views rows columns"]
    whitening: Float[Array, "views parts dim dim"]
    enrolled: Float[Array, "views parts subjects dim"]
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
    templates, once these are centred and face one way. All-zero templates are padding. The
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
    (2, 15, 5, 16)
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
    walks, people, widened, speckle, slid, streaked = (
        jnp.asarray(share).astype(gallery.dtype) for share in variation
    )
    shares = [walks, people, widened, slid]
    rows = np.arange(2 * grid[0] // (parts + 1))
    along = _STREAK_FADING ** (abs(rows[:, None] - rows) * 64 / grid[0])
    streaks = np.kron(along, np.eye(grid[1])).astype(gallery.dtype)
    noise = speckle * (jnp.eye(len(streaks), dtype=gallery.dtype) + streaked * streaks)

    def fit_view(view: Array) -> RobustModel:
        people = face_one_way([to_grid(group[:, view], grid) for group in groups])
        centres, present = people[0].centres, people[0].present
        mean = mean_of(centres, present)
        offsets = _offsets(people[0], mean, parts)
        walks = cut(jnp.concatenate([p.deviations.reshape(-1, *grid) for p in people]), parts)
        templates = people[0].real.sum()
        scarcity = _AMPLE / jnp.clip(templates, 1, _AMPLE).astype(gallery.dtype)
        # A few enrolled alone would have the very traits that tell them apart whitened away.
        others = [_offsets(p, mean_of(p.centres, p.present), parts) for p in people[1:]]
        traits = jnp.concatenate([offsets, *others], axis=1)
        kinds = [walks, traits, cut(widening(centres), parts), cut(sliding(centres), parts)]
        whitening = _whitening(kinds, shares, scarcity * noise)
        return RobustModel(mean, whitening, unit_length(matmul(offsets, whitening)), present)

    return jax.lax.map(fit_view, jnp.arange(gallery.shape[1]))


def _offsets(people: People, mean: Array, parts: int) -> Float[Array, "parts subjects dim"]:
    return cut(jnp.where(people.present[:, None, None], people.centres - mean[None], 0), parts)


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
