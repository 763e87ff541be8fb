"""Lets a cross-view model speak for the cameras that a gallery lacks."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from gaitjax.errors import InputError
from gaitjax.gallery.records import Records
from gaitjax.io.model import load_model
from gaitjax.learned import CrossViewModel, compare_embeddings, embed_templates
from gaitjax.learned.descriptors import standardise
from gaitjax.robust import RobustModel
from gaitjax.robust.open_set import choose_rehearsals, fit_strangers
from gaitjax.robust.verdict import Evidence
from gaitjax.views.estimate import estimate_view

_WELL_COVERED = 0.9  # of the people; a camera with fewer would leave too many out


@jax.jit
def _views(model: CrossViewModel, templates: jax.Array) -> jax.Array:
    images = standardise(model.layout, templates)
    return estimate_view(model.estimator, images.reshape(*images.shape[:-3], -1))


@jax.jit
def _fill_in(
    model: CrossViewModel,
    centres: jax.Array,
    angles: jax.Array,
    robust: Evidence,
    probes: jax.Array,
) -> Evidence:
    errors = compare_embeddings(centres, embed_templates(model, probes))
    lacking = angles[robust.view] != _views(model, probes)
    return Evidence(
        jnp.where(lacking[..., None], errors, robust.errors),
        jnp.where(lacking[..., None], jnp.isfinite(errors), robust.known),
        jnp.where(lacking, len(angles), robust.view),
        jnp.where(lacking, 0, robust.misfit),
    )


class OtherViews:
    """One more camera, numbered after the gallery's own, from which everybody is enrolled."""

    def __init__(self, path: Path, records: Records, robust: RobustModel) -> None:
        self._model, origin = load_model(path)
        if self._model.layout.harmonics:
            raise InputError(f"{path} needs the frequency feature, which a gallery does not keep")
        if origin.preparation and origin.preparation.alignment != records.preparation.alignment:
            raise InputError(f"{path} was fitted on templates aligned otherwise than the gallery's")
        templates = np.asarray(records.arranged())
        real = np.asarray(templates.any(axis=(3, 4)))
        vectors = np.asarray(embed_templates(self._model, templates[real]))
        embedded = np.zeros((*real.shape, vectors.shape[1]), np.float32)
        embedded[real] = vectors
        embedded = embedded.reshape(len(real), -1, vectors.shape[1])
        self._centres = jax.device_put(embedded.sum(axis=1))

        subject, slot, owner = jax.jit(choose_rehearsals)(real.reshape(len(real), -1))
        rehearsed = compare_embeddings(self._centres, embedded[subject, slot])
        self.strangers = fit_strangers(rehearsed, owner)

        # Each camera's view as the model numbers them, or -1 where it is not to be used.
        people = np.asarray(robust.present).sum(axis=1)
        views = _views(self._model, robust.mean)
        self._angles = np.where(people >= _WELL_COVERED * len(records.names), views, -1)

    def fill_in(self, robust: Evidence, probes: np.ndarray) -> Evidence:
        """Replaces the evidence of each probe whose view is not that of the camera it matched."""
        return _fill_in(self._model, self._centres, self._angles, robust, probes)
