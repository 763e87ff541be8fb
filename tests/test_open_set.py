import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import ndimage

import gaitjax
from gaitjax.experiments import cli
from gaitjax.experiments.benchmarks.wrong_names import gallery_of
from gaitjax.gallery.records import Records
from gaitjax.gallery.store import Stored
from gaitjax.io.framing import reframe
from gaitjax.robust import fit_robust
from gaitjax.robust.closeness import fit_usual_distances, measure_closeness
from gaitjax.robust.matching import gather_evidence
from gaitjax.robust.open_set import (
    acceptance_threshold,
    calibrate,
    fit_impostor_law,
    standard_scores,
)
from gaitjax.robust.scoring import fuse_evidence, score_fused

WALKS = ["nm-01", "nm-02", "nm-03", "nm-04"]


@given(st.integers(0, 2**31 - 1))
def test_standard_scores_leave_out_the_best_and_lean_on_the_usual_deviation(seed):
    errors = np.random.default_rng(seed).normal(size=9).astype(np.float32)
    rivals = np.sort(errors)[1:]
    variance = np.average([rivals.var(ddof=1), 0.226**2], weights=[7, 26.6])
    scores = standard_scores(np.append(errors + 1, np.array([np.inf])))
    expected = (rivals.mean() - errors) / np.sqrt(variance)
    np.testing.assert_allclose(scores, [*expected, -np.inf], atol=1e-4)


@pytest.mark.parametrize("rate", [0.002, 0.02, 0.3])
def test_a_gallery_of_lookalikes_raises_its_own_threshold(rate):
    scores = np.random.default_rng(0).normal(1.5, 0.2, 50_500) ** 2
    threshold = acceptance_threshold(fit_impostor_law(scores[:500], 50, 4), rate)
    assert rate / 3 < np.mean(scores[500:] > threshold) < 1.2 * rate


def test_somebody_enrolled_twice_does_not_shut_everybody_out():
    scores = np.random.default_rng(0).normal(1, 0.2, 20) ** 2
    usual, doubled = (fit_impostor_law(s, 20, 1) for s in (scores, np.append(scores, [50, 50])))
    assert acceptance_threshold(doubled, 0.01) == acceptance_threshold(usual, 0.01)


def test_transformations_under_strict_promotion():
    galleries = jax.random.uniform(jax.random.key(0), (2, 9, 2, 1, 16, 16))

    def margin(gallery):
        model, probes, both = fit_robust(gallery), gallery[4, :, 0], jnp.ones(2, bool)
        scales, evidence = fit_usual_distances(model, gallery), gather_evidence(model, probes)
        closeness = measure_closeness(model, scales, probes, evidence.view, jnp.full(2, 4))
        scores = score_fused(fuse_evidence(evidence, both), closeness, both)
        return scores - acceptance_threshold(calibrate(model, scales, gallery), 0.01).max()

    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        margins = jax.jit(jax.vmap(margin))(galleries)
    assert np.argwhere(margins > 0).tolist() == [[0, 4], [1, 4]]


@pytest.fixture(scope="module")
def walkers():
    return gaitjax.synthetic_dataset(72, seed=1, views=(0, 72, 90), sequences=WALKS)


@pytest.fixture(scope="module")
def casia_b(real_data):
    data = gaitjax.load_dataset(real_data / "casia-b-gei.zip")
    return data.take(np.isin(data.sequence, WALKS) & (data.subject <= "074"))


def strangers_named(usual, odd, size, rates, galleries):
    """The share at each rate, where the strangers and one enrolled person come from `odd`."""
    random, shares = np.random.default_rng(0), []
    for _ in range(galleries):
        people = random.permutation(np.unique(odd.subject))[:size]
        parts = usual.take(np.isin(usual.subject, people[1:])), odd.take(odd.subject == people[0])
        columns = ([getattr(part, key) for part in parts] for key in ("templates", "subject"))
        gallery = gallery_of(*map(np.concatenate, columns))
        probes = odd.templates[~np.isin(odd.subject, people), None][:256]  # one piece of work
        answers = [gallery.identify_walks(probes, false_accept=rate) for rate in rates]
        shares.append([np.mean([a.identity is not None for a in some]) for some in answers])
    return np.mean(shares, axis=0)


@pytest.mark.parametrize("size", [10, 30])
@pytest.mark.parametrize("source", ["walkers", "casia_b"])
def test_the_false_accept_rate_is_met_within_a_factor_of_three(request, source, size):
    data, rates = request.getfixturevalue(source), np.array([0.01, 0.05, 0.3])
    views = [data.take(data.view == view) for view in (0, 72, 90)]
    shares = np.mean([strangers_named(seen, seen, size, rates, 5) for seen in views], axis=0)
    assert (rates / 3 < shares).all() and (shares < 3 * rates).all(), shares


