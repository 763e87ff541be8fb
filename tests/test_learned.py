import dataclasses
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage
import scipy.special
import scipy.stats
from hypothesis import given, strategies as st

import gaitjax
from gaitjax.errors import InputError
from gaitjax.io.dataset import Preparation
from gaitjax.io.model import Origin
from gaitjax.learned import CrossViewSettings, Layout
from gaitjax.learned.batches import draw_batch
from gaitjax.learned.closed_form import fit_basis, fit_shared_space
from gaitjax.learned.descriptors import describe
from gaitjax.learned.fit import prepare_training
from gaitjax.learned.model import Maps, apply_maps
from gaitjax.learned.training import contrastive_loss, init, step, trained_model
from gaitjax.learned.warps import warp_person

DATA = Path(__file__).parent / "data"
LAYOUT = Layout(8, strips=2, descriptors=("fine", "centred"))
SETTINGS = CrossViewSettings(LAYOUT, 24, features=12, dim=6, units=8, steps=30)
TRAINING = 12
seeds = st.integers(0, 2**31 - 1)


@pytest.fixture(scope="module", autouse=True)
def strict():
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        yield


@pytest.fixture(scope="module")
def people():
    """[18, 3 views, 2 walks, 8, 8]. Each view shows three traits through its own patterns."""
    rng = np.random.default_rng(0)
    traits, patterns = rng.normal(size=(18, 3)), rng.normal(size=(3, 3, 8, 8))
    images = rng.uniform(0.2, 0.8, (3, 8, 8)) + 0.03 * np.einsum("st,vthw->svhw", traits, patterns)
    images = np.float32(images[:, :, None] + rng.normal(0, 0.002, (18, 3, 2, 8, 8)))
    images[0, 1] = images[1, 2, 0] = 0  # a missing view and a missing walk
    return images


@pytest.fixture(scope="module")
def data(people):
    return prepare_training(jax.random.key(0), people[:TRAINING], SETTINGS)


@pytest.fixture(scope="module")
def model(data):
    return trained_model(data, step(data, init(data), SETTINGS.steps))


def test_names_strangers_across_views_where_pixels_cannot(model, people):
    gallery, probes = people[TRAINING:, 0], people[TRAINING:, 1:]
    truth = np.arange(len(gallery))[:, None, None]
    errors = np.asarray(gaitjax.compare_templates(model, gallery, probes))
    direct = ((probes[..., None, :, :] - gallery.mean(axis=1)) ** 2).sum(axis=(-2, -1))
    assert (errors.argmin(-1) == truth).mean() >= 0.8
    assert (direct.argmin(-1) == truth).mean() <= 0.4


def test_training_repairs_a_start_whose_views_disagree(data):
    probes, gallery = (np.float32(data.features[:, :, :, walk]).swapaxes(1, 2) for walk in range(2))
    seen = data.present.all(axis=-1).T
    loss = jax.jit(lambda maps: contrastive_loss(maps, probes, gallery, seen, SETTINGS.sharpness))
    swapped = data.start.maps._replace(linear=data.start.maps.linear[:, ::-1])
    spoilt = data._replace(start=data.start._replace(maps=swapped))
    trained = trained_model(spoilt, step(spoilt, init(spoilt), SETTINGS.steps))
    assert float(loss(trained.maps)) < 0.7 * float(loss(swapped))


def test_training_is_seeded_and_does_not_depend_on_its_pauses(data, model, people):
    state = step(data, step(data, init(data), 7), 1000)
    assert int(state.step) == SETTINGS.steps
    np.testing.assert_array_equal(trained_model(data, state).maps.linear, model.maps.linear)
    for seed in (0, 1):
        again = gaitjax.fit_cross_view(jax.random.key(seed), people[:TRAINING], SETTINGS)
        assert np.array_equal(again.maps.linear, model.maps.linear) == (seed == 0)


def test_holes_reach_neither_the_features_nor_the_view_means(data):
    features, present = np.float32(data.features), np.asarray(data.present)
    assert present.shape == (24, 3, 2) and (~present).sum() == 6
    assert not features[:, ~present].any()
    np.testing.assert_allclose(features.sum(axis=(1, 3)), 0, atol=0.05)


def test_fitting_works_under_vmap(model, people):
    keys = jnp.stack([jax.random.key(1), jax.random.key(0)])
    models = jax.vmap(lambda key: gaitjax.fit_cross_view(key, people[:TRAINING], SETTINGS))(keys)
    second = jax.tree.map(lambda x: x[1], models)
    errors = [
        gaitjax.compare_templates(m, people[TRAINING:, 0], people[TRAINING:, 1:])
        for m in (model, second)
    ]
    np.testing.assert_allclose(*errors, atol=0.02)


