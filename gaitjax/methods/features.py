"""Nearest neighbour on features of the user's own."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from gaitjax.errors import require
from gaitjax.io.dataset import Dataset
from gaitjax.method import Grid, Method
from gaitjax.recognition import nearest_neighbour


def from_features(features: Callable[[Any], Any] | Any, reads: str = "gei") -> Method:
    """A subject's error is the Euclidean distance to their nearest enrolled vector.

    Args:
        features: A function from templates `[..., height, width]` to vectors `[..., dim]`, in JAX
            or NumPy. Or vectors computed elsewhere: an array with a row for each of the data's, in
            its order, or a `Dataset`, whose rows are matched by subject, sequence and view.
        reads: What the function is given; see `Method`.

    Returns:
        A `gaitjax.Method`.

    >>> import gaitjax
    >>> widths = from_features(lambda templates: templates.sum(axis=-1))
    >>> data = gaitjax.synthetic_dataset(3, views=(90,), size=16)
    >>> gaitjax.evaluate({"widths": widths}, data).rows[0]["rank1"]
    100.0
    """
    if callable(features):
        return Method(_enrol, _errors, embed=functools.partial(_embed, features), reads=reads)
    vectors = features if isinstance(features, Dataset) else np.asarray(features, np.float32)
    return Method(_enrol, _errors, embed=functools.partial(_embed, np.asarray), reads=vectors)


def _embed(function: Callable[[Any], Any], _: None, grid: Grid) -> np.ndarray:
    # Padding would make many a function divide by zero, so a real template stands in for it.
    present = grid.present.ravel()
    templates = grid.templates.reshape(present.size, *grid.templates.shape[grid.present.ndim :])
    stand_ins = np.where(present, np.arange(present.size), present.argmax())
    vectors = np.asarray(function(templates[stand_ins]), np.float32)
    require(
        vectors.shape[:1] == present.shape and vectors.size,
        f"the features of templates {templates.shape} must be [{present.size}, dim], "
        f"not {vectors.shape}",
    )
    return vectors.reshape(*grid.present.shape, -1)


def _marked(grid: Grid) -> jax.Array:
    """One more coordinate, alike in all, keeps a vector of zeros from being taken for padding."""
    return jax.numpy.concatenate([grid.templates, grid.present[..., None]], -1, dtype=np.float32)


def _enrol(_: None, gallery: Grid) -> jax.Array:
    return _marked(gallery)


def _errors(gallery: jax.Array, probes: Grid) -> jax.Array:
    return nearest_neighbour(gallery, _marked(probes))
