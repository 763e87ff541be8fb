import dataclasses
import json

import numpy as np
import pytest
import runs

import gaitjax
from gaitjax.configs.cross_view_ablations import ABLATIONS
from gaitjax.errors import InputError
from gaitjax.experiments import cli
from gaitjax.io.dataset import Dataset, UsualSplit
from gaitjax.io.prepared import save_dataset
from gaitjax.learned import training

CAMERAS = ["door", "gate", "hall"]
TINY = {"image_size": 8, "strips": 2, "descriptors": "coarse"} | {
    f"learned.{key}": value
    for key, value in {"people": 0, "features": 12, "dim": 6, "units": 4, "steps": 130}.items()
}


def made_up(subjects):
    """Named cameras that show three traits through their own patterns, in 10 x 6 images."""
    rng = np.random.default_rng(0)
    subject, walk, view = np.indices((subjects, 3, 3)).reshape(3, -1)
    traits, patterns = rng.normal(size=(subjects, 3)), rng.normal(size=(3, 3, 10, 6))
    images = rng.uniform(0.2, 0.8, (3, 10, 6))[view] + rng.normal(0, 0.002, (len(view), 10, 6))
    images += 0.03 * np.einsum("nt,nthw->nhw", traits[subject], patterns[view])
    sequence = np.array(["nm-01", "nm-02", "bg-01"])[walk]
    whole = Dataset(
        np.float32(images.clip(0, 1)),
        np.char.mod("%03d", subject + 1),
        sequence,
        sequence.astype("U2"),
        np.array(CAMERAS)[view],
        "made-up people",
        UsualSplit("nm-01", "001..024", f"025..{subjects:03}"),
    )
    # Training subject 002 lacks the door, and the last test subject has no gallery at the hall.
    holes = (subject == 1) & (view == 0) | (subject == subjects - 1) & (view == 2) & (walk == 0)
    return whole.take(~holes)


@pytest.fixture(scope="module")
def data():
    return made_up(30)


def run(name, data, **settings):
    return runs.run(name, data, **TINY | settings)


def command(folder, *settings):
    flags = [f"--config.{setting}" for setting in (f"data.path={folder / 'data.npz'}", *settings)]
    cli.main(["run", "cross_view:st", f"--workdir={folder}", *flags])
    return json.loads((folder / "results.json").read_text())


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    save_dataset(data, (folder := tmp_path_factory.mktemp("run")) / "data.npz")
    return folder, command(folder, *(f"{key}={value}" for key, value in TINY.items()))


def test_from_a_file_to_results_that_the_saved_model_reproduces(data, finished):
    tmp_path, results = finished
    keys = "method", "condition", "probe_view", "gallery_view"
    rows = {tuple(row[key] for key in keys): row["rank1"] for row in results["rows"]}
    assert len(rows) == len(results["rows"]) == 2 * 2 * 9
    assert all(r["rank1"] > 70 for r in results["summary"] if r["method"] == "learned")

    model, origin = gaitjax.load_model(tmp_path / results["model"])
    assert origin.views == tuple(CAMERAS)
    tested = data.take(data.subject > "024")
    probes = tested.templates[(tested.sequence == "bg-01") & (tested.view == "door")]
    gallery = tested.templates[(tested.sequence == "nm-01") & (tested.view == "hall")]
    named = np.asarray(gaitjax.compare_templates(model, gallery, probes)).argmin(axis=1)
    assert rows["learned", "bg", "door", "hall"] == pytest.approx(100 * np.mean(named == range(6)))


def test_a_saved_model_gives_the_same_rows_and_is_never_tested_on_its_own_people(
    data, finished, tmp_path
):
    folder, results = finished
    save_dataset(data, tmp_path / "data.npz")
    saved = "methods=learned", f"learned.model={folder / results['model']}"
    again = command(tmp_path, *saved)
    assert again["rows"] == [row for row in results["rows"] if row["method"] == "learned"]
    assert "model" not in again and "steps" not in again["config"]["learned"]
    with pytest.raises(SystemExit, match="fitted on 9 of the very templates"):
        command(tmp_path, *saved, "split.test_subjects=024..030")
    with pytest.raises(SystemExit, match=r"learned\.steps has no effect"):
        command(tmp_path, *saved, "learned.steps=5")


def weights(data, **options):
    method = runs.plan_of("cross_view", **TINY)[0].methods["learned"]
    results = gaitjax.evaluate({"learned": method}, data, "cross_view", **options)
    return results.models["learned"].model.maps.linear


