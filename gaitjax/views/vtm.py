"""The view transformation model (Kusakunniran et al., section 3)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gaitjax.linalg import as_float, einsum, matmul, qr, svd
from gaitjax.views.holes import fill_holes


class Vtm(NamedTuple):
    """Each view k's features as `mean[k] + projection[k] @ v`, for a person's own vector v.

    Args:
        mean: Of each view.
        projection: The paper's P_k.
        inverse: Its pseudo-inverse, damped if view k had holes.
        factor: R_k with `R_k' R_k = P_k' P_k`, damped alike.
        rank: Directions past it are zero, so that no shape depends on it.
    """

    mean: Float[Array, "views dim"]
    projection: Float[Array, "views dim full_rank"]
    inverse: Float[Array, "views full_rank dim"]
    factor: Float[Array, "views full_rank full_rank"]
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

    Returns:
        A `Vtm`, for `transform_view` and its kin.

    >>> features = jax.random.normal(jax.random.key(0), (11, 3, 40))
    >>> int(fit_vtm(features).rank), int(fit_vtm(features, share=0.6).rank)
    (10, 6)
    """
    features = as_float(features)
    subjects, views, dim = features.shape
    doubt = jnp.zeros((subjects, views), features.dtype)
    if present is not None:
        features, doubt = fill_holes(features, present)
    mean = jnp.where(centre, features.mean(0), 0)
    columns = (features - mean[None]).reshape(subjects, -1).T
    u, singular, vt = svd(columns)

    # Centring leaves rounding errors on the scale of the uncentred features.
    kept = jnp.sum(singular > _noise_floor(features), dtype=jnp.int32)
    wanted = jnp.round(jnp.asarray(share, jnp.float32) * kept.astype(jnp.float32))
    kept = jnp.minimum(kept, jnp.maximum(wanted.astype(jnp.int32), 1))
    if rank is not None:
        kept = jnp.minimum(kept, jnp.asarray(rank, jnp.int32))
    keep = jnp.arange(len(singular), dtype=jnp.int32) < kept
    projection = (u * jnp.where(keep, singular, 0)[None]).reshape(views, dim, -1)
    intrinsic = jnp.where(keep[:, None], vt, 0).T

    def invert(view: tuple[Array, Array]) -> tuple[Array, Array]:
        # A filled hole is a mix of other columns, which leaves P_k nearly singular. Its doubt, as
        # an extra row, damps the one direction that this view cannot tell.
        p, doubt = view
        stacked = jnp.concatenate([p, jnp.sqrt(doubt)[:, None] * intrinsic])
        inverse, factor = _invert(stacked, _noise_floor(projection))
        return inverse[:, :dim], factor

    inverse, factor = jax.lax.map(invert, (projection, doubt.T))
    return Vtm(mean, projection, inverse, factor, kept)


