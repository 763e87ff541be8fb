"""Applies the robust method to a split, with or without corrupted cameras."""

from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from gaitjax.robust import RobustModel, Weighting, fit_robust
from gaitjax.robust.matching import Evidence, gather_evidence
from gaitjax.robust.verdict import fuse_evidence

from .scoring import Outcome, judge
from .settings import require, require_range
from .split import Split, arrange, index_grid, index_of
from .work import Work

_PROBES_A_PIECE = 512


def check(config: ConfigDict) -> None:
    require_range(config, "corrupted_share", 0, 1)


def gallery_templates(split: Split) -> np.ndarray:
    require(
        min(split.gallery.templates.shape[1:]) > 1,
        "the robust method compares body parts, so it needs images and not feature vectors",
    )
    return arrange(split.gallery.templates, split.gallery_grid)


def cohorts(split: Split) -> dict[bool, np.ndarray | None]:
    """No cohort, and the training subjects' templates if there are any."""
    if not len(split.train):
        return {False: None}
    names, person = np.unique(split.train.subject, return_inverse=True)
    places = person, index_of(split.train.view, split.views)
    grid = index_grid(places, (len(names), len(split.views)))
    return {False: None, True: arrange(split.train.templates, grid)}


def fit(split: Split, cohort: np.ndarray | None, **options: Any) -> RobustModel:
    return fit_robust(gallery_templates(split), cohort, **options)


def _evidence(shared: tuple[RobustModel, Weighting], probes: jax.Array) -> Evidence:
    return gather_evidence(shared[0], probes, shared[1])


def score(
    model: RobustModel, templates: np.ndarray, work: Work, name: str, **options: float
) -> Evidence:
    """For each template."""
    return work.map(name, _evidence, (model, Weighting(**options)), templates, _PROBES_A_PIECE)


def score_probes(
    model: RobustModel, split: Split, work: Work, name: str, **options: float
) -> Evidence:
    """For each walk and camera."""
    rows = score(model, split.probes.templates, work, name, **options)
    return jax.tree.map(lambda leaf: arrange(leaf, split.probe_grid), rows)


def judge_robustly(
    evidence: Evidence, split: Split, fusion: str, weights: np.ndarray | float = 1
) -> Outcome:
    errors = np.asarray(evidence.errors)
    if fusion == "all":  # each camera takes the fused errors, whose sum then ranks as they do
        fused = fuse_evidence(evidence, np.asarray(split.seen * weights, np.float32)).errors
        errors = np.broadcast_to(np.asarray(fused)[:, None], errors.shape)
    return judge(errors, split, fusion, weights)


def replaced(evidence: Evidence, cameras: np.ndarray, others: Evidence) -> Evidence:
    """With the rows of `others` in place of the `cameras` that a mask picks."""

    def replace(leaf: np.ndarray, other: np.ndarray) -> np.ndarray:
        leaf = leaf.copy()
        leaf[cameras] = other
        return leaf

    return jax.tree.map(replace, evidence, others)


def corrupted_cameras(split: Split, config: ConfigDict) -> np.ndarray:
    """[walks, cameras]: a fresh random choice for each walk."""
    count = int(config.corrupted_share * len(split.views) + 1e-9)
    order = np.random.default_rng(config.seed).random(split.seen.shape).argsort(axis=1)
    return (order < count) & split.seen


def with_impostor(evidence: Evidence, split: Split, corrupted: np.ndarray, seed: int) -> Evidence:
    """The worst case: the corrupted cameras agree on another enrolled person, in usual clothes."""
    random, impostor = np.random.default_rng(seed), np.arange(len(corrupted))
    usual = split.condition == split.conditions[0]
    for walk, truth in enumerate(split.truth):
        if len(others := np.flatnonzero(usual & (split.truth != truth))):
            impostor[walk] = random.choice(others)
    shown = corrupted & split.seen[impostor]
    return replaced(evidence, shown, jax.tree.map(lambda leaf: leaf[impostor][shown], evidence))


def occlude(templates: np.ndarray, seed: int) -> np.ndarray:
    """Hides a band of half the height: black as behind a wall, or white as if merged with one."""
    random, (count, height, _) = np.random.default_rng(seed), templates.shape
    top = random.integers(0, height // 2 + 1, (count, 1, 1))
    rows = np.arange(height)[:, None]
    fill = random.integers(0, 2, (count, 1, 1)).astype(templates.dtype)
    return np.where((top <= rows) & (rows < top + height // 2), fill, templates)
