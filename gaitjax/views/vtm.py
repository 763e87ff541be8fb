"""The view transformation model (Kusakunniran et al., section 3)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gaitjax.views.holes import fill_holes


class Vtm(NamedTuple):
    """Each view k's features as `mean[k] + projection[k] @ v`, for a person's own vector v.

    Directions past `rank` are zero, so that no shape depends on the rank.
    """

    mean: Float[Array, "views dim"]
    projection: Float[Array, "views dim full_rank"]  # the paper's P_k
    inverse: Float[Array, "views full_rank dim"]  # its pseudo-inverse
    factor: Float[Array, "views small full_rank"]  # a small R_k with R_k' R_k = P_k' P_k
    rank: Int[Array, ""]


@jax.jit
def fit_vtm(
    features: Float[Array, "subjects views dim"],
    present: Bool[Array, "subjects views"] | None = None,
    *,
    rank: Int[ArrayLike, ""] | None = None,
    share: Float[ArrayLike, ""] = 1.0,
    centre: Bool[ArrayLike, ""] = True,
) -> Vtm:
    """Factorises the matrix with a column for each subject as `P v`, by SVD (equation 5).

    Truncation keeps the `P v` of least squared error at that rank (section 3.2). Every argument
    may be traced.

    Args:
        features: Each training subject's feature in each view.
        present: Which of them exist. The others are estimated from the subject's remaining views.
        rank: Keep at most this many directions.
        share: Keep at most this share of the matrix's rank, rounded, and at least one direction.
        centre: Remove each view's mean first. The paper does not.

    >>> features = jax.random.normal(jax.random.key(0), (11, 3, 40))
    >>> int(fit_vtm(features).rank), int(fit_vtm(features, share=0.6).rank)
    (10, 6)
    """
    if present is not None:
        features = fill_holes(features, present)
    subjects, views, dim = features.shape
    mean = jnp.where(centre, features.mean(0), 0)
    columns = (features - mean[None]).reshape(subjects, -1).T
    u, singular, _ = jnp.linalg.svd(columns, full_matrices=False)

    # Centring leaves rounding errors on the scale of the uncentred features.
    kept = jnp.sum(singular > _noise_floor(features), dtype=jnp.int32)
    wanted = jnp.round(jnp.asarray(share, jnp.float32) * kept.astype(jnp.float32))
    kept = jnp.minimum(kept, jnp.maximum(wanted.astype(jnp.int32), 1))
    if rank is not None:
        kept = jnp.minimum(kept, jnp.asarray(rank, jnp.int32))
    singular = jnp.where(jnp.arange(len(singular), dtype=jnp.int32) < kept, singular, 0)
    projection = (u * singular[None]).reshape(views, dim, -1)
    # One view at a time: batched factorisations can hang on CPU.
    inverse, factor = jax.lax.map(lambda p: _invert(p, _noise_floor(projection)), projection)
    return Vtm(mean, projection, inverse, factor, kept)


@jax.jit
def transform_view(
    vtm: Vtm, x: Float[Array, "*n dim"], source: Int[ArrayLike, ""], target: Int[ArrayLike, ""]
) -> Float[Array, "*n dim"]:
    """How `x`, seen in view number `source`, would look in `target`: `P_i P_j^+ x` (equation 7).

    >>> features = jax.random.normal(jax.random.key(0), (5, 3, 40))
    >>> moved = transform_view(fit_vtm(features), features[:, 0], source=0, target=2)
    >>> bool(jnp.allclose(moved, features[:, 2], atol=1e-4))
    True
    """
    return _appearance(vtm, _intrinsic(vtm, x, source), target)


@jax.jit
def transform_views(
    vtm: Vtm,
    x: Float[Array, "*n views dim"],
    sources: Bool[Array, " views"],
    target: Int[ArrayLike, ""],
) -> Float[Array, "*n dim"]:
    """How `x` would look in view `target`, judged from all the views in `sources` (equation 8).

    The result is `P_i v` for the shortest v that minimises the sum over the sources j of
    `|P_j v - x_j|^2`. The other views of `x` are never read. With no source it is the view's mean.

    >>> features = jax.random.normal(jax.random.key(0), (8, 3, 4))  # one view is too small alone
    >>> moved = transform_views(fit_vtm(features), features, jnp.array([True, True, False]), 2)
    >>> bool(jnp.allclose(moved, features[:, 2], atol=1e-3))
    True
    """
    own = jax.vmap(_intrinsic, (None, -2, 0), -2)(vtm, x, jnp.arange(len(sources)))
    own = jnp.where(jnp.expand_dims(sources[:, None], range(own.ndim - 2)), own, 0)
    # |P_j v - x_j|^2 and |R_j (v - own_j)|^2 differ by a constant, and the second is far smaller.
    factor = jnp.where(sources[:, None, None], vtm.factor, 0)
    inverse, _ = _invert(factor.reshape(-1, factor.shape[-1]), _noise_floor(vtm.factor))
    inverse = inverse.reshape(-1, *factor.shape[:2])
    joint = jnp.einsum("qks,ksr,...kr->...q", inverse, factor, own, precision="highest")
    return _appearance(vtm, joint, target)


@jax.jit
def complete_views(
    vtm: Vtm, x: Float[Array, "*n views dim"], present: Bool[Array, " views"]
) -> Float[Array, "*n views dim"]:
    """`x` with its `present` views as they are, and the others estimated from them (equation 8).

    >>> features = jax.random.normal(jax.random.key(0), (5, 3, 40))
    >>> holed = features.at[:, 1].set(jnp.nan)
    >>> whole = complete_views(fit_vtm(features), holed, jnp.array([True, False, True]))
    >>> bool(jnp.allclose(whole, features, atol=1e-4))
    True
    """
    to_each = jax.vmap(transform_views, (None, None, None, 0), -2)
    estimates = to_each(vtm, x, present, jnp.arange(len(present)))
    return jnp.where(jnp.expand_dims(present[:, None], range(x.ndim - 2)), x, estimates)


def _intrinsic(
    vtm: Vtm, x: Float[Array, "*n dim"], view: Int[ArrayLike, ""]
) -> Float[Array, "*n full_rank"]:
    centred = x - jnp.broadcast_to(vtm.mean[view], x.shape)
    return jnp.einsum("...d,rd->...r", centred, vtm.inverse[view], precision="highest")


def _appearance(
    vtm: Vtm, intrinsic: Float[Array, "*n full_rank"], view: Int[ArrayLike, ""]
) -> Float[Array, "*n dim"]:
    centred = jnp.einsum("...r,dr->...d", intrinsic, vtm.projection[view], precision="highest")
    return centred + jnp.broadcast_to(vtm.mean[view], centred.shape)


def _noise_floor(x: Array) -> Float[Array, ""]:
    """Singular values below this could be the rounding errors of `x`."""
    return 8 * jnp.finfo(x.dtype).eps * jnp.linalg.norm(x.ravel())


def _invert(
    matrix: Float[Array, "rows columns"], floor: Float[Array, ""]
) -> tuple[Float[Array, "columns rows"], Float[Array, "small columns"]]:
    """The pseudo-inverse, and the smallest matrix with the same Gram matrix."""
    u, singular, vt = jnp.linalg.svd(matrix, full_matrices=False)
    kept = singular > floor
    reciprocal = jnp.where(kept, 1 / jnp.where(kept, singular, 1), 0)
    inverse = jnp.matmul(vt.T * reciprocal[None], u.T, precision="highest")
    return inverse, jnp.where(kept, singular, 0)[:, None] * vt
