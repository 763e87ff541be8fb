"""Trains view transformation models on a split, as the config reads Kusakunniran et al."""

from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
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

from .settings import require, require_choice, require_range
from .split import Split, index_of, select

_WALKS_AT_ONCE = 128


class Recipe(NamedTuple):
    """One way to turn templates into features and to move them between views."""

    lda: str
    centre: bool
    share: float
    rank: int = 0  # 0 leaves it to the share
    frequency: bool = False  # the frequency feature in place of the GEI
    transform: bool = True


class Labelled(NamedTuple):
    """Training templates, with their subjects and views as numbers."""

    data: Dataset
    subject: np.ndarray
    view: np.ndarray
    subjects: int
    views: int


class Model(NamedTuple):
    embedding: Embedding
    vtm: Vtm | None


def check(config: ConfigDict) -> None:
    require_choice(config, "lda", [reading for reading in LDA_READINGS if reading != "none"])
    require_range(config, "lda_dim", 1)
    require_range(config, "lda_shrinkage", 1e-3, 1)
    require_range(config, "vtm_rank", 0, 1e9)
    if "vtm_share" in config:
        require_range(config, "vtm_share", 1e-3, 1)


def configured(config: ConfigDict) -> Recipe:
    """The paper's method, `gei_lda_tsvd`, with the config's settings."""
    share = 1.0 if config.vtm_rank else config.vtm_share
    return Recipe(config.lda, config.remove_view_means, share, config.vtm_rank)


def training_set(config: ConfigDict, split: Split) -> Labelled:
    """The walks that a model may learn from. They must cover every view."""
    require(
        len(split.views) > 1,
        f"moving between views takes at least 2, and the data has only view {split.views[0]}",
    )
    train = split.train
    if config.train_sequences:
        train = train.take(select(train.sequence, config.train_sequences, "config.train_sequences"))
    else:
        train = train.take(np.isin(train.condition, split.gallery.condition))
    labelled = label(train, split)
    require(
        labelled.subjects > 1,
        f"a view model needs at least 2 training subjects and has {labelled.subjects}; see "
        "config.split.train_subjects and config.train_sequences",
    )
    sightings = np.zeros((labelled.subjects, labelled.views), bool)
    sightings[labelled.subject, labelled.view] = True
    linked = sightings[sightings.sum(axis=1) > 1].sum(axis=0)
    require(
        linked.min() > 1,
        f"fewer than 2 training subjects were seen both in view {split.views[linked.argmin()]} "
        "and in another, so no transformation for it can be learned",
    )
    return labelled


def label(data: Dataset, split: Split) -> Labelled:
    names, subject = np.unique(data.subject, return_inverse=True)
    return Labelled(data, subject, index_of(data.view, split.views), len(names), len(split.views))


def vectors(data: Dataset, frequency: bool = False) -> np.ndarray:
    images = data.frequency if frequency else data.templates
    assert images is not None
    return images.reshape(len(data), -1)


def fit(recipe: Recipe, config: ConfigDict, train: Labelled, x: np.ndarray) -> Model:
    """Fits `recipe` to `x`, which has a row for each of `train`."""
    embedding = fit_embedding(
        x,
        *train[1:],
        lda=recipe.lda,
        dim=config.lda_dim,
        shrinkage=config.lda_shrinkage,
        centre=recipe.centre,
    )
    if not recipe.transform:
        return Model(embedding, None)
    rank = recipe.rank or train.subjects
    vtm = fit_vtm(*table(embedding, train, x), rank=rank, share=recipe.share, centre=recipe.centre)
    return Model(embedding, vtm)


def table(embedding: Embedding, train: Labelled, x: np.ndarray) -> tuple[jax.Array, jax.Array]:
    """What `fit_vtm` factorises."""
    return training_table(embed(embedding, x, train.view), *train[1:])


def features(embedding: Embedding, x: np.ndarray, data: Dataset, split: Split) -> np.ndarray:
    """The embedded rows `x` of `data`."""
    return np.asarray(embed(embedding, x, index_of(data.view, split.views)))


def view_sets(text: str, split: Split) -> list[np.ndarray]:
    """A mask over the views for each selector in `config.gallery_views`, such as `0,90/90`."""
    names, masks = split.views.astype(str), {}
    for selector in text.split("/"):
        for item in selector.strip("()[] ").split(","):
            require(
                select(names, item).any(),
                f"config.gallery_views: {item!r} is none of the views {', '.join(names)}",
            )
        mask = select(names, selector.strip("()[] "))
        require(not mask.all(), f"config.gallery_views: {selector!r} leaves no view to probe from")
        masks[mask.tobytes()] = mask
    return list(masks.values())


def complete(vtm: Vtm, gallery: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Fills the views of each enrolled walk from those it has, by equation (8).

    `gallery` is `[subjects, views, size, dim]` and `present` is `[subjects, views, size]`. A walk
    with no view at all stays padding.
    """
    walks, has = gallery.swapaxes(1, 2), present.swapaxes(1, 2)
    completed = np.zeros_like(walks)
    for mask in np.unique(has[has.any(axis=-1)], axis=0):
        alike = np.argwhere((has == mask).all(axis=-1))
        for start in range(0, len(alike), _WALKS_AT_ONCE):
            # Repeating rows to one fixed number lets every piece share one compilation.
            rows = tuple(np.resize(alike[start:], (_WALKS_AT_ONCE, 2)).T)
            completed[rows] = complete_views(vtm, walks[rows], mask)
    return completed.swapaxes(1, 2)


def describe(split: Split, train: Labelled) -> list[str]:
    return [
        f"Training: {len(train.data)} templates of {train.subjects} people. Gallery: "
        f"{len(split.gallery)} templates of {len(split.subjects)} others. Probes: "
        f"{len(split.probes)} templates.",
        *split.notes,
        "A probe whose subject has no template in the gallery's views counts as a miss.",
    ]
