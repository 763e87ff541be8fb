"""The closed-form start: principal directions for each part, then a space that the views share."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from gaitjax.linalg import eigh, einsum, matmul, qr
from gaitjax.subspaces import fit_pca
from gaitjax.views.features import class_means

_BETWEEN_SHARE = 0.2  # 1 would be canonical correlation analysis, and 0 discriminant analysis
_EMPHASIS = 0.25  # a direction is weighted by this power of the variance that the views share


def fit_basis(
    key: PRNGKeyArray, x: Float[Array, "n dim"], view: Int[Array, " n"], views: int, features: int
) -> Float[Array, "dim features"]:
    """Directions in which templates of one view differ most, scaled to a mean variance of 1.

    Rows whose view is negative are left out.
    """
    x = jnp.where(view[:, None] >= 0, x - class_means(x, view, views)[0][view], 0)
    # Any good span will do, so one round of subspace iteration replaces an exact PCA.
    span = jax.random.normal(key, (min(features + features // 4, *x.shape), len(x)), x.dtype)
    span = qr(matmul(span, x).T)[0]
    span = qr(matmul(matmul(x, span).T, x).T)[0]
    basis = matmul(span, _leading(matmul(x, span), features)[0])
    rows = jnp.sum(view >= 0).astype(x.dtype)
    return basis * _inverse_root(jnp.sum(matmul(x, basis) ** 2) / (rows * features))


def fit_shared_space(
    z: Float[Array, "people views walks features"],
    present: Bool[Array, "people views walks"],
    dim: int,
    ridge: float,
) -> Float[Array, "views features dim"]:
    """Generalised canonical correlation analysis, with each view's noise whitened.

    With `M_v` the people's mean features in view v and `C_v` the scatter of walks around them,
    plus a share of `M_v`'s own scatter and the ridge, it finds the maps `W_v` that maximise
    `|sum_v M_v W_v|^2` subject to `sum_v W_v' C_v W_v = I`. The columns are then weighted by how
    much the views agree on them. `z` is centred in each view, and zero where it is not `present`.
    """
    people, views, _, features = z.shape
    counts = present.sum(axis=2, dtype=z.dtype)[:, :, None]
    means = z.sum(axis=2) / jnp.maximum(counts, 1)
    scatter = einsum("ivwf,ivwg->vfg", z, z)
    scatter -= (1 - _BETWEEN_SHARE) * einsum("ivf,ivg->vfg", means * counts, means)
    variance, axes = jax.lax.map(eigh, scatter / jnp.maximum(counts.sum(axis=0), 1)[:, :, None])
    whiten = axes * _inverse_root(variance + ridge)[:, None]

    white = einsum("ivf,vfg->ivg", means, whiten).reshape(people, -1)
    directions, shared = _leading(white, dim)
    directions *= shared[None] ** _EMPHASIS
    maps = einsum("vfg,vgd->vfd", whiten, directions.reshape(views, features, dim))
    return maps * _inverse_root(jnp.mean(einsum("ivf,vfd->ivd", means, maps) ** 2))


def _leading(
    x: Float[Array, "n dim"], rank: int
) -> tuple[Float[Array, "dim rank"], Float[Array, " rank"]]:
    """Principal directions and variances, with zeros past the most that `x` can have."""
    pca = fit_pca(x, min(rank, *x.shape))
    lacking = rank - len(pca.strength)
    return jnp.pad(pca.directions, ((0, 0), (0, lacking))), jnp.pad(pca.strength, (0, lacking))


def _inverse_root(x: Array) -> Array:
    return jax.lax.rsqrt(jnp.where(x > 0, x, 1))