@pytest.mark.parametrize("size", [2, 3, 10, 30])
@pytest.mark.parametrize("kind", ["mirrored", "front", "18 degrees off", "no shins"])
@pytest.mark.parametrize("source", ["walkers", "casia_b"])
def test_one_person_unlike_the_rest_does_not_draw_strangers(request, source, kind, size):
    data = request.getfixturevalue(source)
    side = data.take(data.view == 90)
    odd = data.take(data.view == {"front": 0, "18 degrees off": 72}.get(kind, 90))
    change = {"mirrored": np.fliplr, "no shins": lambda gei: reframe(gei[:52], 64)}.get(kind)
    if change:
        odd = dataclasses.replace(odd, templates=np.array(list(map(change, odd.templates))))
    assert strangers_named(side, odd, size, [0.01], 12) <= 0.02


def test_the_cleanest_masks_in_a_rough_gallery_do_not_draw_clean_strangers(casia_b):
    random, front = np.random.default_rng(0), casia_b.take(casia_b.view == 0)
    people, shares = np.unique(front.subject, return_inverse=True)[1], []
    for first in range(0, 70, 10):
        enrolled = (people >= first) & (people < first + 10)
        blots = 8.7 * ndimage.gaussian_filter(random.normal(size=(114, 64, 64)), (0, 3, 2))
        blots = 0.7 * (blots[people[enrolled]] + blots[74 : 74 + enrolled.sum()])
        strength = 0.06 + 0.5 * random.random((74, 1, 1))[people[enrolled]] ** 2
        holed = front.templates[enrolled] * np.clip(1 - strength * blots, 0, 1)
        answers = gallery_of(holed, front.subject[enrolled]).identify_walks(
            front.templates[~enrolled, None]
        )
        shares.append(np.mean([answer.identity is not None for answer in answers]))
    assert np.mean(shares) < 0.01


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("cohort", [0, 24])
def test_a_small_group_from_one_camera(real_data, size, cohort):
    data = gaitjax.load_dataset(real_data / "casia-b-gei.zip")
    number, named, strangers = data.subject.astype(int), [], []
    for first, view in zip(range(25, 65, 4), range(0, 180, 18), strict=True):
        seen, group = data.view == view, (number >= first) & (number < first + size)
        records = Records.of(data.take(seen & group & np.isin(data.sequence, WALKS)))
        if cohort:
            records = records.merge(Records.of(data.take(seen & (number <= cohort)), cohort=True))
        probed = seen & np.isin(data.sequence, ["nm-05", "nm-06"]) & (number > 24) & (number < 75)
        answers = gaitjax.Gallery(Stored(records, {})).identify_walks(data.templates[probed, None])
        given = np.array([answer.identity or "" for answer in answers])
        named.append(np.mean((given == data.subject[probed])[group[probed]]))
        strangers.append(np.mean(given[~group[probed]] != ""))
    assert np.mean(named) >= (0.85 if size == 4 else 0.7) and np.mean(strangers) <= 0.02


def run(workdir, *settings):
    cli.main(["run", "open_set", f"--workdir={workdir}", *(f"--config.{s}" for s in settings)])
    return json.loads((workdir / "results.json").read_text())["rows"]


def test_experiment_on_few_walkers(tmp_path):
    rows = run(tmp_path, "data.subjects=12", "cohort=true")
    assert len(rows) == 6 and {row["enrolled"] for row in rows} == {4}
    (fused,) = (row for row in rows if (row["fusion"], row["condition"]) == ("all", "nm"))
    assert fused["rank1"] > 90 and fused["named"] > 30 and fused["accepted"] < 10
    assert (tmp_path / "scores.npz").stat().st_mode & 0o777 == 0o600
    with pytest.raises(SystemExit, match="needs 3 test subjects"):
        run(tmp_path, "data.subjects=3")


def test_casia_b_with_strangers(real_data, tmp_path):
    rows = run(tmp_path, f"data.path={real_data / 'casia-b-gei.zip'}", "gallery_sizes=50")
    named = {(row["fusion"], row["condition"]): row["named"] for row in rows}
    assert named["all", "nm"] >= 98 and named["single", "nm"] >= 97
    assert named["single", "bg"] >= 87 and named["single", "cl"] >= 69
    assert max(row["accepted"] for row in rows) <= 2
