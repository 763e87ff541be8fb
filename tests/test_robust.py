import itertools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import runs
from hypothesis import given, strategies as st
from scipy import ndimage, signal, stats

import gaitjax
from gaitjax.configs.robust_ablations import ABLATIONS
from gaitjax.experiments import cli
from gaitjax.experiments.benchmarks import shifts
from gaitjax.robust import (
    Variation,
    consensus_weights,
    fit_robust,
    fuse_robustly,
    match_views,
    part_weights,
    robust_errors,
)

seeds = st.integers(0, 2**31 - 1)


def people(seed, subjects=6, views=2, walks=3, shape=(16, 16)):
    """Random looks that vary a little from walk to walk: [subjects, views, walks, *shape]."""
    random = np.random.default_rng(seed)
    looks = random.random((1, views, 1, *shape)) + random.random((subjects, views, 1, *shape))
    return (0.4 * looks + 0.1 * random.random((subjects, views, walks, *shape))).astype(np.float32)


def edges_by_definition(image):
    """The documented descriptor of each row of a 16 x 16 image, by filters and loops."""
    place, depth = np.arange(16) - 7.5, np.arange(16)
    head, shins = (np.average(place, weights=rows.sum(0)) for rows in (image[:2], image[12:]))
    axis = head + (shins - head) * (depth - 0.5) / 13
    padded = np.pad(image, 1)
    across, down, level = (
        signal.correlate(padded[1:], stencil, "valid")
        for stencil in ([[-0.3, 0.3], [-0.3, 0.3]], [[-1, -1], [1, 1]], np.full((2, 2), 0.25))
    )
    angle, eighth = np.arctan2(down, across), np.pi / 4
    turns = [np.cos(angle - n * eighth) - np.cos(eighth) for n in range(8)]
    slopes = np.hypot(across, down) * turns / (1 - np.cos(eighth))
    bends = [ndimage.correlate1d(image, [1, -2, 1], n, mode="constant") for n in (1, 0)]
    pooled = []
    for kinds, bright in ((slopes, level), ([*bends, *np.negative(bends)], image)):
        columns = np.arange(bright.shape[1]) - (bright.shape[1] - 1) / 2
        for kind, share, side in itertools.product(kinds, (bright, 1 - bright), (-1, 0, 1)):
            window = stats.norm.pdf(columns, axis[:, None] + side * 0.19 * 16, 0.094 * 16)
            pooled.append(np.sum(np.maximum(kind, 0) * share * window, axis=1))
    return np.sqrt(np.transpose(pooled) + 1e-4)


