"""The view transformation method with one choice changed at a time."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
from gaitjax.views.features import LDA_READINGS
from gaitjax.views.matching import DIRECTIONS, DISTANCES

from . import view_models, view_pairs
from .results import Record, Results
from .settings import listed, require
from .split import make_split
from .view_models import Recipe
from .work import Work

ABLATIONS = ("features", "lda", "distance", "direction")


class Variant(NamedTuple):
    recipe: Recipe
    direction: str
    distance: str


def check(config: ConfigDict) -> None:
    view_pairs.check(config)
    listed(config, "ablations", ABLATIONS)


def load_options(config: ConfigDict) -> dict[str, bool]:
    return {"frequency": "features" in listed(config, "ablations", ABLATIONS)}


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split = make_split(data, config)
    train = view_models.training_set(config, split)
    notes, ablations = view_models.describe(split, train), listed(config, "ablations", ABLATIONS)
    measured: dict[Variant, list[Record]] = {}

    def measure(variant: Variant) -> list[Record]:
        if variant not in measured:
            recipe, name = variant.recipe, f"variant-{len(measured) + 1}"
            x = view_models.vectors(train.data, recipe.frequency)
            model = view_models.fit(recipe, config, train, x)
            places = view_pairs.rank_probes(
                model, split, work, name, variant.direction, variant.distance, recipe.frequency
            )
            rank = {"vtm_rank": None if model.vtm is None else int(model.vtm.rank)}
            measured[variant] = [rank | r for r in view_pairs.summarise(places, split, config.seed)]
        return measured[variant]

    if "features" in ablations and data.frequency is None:
        notes.append(view_pairs.NO_FREQUENCY)
    by_ablation = {
        ablation: [
            {"ablation": ablation, "method": method, "setting": setting} | record
            for method, setting, variant in _variants(ablation, config)
            if data.frequency is not None or not variant.recipe.frequency
            for record in measure(variant)
        ]
        for ablation in ablations
    }
    rows = list(itertools.chain(*by_ablation.values()))
    require(rows, view_pairs.ONE_VIEW)
    tables = [
        view_pairs.summary_table(f"Choice of {name}", records, ["method", "setting"], split)
        for name, records in by_ablation.items()
    ]
    return Results(rows, tables, notes=notes)


def _variants(ablation: str, config: ConfigDict) -> Iterator[tuple[str, str, Variant]]:
    """Each of an ablation's lines: the method, the setting, and what to run."""
    recipes = view_pairs.recipes(config)
    ours = recipes["gei_lda_tsvd"]

    def variant(
        recipe: Recipe, direction: str = config.direction, distance: str = config.distance
    ) -> Variant:
        return Variant(recipe, direction, distance)

    if ablation == "features":
        recipes["gei_svd"] = recipes["fg_svd"]._replace(frequency=False)
        for method in ("direct", "lda", "fg_svd", "gei_svd", "gei_tsvd", "gei_lda_tsvd"):
            for centre, setting in ((False, "view means kept"), (True, "view means removed")):
                yield method, setting, variant(recipes[method]._replace(centre=centre))
    elif ablation == "lda":
        for reading in LDA_READINGS:
            method = "gei_tsvd" if reading == "none" else "gei_lda_tsvd"
            yield method, reading, variant(ours._replace(lda=reading))
    elif ablation == "distance":
        for method, distance in itertools.product(("lda", "gei_lda_tsvd"), DISTANCES):
            yield method, distance, variant(recipes[method], distance=distance)
    else:
        for method, direction in itertools.product(("gei_tsvd", "gei_lda_tsvd"), DIRECTIONS):
            yield method, direction, variant(recipes[method], direction=direction)
