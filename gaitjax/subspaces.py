"""Learned dictionaries: PCA, LDA and the l2,1 projection of Nie et al."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from gaitjax.linalg import as_float, cholesky, cholesky_solve, eigh, einsum, matmul, qr, svd

_FULL_SVD_BELOW = 512
_MAX_POWER_STEPS = 100


class Subspace(NamedTuple):
    """A linear projection, for `project`.

    Args:
        mean: Of the samples that it was fitted to.
        directions: As columns. Those that the data cannot support are zero.
        strength: Of each. For PCA its variance, and for LDA between- over within-class variance.
    """

    mean: Float[Array, " dim"]
    directions: Float[Array, "dim rank"]
    strength: Float[Array, " rank"]


def project(
    subspace: Subspace,
    x: Float[ArrayLike, "*batch dim"],
    *,
    keep: Int[ArrayLike, ""] | None = None,
    centre: bool = True,
) -> Float[Array, "*batch rank"]:
    """Coordinates of `x`, with all but the first `keep` set to zero. `keep` may be traced.

    An all-zero `x` is padding, and stays zero.

    Args:
        subspace: From `fit_pca`, `fit_lda` or `fit_l21`.
        x: `[..., dim]`.
        keep: How many coordinates to keep; by default all.
        centre: Subtract the subspace's mean first.

    Returns:
        `[..., rank]`.

    >>> pca = fit_pca(jnp.array([[0.0, 0.0], [3.0, 4.0]]), rank=1)
    >>> round(float(project(pca, jnp.array([3.0, 4.0]))[0]), 3)
    2.5
    """
    x = jnp.asarray(x).astype(subspace.directions.dtype)
    directions = subspace.directions
    if keep is not None:
        directions = jnp.where((jnp.arange(directions.shape[1]) < keep)[None], directions, 0)
    if centre:
        real = (x != 0).any(axis=-1, keepdims=True)
        x = jnp.where(real, x - jnp.broadcast_to(subspace.mean, x.shape), 0)
    return matmul(x, directions)


@functools.partial(jax.jit, static_argnames="rank")
def fit_pca(x: Float[ArrayLike, "samples dim"], rank: int) -> Subspace:
    """The `rank` orthonormal directions of greatest variance, greatest first.

    Args:
        x: `[samples, dim]`.
        rank: How many directions; at most the lesser of `samples` and `dim`.

    Returns:
        A `Subspace`, for `project`.

    >>> fit_pca(jnp.array([[0.0, 1.0], [2.0, 1.0], [4.0, 1.0]]), rank=1).strength.round(3)
    Array([4.], dtype=float32)
    """
    x = as_float(x)
    if not 1 <= rank <= min(x.shape):
        raise ValueError(f"rank must be in 1..{min(x.shape)} for x of shape {x.shape}, not {rank}")
    mean = x.mean(axis=0)
    centred = x - mean[None]
    if min(x.shape) > max(_FULL_SVD_BELOW, 3 * rank):
        span = _leading_span(centred, rank)
        _, values, rotation = svd(qr(matmul(centred, span))[1])
        directions = matmul(span, rotation[:rank].T)
    else:
        _, values, rows = svd(centred)
        directions = rows[:rank].T
    variance = values[:rank] ** 2 / max(len(x) - 1, 1)
    return Subspace(mean, _tidy(directions, values[:rank]), variance)


def _leading_span(x: Float[Array, "samples dim"], rank: int) -> Float[Array, "dim rank"]:
    """Subspace iteration, which for gait images is over ten times faster than a full SVD."""
    rounding = float(jnp.finfo(x.dtype).eps)

    def refine(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        image, _, _, step = state
        span = qr(image)[0]
        image = matmul(matmul(x, span).T, x).T
        values, rotation = eigh(matmul(span.T, image))
        leading, image = matmul(span, rotation[:, :rank]), matmul(image, rotation)
        miss = jnp.linalg.norm(image[:, :rank] - leading * values[None, :rank], axis=0)
        unsettled = jnp.any(miss > rounding**0.5 * values[:rank] + 30 * rounding * values[0])
        return image, leading, unsettled, step + 1

    start = jax.random.normal(jax.random.key(0), (x.shape[1], 2 * rank + 16), x.dtype)
    state = (start, start[:, :rank], jnp.array(True), jnp.array(0))
    return jax.lax.while_loop(lambda s: s[2] & (s[3] < _MAX_POWER_STEPS), refine, state)[1]


@functools.partial(jax.jit, static_argnames=("classes", "rank"))
def fit_lda(
    x: Float[ArrayLike, "samples dim"],
    labels: Int[ArrayLike, " samples"],
    classes: int,
    rank: int | None = None,
    shrinkage: Float[ArrayLike, ""] = 0.1,
) -> Subspace:
    """Fisher's discriminants: maximises `w' Sb w / w' Sw w`, scaled so that `w' Sw w = 1`.

    `Sw` is the within-class covariance, moved toward a multiple of the identity by `shrinkage`,
    which must be positive when there are few samples for the dimension. Labels are in
    `0..classes-1`; rows with any other label are left out. `rank` defaults to the most that the
    classes allow.

    Args:
        x: `[samples, dim]`.
        labels: `[samples]`, each one's class, from 0.
        classes: How many classes there are.
        rank: How many directions; at most `classes - 1`.
        shrinkage: From 0, the scatter as it is, to 1.

    Returns:
        A `Subspace`, for `project`.

    >>> x = jnp.array([[0.0, 0.0], [0.0, 2.0], [1.0, 0.0], [1.0, 2.0]])
    >>> lda = fit_lda(x, jnp.array([0, 0, 1, 1]), classes=2)
    >>> (lda.directions[:, 0] > 1e-3).tolist()
    [True, False]
    """
    x = as_float(x)
    samples, dim = x.shape
    most = min(classes - 1, dim)
    rank = most if rank is None else rank
    if not 1 <= rank <= most:
        raise ValueError(f"{classes} classes of dimension {dim} allow rank 1..{most}, not {rank}")
    shrinkage = jnp.asarray(shrinkage).astype(x.dtype)
    member = jax.nn.one_hot(labels, classes, dtype=x.dtype)
    counts = member.sum(axis=0)[:, None]
    total = counts.sum()
    sums = matmul(member.T, x)
    mean, centres = sums.sum(axis=0) / total, sums / jnp.maximum(counts, 1)
    between = (centres - mean[None]) * jnp.sqrt(counts / total)
    within = member.sum(axis=1, keepdims=True) * x - matmul(member, centres)

    # With one sample a class there is no scatter, and the ridge alone must set the scale.
    floor = jnp.finfo(x.dtype).eps * jnp.sum(between**2)
    ridge = shrinkage * jnp.maximum(jnp.sum(within**2) / total, floor) / dim
    within *= jnp.sqrt((1 - shrinkage) / total)
    if samples < dim:  # Woodbury's identity
        gram = matmul(within, within.T) + ridge * jnp.eye(samples, dtype=x.dtype)
        inner = cholesky_solve(cholesky(gram), matmul(within, between.T))
        solved = (between.T - matmul(inner.T, within).T) / ridge
    else:
        scatter = matmul(within.T, within) + ridge * jnp.eye(dim, dtype=x.dtype)
        solved = cholesky_solve(cholesky(scatter), between.T)
    ratio, mixture = eigh(matmul(between, solved))
    ratio = jnp.maximum(ratio[:rank], 0)
    directions = matmul(solved, mixture[:, :rank]) / jnp.sqrt(jnp.where(ratio > 0, ratio, 1))[None]
    return Subspace(mean, _tidy(directions, ratio), ratio)


@functools.partial(jax.jit, static_argnames=("classes", "steps"))
def fit_l21(
    x: Float[ArrayLike, "samples dim"],
    labels: Int[ArrayLike, " samples"],
    classes: int,
    gamma: Float[ArrayLike, ""] = 1.0,
    steps: int = 15,
) -> Subspace:
    """Minimises `|X W - Y|_{2,1} + gamma |W|_{2,1}` by reweighted least squares (Nie et al.).

    `X` holds the centred samples and `Y` their centred one-hot labels. `W` is the projection: one
    direction a class, using few of the features. `strength` is the length of each direction.

    Args:
        x: `[samples, dim]`.
        labels: `[samples]`, each one's class, from 0.
        classes: How many classes there are.
        gamma: The weight of the penalty; more uses fewer features.
        steps: Rounds of reweighting.

    Returns:
        A `Subspace` of rank `classes`, for `project`.

    >>> x = jnp.array([[0.0, 0.0], [0.0, 2.0], [1.0, 0.0], [1.0, 2.0]])
    >>> fit_l21(x, jnp.array([0, 0, 1, 1]), classes=2).directions.round(1).tolist()[0]
    [-1.0, 1.0]
    """
    x = as_float(x)
    samples, dim = x.shape
    mean = x.mean(axis=0)
    x = x - mean[None]
    target = jax.nn.one_hot(labels, classes, dtype=x.dtype)
    target -= target.mean(axis=0, keepdims=True)
    gamma = jnp.asarray(gamma).astype(x.dtype)
    smallest_error = float(jnp.finfo(x.dtype).eps) ** 0.5

    def reweight(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        errors, weights = state
        rows, columns = errors**-0.5, jnp.sqrt(jnp.linalg.norm(weights, axis=1, keepdims=True))
        scaled = rows * x * columns.T
        gram = einsum("ik,jk->ij" if samples < dim else "ki,kj->ij", scaled, scaled)
        lower = cholesky(gram + gamma * jnp.eye(len(gram), dtype=x.dtype))
        if samples < dim:
            weights = columns * matmul(scaled.T, cholesky_solve(lower, rows * target))
        else:
            weights = columns * cholesky_solve(lower, matmul(scaled.T, rows * target))
        errors = jnp.linalg.norm(matmul(x, weights) - target, axis=1, keepdims=True)
        return jnp.maximum(errors, smallest_error), weights

    start = jnp.ones((samples, 1), x.dtype), jnp.full((dim, classes), classes**-0.5, x.dtype)
    directions = jax.lax.fori_loop(0, steps, reweight, start)[1]
    return Subspace(mean, directions, jnp.linalg.norm(directions, axis=0))


def _tidy(
    directions: Float[Array, "dim rank"], values: Float[Array, " rank"]
) -> Float[Array, "dim rank"]:
    """Zeroes the directions that are rounding noise and gives the rest a repeatable sign."""
    largest = jnp.take_along_axis(directions, jnp.abs(directions).argmax(axis=0)[None], axis=0)
    real = values > 30 * jnp.finfo(values.dtype).eps * values[0]
    return jnp.where(real[None], directions * jnp.sign(largest), 0)
