import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st

from gaitjax.views.holes import fill_holes
from gaitjax.views.vtm import (
    complete_views,
    fit_vtm,
    transform_all_pairs,
    transform_view,
    transform_views,
)

SUBJECTS, VIEWS, DIM = 12, 5, 20
seeds = st.integers(0, 2**32 - 1)
view_numbers = st.integers(0, VIEWS - 1)
view_sets = st.lists(st.booleans(), min_size=VIEWS, max_size=VIEWS).filter(any).map(np.array)


@pytest.fixture(autouse=True)
def strict_promotion():
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        yield


def low_rank(seed, rank=4, dim=DIM, dtype=np.float32):
    """Training subjects and strangers that follow one model exactly."""
    rng = np.random.default_rng(seed)
    projection, mean = rng.normal(size=(VIEWS, dim, rank)), 3 * rng.normal(size=(VIEWS, dim))
    people = mean + np.einsum("kdr,sr->skd", projection, rng.normal(size=(SUBJECTS + 3, rank)))
    return people[:SUBJECTS].astype(dtype), people[SUBJECTS:].astype(dtype)


def noise(seed, dim=DIM):
    people = np.random.default_rng(seed).normal(size=(SUBJECTS + 3, VIEWS, dim))
    return people[:SUBJECTS], people[SUBJECTS:]


def numpy_transform(training, x, sources, target, rank, centre):
    mean = training.mean(0) * centre
    u, s, _ = np.linalg.svd((training - mean).reshape(len(training), -1).T, full_matrices=False)
    p = (u * s)[:, :rank].reshape(VIEWS, -1, rank)
    stacked = (x - mean)[:, sources].reshape(len(x), -1)
    return stacked @ np.linalg.pinv(p[sources].reshape(-1, rank)).T @ p[target].T + mean[target]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-12)])
@given(seeds, view_numbers, view_numbers, st.booleans())
def test_a_low_rank_model_is_recovered(dtype, tolerance, seed, source, target, centre):
    training, strangers = low_rank(seed, dtype=dtype)
    with jax.enable_x64(dtype == np.float64):
        vtm = fit_vtm(training, centre=centre)
        moved = transform_view(vtm, strangers[:, source], source, target)
    assert int(vtm.rank) == (4 if centre else 5)
    assert moved.dtype == dtype
    np.testing.assert_allclose(moved, strangers[:, target], atol=tolerance, rtol=0)


@pytest.mark.parametrize("dim", [DIM, 4])
@given(seeds, view_sets, view_numbers, st.integers(1, SUBJECTS - 1), st.booleans())
def test_equations_7_and_8_match_numpy(dim, seed, sources, target, rank, centre):
    training, x = noise(seed, dim)
    first = int(sources.argmax())
    with jax.enable_x64():
        vtm = fit_vtm(training, rank=rank, centre=centre)
        several = transform_views(vtm, np.where(sources[:, None], x, np.nan), sources, target)
        one = transform_view(vtm, x[:, first], first, target)
    for moved, used in ((several, sources), (one, [first])):
        expected = numpy_transform(training, x, used, target, rank, centre)
        np.testing.assert_allclose(moved, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("settings", "rank"),
    [
        ({}, 11),
        ({"centre": False}, 12),
        ({"share": 0.6, "centre": False}, 7),
        ({"share": 0.01}, 1),
        ({"rank": 99}, 11),
        ({"rank": 3, "share": 0.6}, 3),
    ],
)
def test_rank_as_a_count_or_a_share(settings, rank):
    vtm = fit_vtm(noise(0)[0].astype(np.float32), **settings)
    assert int(vtm.rank) == np.linalg.matrix_rank(np.vstack(np.asarray(vtm.projection))) == rank


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scale_does_not_matter(scale):
    training, strangers = (np.float32(scale) * x for x in low_rank(1))
    present = np.arange(SUBJECTS * VIEWS).reshape(SUBJECTS, VIEWS) != 7
    moved = transform_view(fit_vtm(training, present, rank=4), strangers[:, 0], 0, 2)
    np.testing.assert_allclose(moved, strangers[:, 2], atol=1e-3 * scale)