def test_embedding_is_the_same_in_any_batch_and_zero_for_padding(model, people):
    whole = np.asarray(gaitjax.embed_templates(model, people))
    np.testing.assert_allclose(np.linalg.norm(whole, axis=-1), people.any((3, 4)), atol=1e-5)
    many = gaitjax.embed_templates(model, np.resize(people, (131, 8, 8)))  # two uneven pieces
    np.testing.assert_allclose(many, np.resize(whole, many.shape), atol=1e-4)
    one_by_one = jax.lax.map(jax.vmap(lambda x: gaitjax.embed_templates(model, x)), people[3])
    np.testing.assert_allclose(one_by_one, whole[3], atol=1e-4)
    assert gaitjax.embed_templates(model, people[:0]).shape == (0, *whole.shape[1:])


def test_estimated_views_are_the_true_ones_and_a_wrong_view_matters(model, people):
    views, estimated = np.arange(3)[None, :, None], gaitjax.embed_templates(model, people)
    np.testing.assert_allclose(gaitjax.embed_templates(model, people, views), estimated, atol=1e-5)
    wrong = gaitjax.embed_templates(model, people, (views + 1) % 3)
    assert np.abs(np.asarray(wrong - estimated)).max() > 0.3
    for outside in (-1, 3):
        unknown = gaitjax.embed_templates(model, people, views * 0 + outside)
        assert np.isnan(np.asarray(unknown)[2:]).all()


def test_templates_of_another_size_are_resized(model, people):
    large = people[5].repeat(3, axis=-2).repeat(2, axis=-1)
    small = jax.image.resize(large, people[5].shape, "linear")
    np.testing.assert_allclose(
        *(gaitjax.embed_templates(model, x) for x in (large, small)), 0, 1e-4
    )


@given(seeds)
def test_comparison_is_the_distance_to_the_mean_direction(seed):
    rng = np.random.default_rng(seed)
    gallery, y = rng.normal(size=(4, 3, 5)).astype("f"), rng.normal(size=(2, 5)).astype("f")
    gallery[0, 1:] = gallery[3] = 0
    centres = [g.mean(axis=0) / np.linalg.norm(g.mean(axis=0)) for g in gallery[:3]]
    expected = [[*(np.linalg.norm(probe - c) for c in centres), np.inf] for probe in y]
    np.testing.assert_allclose(gaitjax.compare_embeddings(gallery, y), expected, atol=1e-4)


@given(seeds)
def test_comparison_by_parts_is_a_geometric_mean(seed):
    def unit(x):
        return x / np.linalg.norm(x, axis=-1, keepdims=True)

    rng = np.random.default_rng(seed)
    gallery, y = (unit(rng.normal(size=s)).astype("f") for s in ((4, 2, 3, 5), (3, 5)))
    cosines = np.sum(unit(gallery.sum(axis=1)) * y, axis=-1)
    expected = np.sqrt(2 * (scipy.stats.gmean(1.1 - cosines, axis=1) - 0.1))
    found = gaitjax.compare_embeddings(gallery.reshape(4, 2, 15), unit(y.ravel()), parts=3)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_centring_takes_away_what_everybody_shares(data):
    biased = data.start.maps._replace(
        bias=data.start.maps.bias + 9, output=data.start.maps.output + 0.02
    )
    spoilt = data._replace(start=data.start._replace(maps=biased))
    origins = np.asarray(trained_model(spoilt, init(spoilt)).origins)
    z = np.float32(data.features).swapaxes(1, 2)[:, 0][:, None].reshape(4, 1, -1, 12)
    usual = np.mean(apply_maps(biased, np.repeat(z, 3, axis=1))[:, 0], axis=1)
    assert np.linalg.norm(usual, axis=-1).min() > 0.5
    np.testing.assert_allclose(origins[:, 0], SETTINGS.centring * usual, atol=0.01)


def test_a_walk_unlike_the_others_is_drawn_as_a_probe_and_not_as_the_gallery(people):
    walks = people[:TRAINING, :, [0, 1, 1]]
    walks[:, :, 2, 2:6] *= 0.5
    data = prepare_training(jax.random.key(0), walks, SETTINGS)
    probes, gallery = np.asarray(jax.jit(draw_batch)(data, jax.random.key(0)).rows[:, 0]) % 3 == 2
    assert probes.mean() > 0.5 and gallery.mean() < 0.1