def errors_by_definition(gallery, cohort, probe):
    """The documented objective in float64 loops, with an explicit inverse for the whitening."""

    def grid(image):
        weights = np.where((np.arange(16) >= 12) | np.isin(np.arange(16), [2, 3, 4]), 1, 0.02)
        halves = np.cumsum([0, *weights @ image])
        middle = np.interp(halves[-1] / 2, halves, np.arange(17))
        distances = np.arange(16)[:, None] + 0.5 - (middle + np.arange(16) - 7.5)
        return image @ np.maximum(1 - abs(distances), 0)

    def facing(images):
        """The signs that make images agree, by a singular vector."""
        asymmetry = np.array([(image - image[:, ::-1]).ravel() for image in images])
        along = np.linalg.svd(asymmetry / np.linalg.norm(asymmetry, axis=1)[:, None])[0][:, 0]
        return np.where(along * along.sum() < 0, -1, 1)

    def scatter(rows):
        matrix = sum(np.outer(row, row) for row in rows)
        return matrix / np.diag(matrix).mean()

    errors, misfits, shares = [], [], Variation()
    streaks = np.eye(144) + 0.995**4 * (np.eye(144, k=72) + np.eye(144, k=-72))
    for view in range(gallery.shape[1]):
        walks = [[grid(t) for t in person[view] if t.any()] for person in [*gallery, *cohort]]
        walks = [[t[:, ::way] for t, way in zip(p, facing(p), strict=True)] for p in walks]
        ways = facing([np.mean(person, axis=0) for person in walks])
        walks = [
            np.array([edges_by_definition(t[:, ::way]) for t in person])
            for person, way in zip(walks, ways, strict=True)
        ]
        centres, others = np.split(np.array([p.mean(axis=0) for p in walks]), [len(gallery)])
        within = np.concatenate([person - person.mean(axis=0) for person in walks])
        between = np.concatenate([x - x.mean(axis=0) for x in (centres, others)])
        scarcity = 384 / sum(map(len, walks[: len(gallery)]))
        ys = np.array([edges_by_definition(grid(probe)[:, ::way]) for way in (1, -1)])
        ys, lengths, usual, logs = ys - centres.mean(axis=0), [], [], []
        for part in range(15):
            y, deviations, offsets = (
                x[:, part : part + 2].reshape(len(x), -1) for x in (ys, within, between)
            )
            covariance = shares.walks * scatter(deviations) + shares.people * scatter(offsets)
            covariance += shares.noise * scarcity * (np.eye(144) + shares.streaks * streaks)
            metric = np.linalg.inv(covariance) * np.exp(np.linalg.slogdet(covariance)[1] / 144)
            enrolled = offsets[: len(gallery)]
            own, theirs = (np.sqrt(np.diag(x @ metric @ x.T)) for x in (y, enrolled))
            credit = 1 / np.maximum(theirs / stats.gmean(theirs), np.exp(-0.2))
            logs.append(credit * np.log(1 - y @ metric @ enrolled.T / np.outer(own, theirs) / 1.01))
            lengths.append(own)
            usual.append(stats.gmean(theirs))
        for length, log in zip(np.transpose(lengths), np.swapaxes(logs, 0, 1), strict=True):
            level = np.clip(2 * (np.sort(np.log(length / usual))[:5].mean() - 0.1), 0, 1)
            errors.append(np.average(log, axis=0, weights=(length / np.power(usual, level)) ** -2))
            misfits.append(np.log(length).mean())
    return np.min(errors + (misfits - np.min(misfits))[:, None], axis=0)


@pytest.mark.parametrize("seed", range(2))
def test_errors_follow_the_definition(seed):
    walks, cohort = people(seed, walks=4), people(seed + 9, subjects=3)
    gallery, probe = walks[:, :, :3], walks[2, 1, 3]
    gallery[1, 0, 2] = 0
    gallery[2, 1, 0], gallery[4] = gallery[2, 1, 0, :, ::-1].copy(), gallery[4, ..., ::-1].copy()
    probe = probe**0.3 if seed else probe  # far in every part, so that trust is levelled
    errors = robust_errors(fit_robust(gallery, cohort), probe)
    np.testing.assert_allclose(errors, errors_by_definition(gallery, cohort, probe), atol=2e-3)


@given(seeds)
def test_padding_and_order_change_nothing(seed):
    gallery, probes = people(seed), people(seed, walks=1)[:, 0, 0]
    order = np.random.default_rng(seed).permutation(6)
    padded = np.pad(gallery[order], [(0, 2), (1, 0), (1, 0), (0, 0), (0, 0)])
    errors = np.asarray(robust_errors(fit_robust(padded), probes))
    expected = robust_errors(fit_robust(gallery), probes)[:, order]
    np.testing.assert_allclose(errors[:, :6], expected, atol=2e-3)
    assert np.isposinf(errors[:, 6:]).all()


@given(seeds, st.integers(-3, 3))
def test_neither_direction_nor_position_changes_anything(seed, shift):
    walks = np.pad(people(seed, walks=4, shape=(16, 10)), [(0, 0)] * 4 + [(3, 3)])
    turned = np.random.default_rng(seed).random((6, 2, 4, 1, 1)) < 0.5
    moved = np.roll(np.where(turned, walks[..., ::-1], walks), shift, axis=-1)
    plain, other = (robust_errors(fit_robust(x[:, :, :3]), x[:, 1, 3]) for x in (walks, moved))
    np.testing.assert_allclose(other, plain, atol=2e-3)


