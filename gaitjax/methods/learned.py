"""The recommended method for a camera that never saw the enrolled. See docs/learned.md."""

import dataclasses
import functools
from collections.abc import Collection
from typing import Any

import jax
import numpy as np

from gaitjax.errors import require
from gaitjax.learned import (
    QUICK,
    CrossViewModel,
    CrossViewSettings,
    Layout,
    compare_embeddings,
    embed_templates,
    training,
)
from gaitjax.learned.fit import prepare_training
from gaitjax.method import Grid, Loop, Method, View, bind, view_numbers
from gaitjax.methods.factory import takes
from gaitjax.methods.view_models import check_views
from gaitjax.settings import Settings, setting
from gaitjax.silhouettes.templates import HARMONICS

_LAYOUT = Layout()
_QUICK_SOURCE: dict[str, Any] = {
    "strips": QUICK.layout.strips,
    "descriptors": ",".join(QUICK.layout.descriptors),
}
_QUICK_TRAINING = {name: getattr(QUICK, name) for name in ("features", "units", "steps")}
QUICK_SIZES = _QUICK_SOURCE | _QUICK_TRAINING  # what `quick` stands for


class Source(Settings):
    """Where the model comes from, and what it is shown."""

    model: str = setting("", "A saved model's file, to use in place of training.")
    quick: bool = setting(False, "A smaller model, which trains in about a minute.")
    size: int = setting(_LAYOUT.size, "Templates are resized to this square.", 4, 256)
    strips: int = setting(_LAYOUT.strips, "Horizontal strips, which must divide the size.", 1)
    descriptors: str = setting(
        ",".join(_LAYOUT.descriptors), "Some of fine, coarse, centred, evened and pixels."
    )
    frequency: bool = setting(False, "Add the frequency feature, which needs frames.")
    closed_form: bool = setting(True, "Start training from the closed form, or else at random.")
    given_views: bool = setting(False, "Be told each template's view, and estimate none.")

    def ignored(self) -> Collection[str]:
        names = [field.name for field in (*self.declared(), *CrossViewSettings.declared())]
        if self.model:
            return set(names) - {"model", "given_views"}
        return QUICK_SIZES.keys() if self.quick else ()


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Trained:
    """What `learned` learns: a model, and the views in the order in which it numbers them."""

    model: CrossViewModel
    views: tuple[View, ...] = dataclasses.field(metadata={"static": True})


@takes(Source, CrossViewSettings)
def learned(source: Source, settings: CrossViewSettings) -> Method:
    """An embedding of edges, learnt from other people, in which a person's views lie together.

    >>> learned(frequency=True).reads
    'gei+frequency'
    """
    if source.model:
        from gaitjax.io.model import load_model  # late, as it imports the readers of archives

        model, origin = load_model(source.model)
        layout, saved = model.layout, Trained(model, origin.views)
        method = Method(
            _enrol,
            bind(_errors, layout.parts),
            embed=lambda _, grid: _embed(source.given_views, saved, grid),
            describe=lambda _: {"trained_on": origin},
        )
    else:
        settings = _chosen(source, settings)
        layout, train = settings.layout, bind(_train, settings, source.closed_form)
        embed = bind(_embed, source.given_views)
        method = Method(_enrol, bind(_errors, layout.parts), train=train, embed=embed)
    return method._replace(reads="gei+frequency" if layout.harmonics else "gei")


def _chosen(source: Source, settings: CrossViewSettings) -> CrossViewSettings:
    if source.quick:
        source = dataclasses.replace(source, **_QUICK_SOURCE)
        settings = dataclasses.replace(settings, **_QUICK_TRAINING)
    descriptors = tuple(name.strip() for name in source.descriptors.split(","))
    layout = Layout(source.size, source.strips, descriptors, HARMONICS * source.frequency)
    return dataclasses.replace(settings, layout=layout)


def _train(settings: CrossViewSettings, closed_form: bool, key: jax.Array, people: Grid) -> Loop:
    require(
        min(people.templates.shape[-2:]) > 1,
        "the method reads edges in images, and this data holds feature vectors",
    )
    if len(people.views) > 1:
        check_views(people)
    require(len(people.present) > 1, "the method needs at least 2 training subjects")

    def prepare() -> training.TrainingData:
        data = prepare_training(key, people.templates, settings)
        if closed_form:
            return data
        maps = data.start.maps
        linear = jax.random.normal(key, maps.linear.shape) * maps.linear.std()
        return data._replace(start=data.start._replace(maps=maps._replace(linear=linear)))

    finish = functools.partial(_finish, people.views)
    return Loop(prepare, training.init, training.step, settings.steps, finish)


def _finish(views: tuple[View, ...], data: training.TrainingData, state: Any) -> Trained:
    return Trained(training.trained_model(data, state), views)


def _embed(given_views: bool, trained: Trained, grid: Grid) -> jax.Array:
    shape, view = grid.present.shape, None
    if given_views:
        numbers = view_numbers(trained.views, grid.views, "no training subject was seen in")
        view = np.broadcast_to(numbers.reshape(-1, *[1] * (len(shape) - 2)), shape)
    return embed_templates(trained.model, grid.templates, view)


def _enrol(_: Any, gallery: Grid) -> jax.Array:
    return jax.device_put(gallery.templates.sum(axis=(1, 2)))


def _errors(parts: int, sums: jax.Array, probes: Grid) -> jax.Array:
    return compare_embeddings(sums, probes.templates, parts)
