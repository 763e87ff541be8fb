"""Lets a cross-view model speak for the cameras that a gallery lacks."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from gaitjax.errors import InputError
from gaitjax.gallery.fitting import Fitted
from gaitjax.gallery.records import Records
from gaitjax.io.framing import faces_away, mirror
from gaitjax.io.model import load_model
from gaitjax.learned import CrossViewModel, compare_embeddings, embed_templates
from gaitjax.learned.descriptors import standardise
from gaitjax.robust.closeness import unmeasured_closeness
from gaitjax.robust.matching import Evidence
from gaitjax.robust.open_set import (
    choose_impostors,
    count_people,
    doubt,
    fit_impostor_law,
    leave_owner_out,
)
from gaitjax.views.estimate import estimate_view

_WELL_COVERED = 0.9  # of the people; a camera with fewer would leave too many out
_ROBUST_DEVIATION = 0.13  # of strangers' errors, on the scale that scores are made for
_ACROSS_VIEWS = 0.4  # what is left of the deviation of errors within a view


@jax.jit
def _views(model: CrossViewModel, templates: jax.Array) -> jax.Array:
    images = standardise(model.layout, templates)
    return estimate_view(model.estimator, images.reshape(*images.shape[:-3], -1))


@jax.jit
def _fill_in(
    model: CrossViewModel,
    centres: jax.Array,
    unit: jax.Array,
    angles: jax.Array,
    robust: Evidence,
    probes: jax.Array,
) -> Evidence:
    """`probes` holds each one as it is and mirrored. The way that matches best is taken."""
    both = unit * compare_embeddings(centres, embed_templates(model, probes), model.layout.parts)
    mirrored = both[1].min(axis=-1) < both[0].min(axis=-1)
    errors = jnp.where(mirrored[..., None], both[1], both[0])
    lacking = (angles[robust.view][None] != _views(model, probes)).all(axis=0)
    return Evidence(
        jnp.where(lacking[..., None], errors, robust.errors),
        jnp.where(lacking[..., None], jnp.isfinite(errors), robust.known),
        jnp.where(lacking, len(angles), robust.view),
        jnp.where(lacking, 0, robust.misfit),
    )


class OtherViews:
    """One more camera, numbered after the gallery's own, from which everybody is enrolled."""

    def __init__(self, path: Path, records: Records, fitted: Fitted) -> None:
        self._model, origin = load_model(path)
        if self._model.layout.harmonics:
            raise InputError(f"{path} needs the frequency feature, which a gallery does not keep")
        if origin.preparation and origin.preparation.alignment != records.preparation.alignment:
            raise InputError(f"{path} was fitted on templates aligned otherwise than the gallery's")
        self._alignment = records.preparation.alignment
        templates = np.asarray(records.arranged())
        # A person's walks in both directions must not blur each other.
        for view, mean in enumerate(np.asarray(fitted.model.mean)):
            walks, away = templates[:, view], faces_away(templates[:, view], mean)
            walks[away] = mirror(walks[away], self._alignment)
        real = np.asarray(templates.any(axis=(3, 4)))
        vectors = np.asarray(embed_templates(self._model, templates[real]))
        embedded = np.zeros((*real.shape, vectors.shape[1]), np.float32)
        embedded[real] = vectors
        embedded = embedded.reshape(len(real), -1, vectors.shape[1])
        self._centres = jax.device_put(embedded.sum(axis=1))

        real = real.reshape(len(real), -1)
        subject, slot, owner = jax.jit(choose_impostors)(real)
        parts = self._model.layout.parts
        errors = np.asarray(compare_embeddings(self._centres, embedded[subject, slot], parts))
        others = np.isfinite(errors) & (owner != np.arange(len(real))[:, None]).T
        others &= np.asarray(owner >= 0)[:, None]
        # Few people say little about the deviation, but bound it by their own distance.
        deviation = max(errors[others].std(), errors[others].mean() / 10) if others.any() else 1
        self._unit = np.float32(_ROBUST_DEVIATION / deviation / _ACROSS_VIEWS)
        scores, best = jax.jit(leave_owner_out)(_ACROSS_VIEWS * self._unit * errors, owner)
        scores *= jnp.exp(-doubt(unmeasured_closeness(fitted.scales, best)))
        self.strangers = fit_impostor_law(scores, *count_people(jnp.asarray(real)))

        # Each camera's view as the model numbers them, or -1 where it is not to be used.
        people = np.asarray(fitted.model.present).sum(axis=1)
        views = _views(self._model, fitted.model.mean)
        self._angles = np.where(people >= _WELL_COVERED * len(records.names), views, -1)

    def fill_in(self, robust: Evidence, probes: np.ndarray) -> Evidence:
        """Replaces the evidence of each probe whose view is not that of the camera it matched."""
        both_ways = np.stack([probes, mirror(probes, self._alignment)])
        return _fill_in(self._model, self._centres, self._unit, self._angles, robust, both_ways)
