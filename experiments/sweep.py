"""Structure sparsity over a grid of eps and PCA dimension, from one PCA and one compilation."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset
from gaitjax.sweeps import sweep

from . import plots, scoring, sparse_coding
from .results import Record, Results, pivot
from .settings import axis
from .split import Split, make_split
from .work import Work

_METHOD = "structure_sparse"
_PROBES_A_PIECE = 512


def check(config: ConfigDict) -> None:
    sparse_coding.check(config)
    axis(config, "eps", float)
    axis(config, "pca_dim", int)


def run(config: ConfigDict, data: Dataset, work: Work) -> Results:
    split, notes = make_split(data, config), list[str]()
    weights = sparse_coding.camera_weights(config, split)
    features = sparse_coding.pca_features(config, split, notes)
    all_eps, most = axis(config, "eps", float), features.gallery.shape[-1]
    dims = sorted({min(dim, most) for dim in axis(config, "pca_dim", int)})
    errors, converged = classify(features, all_eps, dims, config, work)
    unconverged = (~converged & split.seen).sum(axis=(2, 3))

    rows: list[Record] = [
        {"method": _METHOD, "eps": all_eps[i], "pca_dim": dims[j], "fusion": fusion}
        | record
        | {"unconverged": int(unconverged[i, j])}
        for fusion in scoring.FUSIONS
        for i, j in np.ndindex(unconverged.shape)
        for record in scoring.by_condition(
            scoring.judge(errors[i, j], split, fusion, weights), split, config.seed
        )
    ]
    axes = {"eps": np.array(all_eps), "pca_dim": np.array(dims)}
    tables, figures = [], {}
    for fusion, title in scoring.FUSIONS.items():
        records = [row for row in rows if row["fusion"] == fusion]
        by_condition = sorted(records, key=lambda row: split.conditions.index(row["condition"]))
        heading = f"Rank-1 % with {title}, by PCA dimension (across)"
        tables.append(pivot(heading, by_condition, ["condition", "eps"], "pca_dim"))
        figures[title.replace(" ", "_")] = plots.heat_maps(
            _grids(records, split, unconverged.shape), "eps", all_eps, "PCA dimension", dims
        )
    return Results(
        rows=rows,
        tables=tables,
        scores=scoring.labelled_scores({_METHOD: errors}, split) | axes,
        figures=figures,
        notes=[*sparse_coding.describe(split, {"over all cells": unconverged.sum()}), *notes],
    )


def classify(
    features: sparse_coding.Features,
    eps: list[float],
    dims: list[int],
    config: ConfigDict,
    work: Work,
) -> tuple[np.ndarray, np.ndarray]:
    """Errors `[eps, dims, walks, cameras, subjects]`, and which of the solves converged."""
    shared = features.gallery, (np.array(eps), np.array(dims), config.tol, config.max_steps)
    sweeper = _sweeper(config.solver, config.groups, config.error, config.unit_length)
    errors, converged = (
        np.moveaxis(x.reshape(*features.probes.shape[:2], *x.shape[1:]), (2, 3), (0, 1))
        for x in work.map("sweep", sweeper, shared, features.rows(), _PROBES_A_PIECE)
    )
    return errors, converged


@functools.cache
def _sweeper(solver: str, groups: Any, error: str, normalise: bool) -> Callable[..., Any]:
    def sweep_rows(shared: Any, rows: Any) -> Any:
        (gallery, settings), (y, view) = shared, rows
        swept = sweep(
            gallery,
            y,
            *settings,
            solver=sparse_coding.SOLVERS[solver],
            groups=groups,
            normalise=normalise,
            **sparse_coding.error_options(error, view),
        )
        return jax.tree.map(lambda x: jax.numpy.moveaxis(x, 2, 0), swept)

    return sweep_rows


def _grids(records: list[Record], split: Split, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    return {
        condition: np.reshape(cells, shape)
        for condition in split.conditions
        if (cells := [record["rank1"] for record in records if record["condition"] == condition])
    }
