import dataclasses
import json

import numpy as np
import pytest

import gaitjax
from gaitjax.errors import InputError
from gaitjax.experiments import cross_view_ablations, cross_view_models, runner
from gaitjax.experiments.settings import parse_command_line
from gaitjax.experiments.split import make_split
from gaitjax.experiments.work import Work
from gaitjax.io.dataset import Dataset, Protocol
from gaitjax.io.prepared import save_dataset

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
        Protocol("nm-01", "001..024", f"025..{subjects:03}"),
    )
    # Training subject 002 lacks the door, and the last test subject has no gallery at the hall.
    holes = (subject == 1) & (view == 0) | (subject == subjects - 1) & (view == 2) & (walk == 0)
    return whole.take(~holes)


@pytest.fixture(scope="module")
def data():
    return made_up(30)


def configure(name, **settings):
    flags = [f"--config.{key.replace('__', '.')}={v}" for key, v in (TINY | settings).items()]
    return parse_command_line([name, *flags])[0]


def run(name, data, folder, **settings):
    config = configure(name, **settings)
    runner.check(config)
    return runner.EXPERIMENTS[config.experiment].run(config, data, Work(folder / "unfinished"))


def test_from_a_file_to_results_that_the_saved_model_reproduces(data, tmp_path):
    save_dataset(data, tmp_path / "data.npz")
    runner.run(configure("cross_view:st", data__path=tmp_path / "data.npz"), tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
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


def test_the_model_does_not_depend_on_the_test_subjects(data, tmp_path):
    def model_after_flipping(rows):
        templates = np.where(rows[:, None, None], data.templates[:, ::-1], data.templates)
        changed, folder = dataclasses.replace(data, templates=templates), tmp_path / str(rows.sum())
        config = configure("cross_view")
        train = cross_view_models.training_set(config, make_split(changed, config))
        course = cross_view_models.plan(cross_view_models.configured(config), train, 0)
        return cross_view_models.fit("learned", lambda: course, Work(folder)).maps.linear

    original = model_after_flipping(data.subject == "")
    assert np.array_equal(model_after_flipping(data.subject > "024"), original)
    assert not np.array_equal(model_after_flipping(data.subject == "024"), original)


def test_a_killed_run_resumes_to_the_same_model(data, tmp_path, monkeypatch):
    config = configure("cross_view")
    train = cross_view_models.training_set(config, make_split(data, config))
    course = cross_view_models.plan(cross_view_models.configured(config), train, 0)
    whole = cross_view_models.fit("learned", lambda: course, Work(tmp_path / "whole"))
    advance, started_at = cross_view_models.advance, []

    def dying_once(course, progress, steps):
        started_at.append(int(progress.step))
        if len(started_at) == 7:
            raise KeyboardInterrupt
        return advance(course, progress, steps)

    monkeypatch.setattr(cross_view_models, "advance", dying_once)
    with pytest.raises(KeyboardInterrupt):
        cross_view_models.fit("learned", lambda: course, Work(tmp_path))
    for _ in range(2):
        resumed = cross_view_models.fit("learned", lambda: course, Work(tmp_path))
        np.testing.assert_array_equal(resumed.maps.linear, whole.maps.linear)
    assert started_at == [0, 20, 40, 60, 80, 100, 120, 100, 120]


@pytest.mark.parametrize(("protocol", "last"), [("st", 24), ("mt", 62), ("lt", 74)])
def test_protocols_divide_the_subjects_as_published(protocol, last):
    split = make_split(made_up(124), configure(f"cross_view:{protocol}"))
    assert sorted(set(split.train.subject.astype(int))) == list(range(1, last + 1))
    assert split.subjects.astype(int).tolist() == list(range(last + 1, 125))


def test_ablations_run(data, tmp_path):
    rows = run("cross_view_ablations", data, tmp_path, without="nothing,closed_form").rows
    assert [r["without"] for r in rows] == ["nothing"] * 2 + ["closed_form"] * 2
    start, scrambled = (
        gaitjax.load_model(tmp_path / "unfinished" / f"without {name}-model.npz")[0].maps.linear
        for name in ("nothing", "closed_form")
    )
    assert not np.allclose(start, scrambled, atol=0.1)


def test_each_ablation_changes_the_default_settings():
    config = parse_command_line(["cross_view_ablations"])[0]
    names = set(cross_view_ablations._ABLATIONS) - {"closed_form"}
    assert len({cross_view_ablations._settings(config, name) for name in names}) == len(names)


def test_the_frequency_feature_alone_can_name_people(data, tmp_path):
    backgrounds = {view: data.templates[data.view == view].mean(axis=0) for view in CAMERAS}
    faceless = dataclasses.replace(
        data,
        templates=np.stack([backgrounds[view] for view in data.view]),
        frequency=data.templates[:, None].repeat(3, axis=1) / 2,
    )
    rows = run("cross_view_ablations", faceless, tmp_path, frequency=True, without="training").rows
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
        ("cross_view", lambda d: d.take((d.view != "gate") | (d.subject > "024")), {}, "view gate"),
        (
            "cross_view",
            lambda d: dataclasses.replace(d, templates=d.templates.reshape(len(d), 1, -1)),
            {},
            "feature vectors",
        ),
    ],
)
def test_impossible_runs_stop_before_any_work(name, change, settings, message, data, tmp_path):
    with pytest.raises(InputError, match=message):
        run(name, change(data) if change else data, tmp_path, **settings)
    assert not list(tmp_path.iterdir())
