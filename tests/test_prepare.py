"""The `prepare` command, its file format and its cache."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gait_files import labels, save_clip, save_tree, walk, write

from gaitjax.errors import InputError
from gaitjax.experiments.commands.prepare import main
from gaitjax.experiments.reports.template_pictures import contact_sheet
from gaitjax.io import pipeline
from gaitjax.io.dataset import Preparation, Skip, UsualSplit
from gaitjax.io.load import load_dataset


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GAITJAX_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def tree(tmp_path):
    return save_tree(tmp_path / "tree")


@pytest.fixture
def computed(monkeypatch):
    """The clips that were made into templates, and not taken from the cache."""
    paths, finish = [], pipeline.finish

    def recording(clip, *rest):
        paths.append(clip.path())
        return finish(clip, *rest)

    monkeypatch.setattr(pipeline, "finish", recording)
    return paths


def test_the_file_holds_what_loading_the_source_gives(tree, cache, capsys):
    write(tree / "bob/walk1/099.png", b"")
    save_clip(tree / "bob/walk3", walk(frames=5))
    out = tree / "out.npz"
    main([str(tree), f"--out={out}", "--alignment=height", "--frequency"])
    summary = capsys.readouterr().out
    assert "5 templates" in summary and "damaged files: 1" in summary and "bob/walk3" in summary
    stored = load_dataset(out, frequency=True)
    direct = load_dataset(tree, alignment="height", frequency=True, cache=False)
    np.testing.assert_equal(vars(stored), vars(direct))
    assert load_dataset(out).frequency is None
    assert [stat.S_IMODE(path.stat().st_mode) for path in (out, cache)] == [0o600, 0o700]
    with pytest.raises(InputError, match="not made with alignment='stretch'"):
        load_dataset(out, alignment="stretch")


def test_a_version_1_file_still_opens():
    data = load_dataset(Path(__file__).parent / "data" / "prepared-v1.npz", frequency=True)
    assert labels(data) == [("alice", "walk1", 0), ("bob", "coat1", 90)]
    np.testing.assert_array_equal(data.templates.ravel(), np.arange(128) / 128)
    np.testing.assert_array_equal(data.frequency[:, 2], data.templates / 4)
    assert (data.frames.tolist(), data.partial.tolist()) == ([60, 9], [False, True])
    assert data.preparation == Preparation(8, "height", True, True)
    assert data.protocol == UsualSplit("walk1", "alice", "bob")
    assert data.skipped == (Skip("blank frames", 3, "bob/coat1/090/1.png"),)


def test_only_what_changed_is_prepared_again(tree, computed):
    first = load_dataset(tree)
    assert load_dataset(tree).fingerprint() == first.fingerprint() and len(computed) == 4
    save_clip(tree / "bob/walk1", walk(2))
    shutil.rmtree(tree / "alice/walk2")
    changed = load_dataset(tree)
    assert computed[4:] == ["bob/walk1"]
    assert changed.fingerprint() == load_dataset(tree, cache=False).fingerprint()
    assert load_dataset(tree, whole_cycles=True).fingerprint() != changed.fingerprint()


def test_an_interrupted_run_resumes(tree, computed, monkeypatch):
    finish = pipeline.finish

    def interrupted(clip, *rest):
        if clip.path() == "bob/walk2":
            raise KeyboardInterrupt
        return finish(clip, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pipeline, "finish", interrupted)
        load_dataset(tree, frequency=True)
    resumed = load_dataset(tree, frequency=True)
    assert computed[3:] == ["bob/walk2"]
    assert resumed.fingerprint() == load_dataset(tree, frequency=True, cache=False).fingerprint()


def test_a_damaged_cache_is_made_again(tree, cache):
    first = load_dataset(tree)
    for file in filter(Path.is_file, cache.rglob("*")):
        file.write_bytes(file.read_bytes()[:-30])
    assert load_dataset(tree).fingerprint() == first.fingerprint()


def test_worker_processes_give_the_same_result(tree, monkeypatch):
    alone = load_dataset(tree, cache=False, workers=1)
    monkeypatch.setattr(pipeline, "_WORTH_PROCESSES", 0)
    assert load_dataset(tree, cache=False, workers=2).fingerprint() == alone.fingerprint()


def test_a_full_disk_leaves_the_old_file(tree, tmp_path, monkeypatch):
    out = tmp_path / "out" / "data.npz"
    main([str(tree), f"--out={out}"])
    before = out.read_bytes()

    def fail(stream, **_):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(InputError, match="No space left"):
        main([str(tree), f"--out={out}"])
    assert out.read_bytes() == before and list(out.parent.iterdir()) == [out]


def test_bad_arguments_stop_it_before_any_work(tree, tmp_path, computed):
    np.savez(tmp_path / "mine.npz", x=np.ones((2, 2)), y=[1, 2])
    for cause, arguments in {
        "required: --out": [tree],
        "must name an .npz": [tree, "--out", tmp_path],
        "not a prepared file": [tree, "--out", tmp_path / "mine.npz"],
        "source itself": [tmp_path / "mine.npz", "--out", tmp_path / "mine.npz"],
        "cannot write": [tree, "--out", tmp_path / "mine.npz" / "x.npz"],
        "needs frames": [tmp_path / "mine.npz", "--out", tmp_path / "x.npz", "--frequency"],
    }.items():
        with pytest.raises(InputError, match=cause):
            main(list(map(str, arguments)))
    assert not computed


def test_figures_show_names_as_plain_text(tmp_path):
    tree = save_tree(tmp_path / "tree", (r"$\notmath$", "李"))
    main([str(tree), f"--out={tmp_path / 'o.npz'}", f"--figures={tmp_path / 'figures'}"])
    assert {file.name for file in (tmp_path / "figures").iterdir()} == {
        "period.png",
        "templates.png",
    }
    data = load_dataset(tree)
    (axes,) = contact_sheet(data, data.templates, "title").axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [r"$\notmath$", "李"]
    np.testing.assert_array_equal(axes.images[0].get_array()[65:129, :64], data.templates[2])


def test_a_new_feature_needs_only_its_entry(tree, tmp_path, monkeypatch):
    from gaitjax import evaluate, methods, synthetic_dataset
    from gaitjax.silhouettes import gait_energy_image, templates

    monkeypatch.setitem(
        templates.FEATURES, "half", lambda *clip: gait_energy_image(clip[0])[None] / 2
    )
    main([str(tree), f"--out={tmp_path / 'out.npz'}", "--features=half,frequency"])
    sources = [load_dataset(path, features=["half"]) for path in (tree, tree, tmp_path / "out.npz")]
    for data in (
        *sources,
        walkers := synthetic_dataset(3, views=(90,), size=16, features=["half"]),
    ):
        assert list(data.features) == ["half"]
        np.testing.assert_allclose(
            data.take([1]).features["half"][:, 0], data.templates[[1]] / 2, atol=1e-6
        )
    both = {reads: methods.from_features(np.asarray, reads) for reads in ("gei", "half")}
    scores = evaluate(both, walkers).scores
    np.testing.assert_allclose(scores["half"], scores["gei"] / 2, atol=1e-3)
    with pytest.raises(InputError, match="must be one of frequency, half"):
        load_dataset(tree, features=["whole"])


def prepare_in_a_process(tree, out):
    env = {name: value for name, value in os.environ.items() if "JAX_COMPILATION" not in name}
    main = "from gaitjax.experiments.cli import main; main()"
    command = [sys.executable, "-c", main, "prepare", tree, f"--out={out}", "--no-cache"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    return load_dataset(out).fingerprint()


def test_compiled_code_that_was_cut_short_heals(tree, cache, tmp_path):
    first = prepare_in_a_process(tree, tmp_path / "out.npz")
    files = list(cache.glob("compiled/*-cache"))
    for file in files:
        file.write_bytes(file.read_bytes()[:40])
    assert prepare_in_a_process(tree, tmp_path / "out.npz") == first
    assert files and all(not file.exists() or file.stat().st_size > 40 for file in files)


def test_a_cache_that_cannot_be_written_stops_nothing(tree, cache, tmp_path):
    cache.write_text("a file, where a folder is wanted")
    assert prepare_in_a_process(tree, tmp_path / "out.npz") == load_dataset(tree).fingerprint()
