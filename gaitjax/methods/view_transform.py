"""The methods of Kusakunniran et al., and two controls. See docs/view-transformation.md."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from gaitjax.method import Grid, Method, bind
from gaitjax.methods import view_matching, view_models
from gaitjax.methods.factory import takes
from gaitjax.methods.view_matching import Enrolled, Matching
from gaitjax.methods.view_models import ViewModel, ViewSettings
from gaitjax.settings import Settings, setting
from gaitjax.views import ViewEstimator, estimate_view, fit_view_estimator

_LDA, _SVD = "lda lda_dim lda_shrinkage", "vtm_rank vtm_share"


class Centring(Settings):
    """For the control that removes no mean unless it is asked to."""

    centred: bool = setting(False, "Subtract each view's mean, which takes training subjects.")


class Estimation(Settings):
    """Whether the probe's view is given."""

    estimate_view: bool = setting(False, "Tell the probe's view from its looks. The paper is told.")


@takes(Matching, Centring, without="direction")
def direct(matching: Matching, centring: Centring) -> Method:
    """A control: nearest neighbour on the pixels, with no transformation.

    >>> direct().train is None
    True
    """
    method = _method(ViewSettings(lda="none"), matching, transform=False)
    return (
        method
        if centring.centred
        else method._replace(train=None, embed=_flat, describe=None, enrol=_keep)
    )


@takes(ViewSettings, Matching, without=f"lda {_SVD} direction")
def lda(settings: ViewSettings, matching: Matching) -> Method:
    """A control: nearest neighbour after one LDA for all views, with no transformation.

    >>> lda(lda_dim=10).reads
    'gei'
    """
    return _method(settings, matching, transform=False)


@takes(ViewSettings, Matching, without=f"{_LDA} {_SVD}")
def gei_svd(settings: ViewSettings, matching: Matching) -> Method:
    """A view transformation model of full rank on the GEI's pixels.

    >>> gei_svd().train is gei_tsvd(vtm_share=1).train
    True
    """
    return _method(dataclasses.replace(settings, lda="none", vtm_share=1), matching)


@takes(ViewSettings, Matching, without=f"{_LDA} {_SVD}")
def fg_svd(settings: ViewSettings, matching: Matching) -> Method:
    """The paper's baseline: a view transformation model of full rank on the frequency feature.

    >>> fg_svd().reads
    'frequency'
    """
    settings = dataclasses.replace(settings, lda="none", vtm_share=1)
    return _method(settings, matching)._replace(reads="frequency")


@takes(ViewSettings, Matching, without=_LDA)
def gei_tsvd(settings: ViewSettings, matching: Matching) -> Method:
    """A view transformation model on the GEI's pixels, by truncated SVD.

    >>> gei_tsvd().train is gei_lda_tsvd(lda="none").train
    True
    """
    return _method(dataclasses.replace(settings, lda="none"), matching)


@takes(ViewSettings, Matching, Estimation)
def gei_lda_tsvd(settings: ViewSettings, matching: Matching, estimation: Estimation) -> Method:
    """The method of Kusakunniran et al. as we tuned it: LDA, and then a view transformation model.

    >>> import gaitjax
    >>> data = gaitjax.synthetic_dataset(9, views=(72, 90), size=16)
    >>> row = gaitjax.evaluate({"vtm": gei_lda_tsvd()}, data, "cross_view").rows[1]
    >>> row["probe_view"], row["gallery_view"], row["rank1"] > 100 / 6
    (72, 90, True)
    """
    if not estimation.estimate_view:
        return _method(settings, matching)
    enrol, errors = bind(_enrol_untold, matching), bind(_errors_untold, matching)
    return Method(enrol, errors, train=bind(_train_untold, settings))


@takes(ViewSettings, Matching, without=f"remove_view_means {_SVD}")
def gei_lda_tsvd_paper(settings: ViewSettings, matching: Matching) -> Method:
    """The method of Kusakunniran et al. with their settings: 60% of the rank, and no centring.

    >>> gei_lda_tsvd_paper() == gei_lda_tsvd(vtm_share=0.6, remove_view_means=False)
    True
    """
    return _method(dataclasses.replace(settings, remove_view_means=False, vtm_share=0.6), matching)


def _method(settings: ViewSettings, matching: Matching, transform: bool = True) -> Method:
    return Method(
        bind(view_matching.enrol, matching),
        bind(view_matching.errors, matching),
        train=bind(_train, settings, transform),
        embed=view_models.features,
        describe=_describe,
    )


def _train(settings: ViewSettings, transform: bool, _: jax.Array, training: Grid) -> ViewModel:
    return view_models.fit(settings, transform, view_models.chosen_walks(settings, training))


def _describe(enrolled: Enrolled) -> dict[str, Any]:
    return {} if enrolled.vtm is None else {"vtm_rank": int(enrolled.vtm.rank)}


def _flat(_: None, grid: Grid) -> Any:
    return grid.templates.reshape(*grid.present.shape, -1)


def _keep(model: Any, gallery: Grid) -> Enrolled:
    return Enrolled(model, gallery)


def _train_untold(settings: ViewSettings, key: jax.Array, training: Grid) -> tuple:
    """The estimator learns from bags and coats too."""
    model, (x, _, view) = _train(settings, True, key, training), training.rows()
    return model, fit_view_estimator(x.reshape(len(x), -1), view, len(training.views))


def _enrol_untold(matching: Matching, models: tuple, gallery: Grid) -> tuple:
    features = jax.device_get(view_models.features(models[0], gallery)) * gallery.present[..., None]
    gallery = dataclasses.replace(gallery, templates=features)
    return view_matching.enrol(matching, models[0], gallery), models[1]


def _errors_untold(matching: Matching, both: tuple[Enrolled, ViewEstimator], probes: Grid) -> dict:
    """Matches each probe as if from every view, and keeps the estimated one."""
    (enrolled, estimator), shape = both, probes.present.shape
    view = estimate_view(estimator, _flat(None, probes))
    y = view_models.features(enrolled.model, probes, view).reshape(view.size, 1, -1)
    views = enrolled.model.views
    assumed = Grid(jnp.repeat(y, len(views), axis=1), None, views)
    errors = view_matching.errors(matching, enrolled, assumed)
    errors = jnp.take_along_axis(errors, view.reshape(-1, 1, 1), axis=1).reshape(*shape, -1)
    return {"errors": errors, "exact_view": view == enrolled.model.numbers(probes)[None]}
