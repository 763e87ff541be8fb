import dataclasses
import json

import numpy as np
import pytest
from runs import pick, run

import gaitjax
from gaitjax.errors import InputError
from gaitjax.experiments import cli
from gaitjax.experiments.benchmarks import views as benchmark
from gaitjax.io.dataset import Dataset, UsualSplit
from gaitjax.io.load import load_dataset
from gaitjax.io.prepared import save_dataset

VIEWS = [0, 30, 60, 90]
SEQUENCES = ["nm-01", "nm-02", "nm-03", "bg-01"]


@pytest.fixture(scope="module")
def data():
    """Each view shows a person through its own matrix, so only a transformation links them."""
    rng = np.random.default_rng(0)
    subject, walk, view = np.indices((16, len(SEQUENCES), len(VIEWS))).reshape(3, -1)
    people, cameras = rng.normal(size=(16, 4)), rng.normal(size=(len(VIEWS), 36, 5))
    pixels = np.einsum("npr,nr->np", cameras[view], np.insert(people, 0, 6, axis=1)[subject])
    pixels += 0.02 * rng.normal(size=pixels.shape)
    templates = np.float32((pixels - pixels.min()) / np.ptp(pixels)).reshape(-1, 6, 6)
    sequence = np.array(SEQUENCES)[walk]
    whole = Dataset(
        templates,
        np.char.zfill(np.char.mod("%d", subject + 1), 3),
        sequence,
        sequence.astype("U2"),
        np.array(VIEWS)[view],
        "linear people",
        UsualSplit("nm-01..nm-02", "001..010", "011..016"),
    )
    # Training subject 002 lacks view 0, and test subject 016 has no gallery walk at 60.
    holes = (subject == 1) & (view == 0) | (subject == 15) & (view == 2) & (walk < 2)
    return whole.take(~holes)


