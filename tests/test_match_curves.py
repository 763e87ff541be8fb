import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import brentq
from sklearn import metrics as sklearn

from gaitjax import metrics

seeds = st.integers(0, 2**32 - 1)
PROBES, SUBJECTS = 30, 8


@pytest.fixture(autouse=True)
def strict_promotion():
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        yield


def trial(seed, ties):
    rng = np.random.default_rng(seed)
    truth = rng.integers(SUBJECTS, size=PROBES)
    genuine = truth[:, None] == np.arange(SUBJECTS)
    errors = np.float32(rng.normal(size=genuine.shape) - genuine)
    return errors.round() if ties else errors, truth, genuine


@given(seeds)
def test_cms_is_top_k_accuracy_of_the_counted_probes(seed):
    errors, truth, _ = trial(seed, ties=False)
    counted = np.arange(PROBES) % 3 > 0
    expected = [
        sklearn.top_k_accuracy_score(truth[counted], -errors[counted], k=k, labels=range(SUBJECTS))
        for k in range(1, 6)
    ]
    found = metrics.cumulative_match(metrics.ranks(errors, truth), 5, counted)
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@given(seeds, st.booleans())
def test_average_precision_matches_scikit_learn(seed, ties):
    errors, _, relevant = trial(seed, ties)
    relevant[:, :2] = True
    expected = list(map(sklearn.average_precision_score, relevant, -errors))
    np.testing.assert_allclose(metrics.average_precision(errors, relevant), expected, rtol=1e-5)


@given(seeds, st.booleans())
def test_roc_and_equal_error_rate_match_scikit_learn(seed, ties):
    errors, _, genuine = trial(seed, ties)
    false, true, _ = sklearn.roc_curve(genuine.ravel(), -errors.ravel(), drop_intermediate=False)
    points = np.unique(np.column_stack(metrics.roc_curve(errors, genuine)), axis=0)
    np.testing.assert_allclose(points, np.column_stack([false, true]), atol=1e-6)
    expected = brentq(lambda rate: 1 - rate - np.interp(rate, false, true), 0, 1)
    assert float(metrics.equal_error_rate(errors, genuine)) == pytest.approx(expected, abs=1e-5)


def test_probes_without_a_gallery_entry_are_misses():
    errors = np.float32([[np.inf, 1, 2], [np.nan, 1, 2], [0, 1, 2]])
    relevant = np.array([[True, False, False]] * 2 + [[False] * 3])
    np.testing.assert_allclose(metrics.average_precision(errors, relevant), [1 / 3, 1 / 3, 0])
    assert metrics.cumulative_match(metrics.ranks(errors, 0), 2).tolist() == pytest.approx(
        [1 / 3] * 2
    )


def test_the_cross_view_mean_leaves_out_the_diagonal_and_empty_cells():
    cells = np.float32([[[99, 10, 20], [30, 99, np.nan], [40, 50, 99]]])
    assert metrics.cross_view_mean(cells).tolist() == [30]
