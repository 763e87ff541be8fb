"""Tell the camera's angle from a template, which the paper takes as given."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from gaitjax.subspaces import Subspace, fit_lda, project
from gaitjax.views.features import class_means


class ViewEstimator(NamedTuple):
    subspace: Subspace
    centres: Float[Array, "views rank"]  # infinite for a view that had no templates


@functools.partial(jax.jit, static_argnames="views")
def fit_view_estimator(
    x: Float[ArrayLike, "n dim"],
    view: Int[Array, " n"],
    views: int,
    shrinkage: Float[ArrayLike, ""] = 0.3,
) -> ViewEstimator:
    """Fits an LDA whose classes are the views `0..views-1`. Include bags and coats if you can.

    Args:
        x: `[n, dim]`, flattened templates.
        view: `[n]`, each row's view, from 0.
        views: How many views there are.
        shrinkage: As in `fit_lda`.

    Returns:
        A `ViewEstimator`, for `estimate_view`.

    >>> x = jnp.array([[0.0, 0.0], [0.1, 1.0], [2.0, 0.0], [2.1, 1.0]])
    >>> estimate_view(fit_view_estimator(x, jnp.array([0, 0, 1, 1]), views=2), x).tolist()
    [0, 0, 1, 1]
    """
    subspace = fit_lda(x, view, views, shrinkage=shrinkage)
    centres, seen = class_means(project(subspace, x), view, views)
    return ViewEstimator(subspace, jnp.where(seen[:, None], centres, jnp.inf))


@jax.jit
def estimate_view(estimator: ViewEstimator, x: Float[ArrayLike, "*n dim"]) -> Int[Array, " *n"]:
    """The number of the view whose mean is nearest to each template in the LDA's space.

    Args:
        estimator: From `fit_view_estimator`.
        x: `[..., dim]`, flattened templates.

    Returns:
        `[...]`, numbered as in fitting.

    >>> x = jnp.array([[0.0, 0.0], [0.1, 1.0], [2.0, 0.0], [2.1, 1.0]])
    >>> estimator = fit_view_estimator(x, jnp.array([0, 0, 1, 1]), views=2)
    >>> estimate_view(estimator, jnp.array([[1.8, 0.3], [0.2, 0.9]])).tolist()
    [1, 0]
    """
    y = project(estimator.subspace, x)
    squared = jax.vmap(lambda c: jnp.sum((y - jnp.broadcast_to(c, y.shape)) ** 2, axis=-1))
    return squared(estimator.centres).argmin(axis=0)
