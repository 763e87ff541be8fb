"""Trains the learned method on a split, resumably, and ranks the probes with it."""

import functools
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from gaitjax.io.atomic import write_atomically
from gaitjax.io.dataset import Dataset
from gaitjax.io.model import load_model, save_model
from gaitjax.io.npz import open_npz
from gaitjax.learned import CrossViewModel, CrossViewSettings, Layout
from gaitjax.learned.descriptors import DESCRIPTORS
from gaitjax.learned.fit import plan_course
from gaitjax.learned.model import compare_embeddings, embed_templates
from gaitjax.learned.training import Course, Progress, advance, begin, trained_model
from gaitjax.metrics import ranks
from gaitjax.silhouettes.templates import HARMONICS

from . import view_models
from .settings import listed, require, require_range
from .split import Split, arrange, index_grid, index_of
from .work import Work

_STEPS_A_REPORT, _STEPS_A_CHECKPOINT = 20, 100
_ERRORS_A_PIECE = 20_000_000


def check(config: ConfigDict) -> None:
    require_range(config, "image_size", 4, 256)
    configured(config)


def load_options(config: ConfigDict) -> dict[str, bool]:
    return {"frequency": config.frequency}


def configured(config: ConfigDict) -> CrossViewSettings:
    descriptors = tuple(listed(config, "descriptors", DESCRIPTORS))
    layout = Layout(config.image_size, config.strips, descriptors, HARMONICS * config.frequency)
    return CrossViewSettings(layout, **config.learned.to_dict())


def training_set(config: ConfigDict, split: Split) -> view_models.Labelled:
    """Every walk of the training subjects, with their bags and coats."""
    require(
        min(split.gallery.templates.shape[1:]) > 1,
        "the learned method reads edges in images, and this data holds feature vectors",
    )
    require(
        not config.frequency or split.gallery.frequency is not None,
        "config.frequency needs frames, and this data holds only templates "
        "(gaitjax prepare --frequency keeps the feature)",
    )
    return view_models.training_set(ConfigDict({"train_sequences": "*"}), split)


def plan(settings: CrossViewSettings, train: view_models.Labelled, seed: int) -> Course:
    grid = index_grid((train.subject, train.view), (train.subjects, train.views))
    templates = arrange(_inputs(settings.layout, train.data), grid)
    return plan_course(jax.random.key(seed), templates, settings)


def fit(name: str, make_course: Callable[[], Course], work: Work) -> CrossViewModel:
    """Trains with a progress bar, and goes on from where a killed run of this `name` stopped."""
    finished, checkpoint = (work.folder / f"{name}-{kind}.npz" for kind in ("model", "progress"))
    if finished.exists():
        work.resumed += 1
        return load_model(finished)[0]
    if work.leads:
        work.folder.mkdir(parents=True, exist_ok=True)
    with tqdm(
        desc=f"{name}: closed form", unit="step", disable=None if work.leads else True
    ) as bar:
        course = jax.block_until_ready(make_course())
        progress = begin(course)
        if checkpoint.exists():
            progress = _restore(checkpoint, progress)
            work.resumed += 1
        bar.set_description(f"{name}: training")
        bar.reset(course.settings.steps)
        while progress.step < course.settings.steps:
            progress = advance(course, progress, _STEPS_A_REPORT)
            bar.set_postfix(loss=float(progress.loss), refresh=False)
            bar.update(int(progress.step) - bar.n)
            if work.leads and progress.step % _STEPS_A_CHECKPOINT == 0:
                with write_atomically(checkpoint) as file:
                    np.savez(file, *jax.tree.leaves(progress))
    require(
        np.isfinite(progress.loss),
        "training diverged; templates must be in 0..1, and config.learned.learning_rate small",
    )
    model = trained_model(course, progress)
    if work.leads:
        save_model(finished, model)
    return model


def rank_probes(
    model: CrossViewModel, split: Split, work: Work, name: str, views_given: bool = False
) -> np.ndarray:
    """[walks, probe view, gallery view]: the true subject's rank, or 0 where there is no probe."""

    def embedded(data: Dataset) -> np.ndarray:
        view = index_of(data.view, split.views) if views_given else None
        return np.asarray(embed_templates(model, _inputs(model.layout, data), view))

    gallery = arrange(embedded(split.gallery), split.gallery_grid)
    rows = embedded(split.probes), index_of(split.probes.subject, split.subjects)
    piece = max(_ERRORS_A_PIECE // (len(split.subjects) * len(split.views)), 16)
    return arrange(work.map(name, _rank_in_each_view, gallery, rows, piece), split.probe_grid)


def _rank_in_each_view(gallery: jax.Array, rows: tuple[jax.Array, jax.Array]) -> jax.Array:
    probes, truth = rows
    errors = jax.vmap(functools.partial(compare_embeddings, y=probes), 1, 1)(gallery)
    return ranks(errors, truth[:, None])


def _inputs(layout: Layout, data: Dataset) -> np.ndarray:
    if not layout.harmonics:
        return data.templates
    assert data.frequency is not None
    return np.concatenate([data.templates[:, None], data.frequency], axis=1)


def _restore(path: Path, like: Progress) -> Progress:
    with open_npz(path) as stored:
        return jax.tree.unflatten(jax.tree.structure(like), list(stored.values()))
