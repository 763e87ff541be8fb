import jax
import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist

from gaitjax.views import (
    cross_view_errors,
    embed,
    estimate_view,
    fit_embedding,
    fit_view_estimator,
    fit_vtm,
    matching,
    transform_view,
)

SUBJECTS, VIEWS, DIM = 6, 3, 16


@pytest.fixture(autouse=True)
def strict_promotion():
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        yield


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("direction", "distance", "dim"),
    [
        ("gallery_to_probe", "euclidean", DIM),
        ("gallery_to_probe", "euclidean", 4),
        ("probe_to_gallery", "euclidean", DIM),
        ("probe_to_gallery", "l1", DIM),
        (None, "euclidean", DIM),
    ],
)
def test_every_pair_of_views_matches_scipy(direction, distance, dim):
    gallery, probes = 2 + normal(0, 4, VIEWS, 2, dim), 2 + normal(1, 5, VIEWS, dim)
    gallery[1, 2], gallery[3, 0, 1] = 0, 0
    present = np.arange(SUBJECTS * VIEWS).reshape(SUBJECTS, VIEWS) != 4
    vtm = direction and fit_vtm(2 + normal(2, SUBJECTS, VIEWS, dim), present, rank=3)
    errors = cross_view_errors(
        gallery, probes, vtm, direction=direction or "gallery_to_probe", distance=distance
    )
    for i, j in np.ndindex(VIEWS, VIEWS):
        y, enrolled = probes[:, i], gallery[:, j].reshape(-1, dim)
        padding = ~enrolled.any(1)
        if i != j and direction == "gallery_to_probe":
            enrolled = transform_view(vtm, enrolled, j, i)
        if i != j and direction == "probe_to_gallery":
            y = transform_view(vtm, y, i, j)
        expected = cdist(y, enrolled, {"l1": "cityblock"}.get(distance, distance))
        expected[:, padding] = np.inf
        np.testing.assert_allclose(errors[:, i, j], expected.reshape(5, 4, 2).min(2), rtol=1e-4)


def test_large_problems_give_the_same_errors_a_view_at_a_time(monkeypatch):
    gallery, probes = normal(0, 4, VIEWS, 2, DIM), normal(1, 7, VIEWS, DIM)
    vtm = fit_vtm(normal(2, SUBJECTS, VIEWS, DIM))
    at_once = cross_view_errors(gallery, probes, vtm)
    monkeypatch.setattr(matching, "_VALUES_AT_ONCE", 0)
    in_turn = jax.jit(lambda *a: cross_view_errors.__wrapped__(*a))(gallery, probes, vtm)
    np.testing.assert_allclose(in_turn, at_once, rtol=1e-5)


def labelled(seed):
    subject, view, _ = np.indices((SUBJECTS, VIEWS, 4), np.int32).reshape(3, -1)
    x = normal(seed, SUBJECTS, DIM)[subject] + 5 * normal(9, VIEWS, DIM)[view]
    return x + 0.5 * normal(seed + 1, len(x), DIM), subject, view


def fisher(x, labels, rank, shrinkage=0.5):
    means = np.array([x[labels == label].mean(0) for label in labels])
    within, between = np.cov(x - means, rowvar=False, ddof=0), np.cov(means, rowvar=False, ddof=0)
    within = (1 - shrinkage) * within + shrinkage * np.trace(within) / DIM * np.eye(DIM)
    return scipy.linalg.eigh(between, within)[1][:, -rank:]


@pytest.mark.parametrize("lda", ["shared", "per_view", "subject_view", "none"])
def test_each_reading_of_the_lda_gives_scipys_distances(lda):
    x, subject, view = labelled(0)
    found = embed(fit_embedding(x, subject, view, SUBJECTS, VIEWS, lda=lda, dim=4), x, view)
    centred = x - np.array([x[view == v].mean(0) for v in view])
    rows = view == 1
    directions = {
        "shared": fisher(centred, subject, 4),
        "per_view": fisher(centred[rows], subject[rows], 4),
        "subject_view": fisher(centred, subject * VIEWS + view, 4),
        "none": np.eye(DIM),
    }[lda]
    found, expected = np.asarray(found)[rows], centred[rows] @ directions
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=5e-3)


def test_the_views_of_strangers_are_estimated_and_an_unseen_view_is_never_named():
    x, _, view = labelled(0)
    strangers = labelled(5)[0]
    estimator = fit_view_estimator(x, view + 1, VIEWS + 1)
    np.testing.assert_array_equal(estimate_view(estimator, strangers), view + 1)
    assert estimate_view(estimator, x.mean(0)) != 0