@given(seeds, st.integers(0, 10))
def test_a_covered_band_is_discounted(seed, top):
    walks = people(seed, walks=4)
    model, probe = fit_robust(walks[:, :, :3]), walks[4, 1, 3]
    probe[top : top + 6] = 1
    assert robust_errors(model, probe).argmin() == 4
    assert match_views(model, probe)[1].argmin() == 1
    assert part_weights(model, probe, 1, 4)[top : top + 5].sum() < 0.2  # a third, if even


@pytest.mark.parametrize(
    ("subjects", "walks", "shape"), [(2, 1, (16, 16)), (3, 2, (5, 3)), (4, 1, (100, 70))]
)
def test_tiny_galleries_of_any_image_size(subjects, walks, shape):
    templates = people(0, subjects, 1, walks + 1, shape)
    errors = robust_errors(fit_robust(templates[:, :, 1:]), templates[:, 0, 0])
    assert errors.argmin(axis=1).tolist() == list(range(subjects))


def test_empty_margins_and_repeated_templates_do_no_harm():
    walks = people(0, walks=2)
    walks[..., :5, :] = 0
    errors = robust_errors(fit_robust(walks[:, :, [0, 0, 0]]), walks[:, 0, 1])
    model = fit_robust(walks[:, :, :1], variation=Variation(noise=Variation().noise / 3))
    once = robust_errors(model, walks[:, 0, 1])
    np.testing.assert_allclose(errors, once, atol=2e-3)
    assert np.diag(errors).max() < -0.5


def test_transformations_under_strict_promotion():
    galleries = jnp.stack([people(0), people(1)])

    def fused(gallery):
        return fuse_robustly(robust_errors(fit_robust(gallery, gallery[:2]), gallery[3, :, 0]))

    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        looped, batched = jax.lax.map(fused, galleries), jax.jit(jax.vmap(fused))(galleries)
        model = fit_robust(galleries[0])
        slope = jax.grad(lambda probe: robust_errors(model, probe)[0])(galleries[0, 1, 0, 0])
        assert part_weights(model, galleries[0, 1, 0, 0], 0, 1).sum() == pytest.approx(1)
    np.testing.assert_allclose(looped, batched, atol=1e-3)
    assert looped.argmin(axis=1).tolist() == [3, 3]
    assert np.isfinite(slope).all() and slope.any()


def test_wrong_shapes_are_named():
    with pytest.raises(ValueError, match="needs a gallery"):
        fit_robust(people(0)[0])
    with pytest.raises(ValueError, match="cohort must be"):
        fit_robust(people(0), people(0, views=3))


@given(seeds)
def test_fusion_is_a_weighted_geometric_mean_that_skips_missing_cameras(seed):
    errors = np.random.default_rng(seed).normal(size=(4, 7)).astype(np.float32)
    errors[2], errors[:, 6] = np.nan, np.inf
    excess = errors[[0, 1, 3], :6] - errors[[0, 1, 3]].min(axis=1, keepdims=True)
    regrets = excess / excess.mean(axis=1, keepdims=True)
    expected = stats.gmean(0.3 + regrets, axis=0, weights=[[1], [2], [1]]) - 0.3
    fused = fuse_robustly(errors, np.array([1.0, 2, 0, 1]))
    np.testing.assert_allclose(fused, [*expected, np.inf], atol=1e-5)


@given(seeds)
def test_three_sure_cameras_do_not_outvote_eight(seed):
    errors = np.random.default_rng(seed).normal(size=(11, 20)).astype(np.float32)
    errors[:8, 0], errors[8:, 1] = -4, -100
    assert errors.sum(axis=0).argmin() == 1
    assert fuse_robustly(errors).argmin() == 0
    assert consensus_weights(errors)[8:].sum() < 0.1


