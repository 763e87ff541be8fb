"""Times the smaller functions on a tenth of the data and on all, beside scikit-learn's."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gaitjax
from gaitjax.protocols.split import Split
from gaitjax.walkers import render_walk, sample_outfit, sample_walker

from .inputs import load, parser_with_data
from .timing import time_call, time_with_best_threads

Case = tuple[str, Callable[[], Any], Callable[[], Any] | None]  # a name, ours and the peer's


def _on_templates(split: Split, share: float) -> Iterator[Case]:
    people = max(round(share * len(split.subjects)), 3)
    x, labels, _ = split.gallery.rows()
    x = x.reshape(len(labels), -1)[labels < people]
    labels, rank = labels[labels < people], min(200, len(x) // 2)
    probes = split.probes.templates[split.seen][: round(share * split.seen.sum())]
    on_device, y = jax.device_put(x), probes.reshape(len(probes), -1)
    size = f"{len(x)} x {x.shape[1]}"
    yield (
        f"fit_pca, {size}",
        lambda: gaitjax.fit_pca(on_device, rank),
        lambda: PCA(rank, svd_solver="randomized", random_state=0).fit(x),
    )
    z = np.asarray(gaitjax.project(gaitjax.fit_pca(x, rank), x))
    yield (
        f"fit_lda, {len(z)} x {rank}",
        lambda: gaitjax.fit_lda(z, labels, people),
        lambda: LinearDiscriminantAnalysis("eigen", 0.1).fit(z, labels),
    )
    yield f"fit_l21, {len(z)} x {rank}", lambda: gaitjax.fit_l21(z, labels, people), None

    gallery = split.gallery.templates[:people]
    atoms = gallery.reshape(*gallery.shape[:3], -1)
    placed = jax.device_put((atoms, y))
    yield (
        f"nearest_neighbour, {len(y)} probes",
        lambda: gaitjax.nearest_neighbour(*placed),
        lambda: (
            metrics.euclidean_distances(y, atoms.reshape(-1, y.shape[1]))
            .reshape(len(y), people, -1)
            .min(axis=2)
        ),
    )
    errors = np.asarray(gaitjax.nearest_neighbour(*placed))
    genuine = split.truth[np.nonzero(split.seen)[0]][: len(y), None] == np.arange(people)
    yield (
        f"roc_curve, {errors.size} pairs",
        lambda: gaitjax.roc_curve(errors, genuine),
        lambda: metrics.roc_curve(genuine.ravel(), -errors.ravel()),
    )
    yield (
        f"average_precision, {len(y)} probes",
        lambda: gaitjax.average_precision(errors, genuine),
        lambda: metrics.label_ranking_average_precision_score(genuine, -errors),
    )
    yield f"fit_robust, {people} people", lambda: gaitjax.fit_robust(gallery), None
    model = gaitjax.fit_robust(gallery)
    yield f"robust_errors, {len(y)} probes", lambda: gaitjax.robust_errors(model, probes), None


def _on_frames(length: int) -> Iterator[Case]:
    key = jax.random.key(0)
    frames = render_walk(key, sample_walker(key), sample_outfit(key), 90, np.arange(length))
    aligned = gaitjax.align(frames)
    jax.clear_caches()
    size = f"{length} synthetic frames"
    yield f"align, {size}", lambda: gaitjax.align(frames), None
    yield f"estimate_period, {size}", lambda: gaitjax.estimate_period(frames), None
    yield f"frequency_feature, {size}", lambda: gaitjax.frequency_feature(aligned, 25), None


def main(argv: list[str]) -> None:
    path = parser_with_data("functions", __doc__).parse_args(argv).data
    data = load(path)
    split = gaitjax.split_dataset(data)
    print(f"{f'On {data.name}':44}{'first ms':>10}{'later ms':>10}{'scikit-learn ms':>17}")
    for cases in _on_templates(split, 0.1), _on_templates(split, 1), *map(_on_frames, (60, 500)):
        for name, ours, peer in cases:
            _, cold, warm = time_call(ours)
            line = f"{name:44}{1e3 * cold:10,.0f}{1e3 * warm:10,.1f}"
            if peer:
                theirs = time_with_best_threads(peer, repeats=1).warm
                line += f"{1e3 * theirs:17,.1f}  ({theirs / warm:.1f}x)"
            print(line, flush=True)
