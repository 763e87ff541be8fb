"""Name the walker in a clip, or say that they are unknown."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gaitjax.errors import InputError
from gaitjax.gallery import answers, fitting, sources, store
from gaitjax.gallery.answers import CameraUse, Candidate, Identification
from gaitjax.gallery.cameras import Cameras
from gaitjax.gallery.review import FEWEST_PEOPLE
from gaitjax.gallery.sightings import Sighting, sightings
from gaitjax.gallery.sources import Clip
from gaitjax.io.framing import faces_away
from gaitjax.io.load import as_footage
from gaitjax.io.shapes import looks_upright
from gaitjax.io.template import Template, Trouble
from gaitjax.method import Grid
from gaitjax.robust.closeness import measure_closeness, unmeasured_closeness
from gaitjax.robust.matching import Evidence
from gaitjax.robust.method import RobustSettings, robust_method
from gaitjax.robust.open_set import FALSE_ACCEPT, RATES, acceptance_threshold
from gaitjax.robust.scoring import fuse_evidence, fused_law, score_fused

MAX_CLIPS = 64  # on one walk
_ROWS_A_PIECE = 256
_MOST_PASSES = 4  # of a clip; the longest are used
_RUNNER_UP = 0.75  # of the best score; a second one above this and the threshold is a tie


class _Decision(NamedTuple):
    scores: jax.Array  # [walks, subjects]
    weights: jax.Array  # [walks, rows]
    threshold: jax.Array  # [walks]; NaN if no camera has enough people


def _decide_together(
    fitted: fitting.Fitted,
    probes: jax.Array,
    evidence: Evidence,
    counted: jax.Array,
    false_accept: float,
) -> _Decision:
    model, scales, strangers = fitted
    people = jnp.where(counted, strangers.people[evidence.view], 0)
    # A camera that knows few of the people would speak against all the others.
    calibrated = (people >= FEWEST_PEOPLE) & (2 * people >= people.max(axis=1, keepdims=True))
    counted = jnp.where(calibrated.any(axis=1, keepdims=True), calibrated, counted)
    fused = fuse_evidence(evidence, counted)
    best = jnp.broadcast_to(fused.errors.argmin(axis=1)[:, None], counted.shape)
    closeness = jax.tree.map(
        lambda *both: jnp.where(evidence.view < len(model.present), *both),
        measure_closeness(model, scales, probes, evidence.view, best),
        unmeasured_closeness(scales, best),
    )
    known = jnp.take_along_axis(evidence.known, best[..., None], axis=-1)[..., 0]
    laws = jax.tree.map(lambda law: law[evidence.view], strangers)
    thresholds = acceptance_threshold(fused_law(laws, fused), false_accept)
    scores = score_fused(fused, closeness, known)
    return _Decision(scores, fused.weights, thresholds.mean(axis=1, where=calibrated))


@jax.jit
def _decide(
    fitted: fitting.Fitted,
    probes: jax.Array,
    evidence: Evidence,
    counted: jax.Array,
    false_accept: float,
) -> tuple[_Decision, jax.Array]:
    """For each walk, and whom each of several rows would name on its own, or -1."""
    together = _decide_together(fitted, probes, evidence, counted, false_accept)
    if counted.shape[1] == 1:
        return together, jnp.full(counted.shape, -1)
    apart = jax.tree.map(lambda x: x.reshape(-1, 1, *x.shape[2:]), (probes, evidence, counted))
    scores, _, threshold = _decide_together(fitted, apart[0], apart[1], apart[2], false_accept)
    votes = jnp.where(scores.max(axis=1) > threshold, scores.argmax(axis=1), -1)
    return together, votes.reshape(counted.shape)


class _Row(NamedTuple):
    """One pass of one clip, which counts as a camera of its own."""

    clip: int
    template: Template


def _rows(clips: Sequence[Template]) -> list[_Row]:
    return [
        _Row(index, template)
        for index, clip in enumerate(clips)
        for template in sorted(clip.passes, key=lambda one: -one.frames)[:_MOST_PASSES] or [clip]
    ]


def _dissent(rows: list[_Row], votes: np.ndarray, best: int) -> int | None:
    """Somebody else who was named by another pass of a clip, or by over a third of the cameras."""
    votes, clips = votes[: len(rows)], np.array([row.clip for row in rows])
    against = (votes >= 0) & (votes != best)
    divided = np.isin(clips[against], clips[votes == best]).any()
    return int(votes[against][0]) if divided or 3 * against.sum() > (votes >= 0).sum() else None


class Gallery:
    """A gallery in memory, as `open_gallery` gives it. Later changes to the file are not seen."""

    def __init__(
        self,
        stored: store.Stored,
        model: str | os.PathLike[str] | None = None,
        settings: RobustSettings = fitting.USUAL_SETTINGS,
        segmenter: Callable | None = None,
    ) -> None:
        self.segmenter = segmenter
        self._method = robust_method(settings)
        self.records = stored.records
        self.names, self.cameras = self.records.names, self.records.cameras
        if not self.names:
            raise InputError("nobody is enrolled in this gallery")
        self._fitted, self._looks = fitting.unpack(stored, settings), Cameras(self.records)
        self.model = self._fitted.model
        self._means = np.asarray(self.model.mean)
        self._other_views = None
        if model is not None:
            from gaitjax.gallery.other_views import OtherViews  # late, as it imports optax

            self._other_views = OtherViews(Path(model), self.records, self._fitted)
            laws = self._fitted.strangers, self._other_views.strangers
            self._fitted = self._fitted._replace(strangers=jax.tree.map(jnp.append, *laws))

    def read(self, clips: Clip | Sequence[Clip]) -> list[Template]:
        """Each clip, prepared as the gallery's own were."""
        settings = self.records.preparation
        return [
            sources.template_of(clip, settings, self.segmenter) for clip in sources.as_list(clips)
        ]

    def identify(
        self,
        clips: Clip | Sequence[Clip],
        *,
        false_accept: float = FALSE_ACCEPT,
        top: int = 5,
        closed_set: bool = False,
    ) -> Identification:
        """Who made the walk that these cameras saw. A clip is a path or a template.

        Args:
            clips: One clip, or one from each camera.
            false_accept: The share of strangers who may be given a name.
            top: How many candidates to return.
            closed_set: Everybody is enrolled, so any clip of one walker gets the best name.

        Returns:
            An `Identification`. `open_gallery` has an example.
        """
        clips = sources.as_list(clips)
        check_query(len(clips), false_accept, top)
        return self.answer([self.read(clips)], false_accept, top, closed_set)[0]

    def watch(
        self,
        video: str | os.PathLike[str],
        *,
        false_accept: float = FALSE_ACCEPT,
        top: int = 5,
        closed_set: bool = False,
    ) -> Iterator[Sighting]:
        """`identify` for each walk in a video or a folder of photographs, soon after it ends.

        The other arguments are the same. Each result has the `walk` and its `answer`.
        """
        from gaitjax.io.video.reading import stream_walks  # late, as most clips are no footage

        check_query(1, false_accept, top)
        if (clip := as_footage(os.fspath(video), self.segmenter)) is None:
            raise InputError(f"{video} holds silhouettes, which are one query for identify")
        return sightings(
            stream_walks(clip, self.records.preparation),
            lambda walk: self.answer([[walk.template]], false_accept, top, closed_set)[0],
        )

    def identify_walks(
        self,
        templates: np.ndarray,
        *,
        false_accept: float = FALSE_ACCEPT,
        top: int = 5,
        closed_set: bool = False,
    ) -> list[Identification]:
        """`identify` for templates `[walks, cameras, size, size]`, all zero for a missing one.

        The other arguments are the same, and the result has an `Identification` for each walk.
        """
        size = self.records.preparation.size
        if np.shape(templates)[2:] != (size, size) or not np.isfinite(templates).all():
            raise InputError(f"walks must be finite templates [walks, cameras, {size}, {size}]")
        check_query(templates.shape[1], false_accept, top)
        if not np.any(templates, axis=(1, 2, 3)).all():
            raise InputError("a walk needs at least one camera whose template is not blank")
        results = []
        for start in range(0, len(templates), _ROWS_A_PIECE):
            walks = np.asarray(templates[start : start + _ROWS_A_PIECE], np.float32)
            queries = [list(map(sources.ready_template, walk)) for walk in walks]
            results += self.answer(queries, false_accept, top, closed_set)
        return results

    def answer(
        self, queries: Sequence[Sequence[Template]], false_accept: float, top: int, closed_set: bool
    ) -> list[Identification]:
        """`identify` for several walks, each a list of clips from `read`."""
        rows, size = list(map(_rows, queries)), self.records.preparation.size
        depth, results = max(map(len, rows), default=1), []
        # One compilation serves any number of walks.
        width = max(_ROWS_A_PIECE // depth, 1) if len(queries) > 1 else 1
        for start in range(0, len(queries), width):
            piece = rows[start : start + width]
            probes = np.zeros((width, depth, size, size), np.float32)
            for walk, its_rows in zip(probes, piece, strict=False):
                walk[: len(its_rows)] = [row.template.gei for row in its_rows]
            counted, unknown = np.asarray(probes.any(axis=(2, 3))), ("",) * depth
            evidence = Evidence(**self._method.errors(self.model, Grid(probes, counted, unknown)))
            if self._other_views:
                evidence = self._other_views.fill_in(evidence, probes)
            views, nearest = np.asarray(evidence.view), np.asarray(evidence.errors).argmin(axis=-1)

            troubles = []
            for index, its_rows in enumerate(piece):
                found = list(map(self._trouble, its_rows, views[index], nearest[index]))
                troubles.append(found)
                # With no sound row there are still candidates, but no name.
                sound = counted[index, : len(found)] & [not trouble for trouble in found]
                if sound.any():
                    counted[index, : len(found)] = sound
            (scores, weights, thresholds), votes = jax.device_get(
                _decide(self._fitted, probes, evidence, counted, false_accept)
            )
            for index, its_rows in enumerate(piece):
                seen = its_rows, views[index], weights[index], troubles[index]
                uses = [self._use(n, clip, *seen) for n, clip in enumerate(queries[start + index])]
                other = _dissent(its_rows, votes[index], scores[index].argmax())
                decision = scores[index], thresholds[index], other
                results.append(self._judge(*decision, uses, top, closed_set))
        return results

    def _trouble(self, row: _Row, view: int, nearest: int) -> str:
        template = row.template
        if template.trouble:
            return template.trouble.explained()
        if not template.gei.any():
            return ""
        if view == len(self.cameras):  # the cross-view model takes any view, but only of people
            return "" if looks_upright(template.gei) else Trouble.NOT_WALKING.explained()
        strangeness = self._looks.strangeness(template.gei, self.cameras[view], self.names[nearest])
        return answers.UNFAMILIAR if strangeness > 1 else ""

    def _use(
        self,
        index: int,
        clip: Template,
        rows: list[_Row],
        views: np.ndarray,
        weights: np.ndarray,
        troubles: list[str],
    ) -> CameraUse:
        own = [place for place, row in enumerate(rows) if row.clip == index]
        main = max(own, key=lambda place: (weights[place], not troubles[place]))
        view, frames = views[main], sum(rows[place].template.frames for place in own)
        return CameraUse(
            camera=[*self.cameras, None][view],
            weight=float(weights[own].sum()),
            frames=frames or None,
            cycles=round(frames / clip.period, 1) if clip.period > 0 else None,
            direction=clip.direction or self._direction(clip.gei, view),
            trouble=troubles[main],
        )

    def _direction(self, gei: np.ndarray, view: int) -> str:
        """Which way a template faces, beside most of the camera's own."""
        if view == len(self.cameras) or not gei.any():
            return ""
        return "mirrored" if faces_away(gei, self._means[view]) else "as enrolled"

    def _judge(
        self,
        scores: np.ndarray,
        threshold: float,
        dissent: int | None,
        uses: list[CameraUse],
        top: int,
        closed: bool,
    ) -> Identification:
        order = np.argsort(-scores[: len(self.names)], kind="stable")[: max(top, 2)]
        best, *others = [Candidate(self.names[index], float(scores[index])) for index in order]
        trouble = max(uses, key=lambda use: use.weight).trouble
        if closed:
            reason = (
                trouble if trouble.startswith((Trouble.NOT_WALKING, Trouble.TWO_PEOPLE)) else ""
            )
        elif trouble or np.isnan(threshold):
            reason = trouble or answers.TOO_FEW
        elif dissent is not None:
            reason = answers.AMBIGUOUS.format(best.name, self.names[dissent])
        elif not best.score > threshold:
            reason = answers.NOBODY_CLOSE
        elif others[0].score > max(threshold, _RUNNER_UP * best.score):
            reason = answers.AMBIGUOUS.format(best.name, others[0].name)
        else:
            reason = ""
        limit = None if np.isnan(threshold) else float(threshold)
        identity = None if reason else best.name
        return Identification(identity, [best, *others][:top], limit, uses, reason)


def check_query(clips: int, false_accept: float, top: int) -> None:
    if not 1 <= clips <= MAX_CLIPS:
        raise InputError(f"one walk takes 1 to {MAX_CLIPS} clips, not {clips}; is --each meant?")
    if not RATES[0] <= false_accept <= RATES[1]:
        raise InputError(
            f"the false-accept rate must be from {RATES[0]} to {RATES[1]}, not {false_accept}"
        )
    if top < 1:
        raise InputError(f"at least one candidate must be asked for, not {top}")


def open_gallery(
    path: str | os.PathLike[str],
    model: str | os.PathLike[str] | None = None,
    *,
    segmenter: Callable | None = None,
) -> Gallery:
    """Reads a gallery file. `model` is a cross-view model's, for cameras that the gallery lacks.

    Args:
        path: The file that `enroll` wrote.
        model: The path of a file from `save_model`, or None.
        segmenter: Finds people in video or photographs, in place of background subtraction: a
            function from an RGB frame `[height, width, 3]` to a mask `[height, width]`.

    Returns:
        A `Gallery`.

    >>> import tempfile, gaitjax
    >>> folder = tempfile.TemporaryDirectory()
    >>> path, data = f"{folder.name}/gallery.npz", gaitjax.synthetic_dataset(3, views=(90,))
    >>> _ = gaitjax.enroll(path, data)
    >>> open_gallery(path).identify(data.templates[-1], closed_set=True).identity
    '003'
    >>> folder.cleanup()
    """
    return Gallery(store.read(Path(path).expanduser()), model, segmenter=segmenter)