def test_the_centred_descriptor_follows_the_body_sideways():
    body = np.pad(
        np.random.default_rng(0).random((1, 1, 32, 10), np.float32), [(0, 0)] * 3 + [(8, 14)]
    )
    layout = Layout(32, 4, ("centred", "evened"))
    still, moved = (jax.jit(describe)(layout, np.roll(body, n, axis=-1)) for n in (0, 5))
    centred, fixed = (float(abs(a - b).max()) for a, b in zip(still, moved, strict=True))
    assert centred < 0.01 and fixed > 0.1


@given(seeds)
def test_loss_is_the_mean_cross_entropy_over_parts_and_pairs_of_views(seed):
    rng = np.random.default_rng(seed)
    shapes = (2, 3, 5, 4), (2, 5, 6), (2, 3, 6), (2, 3, 6, 4), (2, 3, 4, 5), (2, 3, 4, 5)
    linear, hidden, bias, output, probes, gallery = (rng.normal(size=s).astype("f") for s in shapes)
    seen = rng.random((3, 4)) < 0.7
    seen[0, 0] = True

    def vector(z, p, v):
        e = z @ linear[p, v] + np.maximum(z @ hidden[p] + bias[p, v], 0) @ output[p, v]
        return e / np.linalg.norm(e, axis=-1, keepdims=True)

    terms = []
    for p, a, b, i in np.ndindex(2, 3, 3, 4):
        if seen[a, i] and seen[b, i]:
            logits = 8 * vector(gallery[p, b], p, b) @ vector(probes[p, a, i], p, a)
            terms.append(scipy.special.logsumexp(logits[seen[b]]) - logits[i])
    loss = jax.jit(contrastive_loss)(Maps(linear, hidden, bias, output), probes, gallery, seen, 8.0)
    np.testing.assert_allclose(loss, np.mean(terms), atol=1e-4)


@given(seeds)
def test_shared_space_solves_the_generalised_eigenproblem(seed):
    rng = np.random.default_rng(seed)
    z = np.einsum("it,vtf->ivf", rng.normal(size=(30, 2)) * [3, 1], rng.normal(size=(3, 2, 4)))
    z = z[:, :, None] + rng.normal(0, 0.5, (30, 3, 2, 4))
    z -= z.mean(axis=(0, 2), keepdims=True)
    means = z.mean(axis=2)
    within = (z - means[:, :, None]).swapaxes(0, 1).reshape(3, -1, 4)
    noise = [
        w.T @ w / 60 + 0.2 * m.T @ m / 30 + 0.1 * np.eye(4)
        for w, m in zip(within, means.swapaxes(0, 1), strict=True)
    ]
    stacked = means.reshape(30, -1)
    expected = scipy.linalg.eigh(stacked.T @ stacked, scipy.linalg.block_diag(*noise))[1][:, -2:]
    fit = jax.jit(fit_shared_space, static_argnames="dim")
    maps = fit(z.astype("f"), np.ones(z.shape[:3], bool), 2, 0.1)
    assert scipy.linalg.subspace_angles(np.reshape(maps, (12, 2)), expected).max() < 1e-2


def test_basis_spans_the_variation_within_views_and_skips_padding():
    rng = np.random.default_rng(0)
    view, axes = np.arange(60) % 3 - 1, rng.normal(size=(4, 20))
    x = rng.normal(size=(60, 4)) @ axes + 9 * rng.normal(size=(3, 20))[view]
    x[view < 0] = rng.normal(0, 50, (20, 20))
    basis = jax.jit(fit_basis, static_argnums=(3, 4))(jax.random.key(0), x.astype("f"), view, 2, 4)
    assert scipy.linalg.subspace_angles(np.asarray(basis), axes.T).max() < 1e-2
    variance = np.mean([(x[view == v] @ np.asarray(basis)).var(axis=0) for v in range(2)])
    assert variance == pytest.approx(1, abs=1e-3)


@given(seeds)
def test_a_warp_is_one_linear_interpolation_for_all_of_a_persons_images(seed):
    image = np.random.default_rng(seed).random((16, 16), np.float32)
    ramps = np.indices((16, 16), np.float32)  # which read out where each pixel comes from
    stack = np.stack([image, *ramps, np.ones_like(image)])
    warped, rows, columns, cover = np.asarray(jax.jit(warp_person)(jax.random.key(seed), stack))
    inside = cover > 1 - 1e-6
    expected = scipy.ndimage.map_coordinates(image, [rows, columns], order=1, mode="nearest")
    np.testing.assert_allclose(warped[inside], expected[inside], atol=1e-4)
    np.testing.assert_allclose(rows[[0, -1], 8], [0, 15], atol=1e-4)
    np.testing.assert_allclose(columns[:, 7] + columns[:, 8], 15, atol=1e-3)
    assert inside.mean() > 0.7 and np.abs(warped - image).max() > 0.01


