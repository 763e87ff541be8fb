"""Frames and templates must not outlive the process or the source that they came from."""

import os
import shutil
import subprocess
import sys
import tempfile

import pytest
from gait_files import save_tree, soon, write

from gaitjax import InputError, load_dataset
from gaitjax.io.cache import prune
from gaitjax.io.scratch import scratch_folder, sweep


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GAITJAX_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def kept(cache):
    return len(list(cache.rglob("*.npz")))


def test_a_killed_enrolment_leaves_no_unpacked_frames(tmp_path):
    archive = shutil.make_archive(tmp_path / "all", "zip", save_tree(tmp_path / "tree"))
    (temporary := tmp_path / "temporary").mkdir()
    script = (
        "import glob, os, sys, gaitjax; from gaitjax.io import pipeline\n"
        "def die(*_): print(len(glob.glob(sys.argv[3] + '/*/*/*')), flush=True); os.killpg(0, 9)\n"
        "pipeline.build_dataset = die; gaitjax.enroll(*sys.argv[1:3])"
    )
    killed = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "g", archive, temporary],
        env=os.environ | {"TMPDIR": str(temporary)},
        start_new_session=True,
        stdout=subprocess.PIPE,
    )
    assert killed.returncode == -9 and int(killed.stdout) == 1
    assert soon(lambda: not list(temporary.iterdir()))


def test_what_a_power_cut_left_is_swept_but_not_what_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as busy:
        left = write(tmp_path / "gaitjax-scratch-old/files/frames", b"frames")
        sweep()
        assert busy.exists() and not left.parents[1].exists()


@pytest.mark.parametrize("gone", ["", "bob"])
def test_cached_templates_go_with_their_source(tmp_path, cache, gone):
    for name in ("first", "second"):
        load_dataset(save_tree(tmp_path / name))
    prune()
    assert kept(cache) == 2
    shutil.rmtree(tmp_path / "first" / gone)
    subprocess.run([sys.executable, "-c", "from gaitjax.experiments import cli; cli.main([])"])
    assert kept(cache) == 1 and len(list(cache.glob("datasets/*/clips-*/*"))) == 4


def test_the_cache_is_bounded_and_keeps_the_latest(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("GAITJAX_CACHE_GB", "0.0003")  # room for two
    trees = [save_tree(tmp_path / name) for name in "abc"]
    for tree in (*trees[:2], trees[0], trees[2]):
        load_dataset(tree)
    sources = "".join(file.read_text() for file in cache.rglob("sources.json"))
    assert [str(tree) + '"' in sources for tree in trees] == [True, False, True]
    monkeypatch.setenv("GAITJAX_CACHE_GB", "plenty")
    with pytest.raises(InputError, match="must be a number"):
        prune()
