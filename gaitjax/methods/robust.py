"""The recommended method where the gallery holds the probe's view. See docs/robust.md."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import numpy as np

from gaitjax.io.dataset import Dataset
from gaitjax.method import Grid, Method, bind
from gaitjax.methods.factory import takes
from gaitjax.robust.method import RobustSettings, check_images, robust_method
from gaitjax.settings import Settings, setting

if TYPE_CHECKING:
    from gaitjax.gallery.identification import Gallery


class Cohort(Settings):
    """Whether other people help."""

    cohort: bool = setting(False, "Also learn from the training subjects how walks vary.")


@takes(Cohort, RobustSettings)
def robust(help_from: Cohort, settings: RobustSettings) -> Method:
    """Compares horizontal strips and distrusts the covered ones, as `gaitjax identify` does.

    >>> import gaitjax
    >>> data = gaitjax.synthetic_dataset(3, views=(90,), size=16)
    >>> gaitjax.evaluate({"robust": robust()}, data).rows[0]["rank1"]
    100.0
    """
    return robust_method(settings)._replace(
        train=_cohort if help_from.cohort else None,
        identify=bind(_identify, settings) if settings.robust_fusion else None,
    )


def _cohort(_: jax.Array, training: Grid) -> Grid:
    return training


def _labelled(grid: Grid, prefix: str) -> Dataset:
    templates, subject, view = grid.rows()
    names, cameras = np.char.add(prefix, subject.astype(str)), np.array(grid.views)[view]
    return Dataset(templates, names, names, names, cameras, prefix)


def _identify(
    settings: RobustSettings, cohort: Grid | None, gallery: Grid, false_accept: float
) -> Callable[[Grid], tuple[np.ndarray, np.ndarray]]:
    """Through a real gallery, so that every refusal of the command counts in an experiment too."""
    from gaitjax.gallery.identification import Gallery  # late, as it imports image libraries
    from gaitjax.gallery.records import Records
    from gaitjax.gallery.store import Stored

    check_images(gallery)
    records = Records.of(_labelled(gallery, ""))
    if cohort:
        records = records.merge(Records.of(_labelled(cohort, "cohort "), cohort=True))
    return functools.partial(_decide, Gallery(Stored(records, {}), settings=settings), false_accept)


def _decide(gallery: "Gallery", rate: float, probes: Grid) -> tuple[np.ndarray, np.ndarray]:
    (walks, cameras), people = probes.present.shape, len(gallery.names)
    errors, named = np.zeros((walks, cameras + 1, people)), np.zeros((walks, cameras + 1), bool)
    seen = probes.present.any(axis=1)
    alone = zip(*np.nonzero(probes.present), strict=True), probes.templates[probes.present][:, None]
    together = ((walk, cameras) for walk in np.flatnonzero(seen)), probes.templates[seen]
    for places, templates in (alone, together):
        answers = gallery.identify_walks(templates, false_accept=rate, top=people)
        for place, answer in zip(places, answers, strict=True):
            errors[place][[int(name) for name, _ in answer.candidates]] = range(people)
            named[place] = answer.identity is not None
    return errors, named
