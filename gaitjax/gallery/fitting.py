"""Everything that is derived from a gallery's records."""

from typing import NamedTuple

import jax
import numpy as np

from gaitjax.gallery.records import Records
from gaitjax.gallery.store import Stored
from gaitjax.robust.model import RobustModel, fit_robust
from gaitjax.robust.open_set import Strangers, calibrate


class Fitted(NamedTuple):
    model: RobustModel
    strangers: Strangers  # for each camera


def fit(records: Records) -> Stored:
    """Fits from the records alone, so that nothing of a removed person can linger."""
    gallery = records.arranged()
    if gallery is None:
        return Stored(records, {})
    templates = jax.device_put(gallery)
    model = fit_robust(templates, records.arranged(cohort=True))
    arrays = model._asdict() | calibrate(model, templates)._asdict()
    return Stored(records, {key: np.asarray(array) for key, array in arrays.items()})


def unpack(stored: Stored) -> Fitted:
    """For a gallery in which somebody is enrolled."""
    arrays = jax.device_put(stored.fitted or fit(stored.records).fitted)
    model, strangers = ([arrays[key] for key in kind._fields] for kind in (RobustModel, Strangers))
    return Fitted(RobustModel(*model), Strangers(*strangers))
