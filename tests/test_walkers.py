import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.neighbors import KNeighborsClassifier

from gaitjax.errors import InputError
from gaitjax.io.synthetic import SEQUENCES, synthetic_dataset
from gaitjax.walkers import render_walk, sample_outfit, sample_walker, vary_walker
from gaitjax.walkers.pose import pose

seeds = st.integers(0, 2**31 - 1)
angles = st.integers(0, 359)
PHASES = np.arange(8, dtype=np.float32) / 8


@jax.jit
def film(seed, view, phases=PHASES, bag=False, coat=False, noise=0.0):
    person, clothes, errors = jax.random.split(jax.random.key(seed), 3)
    walker, outfit = sample_walker(person), sample_outfit(clothes, bag, coat)
    return render_walk(errors, walker, outfit, view, phases * walker.period, noise)


def frames(seed, view, phases=PHASES, bag=False, coat=False, noise=0.0):
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        return np.asarray(film(seed, float(view), phases, bag, coat, noise))


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@given(seeds, angles)
def test_frames_repeat_after_one_period_and_not_a_quarter(seed, view):
    first = frames(seed, view)
    assert overlap(first, frames(seed, view, PHASES + 1)) > 0.999
    assert overlap(first, frames(seed, view, PHASES + 0.25)) < 0.95


@given(seeds, angles)
def test_the_whole_walker_is_in_the_picture(seed, view):
    seen = frames(seed, view, bag=True, coat=True).any(0)
    assert seen.any(1).sum() > 0.65 * len(seen)
    assert not seen[[0, -1]].any() and not seen[:, [0, -1]].any()


@given(seeds, angles)
def test_bags_and_coats_only_add_to_the_outline(seed, view):
    plain, with_bag = frames(seed, view), frames(seed, view, bag=True)
    assert not (plain & ~with_bag).any()
    assert frames(seed, view, coat=True).sum() > 1.04 * plain.sum()


@given(seeds)
def test_a_bag_shows_from_the_front_or_the_side(seed):
    assert max(frames(seed, v, bag=True).sum() / frames(seed, v).sum() for v in (0, 90)) > 1.02


@given(seeds)
def test_opposite_side_views_are_mirror_images_but_for_perspective(seed):
    left, right = frames(seed, 90), frames(seed, 270)
    assert overlap(left, right[..., ::-1]) > 0.85 > overlap(left, right)


@given(seeds, angles)
def test_noise_frays_the_outline_and_leaves_the_person(seed, view):
    assert 0.8 < overlap(frames(seed, view), frames(seed, view, noise=1.0)) < 0.99


def test_bones_keep_their_length_and_the_lower_foot_is_on_the_floor():
    key = jax.random.key(3)
    walker = vary_walker(key, sample_walker(key))
    parts = jax.jit(jax.vmap(pose, (None, None, 0)))(walker, sample_outfit(key), jnp.array(PHASES))
    ends, radii = np.asarray(parts.ends), np.asarray(parts.radii)
    legs = np.linalg.norm(ends[:, :8, 1] - ends[:, :8, 0], axis=-1)
    np.testing.assert_allclose(np.ptp(legs, axis=0), 0, atol=1e-6)
    np.testing.assert_allclose((ends[..., 2] - radii).min((1, 2)), 0, atol=1e-6)
    np.testing.assert_allclose((ends[..., 2] + radii).max(), walker.stature, atol=0.05)


def test_a_smaller_set_is_part_of_a_larger_one_and_seeds_differ():
    large, small = synthetic_dataset(3, views=(0, 54, 90)), synthetic_dataset(2, views=(90,))
    part = large.take((large.view == 90) & (large.subject != "003"))
    assert part.fingerprint() == small.fingerprint()
    assert synthetic_dataset(2, seed=1, views=(90,)).fingerprint() != small.fingerprint()
    assert small.templates.min() == 0 and small.templates.max() <= 1


def test_nearest_neighbour_finds_normal_walks_easy_and_coats_hard():
    data = synthetic_dataset(24, views=(0, 54, 90))
    pixels, enrolled = data.templates.reshape(len(data), -1), np.isin(data.sequence, SEQUENCES[:4])
    nearest = KNeighborsClassifier(1).fit(pixels[enrolled], data.subject[enrolled])
    right = nearest.predict(pixels) == data.subject
    normal, coat = (right[~enrolled & (data.condition == c)].mean() for c in ("nm", "cl"))
    assert normal >= 0.8 and 0.1 < coat <= normal - 0.1


@pytest.mark.parametrize("settings", [{"subjects": 1}, {"views": ()}, {"views": (0, 0)}])
def test_impossible_sets_are_refused(settings):
    with pytest.raises(InputError, match="synthetic walkers need"):
        synthetic_dataset(**settings)


def test_from_the_side_the_second_harmonic_dominates():
    """Two steps make a cycle, and in profile they look nearly alike."""
    data = synthetic_dataset(2, views=(90,), frequency=True)
    assert (data.frequency.sum((2, 3)).argmax(1) == 1).all()
    np.testing.assert_allclose(
        data.templates, synthetic_dataset(2, views=(90,)).templates, atol=1e-5
    )