@jax.jit
def transform_view(
    vtm: Vtm, x: Float[Array, "*n dim"], source: Int[ArrayLike, ""], target: Int[ArrayLike, ""]
) -> Float[Array, "*n dim"]:
    """How `x`, seen in view number `source`, would look in `target`: `P_i P_j^+ x` (equation 7).

    Args:
        vtm: From `fit_vtm`.
        x: `[..., dim]`.
        source: The view that it is in.
        target: The view that it is moved to.

    Returns:
        An array like `x`.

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

    Args:
        vtm: From `fit_vtm`.
        x: `[..., views, dim]`.
        sources: `[views]`, true for those to judge from.
        target: The number of the view that it is moved to.

    Returns:
        `[..., dim]`.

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
    joint = einsum("qks,ksr,...kr->...q", inverse, factor, own)
    return _appearance(vtm, joint, target)


@jax.jit
def complete_views(
    vtm: Vtm, x: Float[Array, "*n views dim"], present: Bool[Array, " views"]
) -> Float[Array, "*n views dim"]:
    """`x` with its `present` views as they are, and the others estimated from them (equation 8).

    Args:
        vtm: From `fit_vtm`.
        x: `[..., views, dim]`. Its absent views are never read.
        present: `[views]`, true for those that it has.

    Returns:
        An array like `x`.

    >>> features = jax.random.normal(jax.random.key(0), (5, 3, 40))
    >>> holed = features.at[:, 1].set(jnp.nan)
    >>> whole = complete_views(fit_vtm(features), holed, jnp.array([True, False, True]))
    >>> bool(jnp.allclose(whole, features, atol=1e-4))
    True
    """
    to_each = jax.vmap(transform_views, (None, None, None, 0), -2)
    estimates = to_each(vtm, x, present, jnp.arange(len(present)))
    return jnp.where(jnp.expand_dims(present[:, None], range(x.ndim - 2)), x, estimates)


@jax.jit
def transform_all_pairs(
    vtm: Vtm, x: Float[Array, "*n views dim"]
) -> Float[Array, "*n source target dim"]:
    """Equation (7) from each view of `x` to every view, as one vmapped call.

    Args:
        vtm: From `fit_vtm`.
        x: `[..., views, dim]`.

    Returns:
        `[..., source view, target view, dim]`.

    >>> features = jax.random.normal(jax.random.key(0), (5, 11, 40))
    >>> transform_all_pairs(fit_vtm(features), features).shape
    (5, 11, 11, 40)
    """
    views = jnp.arange(len(vtm.mean))
    to_each = jax.vmap(transform_view, (None, None, None, 0), -2)
    return jax.vmap(to_each, (None, -2, 0, None), -3)(vtm, x, views, views)


def compress(vtm: Vtm, *features: Float[Array, "... views dim"]) -> tuple[Vtm, list[Array]]:
    """An equivalent problem of dimension `full_rank + 1`, for Euclidean matching.

    A feature becomes its coordinates in the span of its view's `P_k`, and its distance from that
    span. A transformed feature lies within the span, so its distance to a real one is unchanged.
    """
    basis, projection = jax.vmap(qr)(vtm.projection)

    def coordinates(x: Float[Array, "... views dim"]) -> Array:
        centred = x.astype(basis.dtype) - jnp.broadcast_to(vtm.mean, x.shape)
        inside = einsum("...kd,kds->...ks", centred, basis)
        outside = centred - einsum("...ks,kds->...kd", inside, basis)
        return jnp.concatenate([inside, jnp.linalg.norm(outside, axis=-1, keepdims=True)], -1)

    projection = jnp.pad(projection, ((0, 0), (0, 1), (0, 0)))
    inverse = jnp.pad(matmul(vtm.inverse, basis), ((0, 0), (0, 0), (0, 1)))
    small = Vtm(jnp.zeros_like(projection[..., 0]), projection, inverse, vtm.factor, vtm.rank)
    return small, [coordinates(x) for x in features]


def _intrinsic(
    vtm: Vtm, x: Float[Array, "*n dim"], view: Int[ArrayLike, ""]
) -> Float[Array, "*n full_rank"]:
    centred = x.astype(vtm.mean.dtype) - jnp.broadcast_to(vtm.mean[view], x.shape)
    return einsum("...d,rd->...r", centred, vtm.inverse[view])


def _appearance(
    vtm: Vtm, intrinsic: Float[Array, "*n full_rank"], view: Int[ArrayLike, ""]
) -> Float[Array, "*n dim"]:
    centred = einsum("...r,dr->...d", intrinsic, vtm.projection[view])
    return centred + jnp.broadcast_to(vtm.mean[view], centred.shape)


def _noise_floor(x: Array) -> Float[Array, ""]:
    """Singular values below this could be the rounding errors of `x`."""
    return 8 * jnp.finfo(x.dtype).eps * jnp.linalg.norm(x.ravel())


def _invert(
    matrix: Float[Array, "rows columns"], floor: Float[Array, ""]
) -> tuple[Float[Array, "columns rows"], Float[Array, "columns columns"]]:
    """The pseudo-inverse, and a square matrix with the same Gram matrix. `matrix` is tall."""
    u, singular, vt = svd(matrix)
    kept = singular > floor
    reciprocal = jnp.where(kept, 1 / jnp.where(kept, singular, 1), 0)
    inverse = matmul(vt.T * reciprocal[None], u.T)
    return inverse, jnp.where(kept, singular, 0)[:, None] * vt