@pytest.mark.parametrize("direction", [0, 2, 7])
def test_a_ramp_excites_only_its_own_direction(direction):
    down, across = np.indices((32, 32)) - 16
    angle = np.radians(30 * direction)
    ramp = np.float32(0.5 + 0.01 * (across * np.cos(angle) + down * np.sin(angle)))
    (fine,) = jax.jit(describe)(Layout(32, 32, ("fine",)), ramp[None, None])
    expected = np.sqrt(0.02 * (np.arange(16) == direction) + 1e-4)
    np.testing.assert_allclose(np.reshape(fine[0, 16], (16, 19))[:, 9], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Layout(size=64, strips=7), "equal strips"),
        (lambda: Layout(descriptors=("hog",)), "descriptors must be"),
        (lambda: CrossViewSettings(batch=1), "batch must be between"),
        (lambda: gaitjax.fit_cross_view(jax.random.key(0), np.ones((5, 8, 8))), "laid out as"),
        (lambda: gaitjax.fit_cross_view(jax.random.key(0), np.ones((1, 2, 2, 8, 8))), "at least 2"),
        (
            lambda: gaitjax.fit_cross_view(
                jax.random.key(0), np.ones((3, 2, 2, 8, 8)), CrossViewSettings(Layout(harmonics=3))
            ),
            "4, height, width",
        ),
    ],
)
def test_impossible_requests_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_saved_model_is_private_and_comes_back_whole(model, tmp_path):
    origin = Origin("three patterns", ("door", "hall", "gate"), Preparation(size=8))
    gaitjax.save_model(tmp_path / "model", model, origin)
    loaded, loaded_origin = gaitjax.load_model(tmp_path / "model")
    assert loaded_origin == origin and (tmp_path / "model").stat().st_mode & 0o077 == 0
    jax.tree.map(np.testing.assert_array_equal, loaded, model)


def test_a_version_1_model_of_synthetic_walkers_still_gives_its_answers():
    model, origin = gaitjax.load_model(DATA / "model-v1.npz")
    assert origin == Origin("synthetic walkers", (54, 90, 126))
    with np.load(DATA / "model-v1-answers.npz") as stored:
        both = (gaitjax.embed_templates(model, stored[key]) for key in ("gallery", "probes"))
        np.testing.assert_allclose(gaitjax.compare_embeddings(*both), stored["errors"], atol=1e-3)


def test_a_version_2_model_of_synthetic_walkers_still_gives_its_answers():
    model, _ = gaitjax.load_model(DATA / "model-v2.npz")
    with np.load(DATA / "model-v1-answers.npz") as stored:
        errors = gaitjax.compare_templates(model, stored["gallery"], stored["probes"])
    np.testing.assert_allclose(errors, np.load(DATA / "model-v2-errors.npy"), atol=1e-3)


def _with_metadata(arrays, **changes):
    return arrays | {
        "gaitjax_model": json.dumps(json.loads(str(arrays["gaitjax_model"])) | changes)
    }


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a: _with_metadata(a, version=3), "upgrade gaitjax"),
        (lambda a: _with_metadata(a, layout=dataclasses.asdict(Layout())), "damaged"),
        (lambda a: _with_metadata(a, version=2), "damaged"),
        (lambda a: a | {"gaitjax_model": "[]"}, "damaged"),
        (lambda a: a | {"linear": a["linear"][:, :, :3]}, "damaged"),
        (lambda a: a | {"linear": a["linear"] * np.nan}, "damaged"),
        (lambda a: a | {"estimator_centres": np.zeros((9, 2), "f")}, "damaged"),
        (lambda a: a | {"bias": np.array([{}], object)}, "Object arrays"),
        (lambda a: {k: v for k, v in a.items() if k != "hidden"}, "damaged"),
        (lambda a: {"templates": a["linear"]}, "not a cross-view model"),
    ],
)
def test_a_bad_model_file_gets_one_clear_line(spoil, message, tmp_path):
    with np.load(DATA / "model-v1.npz") as stored:
        np.savez(tmp_path / "model.npz", **spoil(dict(stored)))
    with pytest.raises(InputError, match=message) as caught:
        gaitjax.load_model(tmp_path / "model.npz")
    assert "\n" not in str(caught.value)


def test_a_missing_or_cut_model_file_is_named(tmp_path):
    with pytest.raises(InputError, match="no model file"):
        gaitjax.load_model(tmp_path / "model.npz")
    (tmp_path / "model.npz").write_bytes((DATA / "model-v1.npz").read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged"):
        gaitjax.load_model(tmp_path / "model.npz")
