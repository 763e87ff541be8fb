"""Both papers joined: a VTM completes the gallery's views for a classifier of Yin et al."""

import dataclasses
from collections.abc import Collection
from typing import Any

import jax
import numpy as np

from gaitjax.errors import require
from gaitjax.method import Grid, Method, bind
from gaitjax.methods import dictionaries, sparse, view_models
from gaitjax.methods.dictionaries import Atoms, Reduction
from gaitjax.methods.factory import takes
from gaitjax.methods.sparse import Coding
from gaitjax.methods.view_models import ViewModel, ViewSettings
from gaitjax.settings import Settings, setting
from gaitjax.subspaces import Subspace, fit_pca

CLASSIFIERS = ("nn", "src", "joint_sparse", "structure_sparse")
SPACES = ("gei", "centred", "lda")


class Completion(Settings):
    """What is completed, and for which classifier."""

    classifier: str = setting("structure_sparse", "Names the probe.", choices=CLASSIFIERS)
    space: str = setting(
        "centred", "Pixels, pixels less their view's mean, or LDA.", choices=SPACES
    )
    completion: bool = setting(
        True, "Fill in the gallery's views; or else only share the features."
    )

    def ignored(self) -> Collection[str]:
        names = [field.name for field in Coding.declared()] * (self.classifier == "nn")
        names += ["groups"] * (self.classifier != "structure_sparse")
        names += ["lda", "lda_dim", "lda_shrinkage"] * (self.space != "lda")
        return names + ["remove_view_means"] * (self.space == "centred")


class _Projection(Settings):
    """As in `Reduction`, whose `lda_shrinkage` would be mistaken for the VTM's."""

    image_size: int = setting(60, "Larger templates are shrunk to this square; 0 leaves them.", 0)
    pca_dim: int = setting(80, "Principal components of the training subjects.", 1)
    centre: bool = setting(False, "Subtract the mean template before projecting.")
    unit_length: bool = setting(True, "Scale atoms and probes to length 1.")


@takes(Completion, _Projection, Coding, ViewSettings)
def completed(what: Completion, projection: Any, coding: Any, settings: ViewSettings) -> Method:
    """A classifier of Yin et al. on a gallery whose missing views a VTM has filled in.

    >>> completed(classifier="nn").train is completed(completion=False).train
    True
    """
    require(settings.lda != "per_view", "lda cannot be 'per_view': the views must share one space")
    if what.space != "lda":
        settings = dataclasses.replace(settings, lda="none")
    reduction = Reduction(**vars(projection))
    options = {name: value for name, value in vars(coding).items() if name not in what.ignored()}
    steps: dict[str, Any] = {
        "train": bind(_train, what.space, reduction, settings),
        "embed": bind(_embed, what.space, reduction.image_size),
        "enrol": bind(_enrol, what.completion, reduction),
    }
    method = getattr(sparse, what.classifier)(**options)
    return method._replace(**steps, single=method.single and method.single._replace(**steps))


def _pixels(image_size: int, grid: Grid) -> Grid:
    return dataclasses.replace(grid, templates=dictionaries.pixels(image_size, None, grid))


def _train(
    space: str, reduction: Reduction, settings: ViewSettings, _: jax.Array, training: Grid
) -> tuple[ViewModel, Subspace]:
    training = _pixels(reduction.image_size, view_models.chosen_walks(settings, training))
    model: Any = view_models.fit(settings, True, training)
    if space == "gei":  # the view means stay in the features, and the VTM alone removes them
        model = model._replace(vtm=model.vtm._replace(mean=model.vtm.mean + model.embedding.offset))
    else:
        training = dataclasses.replace(training, templates=view_models.features(model, training))
    x = training.rows()[0]
    return model, fit_pca(x, min(reduction.pca_dim, *x.shape))


def _embed(space: str, image_size: int, models: tuple[ViewModel, Subspace], grid: Grid) -> Any:
    grid = _pixels(image_size, grid)
    return grid.templates if space == "gei" else view_models.features(models[0], grid)


def _enrol(completion: bool, reduction: Reduction, models: tuple, gallery: Grid) -> Atoms:
    (model, pca), x, views = models, gallery.templates, gallery.views
    dim, note = dictionaries.usable_dim(len(pca.strength), int(gallery.present.sum()), x.shape[-1])
    pca = Subspace(pca.mean, pca.directions[:, :dim], pca.strength[:dim])
    if completion:
        model.numbers(gallery)  # refuses a view that it does not know
        x, views = view_models.complete(model.vtm, gallery.in_views(model.views)), model.views
    return Atoms(reduction, pca, dictionaries.reduce(reduction, pca, np.asarray(x)), views, note)
