import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from gaitjax.experiments import cli
from gaitjax.robust import fit_robust
from gaitjax.robust.open_set import acceptance_threshold, calibrate, fit_strangers, standard_scores
from gaitjax.robust.verdict import gather_evidence, weigh_evidence


@given(st.integers(0, 2**31 - 1))
def test_standard_scores_leave_out_the_best_and_ignore_scale(seed):
    errors = np.random.default_rng(seed).normal(size=9).astype(np.float32)
    expected = -stats.zmap(errors, np.sort(errors)[1:], ddof=1)
    scores = standard_scores(np.append(3 * errors + 1, np.array([np.inf])))
    np.testing.assert_allclose(scores, [*expected, -np.inf], atol=1e-4)


@pytest.mark.parametrize("people", [10, 50])
@pytest.mark.parametrize("noise", [stats.norm(), stats.t(5)], ids=["normal", "heavy"])
def test_the_threshold_holds_for_fresh_strangers(people, noise):
    errors = noise.rvs((20_400, people), random_state=0).astype(np.float32)
    law = fit_strangers(errors[:400], np.arange(400) % people)
    best = np.asarray(standard_scores(errors[400:])).max(axis=1)
    assert np.mean(best > acceptance_threshold(law, 0.05)) < 0.06
    assert np.mean(best > acceptance_threshold(law, 0.5)) > 0.05


def test_somebody_enrolled_twice_does_not_shut_everybody_out():
    errors = np.random.default_rng(0).normal(size=(20, 20)).astype(np.float32)
    twins = errors.copy()
    twins[0, 1] = twins[1, 0] = -1000
    usual, doubled = (fit_strangers(e, np.arange(20)) for e in (errors, twins))
    assert acceptance_threshold(doubled, 0.01) < 1.1 * acceptance_threshold(usual, 0.01)


def test_transformations_under_strict_promotion():
    galleries = jax.random.uniform(jax.random.key(0), (2, 9, 2, 2, 16, 16))

    def margin(gallery):
        model = fit_robust(gallery)
        scores, _ = weigh_evidence(gather_evidence(model, gallery[4, :, 0]), jnp.ones(2, bool))
        return scores - acceptance_threshold(calibrate(model, gallery), 0.01).max()

    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        margins = jax.jit(jax.vmap(margin))(galleries)
    assert np.argwhere(margins > 0).tolist() == [[0, 4], [1, 4]]


def run(workdir, *settings):
    cli.main(["run", "open_set", f"--workdir={workdir}", *(f"--config.{s}" for s in settings)])
    return json.loads((workdir / "results.json").read_text())["rows"]


def test_experiment_on_too_few_walkers_names_nobody(tmp_path):
    rows = run(tmp_path, "data.subjects=6", "cohort=true")
    assert len(rows) == 6
    assert {(row["enrolled"], row["named"], row["accepted"]) for row in rows} == {(2, 0, 0)}
    assert rows[0]["rank1"] > 90


def test_casia_b_with_strangers(real_data, tmp_path):
    rows = run(tmp_path, f"data.path={real_data / 'casia-b-gei.zip'}", "gallery_sizes=50")
    named = {row["fusion"]: row["named"] for row in rows if row["condition"] == "nm"}
    assert named["all"] >= 97
    assert named["single"] >= 90
    assert max(row["accepted"] for row in rows) <= 5
