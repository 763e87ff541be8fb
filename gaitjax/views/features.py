"""The paper's optimised GEI (section 2.2), and the table of features that trains a VTM."""

import functools
from typing import Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gaitjax.linalg import as_float, einsum
from gaitjax.subspaces import fit_lda

Lda = Literal["shared", "per_view", "subject_view", "none"]
LDA_READINGS: tuple[str, ...] = get_args(Lda)


class Embedding(NamedTuple):
    """A linear map for each view: `x @ directions[view] - offset[view]`."""

    directions: Float[Array, "#views dim out"] | None  # None leaves the dimension as it is
    offset: Float[Array, "views out"]


@functools.partial(jax.jit, static_argnames=("subjects", "views", "lda", "dim"))
def fit_embedding(
    x: Float[ArrayLike, "n pixels"],
    subject: Int[Array, " n"],
    view: Int[Array, " n"],
    subjects: int,
    views: int,
    *,
    lda: Lda = "shared",
    dim: int = 200,
    shrinkage: Float[ArrayLike, ""] = 0.5,
    centre: Bool[ArrayLike, ""] = True,
) -> Embedding:
    """Fits the LDA of equation (4) to templates labelled `0..subjects-1` and `0..views-1`.

    Args:
        x: `[n, pixels]`, flattened templates.
        subject: `[n]`, each row's subject, from 0.
        view: `[n]`, each row's view, from 0.
        subjects: How many subjects there are.
        views: How many views there are.
        lda: `"shared"` is one projection for all views, with subjects as classes. `"per_view"`
            fits that for each view alone. `"subject_view"` is one projection whose classes are a
            subject in a view. `"none"` projects nothing.
        dim: The most directions to keep. There are always fewer than classes.
        shrinkage: How far the within-class scatter is moved toward the identity.
        centre: Remove each view's mean first. The paper does not.

    Returns:
        An `Embedding`, for `embed`.

    >>> x = jax.random.normal(jax.random.key(0), (24, 50))
    >>> subject, view = jnp.arange(24) // 6, jnp.arange(24) % 3
    >>> embed(fit_embedding(x, subject, view, subjects=4, views=3), x, view).shape
    (24, 3)
    """
    if lda not in LDA_READINGS:
        raise ValueError(f"lda must be one of {LDA_READINGS}, not {lda!r}")
    x = as_float(x)
    mean = jnp.where(centre, class_means(x, view, views)[0], 0)
    if lda == "none":
        return Embedding(None, mean)
    centred = x - mean[view]

    def directions_for(labels: Array, classes: int) -> Float[Array, "pixels out"]:
        rank = min(dim, classes - 1, centred.shape[1])
        return fit_lda(centred, labels, classes, rank, shrinkage).directions

    if lda == "per_view":
        directions = jax.lax.map(
            lambda one: directions_for(jnp.where(view == one, subject, -1), subjects),
            jnp.arange(views, dtype=view.dtype),
        )
    elif lda == "subject_view":
        directions = directions_for(subject * views + view, subjects * views)[None]
    else:
        directions = directions_for(subject, subjects)[None]
    return Embedding(directions, jnp.sum(mean[:, :, None] * directions, axis=1))


@jax.jit
def embed(
    embedding: Embedding, x: Float[ArrayLike, "n pixels"], view: Int[Array, " n"]
) -> Float[Array, "n out"]:
    """The features of templates `x`, each seen in its own `view`.

    Args:
        embedding: From `fit_embedding`.
        x: `[n, pixels]`.
        view: `[n]`, each row's view, from 0.

    Returns:
        `[n, features]`.

    >>> x, view = jnp.array([[1.0], [3.0], [7.0]]), jnp.array([0, 0, 1])
    >>> embed(fit_embedding(x, jnp.arange(3), view, 3, 2, lda="none"), x, view).tolist()
    [[-1.0], [1.0], [0.0]]
    """
    x = jnp.asarray(x).astype(embedding.offset.dtype)
    if embedding.directions is not None:
        by_view = einsum("np,kpo->nko", x, embedding.directions)
        x = jnp.take_along_axis(by_view, view[:, None, None] % by_view.shape[1], axis=1)[:, 0]
    return x - embedding.offset[view]


@functools.partial(jax.jit, static_argnames=("subjects", "views"))
def training_table(
    x: Float[ArrayLike, "n dim"],
    subject: Int[Array, " n"],
    view: Int[Array, " n"],
    subjects: int,
    views: int,
) -> tuple[Float[Array, "subjects views dim"], Bool[Array, "subjects views"]]:
    """Each subject's mean feature in each view, and which exist: the arguments of `fit_vtm`.

    Args:
        x: `[n, dim]`, from `embed`.
        subject: `[n]`, each row's subject, from 0.
        view: `[n]`, each row's view, from 0.
        subjects: How many subjects there are.
        views: How many views there are.

    Returns:
        The means, `[subjects, views, dim]`, and a mask `[subjects, views]`.

    >>> x, subject = jnp.array([[1.0], [3.0], [5.0]]), jnp.array([0, 0, 1])
    >>> table, present = training_table(x, subject, jnp.array([0, 0, 1]), subjects=2, views=2)
    >>> table[..., 0].tolist(), present.tolist()
    ([[2.0, 0.0], [0.0, 5.0]], [[True, False], [False, True]])
    """
    means, present = class_means(as_float(x), subject * views + view, subjects * views)
    return means.reshape(subjects, views, -1), present.reshape(subjects, views)


def class_means(
    x: Float[Array, "n dim"], labels: Int[Array, " n"], classes: int
) -> tuple[Float[Array, "classes dim"], Bool[Array, " classes"]]:
    """The mean of each class, zero where it has no rows, and which classes have some."""
    counts = jax.ops.segment_sum(jnp.ones(len(x), x.dtype), labels, classes)
    return jax.ops.segment_sum(x, labels, classes) / jnp.maximum(counts, 1)[:, None], counts > 0