def test_view_transform_from_a_file_to_its_results(data, tmp_path, capsys):
    save_dataset(data, tmp_path / "data.npz")
    flags = f"--config.data.path={tmp_path / 'data.npz'}", f"--workdir={tmp_path}"
    cli.main(["run", "view_transform", "--config.vtm_rank=4", *flags])
    results = json.loads((tmp_path / "results.json").read_text())
    assert capsys.readouterr().out.count("fg_svd is left out") == 1
    assert len(results["rows"]) == 5 * 2 * 16
    for i in VIEWS:
        for j in VIEWS:
            row = pick(
                results["rows"], method="gei_tsvd", condition="nm", probe_view=i, gallery_view=j
            )
            assert (row["rank1"], row["probes"]) == (pytest.approx(100 - 100 / 6 * (j == 60)), 6)
    summary = pick(results["summary"], method="gei_tsvd", condition="nm")
    assert summary["rank1"] == pytest.approx(100 - 100 / 6 * 3 / 12)
    assert summary["adjacent"] == pytest.approx(100 - 100 / 6 * 2 / 6)
    assert pick(results["summary"], method="direct", condition="nm")["rank1"] < 50
    assert pick(results["view_estimate"], condition="nm")["exact"] == 100
    untold = pick(results["summary"], method="gei_lda_tsvd_estimated_view", condition="nm")
    assert (
        untold["rank1"] == pick(results["summary"], method="gei_lda_tsvd", condition="nm")["rank1"]
    )
    latex = (tmp_path / "tables.tex").read_text()
    assert "condition & method & 0 & 30 & 60 & 90 & mean" in latex
    assert r"nm & gei\_tsvd & 94.4 & 94.4 & 100.0 & 94.4 & 95.8 \\" in latex
    assert (tmp_path / "by_probe_view.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("distance", ["euclidean", "l1"])
@pytest.mark.parametrize("direction", ["gallery_to_probe", "probe_to_gallery"])
@pytest.mark.parametrize("lda", ["none", "per_view"])
def test_one_gallery_view_at_a_time_gives_the_ranks_of_all_pairs_at_once(
    data, lda, direction, distance
):
    noise = np.random.default_rng(0).normal(0, 0.03, data.templates.shape)
    data = dataclasses.replace(data, templates=np.float32(data.templates + noise))
    method = gaitjax.methods.gei_lda_tsvd(lda=lda, direction=direction, distance=distance)
    results, split = (
        gaitjax.evaluate({"vtm": method}, data, "cross_view"),
        gaitjax.split_dataset(data),
    )
    model = results.models["vtm"]
    features = (
        method.embed(model, x) * x.present[..., None] for x in (split.gallery, split.probes)
    )
    errors = gaitjax.cross_view_errors(*features, model.vtm, direction=direction, distance=distance)
    expected = gaitjax.ranks(errors, split.truth[:, None, None])
    np.testing.assert_array_equal(np.minimum(results.scores["vtm_ranks"], 6), expected)
    assert 1.01 < expected.mean() < 3


def test_fg_svd_uses_the_frequency_feature_and_cameras_may_have_names(data):
    names = np.array(["door", "hall", "lift", "yard"])[data.view // 30]
    blind = np.random.default_rng(1).random(data.templates.shape, np.float32)
    data = dataclasses.replace(data, view=names, templates=blind, frequency=data.templates[:, None])
    summary = run("view_transform", data, methods="fg_svd,gei_tsvd").records["summary"]
    assert pick(summary, method="fg_svd", condition="nm")["rank1"] > 90
    assert pick(summary, method="gei_tsvd", condition="nm")["rank1"] < 50
    assert summary[0]["adjacent"] is None


def test_the_rank_sweep_matches_separate_runs(data):
    rows = run("sweep:vtm_rank", data, vtm_rank="1,4,99").rows
    few, enough, _ = (pick(rows, condition="nm", vtm_rank=rank) for rank in (1, 4, 9))
    assert few["rank1"] < 85 and enough["rank1"] > 95
    for swept in few, enough:
        rank = swept["vtm_rank"]
        alone = run("view_transform", data, vtm_rank=rank, methods="gei_lda_tsvd").records[
            "summary"
        ]
        assert pick(alone, method="gei_lda_tsvd", condition="nm")["rank1"] == swept["rank1"]


def test_the_ablations_have_a_line_for_each_choice(data):
    rows = run("view_ablations", data).rows
    lines = {(r["ablation"], r["method"], r["setting"]): r["rank1"] for r in rows}
    assert len(lines) == 10 + 4 + 4 + 4
    default = lines["lda", "gei_lda_tsvd", "shared"]
    assert default == lines["distance", "gei_lda_tsvd", "euclidean"]


def test_a_second_view_finds_the_person_whom_the_first_missed(data):
    rows = run("multi_to_one", data, vtm_rank=4, lda="subject_view").rows
    assert len(rows) == 3 * 4 * 2
    one, two = (
        pick(rows, condition="nm", probe_view=90, gallery_views=v) for v in ([60], [30, 60])
    )
    assert one["cms"] == pytest.approx([500 / 6] * 6, abs=1e-3)
    assert two["cms"] == [100] * 6 and two["rank1"] == 100


def test_completion_lets_cameras_name_people_they_never_saw(data):
    settings = {"gallery_views": "0/60", "features": "gei,centred", "vtm_rank": 4, "pca_dim": 5}
    rows = run("missing_views", data, **settings).rows
    for method in ("nn", "centred_nn", "structure_sparse"):
        plain, completed, holed = (
            pick(rows, method=name, condition="nm", gallery_views=[view])
            for name, view in ((method, 0), (f"{method}_completed", 0), (f"{method}_completed", 60))
        )
        assert completed["probe_views"] == [30, 60, 90]
        assert completed["rank1"] >= plain["rank1"] + 30
        assert holed["probes"] == 6 and holed["rank1"] < 84  # subject 016 was never enrolled


@pytest.mark.parametrize(
    "name", ["view_transform", "view_ablations", "multi_to_one", "missing_views"]
)
def test_data_that_cannot_train_a_model_is_refused(name, data):
    causes = {
        "only view 90": data.view == 90,
        "at least 2 training subjects": data.subject > "009",
        "seen in view 30": (data.view != 30) | (data.subject > "010"),
        "both in view 30": (data.view != 30) | (data.subject > "009"),
    }
    for message, rows in causes.items():
        with pytest.raises(InputError, match=message):
            run(name, data.take(rows))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("view_transform", {"methods": "fg_svd"}, "needs frames"),
        ("view_transform", {"distance": "cosine"}, "config.distance"),
        ("view_transform", {"vtm_share": 60}, "config.vtm_share"),
        ("view_ablations:speed", {}, "config.ablations"),
        ("multi_to_one", {"nearest_views": 1.5}, "whole number"),
        ("multi_to_one", {"gallery_views": "0,45"}, "'45' matches nothing"),
        ("missing_views", {"gallery_views": "0..90"}, "no view to probe from"),
        ("missing_views", {"error": "camera"}, "error cannot be"),
    ],
)
def test_impossible_settings_are_refused(name, settings, message, data):
    with pytest.raises(InputError, match=message):
        run(name, data, **settings)


def test_the_benchmark_and_its_numpy_peer_compute_the_same_cells(data):
    problem = benchmark.make_problem(data.take(data.subject != "002"))
    expected = benchmark.with_numpy(problem, benchmark.woodbury_lda)
    np.testing.assert_allclose(benchmark.with_gaitjax(problem, 9), expected, atol=1e-3)


def test_accuracy_on_casia_b(real_data):
    data = load_dataset(real_data / "casia-b-gei.zip")
    records = run("view_transform", data, methods="gei_lda_tsvd").records
    normal = pick(records["summary"], method="gei_lda_tsvd", condition="nm")
    assert normal["adjacent"] >= 88 and normal["rank1"] >= 50
    for condition, least in (("nm", 97), ("bg", 92), ("cl", 92)):
        assert pick(records["view_estimate"], condition=condition)["exact"] >= least


def test_the_vtm_gains_from_more_training_subjects(real_data):
    data = load_dataset(real_data / "casia-b-gei.zip")
    data, found = data.take(data.condition == "nm"), []
    for training in ("001..024", "001..050"):
        split = {"train_subjects": training, "test_subjects": "051..074"}
        results = gaitjax.evaluate(
            {"vtm": gaitjax.methods.gei_lda_tsvd()}, data, "cross_view", split=split
        )
        found.append(results.records["summary"][0]["rank1"])
    assert found[1] > found[0] + 4
