"""Everything that is derived from a gallery's records."""

from typing import Any, NamedTuple

import jax
import numpy as np

from gaitjax.gallery.records import Records
from gaitjax.gallery.store import Stored
from gaitjax.method import Grid
from gaitjax.robust.closeness import UsualDistances, fit_usual_distances
from gaitjax.robust.method import RobustSettings, robust_method
from gaitjax.robust.model import RobustModel
from gaitjax.robust.open_set import ImpostorLaw, calibrate

USUAL_SETTINGS = RobustSettings()


class Fitted(NamedTuple):
    model: RobustModel
    scales: UsualDistances
    strangers: ImpostorLaw  # for each camera


def fit(records: Records, settings: RobustSettings = USUAL_SETTINGS) -> Stored:
    """Fits from the records alone, so that nothing of a removed person can linger."""
    gallery = records.arranged()
    if gallery is None:
        return Stored(records, {})
    templates = jax.device_put(gallery)
    cameras, others = tuple(records.cameras), records.arranged(cohort=True)
    cohort = None if others is None else Grid(others, others.any(axis=(3, 4)), cameras)
    enrolled = Grid(templates, gallery.any(axis=(3, 4)), cameras)
    model = robust_method(settings).enrol(cohort, enrolled)
    scales = fit_usual_distances(model, templates)
    parts = Fitted(model, scales, calibrate(model, scales, templates, settings.weighting))
    return Stored(records, {k: np.asarray(v) for part in parts for k, v in part._asdict().items()})


def unpack(stored: Stored, settings: RobustSettings = USUAL_SETTINGS) -> Fitted:
    """For a gallery in which somebody is enrolled."""
    reusable = settings == USUAL_SETTINGS and stored.fitted
    arrays = jax.device_put(reusable or fit(stored.records, settings).fitted)
    kinds: list[Any] = [RobustModel, UsualDistances, ImpostorLaw]
    return Fitted(*(kind(*(arrays[key] for key in kind._fields)) for kind in kinds))
