import dataclasses
import json

import numpy as np
import pytest

from gaitjax.errors import InputError
from gaitjax.experiments import runner, view_pairs
from gaitjax.experiments.benchmarks import views as benchmark
from gaitjax.experiments.settings import parse_command_line
from gaitjax.experiments.split import make_split
from gaitjax.experiments.work import Work
from gaitjax.io.dataset import Dataset, Protocol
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
        Protocol("nm-01..nm-02", "001..010", "011..016"),
    )
    # Training subject 002 lacks view 0, and test subject 016 has no gallery walk at 60.
    holes = (subject == 1) & (view == 0) | (subject == 15) & (view == 2) & (walk < 2)
    return whole.take(~holes)


def configure(name, **settings):
    overrides = [f"--config.{key.replace('__', '.')}={value}" for key, value in settings.items()]
    return parse_command_line([name, *overrides])[0]


def run(name, data, folder, **settings):
    config = configure(name, **settings)
    runner.check(config)
    return runner.EXPERIMENTS[config.experiment].run(config, data, Work(folder))


def pick(records, **keys):
    (record,) = (r for r in records if keys.items() <= r.items())
    return record


def test_view_transform_from_a_file_to_its_results(data, tmp_path, capsys):
    save_dataset(data, tmp_path / "data.npz")
    runner.run(configure("view_transform", data__path=tmp_path / "data.npz", vtm_rank=4), tmp_path)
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


def test_the_cross_view_mean_weighs_cells_alike_whatever_their_probes(data):
    split = make_split(
        data.take((data.view != 0) | (data.subject < "013")), configure("multi_to_one")
    )
    places = np.where(np.arange(4)[:, None] == 0, 1, 2) * split.seen[..., None]
    summary = pick(view_pairs.summarise(places, split, seed=0), condition="nm")
    assert summary["rank1"] == pytest.approx(25)


def test_fg_svd_uses_the_frequency_feature_and_cameras_may_have_names(data, tmp_path):
    names = np.array(["door", "hall", "lift", "yard"])[data.view // 30]
    blind = np.random.default_rng(1).random(data.templates.shape, np.float32)
    data = dataclasses.replace(data, view=names, templates=blind, frequency=data.templates[:, None])
    summary = run("view_transform", data, tmp_path, methods="fg_svd,gei_tsvd").extras["summary"]
    assert pick(summary, method="fg_svd", condition="nm")["rank1"] > 90
    assert pick(summary, method="gei_tsvd", condition="nm")["rank1"] < 50
    assert summary[0]["adjacent"] is None


def test_the_rank_sweep_matches_separate_runs(data, tmp_path):
    rows = run("sweep:vtm_rank", data, tmp_path, vtm_rank="1,4,99").rows
    few, enough, _ = (pick(rows, condition="nm", vtm_rank=rank) for rank in (1, 4, 9))
    assert few["rank1"] < 85 and enough["rank1"] > 95
    for swept in few, enough:
        rank = swept["vtm_rank"]
        alone = run("view_transform", data, tmp_path / str(rank), vtm_rank=rank).extras["summary"]
        assert pick(alone, method="gei_lda_tsvd", condition="nm")["rank1"] == swept["rank1"]


def test_the_ablations_have_a_line_for_each_choice(data, tmp_path):
    rows = run("view_ablations", data, tmp_path).rows
    lines = {(r["ablation"], r["method"], r["setting"]): r["rank1"] for r in rows}
    assert len(lines) == 10 + 4 + 4 + 4
    default = lines["lda", "gei_lda_tsvd", "shared"]
    assert default == lines["distance", "gei_lda_tsvd", "euclidean"]


def test_a_second_view_finds_the_person_whom_the_first_missed(data, tmp_path):
    rows = run("multi_to_one", data, tmp_path, vtm_rank=4, lda="subject_view").rows
    assert len(rows) == 3 * 4 * 2
    one, two = (
        pick(rows, condition="nm", probe_view=90, gallery_views=v) for v in ([60], [30, 60])
    )
    assert one["cms"] == pytest.approx([500 / 6] * 6, abs=1e-3)
    assert two["cms"] == [100] * 6 and two["rank1"] == 100


def test_completion_lets_cameras_name_people_they_never_saw(data, tmp_path):
    settings = {"gallery_views": "0/60", "features": "gei,centred", "vtm_rank": 4, "pca_dim": 5}
    rows = run("missing_views", data, tmp_path, **settings).rows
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
def test_data_that_cannot_train_a_model_is_refused(name, data, tmp_path):
    causes = {
        "only view 90": data.view == 90,
        "at least 2 training subjects": data.subject > "009",
        "both in view 30": (data.view != 30) | (data.subject > "010"),
    }
    for message, rows in causes.items():
        with pytest.raises(InputError, match=message):
            run(name, data.take(rows), tmp_path)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("view_transform", {"methods": "fg_svd"}, "needs frames"),
        ("view_transform", {"distance": "cosine"}, "config.distance"),
        ("view_transform", {"vtm_share": 60}, "config.vtm_share"),
        ("view_ablations:speed", {}, "config.ablations"),
        ("multi_to_one", {"nearest_views": 1.5}, "whole numbers"),
        ("multi_to_one", {"gallery_views": "0,45"}, "'45' is none of the views"),
        ("missing_views", {"gallery_views": "0..90"}, "no view to probe from"),
        ("missing_views", {"error": "camera"}, "config.error"),
    ],
)
def test_impossible_settings_are_refused(name, settings, message, data, tmp_path):
    with pytest.raises(InputError, match=message):
        run(name, data, tmp_path, **settings)


def test_the_benchmark_and_its_numpy_peer_compute_the_same_cells(data):
    problem = benchmark.make_problem(data.take(data.subject != "002"))
    expected = benchmark.with_numpy(problem, benchmark.woodbury_lda)
    np.testing.assert_allclose(benchmark.with_gaitjax(problem, 9), expected, atol=1e-3)


def test_accuracy_on_casia_b(real_data, tmp_path):
    data = load_dataset(real_data / "casia-b-gei.zip")
    extras = run("view_transform", data, tmp_path, methods="gei_lda_tsvd").extras
    normal = pick(extras["summary"], method="gei_lda_tsvd", condition="nm")
    assert normal["adjacent"] >= 88 and normal["rank1"] >= 50
    for condition, least in (("nm", 97), ("bg", 92), ("cl", 92)):
        assert pick(extras["view_estimate"], subjects="all", condition=condition)["exact"] >= least
