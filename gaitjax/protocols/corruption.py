"""Stress cases, in which some of each walk's cameras are hidden or show somebody else."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from gaitjax.method import Grid
from gaitjax.protocols.split import Split
from gaitjax.protocols.trial import Probing, Trial
from gaitjax.protocols.work import Arrays


def cases(
    trial: Trial, clean: Arrays, share: float, occlusion: bool
) -> Iterator[tuple[str, Arrays]]:
    """Each case's name, and the method's errors in it."""
    split, seed = trial.split, trial.seed
    order = np.random.default_rng(seed).random(split.seen.shape).argsort(axis=1)
    corrupted = (order < int(share * len(split.views) + 1e-9)) & split.seen
    if not corrupted.any():
        return
    yield "none", clean
    if occlusion and isinstance(trial.method.reads, str) and split.data.templates.shape[1] > 1:
        probing = Probing(split.views, change=functools.partial(_occlude, corrupted, seed))
        yield "occlusion", _replaced(clean, corrupted, trial.match(trial.members(), probing))
    impostor = _impostors(split, seed)
    others = {name: values[impostor] for name, values in clean.items()}
    yield "impostor", _replaced(clean, corrupted & split.seen[impostor], others)


def _replaced(match: Arrays, cameras: np.ndarray, others: Arrays) -> Arrays:
    match = {name: values.copy() for name, values in match.items()}
    for name, values in match.items():
        values[cameras] = others[name][cameras]
    return match


def _impostors(split: Split, seed: int) -> np.ndarray:
    """The worst case: the cameras agree on a walk of another enrolled person, in usual clothes."""
    random, impostor = np.random.default_rng(seed), np.arange(len(split.truth))
    usual = split.condition == split.conditions[0]
    for walk, truth in enumerate(split.truth):
        if len(others := np.flatnonzero(usual & (split.truth != truth))):
            impostor[walk] = random.choice(others)
    return impostor


def _occlude(cameras: np.ndarray, seed: int, probes: Grid) -> Grid:
    """Hides a band of half the height: black as behind a wall, or white as if merged with one."""
    random, images = np.random.default_rng(seed), probes.templates[cameras]
    shape, height = (len(images), *[1] * (images.ndim - 1)), images.shape[-2]
    top, rows = random.integers(0, height // 2 + 1, shape), np.arange(height)[:, None]
    fill = random.integers(0, 2, shape).astype(images.dtype)
    templates = np.zeros_like(probes.templates)
    templates[cameras] = np.where((top <= rows) & (rows < top + height // 2), fill, images)
    return dataclasses.replace(probes, templates=templates, present=cameras)
