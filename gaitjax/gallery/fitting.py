"""Everything that is derived from a gallery's records."""

from typing import Any, NamedTuple

import jax
import numpy as np

from gaitjax.gallery.records import Records
from gaitjax.gallery.store import Stored
from gaitjax.robust.closeness import Yardstick, fit_yardstick
from gaitjax.robust.model import RobustModel, fit_robust
from gaitjax.robust.open_set import Strangers, calibrate


class Fitted(NamedTuple):
    model: RobustModel
    yardstick: Yardstick
    strangers: Strangers  # for each camera


def fit(records: Records) -> Stored:
    """Fits from the records alone, so that nothing of a removed person can linger."""
    gallery = records.arranged()
    if gallery is None:
        return Stored(records, {})
    templates = jax.device_put(gallery)
    model = fit_robust(templates, records.arranged(cohort=True))
    yardstick = fit_yardstick(model, templates)
    parts = Fitted(model, yardstick, calibrate(model, yardstick, templates))
    return Stored(records, {k: np.asarray(v) for part in parts for k, v in part._asdict().items()})


def unpack(stored: Stored) -> Fitted:
    """For a gallery in which somebody is enrolled."""
    arrays = jax.device_put(stored.fitted or fit(stored.records).fitted)
    kinds: list[Any] = [RobustModel, Yardstick, Strangers]
    return Fitted(*(kind(*(arrays[key] for key in kind._fields)) for kind in kinds))
