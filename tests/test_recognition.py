import numpy as np
from hypothesis import given, strategies as st
from scipy.spatial.distance import cdist

from gaitjax import (
    fit_pca,
    fuse,
    group_atoms,
    nearest_neighbour,
    project,
    ranks,
    residual_errors,
    solve,
)


def gallery_and_probes(seed):
    random = np.random.default_rng(seed)
    gallery = random.normal(size=(5, 3, 2, 7))
    gallery[1, 0], gallery[2, 1, 1] = 0, 0
    return gallery, random.normal(size=(4, 7)), random.normal(size=(4, 5, 3, 2))


@given(st.integers(0, 1000), st.sampled_from([0.0, 1000.0]))
def test_nearest_neighbour_matches_scipy_and_skips_padding(seed, offset):
    gallery, y, _ = gallery_and_probes(seed)
    real = gallery.any(axis=-1)
    expected = [
        cdist(y, atoms[mask]).min(axis=1) for atoms, mask in zip(gallery, real, strict=True)
    ]
    found = nearest_neighbour(gallery + offset * real[..., None], y + offset)
    np.testing.assert_allclose(found, np.transpose(expected), atol=1e-3)


@given(st.integers(0, 1000))
def test_residuals_match_explicit_reconstructions(seed):
    gallery, y, coef = gallery_and_probes(seed)
    rebuilt = np.einsum("psvk,svkd->psvd", coef, gallery)
    by_view = np.linalg.norm(y[:, None, None] - rebuilt, axis=-1)
    by_subject = np.linalg.norm(y[:, None] - rebuilt.sum(axis=2), axis=-1)
    coef, view = coef.reshape(4, 15, 2), np.array([0, 2, 1, 0])
    for options, expected in [
        ({"by": "view"}, by_view.min(axis=2)),
        ({"by": "subject"}, by_subject),
        ({"view": view}, by_view[np.arange(4), :, view]),
    ]:
        np.testing.assert_allclose(
            residual_errors(gallery, coef, y, **options), expected, atol=1e-4
        )


def test_every_grouping_names_the_owner_of_a_probe():
    gallery = np.random.default_rng(0).normal(size=(10, 3, 2, 30))
    y = gallery[:, 1].sum(axis=1)
    for by in ("view", "subject", "atom"):
        errors = residual_errors(gallery, solve(group_atoms(gallery, by), y).coef, y)
        assert errors.argmin(axis=1).tolist() == list(range(10))


def test_fusion_weighs_cameras_and_skips_missing_ones():
    errors = np.array([[[1.0, 2.0], [4.0, 1.0]], [[1.0, 2.0], [np.nan, np.inf]]])
    assert fuse(errors, np.array([[1, 1], [1, 0]], bool)).tolist() == [[5, 3], [1, 2]]
    assert fuse(errors[:1], np.array([4.0, 1.0])).tolist() == [[8, 9]]
    assert fuse(errors[0]).tolist() == [5, 3]


def test_an_absent_subject_stays_absent_through_projection_and_coding():
    gallery, y, _ = gallery_and_probes(0)
    gallery[3] = 0
    pca = fit_pca(gallery[gallery.any(axis=-1)] + 1, 5)
    atoms, y = project(pca, gallery), project(pca, y)
    assert np.array_equal(atoms.any(axis=-1), gallery.any(axis=-1))
    errors = residual_errors(atoms, solve(group_atoms(atoms), y).coef, y)
    assert np.isposinf(errors).all(axis=0).tolist() == [False, False, False, True, False]


def test_a_truth_that_is_nobody_is_a_miss():
    errors = np.tile([3.0, 2.0, 1.0], (3, 1))
    assert ranks(errors, np.array([2, -1, 3])).tolist() == [1, 4, 4]
