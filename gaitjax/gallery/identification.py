"""Name the walker in a clip, or say that they are unknown."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gaitjax.errors import InputError
from gaitjax.gallery import fitting, sources, store
from gaitjax.gallery.sources import Clip
from gaitjax.robust.open_set import Strangers, acceptance_threshold
from gaitjax.robust.verdict import Evidence, gather_evidence, weigh_evidence

FALSE_ACCEPT = 0.01
MAX_CLIPS = 64  # on one walk
_RATES = 0.001, 0.5  # rarer mistakes than these could not be checked on any data at hand
_CLIPS_A_PIECE = 256


class Candidate(NamedTuple):
    name: str
    score: float  # standard deviations above the rest of the gallery


class CameraUse(NamedTuple):
    camera: str | None  # the gallery's camera that the clip matched; None for the cross-view model
    weight: float


class Identification(NamedTuple):
    identity: str | None  # None for unknown
    candidates: list[Candidate]  # best first
    threshold: float | None  # None if the gallery is too small to set one
    cameras: list[CameraUse]  # one for each clip
    reason: str  # why the identity is unknown


def people_needed(false_accept: float) -> int:
    """Enough to expect half a false accept among the ordered pairs, and at least six.

    >>> people_needed(0.01), people_needed(0.001)
    (8, 23)
    """
    return max(math.ceil(0.5 + math.sqrt(0.25 + 0.5 / false_accept)), 6)


@jax.jit
def _decide(
    evidence: Evidence, strangers: Strangers, seen: jax.Array, false_accept: float, needed: int
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Scores, camera weights and thresholds. A threshold is NaN if no camera has enough people."""
    calibrated = seen & (strangers.people[evidence.view] >= needed)
    counted = jnp.where(calibrated.any(axis=1, keepdims=True), calibrated, seen)
    thresholds = acceptance_threshold(strangers, false_accept)[evidence.view]
    return *weigh_evidence(evidence, counted), thresholds.mean(axis=1, where=calibrated)


class Gallery:
    """A gallery in memory, as `open_gallery` gives it. Later changes to the file are not seen."""

    def __init__(self, stored: store.Stored, model: str | os.PathLike[str] | None = None) -> None:
        self.records = stored.records
        self.names, self.cameras = self.records.names, self.records.cameras
        if not self.names:
            raise InputError("nobody is enrolled in this gallery")
        self.model, self._strangers = fitting.unpack(stored)
        self._other_views = None
        if model is not None:
            from gaitjax.gallery.other_views import OtherViews  # late, as it imports optax

            self._other_views = OtherViews(Path(model), self.records, self.model)
            self._strangers = jax.tree.map(jnp.append, self._strangers, self._other_views.strangers)

    def templates(self, clips: Clip | Sequence[Clip]) -> np.ndarray:
        """`[clips, size, size]`, made as the gallery's own were."""
        settings = self.records.preparation
        return np.array([sources.template_of(clip, settings) for clip in sources.as_list(clips)])

    def identify(
        self, clips: Clip | Sequence[Clip], *, false_accept: float = FALSE_ACCEPT, top: int = 5
    ) -> Identification:
        """Who made the walk that these cameras saw. A clip is a path or a template.

        Args:
            false_accept: The share of strangers who may be given a name.
            top: How many candidates to return.
        """
        clips = sources.as_list(clips)
        check_query(len(clips), false_accept, top)
        walks = self.templates(clips)[None]
        return self.identify_walks(walks, false_accept=false_accept, top=top)[0]

    def identify_walks(
        self, templates: np.ndarray, *, false_accept: float = FALSE_ACCEPT, top: int = 5
    ) -> list[Identification]:
        """`identify` for templates `[walks, cameras, size, size]`, all zero for a missing one."""
        if np.ndim(templates) != 4 or not np.isfinite(templates).all():
            raise InputError("walks must be finite templates [walks, cameras, size, size]")
        check_query(templates.shape[1], false_accept, top)
        needed, results = people_needed(false_accept), []
        width = _CLIPS_A_PIECE // templates.shape[1]
        for start in range(0, len(templates), width):
            piece = np.asarray(templates[start : start + width], np.float32)
            count = len(piece)
            if count > 1:  # so that one compilation serves any number of walks
                piece = np.pad(piece, [(0, width - count), (0, 0), (0, 0), (0, 0)])
            seen = np.asarray(piece.any(axis=(2, 3)))
            if not seen[:count].any(axis=1).all():
                raise InputError("a walk needs at least one camera whose template is not blank")
            evidence = gather_evidence(self.model, piece)
            if self._other_views:
                evidence = self._other_views.fill_in(evidence, piece)
            outputs = evidence.view, *_decide(evidence, self._strangers, seen, false_accept, needed)
            walks = zip(*(np.asarray(output)[:count] for output in outputs), strict=True)
            results += [self._answer(*walk, top=top, needed=needed) for walk in walks]
        return results

    def _answer(
        self,
        views: np.ndarray,
        scores: np.ndarray,
        weights: np.ndarray,
        threshold: np.ndarray,
        *,
        top: int,
        needed: int,
    ) -> Identification:
        order = np.argsort(-scores[: len(self.names)], kind="stable")[:top]
        candidates = [Candidate(self.names[index], float(scores[index])) for index in order]
        labels = [*self.cameras, None]
        cameras = [CameraUse(labels[v], float(w)) for v, w in zip(views, weights, strict=True)]
        if np.isnan(threshold):
            reason = (
                "the gallery is too small to calibrate a threshold: that takes "
                f"{needed} people enrolled from the clip's camera"
            )
            return Identification(None, candidates, None, cameras, reason)
        if candidates[0].score > threshold:
            return Identification(candidates[0].name, candidates, float(threshold), cameras, "")
        reason = "no score is above the threshold"
        return Identification(None, candidates, float(threshold), cameras, reason)


def check_query(clips: int, false_accept: float, top: int) -> None:
    if not 1 <= clips <= MAX_CLIPS:
        raise InputError(f"one walk takes 1 to {MAX_CLIPS} clips, not {clips}; is --each meant?")
    if not _RATES[0] <= false_accept <= _RATES[1]:
        raise InputError(
            f"the false-accept rate must be from {_RATES[0]} to {_RATES[1]}, not {false_accept}"
        )
    if top < 1:
        raise InputError(f"at least one candidate must be asked for, not {top}")


def open_gallery(
    path: str | os.PathLike[str], model: str | os.PathLike[str] | None = None
) -> Gallery:
    """Reads a gallery file. `model` is a cross-view model's, for cameras that the gallery lacks."""
    return Gallery(store.read(Path(path).expanduser()), model)
