"""The learned method with one ingredient taken away at a time."""

import dataclasses
import functools
from typing import Any

import jax
from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
from gaitjax.learned import CrossViewSettings
from gaitjax.learned.training import Course

from . import cross_view_models, view_models, view_pairs
from .results import Record, Results
from .settings import listed, require
from .split import make_split
from .work import Work

# The settings that take each ingredient away.
_ABLATIONS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "edges": {"layout": {"descriptors": ("pixels",)}},
    "fine": {"layout": {"descriptors": ("coarse",)}},
    "coarse": {"layout": {"descriptors": ("fine",)}},
    "strips": {"layout": {"strips": 1}},
    "warps": {"people": 0},
    "closed_form": {},
    "training": {"steps": 0},
    "hidden_layer": {"units": 0},
    "sharing": {"sharing": 0.0},
    "blend": {"blend": 0.0},
    "borrow": {"borrow": 0.0},
    "noise": {"noise": 0.0},
}

load_options = cross_view_models.load_options


def check(config: ConfigDict) -> None:
    cross_view_models.check(config)
    _ingredients(config)


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split = make_split(data, config)
    train = cross_view_models.training_set(config, split)

    def plan(without: str) -> Course:
        course = cross_view_models.plan(_settings(config, without), train, config.seed)
        return _random_start(course, config.seed) if without == "closed_form" else course

    rows: list[Record] = []
    for without in _ingredients(config):
        name = f"without {without}"
        model = cross_view_models.fit(name, functools.partial(plan, without), work)
        places = cross_view_models.rank_probes(model, split, work, name)
        records = view_pairs.summarise(places, split, config.seed)
        require(records, view_pairs.ONE_VIEW)
        rows += [{"method": "learned", "without": without} | record for record in records]
    table = view_pairs.summary_table("Ablations", rows, ["without"], split)
    return Results(rows, [table], notes=view_models.describe(split, train))


def _ingredients(config: ConfigDict) -> list[str]:
    return listed(config, "without", _ABLATIONS) if config.without else list(_ABLATIONS)


def _settings(config: ConfigDict, without: str) -> CrossViewSettings:
    settings, changes = cross_view_models.configured(config), dict(_ABLATIONS[without])
    layout = dataclasses.replace(settings.layout, **changes.pop("layout", {}))
    return dataclasses.replace(settings, layout=layout, **changes)


def _random_start(course: Course, seed: int) -> Course:
    maps = course.start.maps
    linear = jax.random.normal(jax.random.key(seed), maps.linear.shape) * maps.linear.std()
    return course._replace(start=course.start._replace(maps=maps._replace(linear=linear)))