@given(seeds)
def test_holes_are_recovered_even_when_no_subject_is_complete(seed):
    training, _ = low_rank(seed, rank=2, dtype=np.float64)
    present = np.arange(SUBJECTS)[:, None] % VIEWS != np.arange(VIEWS)
    with jax.enable_x64():
        filled = np.asarray(fill_holes(np.where(present[..., None], training, np.nan), present)[0])
    np.testing.assert_array_equal(filled[present], training[present])
    np.testing.assert_allclose(filled, training, atol=1e-6)


def test_a_subject_with_a_hole_still_teaches_the_model():
    training = noise(2)[0].astype(np.float32)
    present = np.ones((SUBJECTS, VIEWS), bool)
    present[4, 0] = False
    vtm = fit_vtm(np.where(present[..., None], training, np.nan), present)
    np.testing.assert_allclose(transform_view(vtm, training[4, 1], 1, 3), training[4, 3], atol=1e-4)


def test_a_view_that_nobody_has_leaves_the_others_right():
    training, strangers = low_rank(3)
    present = np.broadcast_to(np.arange(VIEWS) != 1, (SUBJECTS, VIEWS))
    moved = transform_view(fit_vtm(training, present), strangers[:, 0], 0, 4)
    np.testing.assert_allclose(moved, strangers[:, 4], atol=1e-4)


def test_one_training_subject_gives_the_view_mean():
    training, strangers = low_rank(4)
    moved = transform_view(fit_vtm(training[:1]), strangers[0, 0], 0, 1)
    np.testing.assert_array_equal(moved, training[0, 1])


@given(seeds, view_sets)
def test_completion_keeps_real_views_and_restores_the_rest(seed, present):
    training, strangers = low_rank(seed)
    holed = np.where(present[:, None], strangers, np.nan)
    whole = np.asarray(complete_views(fit_vtm(training), holed, present))
    np.testing.assert_array_equal(whole[:, present], strangers[:, present])
    np.testing.assert_allclose(whole, strangers, atol=2e-4)


def test_ranks_and_source_sets_can_be_swept_by_vmap():
    training, x = noise(5)
    ranks, masks = np.array([2, 5, 11], np.int32), np.tri(VIEWS, dtype=bool)[:3]

    def moved(rank, sources):
        vtm = fit_vtm(jnp.float32(training), jnp.ones((SUBJECTS, VIEWS), bool), rank=rank)
        return transform_views(vtm, jnp.float32(x), sources, 4)

    swept = jax.jit(jax.vmap(jax.vmap(moved, (None, 0)), (0, None)))(ranks, masks)
    expected = [[numpy_transform(training, x, m, 4, r, True) for m in masks] for r in ranks]
    np.testing.assert_allclose(swept, expected, atol=1e-4)


def test_all_pairs_agree_with_one_pair_at_a_time():
    training, x = noise(6)
    pairs = transform_all_pairs(fit_vtm(np.float32(training), rank=7), np.float32(x))
    for source, target in np.ndindex(VIEWS, VIEWS):
        expected = numpy_transform(training, x, [source], target, 7, True)
        np.testing.assert_allclose(pairs[:, source, target], expected, atol=1e-4)


@given(seeds)
def test_a_filled_hole_does_not_make_its_view_amplify_strangers(seed):
    """An unusual subject's filled view is a mix of the others, so `P_k` is nearly singular."""
    training, strangers = (np.float32(x) for x in noise(seed, dim=200))
    training[4] *= 3
    present = np.ones((SUBJECTS, VIEWS), bool)
    present[4, 0] = False
    moved = transform_view(fit_vtm(training, present, rank=10), strangers[:, 0], 0, 1)
    assert np.linalg.norm(moved) < np.linalg.norm(strangers[:, 1])
