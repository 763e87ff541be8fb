import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gait_files import walk
from hypothesis import given, strategies as st
from scipy import ndimage

from gaitjax.silhouettes import align, estimate_period, frequency_feature, gait_energy_image
from gaitjax.silhouettes.locate import locate, pack
from gaitjax.walkers import render_walk, sample_outfit, sample_walker

find = jax.jit(lambda mask: locate(pack(mask)))


def scene(frame=5, top=30, left=60):
    mask = np.zeros((120, 200), bool)
    mask[top : top + 60, left : left + 80] = walk()[frame]
    return mask


@given(st.integers(0, 29), st.integers(0, 60), st.integers(0, 120))
def test_the_figure_matches_a_direct_measurement(frame, top, left):
    mask = scene(frame, top, left)
    y, x = np.nonzero(mask)
    figure = find(mask)
    assert tuple(map(int, figure[:4])) == (y.min(), y.max() + 1, x.min(), x.max() + 1)
    upper = y < (y.min() + y.max() + 2) // 2
    assert figure.upper_centroid == pytest.approx(x[upper].mean() + 0.5, abs=1e-3)
    assert np.clip(figure.median - x, 0, 1).mean() == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize("alignment", ["opengait", "height", "stretch"])
def test_alignment_matches_scipy(alignment):
    mask = scene()
    top, bottom, left, right, median, centroid = map(float, find(mask))
    at, step = np.arange(32) + 0.5, (bottom - top) / 32
    columns = {
        "opengait": median + (at - 16.5) * step,
        "height": centroid + (at - 16) * step,
        "stretch": np.clip(left + at * (right - left) / 32, left + 0.5, right - 0.5),
    }[alignment]
    grid = np.meshgrid(top + at * step - 0.5, columns - 0.5, indexing="ij")
    expected = ndimage.map_coordinates(mask.astype(float), grid, order=1)
    np.testing.assert_allclose(align(mask[None], 32, alignment)[0], expected, atol=1e-4)


@given(st.integers(0, 108), st.integers(0, 188), st.integers(1, 12), st.integers(0, 99))
def test_specks_and_a_blob_away_from_the_walker_change_nothing(top, left, side, seed):
    clean, dirt = scene(), np.zeros((120, 200), bool)
    dirt[top : top + side, left : left + side] = True
    dirt[::2, ::2] |= np.random.default_rng(seed).random((60, 100)) < 0.02
    y, x = np.nonzero(clean)
    dirt[y.min() - 9 : y.max() + 10, x.min() - 9 : x.max() + 10] = False
    aligned = align(np.stack([clean, clean | dirt]))
    np.testing.assert_array_equal(aligned[0], aligned[1])


def test_a_detached_head_is_still_part_of_the_walker():
    whole = scene()
    broken = whole.copy()
    broken[44:47] = False
    assert tuple(map(int, find(broken)[:4])) == tuple(map(int, find(whole)[:4]))


def test_position_and_value_range_do_not_matter_and_specks_alone_are_blank():
    speck = np.zeros((120, 200), bool)
    speck[5:8, 5:8] = True
    masks = np.stack([scene(), scene(top=0, left=3), speck])
    aligned = align(masks)
    np.testing.assert_allclose(aligned[0], aligned[1], atol=1e-4)
    assert not aligned[2].any()
    np.testing.assert_array_equal(align(masks * np.uint8(255)), aligned)


@given(st.integers(12, 30), st.integers(1, 3), st.integers(0, 11))
def test_templates_match_numpy_over_the_middle_cycles(period, cycles, extra):
    frames = np.random.default_rng(extra).random((period * cycles + extra, 4, 5), np.float32)
    whole = frames[extra // 2 :][: period * cycles]
    amplitudes = abs(np.fft.fft(whole.reshape(cycles, period, 4, 5), axis=1).mean(0)) / period
    np.testing.assert_allclose(gait_energy_image(frames, period), whole.mean(0), atol=1e-5)
    np.testing.assert_allclose(frequency_feature(frames, period), amplitudes[1:4], atol=1e-4)
    np.testing.assert_allclose(gait_energy_image(frames), frames.mean(0), atol=1e-5)
    np.testing.assert_allclose(gait_energy_image(frames, 200), frames.mean(0), atol=1e-5)


def test_blank_frames_neither_dim_a_template_nor_pass_for_motion():
    frames = np.ones((50, 4, 5), np.float32)
    frames[[0, 7, 8, 49]] = 0
    np.testing.assert_allclose(gait_energy_image(frames, 21.5), 1, atol=1e-5)
    np.testing.assert_allclose(frequency_feature(frames, 21.5), 0, atol=1e-5)


@given(st.floats(14, 64), st.floats(0, 1))
def test_the_period_is_found_at_any_frame_rate(period, phase):
    found = estimate_period(walk(frames=128, period=period, phase=phase))
    assert found == pytest.approx(period, rel=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_the_period_of_synthetic_walkers_from_every_side(seed):
    key = jax.random.key(seed)
    walker, outfit = sample_walker(key), sample_outfit(key, seed == 1, seed == 2)
    for view in range(0, 181, 18):
        frames = jax.jit(render_walk)(key, walker, outfit, float(view), jnp.arange(80.0))
        assert estimate_period(frames) == pytest.approx(float(walker.period), abs=1)


def test_lost_frames_keep_their_place_in_time():
    masks = walk(frames=90)
    masks[::5] = False
    assert estimate_period(masks) == pytest.approx(24, abs=0.5)


def test_no_period_is_nan():
    masks = walk(frames=90)
    standing, shuffled = masks[[5] * 90], np.random.default_rng(0).permutation(masks)
    for clip in (standing, shuffled, masks[:18], masks[:1], masks[:0], masks & False):
        assert np.isnan(estimate_period(clip))


def template(masks):
    aligned, period = align(masks), estimate_period(masks)
    return period, gait_energy_image(aligned, period), frequency_feature(aligned, period)


def test_new_lengths_compile_nothing(caplog):
    template(walk(frames=65))
    with jax.log_compiles():
        for length in (66, 97, 128):
            template(walk(frames=length))
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
        assert "Compiling" in caplog.text


def test_jit_and_vmap_under_strict_promotion():
    clips = np.stack([walk(frames=70, period=period) for period in (20, 28)])
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        batched = jax.jit(jax.vmap(template))(clips)
    for together, alone in zip(batched, template(clips[1]), strict=True):
        np.testing.assert_allclose(together[1], alone, atol=1e-4)


def test_float64_frames_give_float64_templates():
    masks = walk(frames=70)
    with jax.enable_x64(), jax.numpy_dtype_promotion("strict"):
        shapes = jax.eval_shape(template, masks.astype(np.float64))
        assert {shape.dtype for shape in shapes} == {np.dtype("float64")}
        assert {shape.dtype for shape in jax.eval_shape(template, masks)} == {np.dtype("float32")}
