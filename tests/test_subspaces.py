import cvxpy
import jax
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, strategies as st
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from gaitjax import fit_l21, fit_lda, fit_pca, project


def labelled(seed, samples=60, dim=8, classes=4):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(samples) % (classes + 1) % classes)
    x = random.normal(size=(samples, dim)) + random.normal(size=(classes, dim))[labels]
    return x @ random.normal(size=(dim, dim)) + 5, labels


def assert_same_up_to_sign(ours, theirs, atol):
    np.testing.assert_allclose(ours * np.sign(np.sum(ours * theirs, axis=0)), theirs, atol=atol)


@given(st.integers(0, 1000))
def test_pca_matches_scikit_learn(seed):
    x, _ = labelled(seed)
    pca, reference = fit_pca(x, 5), PCA(5).fit(x)
    np.testing.assert_allclose(pca.strength, reference.explained_variance_, rtol=1e-4)
    assert_same_up_to_sign(project(pca, x), reference.transform(x), 2e-3)


def test_iterative_pca_matches_scikit_learn():
    x = np.random.default_rng(0).normal(size=(600, 700)) / np.arange(1, 701) ** 0.5
    pca, reference = fit_pca(x, 20), PCA(20, svd_solver="full").fit(x)
    np.testing.assert_allclose(pca.strength, reference.explained_variance_, rtol=1e-4)
    assert_same_up_to_sign(pca.directions, reference.components_.T, 2e-3)


def test_pca_gives_no_direction_where_nothing_varies():
    x, _ = labelled(0, samples=4)
    lengths = np.linalg.norm(fit_pca(x, 4).directions, axis=0)
    np.testing.assert_allclose(lengths, [1, 1, 1, 0], atol=1e-5)


def test_a_traced_dimension_equals_a_smaller_fit():
    x, _ = labelled(1)
    kept = jax.jit(lambda keep: project(fit_pca(x, 6), x, keep=keep, centre=False))(3)
    np.testing.assert_allclose(kept[:, :3], x @ np.asarray(fit_pca(x, 3).directions), atol=1e-4)
    assert not kept[:, 3:].any()


def test_lda_matches_scikit_learn():
    x, labels = labelled(2)
    with jax.enable_x64():
        directions = np.asarray(fit_lda(x, labels, 4, shrinkage=0.0).directions)
    reference = LinearDiscriminantAnalysis("eigen").fit(x, labels)
    assert_same_up_to_sign(directions, reference.scalings_[:, :3], 1e-8)


@pytest.mark.parametrize("dim", [8, 90])
def test_shrunk_lda_solves_the_generalised_eigenproblem(dim):
    x, labels = labelled(2, dim=dim)
    reference = LinearDiscriminantAnalysis("lsqr", shrinkage=0.3).fit(x, labels)
    between = np.cov(reference.means_.T, aweights=reference.priors_, bias=True)
    values, vectors = scipy.linalg.eigh(between, reference.covariance_)
    lda = fit_lda(x, labels, 4, shrinkage=0.3)
    np.testing.assert_allclose(lda.strength, values[:-4:-1], rtol=1e-4)
    assert_same_up_to_sign(lda.directions, vectors[:, :-4:-1], 1e-4)


def test_lda_ignores_unlabelled_rows_and_empty_classes():
    x, labels = labelled(3)
    padded = fit_lda(np.vstack([x, 9 * x[:5]]), np.append(labels, [-1] * 5), classes=6)
    np.testing.assert_allclose(
        padded.directions[:, :3], fit_lda(x, labels, 4).directions, atol=1e-4
    )
    assert not padded.directions[:, 3:].any()


def test_lda_with_one_sample_a_class_is_finite():
    x, _ = labelled(4, samples=4)
    lda = fit_lda(x, np.arange(4), 4)
    assert np.isfinite(lda.directions).all() and lda.directions.any(axis=0).all()


@pytest.mark.parametrize("dim", [8, 70])
def test_l21_matches_clarabel(dim):
    x, labels = labelled(5, dim=dim)
    centred, target = x - x.mean(axis=0), np.eye(4)[labels] - np.eye(4)[labels].mean(axis=0)
    weights = cvxpy.Variable((dim, 4))
    loss = cvxpy.mixed_norm(centred @ weights - target) + 20 * cvxpy.mixed_norm(weights)
    optimum = cvxpy.Problem(cvxpy.Minimize(loss)).solve("CLARABEL")
    weights.value = np.asarray(fit_l21(x, labels, 4, gamma=20.0, steps=200).directions)
    assert loss.value == pytest.approx(optimum, rel=1e-3)


def test_impossible_ranks_are_refused():
    x, labels = labelled(6)
    with pytest.raises(ValueError, match=r"1\.\.8"):
        fit_pca(x, 9)
    with pytest.raises(ValueError, match=r"1\.\.3"):
        fit_lda(x, labels, 4, rank=4)
