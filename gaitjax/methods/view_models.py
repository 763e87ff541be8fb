"""Trains the view transformation model (VTM) of Kusakunniran et al., and fills views with it."""

import dataclasses
from collections.abc import Collection
from typing import Any, NamedTuple

import jax
import numpy as np

from gaitjax.errors import require
from gaitjax.io.selectors import select
from gaitjax.method import Grid, View, view_numbers
from gaitjax.settings import Settings, setting
from gaitjax.views import (
    Embedding,
    Vtm,
    complete_views,
    embed,
    fit_embedding,
    fit_vtm,
    training_table,
)
from gaitjax.views.features import LDA_READINGS

_WALKS_AT_ONCE = 128
# With as many directions as training subjects, each view's P_k is square, and its inverse magnifies
# the weak ones' noise. Chosen on CASIA-B's subjects 001-074, with 50 of them for training.
_LDA_DIM, _SUBJECT_VIEW_DIM = 23, 200


class ViewSettings(Settings):
    """How features and their transformations between views are learnt."""

    train_sequences: str = setting("", "Walks to train on; empty: in the gallery's conditions.")
    remove_view_means: bool = setting(True, "Subtract each view's mean. The paper does not.")
    lda: str = setting("shared", "One LDA for all views, or one each.", choices=LDA_READINGS)
    lda_dim: int = setting(0, "The most LDA directions; 0: 23, or 200 for subject_view.", 0)
    lda_shrinkage: float = setting(0.5, "How far LDA's scatter is moved to the identity.", 1e-3, 1)
    vtm_rank: int = setting(0, "Directions that the SVD keeps; 0 leaves it to vtm_share.", 0, 1e9)
    vtm_share: float = setting(0.95, "The share of its full rank that the SVD keeps.", 1e-3, 1)

    def ignored(self) -> Collection[str]:
        without_lda = ["lda_dim", "lda_shrinkage"] * (self.lda == "none")
        return without_lda + ["vtm_share"] * (self.vtm_rank > 0)


class ViewModel(NamedTuple):
    views: tuple[View, ...]
    embedding: Embedding
    vtm: Vtm | None

    def numbers(self, grid: Grid) -> np.ndarray:
        return view_numbers(self.views, grid.views, "no training subject was seen in")


def check_views(training: Grid) -> None:
    """Refuses training data from which some view's relation to the others cannot be learnt."""
    views, seen = training.views, training.present.any(axis=2)
    require(len(views) > 1, f"moving between views takes 2, and there is only view {views[0]}")
    require(
        seen.any(axis=1).sum() > 1,
        f"a view model needs at least 2 training subjects and has {seen.any(axis=1).sum()}",
    )
    linked = seen[seen.sum(axis=1) > 1].sum(axis=0)
    require(
        linked.min() > 1,
        f"fewer than 2 training subjects were seen both in view {views[linked.argmin()]} and in "
        "another, so no transformation for it can be learned",
    )


def chosen_walks(settings: ViewSettings, training: Grid) -> Grid:
    chosen = training.usual
    if settings.train_sequences:
        names = np.array(training.sequences)
        chosen = select(names, settings.train_sequences, "train_sequences")[training.sequence]
    training = dataclasses.replace(training, present=training.present & chosen)
    check_views(training)
    return training


def fit(settings: ViewSettings, transform: bool, training: Grid) -> ViewModel:
    """Fits to the walks that are present, which `chosen_walks` has picked."""
    x, subject, view = training.rows()
    people, subject = np.unique(subject, return_inverse=True)
    x, labels = x.reshape(len(x), -1), (subject, view, len(people), len(training.views))
    centre = settings.remove_view_means
    dim = settings.lda_dim or (_SUBJECT_VIEW_DIM if settings.lda == "subject_view" else _LDA_DIM)
    options = {"lda": settings.lda, "dim": dim, "shrinkage": settings.lda_shrinkage}
    embedding, vtm = fit_embedding(x, *labels, centre=centre, **options), None
    if transform:
        rank, share = (
            (settings.vtm_rank, 1.0) if settings.vtm_rank else (len(people), settings.vtm_share)
        )
        table = training_table(embed(embedding, x, view), *labels)
        vtm = fit_vtm(*table, rank=rank, share=share, centre=centre)
    return ViewModel(training.views, embedding, vtm)


def features(model: ViewModel, grid: Grid, view: Any = None) -> jax.Array:
    """Of each template in its own view, or in the one that `view` numbers."""
    shape = grid.present.shape
    if view is None:
        view = np.broadcast_to(model.numbers(grid).reshape(-1, *[1] * (len(shape) - 2)), shape)
    x = grid.templates.reshape(grid.present.size, -1)
    return embed(model.embedding, x, view.ravel()).reshape(*shape, -1)


def complete(vtm: Vtm, gallery: Grid) -> np.ndarray:
    """Fills the views of each enrolled walk from those it has, by equation (8).

    The gallery has all of the model's views. A walk with no view at all stays padding.
    """
    walks, has = gallery.templates.swapaxes(1, 2), gallery.present.swapaxes(1, 2)
    completed = np.zeros_like(walks)
    for mask in np.unique(has[has.any(axis=-1)], axis=0):
        alike = np.argwhere((has == mask).all(axis=-1))
        for start in range(0, len(alike), _WALKS_AT_ONCE):
            # Repeating rows to one fixed number lets every piece share one compilation.
            rows = tuple(np.resize(alike[start:], (_WALKS_AT_ONCE, 2)).T)
            completed[rows] = complete_views(vtm, walks[rows], mask)
    return completed.swapaxes(1, 2)