def test_the_model_depends_on_its_seed_and_not_on_the_test_subjects(data):
    def after_flipping(rows):
        templates = np.where(rows[:, None, None], data.templates[:, ::-1], data.templates)
        return weights(dataclasses.replace(data, templates=templates))

    original = weights(data)
    assert np.array_equal(after_flipping(data.subject > "024"), original)
    assert not np.array_equal(after_flipping(data.subject == "024"), original)
    assert not np.array_equal(weights(data, seeds=[1]), original)
    others, tested = data.take(data.subject <= "024"), data.take(data.subject > "024")
    assert np.array_equal(weights(tested, training=others), original)


def test_a_killed_run_resumes_to_the_same_model(data, tmp_path, monkeypatch):
    whole, step, started_at = weights(data), training.step, []

    def dying_once(data, state, steps):
        started_at.append(int(state.step))
        if len(started_at) == 7:
            raise KeyboardInterrupt
        return step(data, state, steps)

    monkeypatch.setattr(training, "step", dying_once)
    with pytest.raises(KeyboardInterrupt):
        weights(data, workdir=tmp_path)
    for _ in range(2):
        np.testing.assert_array_equal(weights(data, workdir=tmp_path, keep_pieces=True), whole)
    assert started_at == [0, 20, 40, 60, 80, 100, 120, 100, 120]


@pytest.mark.parametrize(("variant", "last"), [("st", 24), ("mt", 62), ("lt", 74)])
def test_the_variants_divide_the_subjects_as_published(variant, last):
    split = gaitjax.split_dataset(made_up(124), **runs.plan_of(f"cross_view:{variant}")[0].split)
    assert sorted(set(split.data.subject[split.training_rows].astype(int))) == list(
        range(1, last + 1)
    )
    assert split.subjects.astype(int).tolist() == list(range(last + 1, 125))


def test_ablations_run(data):
    results = run("cross_view_ablations", data, without="nothing,closed_form")
    assert [r["without"] for r in results.rows] == ["nothing"] * 2 + ["closed_form"] * 2
    start, scrambled = (trained.model.maps.linear for trained in results.models.values())
    assert not np.allclose(start, scrambled, atol=0.1)


def test_each_ablation_changes_the_default_training():
    variants = runs.plan_of("cross_view_ablations")[0].methods.values()
    assert len({variant.method.train for variant in variants}) == len(ABLATIONS) + 2  # descriptors


def test_the_built_in_walkers_get_the_quick_model_and_other_data_the_full_one(tmp_path):
    def training_of(**settings):
        return runs.plan_of("cross_view", **settings)[0].methods["learned"].method.train

    quick, full = (gaitjax.methods.learned(quick=quick).train for quick in (True, False))
    assert training_of() == training_of(data__path=tmp_path, learned__quick=True) == quick != full
    assert training_of(data__path=tmp_path) == training_of(learned__quick=False) == full
    assert runs.plan_of("robust", methods="learned")[0].methods["learned"].method.train == quick
    assert training_of(learned__steps=5) == gaitjax.methods.learned(steps=5).train
    with pytest.raises(InputError, match="steps has no effect"):
        training_of(learned__quick=True, learned__steps=5)


def test_the_frequency_feature_alone_can_name_people(data):
    backgrounds = {view: data.templates[data.view == view].mean(axis=0) for view in CAMERAS}
    faceless = dataclasses.replace(
        data,
        templates=np.stack([backgrounds[view] for view in data.view]),
        frequency=data.templates[:, None].repeat(3, axis=1) / 2,
    )
    rows = run("cross_view_ablations", faceless, frequency=True, without="nothing").rows
    assert all(row["rank1"] > 60 for row in rows)


@pytest.mark.parametrize(
    ("name", "change", "settings", "message"),
    [
        ("cross_view:xl", None, {}, "one of st, mt, lt"),
        ("cross_view:lt", None, {}, "test subjects"),
        ("cross_view", None, {"strips": 3}, "equal strips"),
        ("cross_view", None, {"learned.steps": -1}, "steps must be between"),
        ("cross_view", None, {"frequency": True}, "needs frames"),
        ("cross_view", None, {"split.train_subjects": "001"}, "at least 2 training subjects"),
        ("cross_view_ablations", None, {"without": "luck"}, "config.without"),
        ("cross_view", lambda d: d.take(d.view == "door"), {}, "only view door"),
        (
            "cross_view",
            lambda d: d.take((d.view != "gate") | (d.subject > "024")),
            {},
            "view 'gate'",
        ),
        (
            "cross_view",
            lambda d: dataclasses.replace(d, templates=d.templates.reshape(len(d), 1, -1)),
            {},
            "feature vectors",
        ),
    ],
)
def test_impossible_runs_stop_before_any_training(
    name, change, settings, message, data, monkeypatch
):
    monkeypatch.setattr(training, "step", lambda *_: pytest.fail("it trained"))
    with pytest.raises(InputError, match=message):
        run(name, change(data) if change else data, **settings)