def run(name, workdir, *settings):
    cli.main(["run", name, f"--workdir={workdir}", *(f"--config.{s}" for s in settings)])
    return json.loads((workdir / "results.json").read_text())


def test_experiment_on_walkers(tmp_path):
    results = run("robust", tmp_path, "data.subjects=6", "methods=nn")
    rank1 = {
        (r["method"], r["cohort"], r["fusion"], r["condition"]): r["rank1"] for r in results["rows"]
    }
    assert len(rank1) == len(results["rows"]) == 18
    assert rank1["robust", True, "all", "nm"] == 100
    assert rank1["robust", True, "single", "cl"] > rank1["nn", False, "single", "cl"]
    assert {r["corruption"] for r in results["corrupted"]} == {"none", "occlusion", "impostor"}


def test_every_ablation_changes_the_errors():
    small = gaitjax.synthetic_dataset(9, views=(0, 54, 90, 144), size=8)
    results = runs.run("robust_ablations", small)
    assert len(results.rows) == 12
    scores, summary = results.scores, results.records["summary"]
    for name in set(ABLATIONS) - {"nothing"}:
        for cohort in ("", " with cohort"):
            ablated, whole = (f"without {part}{cohort}" for part in (name, "nothing"))
            if name == "camera weights":
                assert (scores[f"{ablated}_fused_ranks"] != scores[f"{whole}_fused_ranks"]).any()
            else:
                assert abs(scores[ablated] - scores[whole]).max() > 0.01, ablated
    assert mean_rank1(summary, "nothing") > mean_rank1(summary, "scatter of walks") + 2


def mean_rank1(summary, without):
    return np.mean(
        [r["rank1"] for r in summary if (r["without"], r["fusion"]) == (without, "single")]
    )


def test_the_main_ingredients_earn_accuracy_on_casia_b(real_data):
    data = gaitjax.load_dataset(real_data / "casia-b-gei.zip")
    coats = (data.condition == "cl") | (data.condition == "nm") & (data.sequence < "nm-05")
    data = data.take(
        coats & (data.subject > "024") & (data.subject < "075") & (data.view % 36 == 0)
    )
    summary = runs.run("robust_ablations", data).records["summary"]
    for name, points in {"parts": 20, "view misfit": 3, "trust in parts": 3}.items():
        assert mean_rank1(summary, "nothing") > mean_rank1(summary, name) + points, name


def test_casia_b_with_coats(real_data, tmp_path):
    results = run("robust", tmp_path, f"data.path={real_data / 'casia-b-gei.zip'}", "methods=")
    coats = {
        (r["cohort"], r["fusion"]): r["rank1"] for r in results["rows"] if r["condition"] == "cl"
    }
    assert coats[True, "all"] >= 96
    assert coats[False, "all"] >= 96
    assert coats[True, "single"] >= coats[False, "single"] >= 91


@pytest.mark.parametrize(("shift", "least"), [("moved 36°", 47), ("noisy probes", 97)])
def test_casia_b_recorded_otherwise(real_data, shift, least):
    data = gaitjax.load_dataset(real_data / "casia-b-gei.zip")
    cases = shifts.cases(data.take(data.subject > "074"), shifts.SHIFTS[shift], range(18, 180, 36))
    assert np.mean([shifts.rank1(gaitjax.methods.robust(), *case) for case in cases]) >= least


def test_casia_a_enrolled_in_one_direction_and_probed_in_the_other(real_data, tmp_path):
    data = f"data.path={real_data / 'casia-a-silhouettes.tar.gz'}"
    rows = run("robust", tmp_path, data, "methods=", "split.gallery_sequences=nm-01,nm-03")["rows"]
    assert [row["rank1"] >= 75 for row in rows] == [True, True]
