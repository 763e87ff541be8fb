"""Times `gei_lda_tsvd`, fitting and every pair of views, beside NumPy, SciPy and scikit-learn."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.linalg
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import euclidean_distances

from gaitjax.io.dataset import Dataset
from gaitjax.methods.view_models import ViewSettings, chosen_walks
from gaitjax.metrics import cross_view_mean, ranks
from gaitjax.protocols.split import arrange, split_dataset
from gaitjax.views import cross_view_errors, embed, fit_embedding, fit_vtm, training_table

from .inputs import load, parser_with_data
from .timing import Timing, time_call, time_with_best_threads

_SETTINGS = ViewSettings()
# On CASIA-B subjects 025-074, a smaller PCA falls a point or more behind our accuracy.
_PEER_PCA_DIM, _PEER_SHRINKAGE = 400, 0.1


class Rows(NamedTuple):
    """Rows of templates with their view numbers, and the grids that arrange them."""

    train: Any
    train_subject: Any
    train_view: Any
    gallery: Any
    gallery_view: Any
    gallery_grid: Any
    probes: Any
    probe_view: Any
    probe_grid: Any
    truth: Any


def make_problem(data: Dataset) -> Rows:
    """The paper's protocol: probes in the gallery's own condition."""
    split = split_dataset(data)
    usual = np.isin(data.condition, split.labels("condition", split.gallery_rows))
    split = split_dataset(data.take(usual))
    x, subject, view = chosen_walks(_SETTINGS, split.training).rows()

    def rows_and_grid(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        real = rows >= 0
        grid = np.where(real, real.cumsum().reshape(rows.shape) - 1, -1)
        return split.data.templates[rows[real]].reshape(real.sum(), -1), np.nonzero(real)[1], grid

    tested = *rows_and_grid(split.gallery_rows), *rows_and_grid(split.probe_rows)
    return Rows._make([x.reshape(len(x), -1), subject, view, *tested, split.truth])


@functools.partial(jax.jit, static_argnames="subjects")
def with_gaitjax(p: Rows, subjects: int, share: float = _SETTINGS.vtm_share) -> jax.Array:
    """[probe view, gallery view] rank-1 %."""
    labels = p.train_subject, p.train_view, subjects, p.probe_grid.shape[1]
    embedding = fit_embedding(p.train, *labels, shrinkage=_SETTINGS.lda_shrinkage)
    table = training_table(embed(embedding, p.train, p.train_view), *labels)
    vtm = fit_vtm(*table, share=share)
    gallery = embed(embedding, p.gallery, p.gallery_view)[p.gallery_grid]
    probes = embed(embedding, p.probes, p.probe_view)[p.probe_grid]
    errors = cross_view_errors(gallery * (p.gallery_grid >= 0)[..., None], probes, vtm)
    hits = ranks(errors, p.truth[:, None, None]) == 1
    return 100 * hits.mean(axis=0, where=(p.probe_grid >= 0)[..., None])


def scikit_learn_lda(x: np.ndarray, subject: np.ndarray) -> np.ndarray:
    pca = PCA(min(_PEER_PCA_DIM, min(x.shape) - 1), random_state=0)
    lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=_PEER_SHRINKAGE)
    lda.fit(pca.fit_transform(x), subject)
    return pca.components_.T @ lda.scalings_[:, : subject.max()].astype(x.dtype)


def woodbury_lda(x: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """The algorithm of `gaitjax.fit_lda` for fewer templates than pixels."""
    member = np.eye(subject.max() + 1, dtype=x.dtype)[subject]
    counts = member.sum(axis=0)[:, None]
    centres = member.T @ x / counts
    within, between = x - centres[subject], (centres - x.mean(axis=0)) * np.sqrt(counts)
    gram, shrinkage = within @ within.T, _SETTINGS.lda_shrinkage
    gram.flat[:: len(x) + 1] += shrinkage / (1 - shrinkage) * gram.trace() / x.shape[1]
    factor = scipy.linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    solved = between - scipy.linalg.cho_solve(factor, within @ between.T).T @ within
    ratio, mixture = np.linalg.eigh(solved @ between.T)
    return solved.T @ (mixture[:, 1:] / np.sqrt(ratio[1:]))


def with_numpy(p: Rows, lda: Callable[..., np.ndarray]) -> np.ndarray:
    """As `with_gaitjax`, but a training subject's missing view is copied from the nearest one."""
    subjects, views, size = p.gallery_grid.shape
    means = np.stack([p.train[p.train_view == view].mean(axis=0) for view in range(views)])
    centred = p.train - means[p.train_view]
    directions = lda(centred, p.train_subject)
    offsets = means @ directions
    table = np.zeros((p.train_subject.max() + 1, views, directions.shape[1]), directions.dtype)
    counts = np.zeros(table.shape[:2], directions.dtype)
    np.add.at(table, (p.train_subject, p.train_view), centred @ directions)
    np.add.at(counts, (p.train_subject, p.train_view), 1)
    table /= np.maximum(counts, 1)[..., None]
    for subject, view in np.argwhere(counts == 0):
        seen = np.flatnonzero(counts[subject])
        table[subject, view] = table[subject, seen[np.abs(seen - view).argmin()]]
    u, singular, _ = np.linalg.svd(table.reshape(len(table), -1).T, full_matrices=False)
    rank = max(round(_SETTINGS.vtm_share * (len(table) - 1)), 1)
    projection = (u * singular)[:, :rank].reshape(views, -1, rank)
    inverse = np.linalg.pinv(projection)

    gallery = arrange(p.gallery @ directions - offsets[p.gallery_view], p.gallery_grid)
    probes = arrange(p.probes @ directions - offsets[p.probe_view], p.probe_grid)
    cells = np.empty((views, views))
    for j in range(views):
        real = np.flatnonzero(p.gallery_grid[:, j] >= 0)
        enrolled = gallery[:, j].reshape(subjects * size, -1)[real]
        intrinsic = enrolled @ inverse[j].T
        for i in range(views):
            seen = p.probe_grid[:, i] >= 0
            moved = enrolled if i == j else intrinsic @ projection[i].T
            nearest = euclidean_distances(probes[seen, i], moved, squared=True).argmin(axis=1)
            cells[i, j] = 100 * np.mean(real[nearest] // size == p.truth[seen])
    return cells


def _compare(problem: Rows, repeats: int) -> None:
    on_device, subjects = jax.device_put(problem), int(problem.train_subject.max()) + 1
    ours = time_call(lambda: with_gaitjax(on_device, subjects), repeats)

    def show(name: str, timing: Timing) -> None:
        print(
            f"  {name:32} first {timing.cold:6.2f} s  then {timing.warm:6.3f} s "
            f"{timing.warm / ours.warm:5.1f}x  "
            f"cross-view {np.max(cross_view_mean(timing.result)):.1f}%"
        )

    show("gaitjax", ours)
    peers = {"scikit-learn PCA and LDA": scikit_learn_lda, "our LDA in NumPy": woodbury_lda}
    for name, lda in peers.items():
        show(name, time_with_best_threads(functools.partial(with_numpy, problem, lda), repeats))
    shares = np.linspace(0.3, 1, 8, dtype=np.float32)
    sweep = jax.jit(jax.vmap(lambda p, share: with_gaitjax(p, subjects, share), (None, 0)))
    show("gaitjax, best of 8 ranks (vmap)", time_call(lambda: sweep(on_device, shares), repeats))


def main(argv: list[str]) -> None:
    parser = parser_with_data("views", __doc__)
    parser.add_argument("--repeats", type=int, default=5, help="the best of this many is shown")
    options = parser.parse_args(argv)
    data = load(options.data)
    few_views = data.take(np.isin(data.view, np.unique(data.view)[:3]))
    for problem in map(make_problem, (data, few_views)):
        print(
            f"Fitting {len(problem.train)} templates and matching {problem.probe_grid.shape[1]}² "
            f"pairs of views ({data.name})"
        )
        _compare(problem, max(options.repeats, 1))
