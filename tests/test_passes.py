"""From frames as people really record them to the walks in them."""

import pickle

import jax
import numpy as np
import pytest
from gait_files import labels, save_clip, save_tree, skipped, walk, write

from gaitjax import align, load_clip, load_dataset
from gaitjax.experiments.benchmarks import scenes
from gaitjax.experiments.benchmarks.wrong_names import gallery_of, template_of
from gaitjax.io import skips
from gaitjax.io.framing import mirror
from gaitjax.io.template import Trouble
from gaitjax.walkers import render_walk, sample_outfit, sample_walker


def rendered(person, view=90, times=None):
    key, times = jax.random.key(person), np.arange(60.0) if times is None else times
    masks = render_walk(key, sample_walker(key), sample_outfit(key), view, times)
    return np.round(255 * np.asarray(align(masks))).astype(np.uint8)


def apart(first, second):
    return min(abs(way - second).sum() for way in (first, mirror(first))) / second.sum()


@pytest.mark.parametrize("kind", scenes.ONE_WALKER)
@pytest.mark.parametrize(("person", "view"), [(2, 90), (1, 54)])
def test_an_odd_recording_gives_the_plain_template(kind, person, view):
    frames = rendered(person, view)
    plain, odd = template_of(scenes.plain(frames)), template_of(scenes.ONE_WALKER[kind](frames))
    assert plain.frames == 60 and apart(odd.gei, plain.gei) < 0.03
    directions = {"mirrored": "right", "there and back": "left, right"}
    assert odd.direction == directions.get(kind, "left")
    assert odd.period == pytest.approx(sample_walker(jax.random.key(person)).period, abs=1.5)


@pytest.mark.parametrize("kind", scenes.NO_WALKER)
@pytest.mark.parametrize("view", [0, 90])
def test_what_never_walks_is_no_walk(kind, view):
    assert template_of(scenes.NO_WALKER[kind](rendered(0, view))).trouble is Trouble.NOT_WALKING


@pytest.mark.parametrize("kind", ["crossing", "following", "side by side"])
def test_two_walkers_are_noticed(kind):
    scene = scenes.TWO_WALKERS[kind](rendered(0), rendered(1))
    assert template_of(scene).trouble is Trouble.TWO_PEOPLE


def test_one_walker_after_another_gets_neither_name():
    walks = [rendered(person) for person in range(8)]
    images = np.array([template_of(scenes.plain(frames)).gei for frames in walks])
    gallery = gallery_of(images, np.array(list("abcdefgh")))
    clips = [template_of(scenes.TWO_WALKERS["one after the other"](walks[0], w)) for w in walks[:2]]
    same, both = gallery.answer([[clip] for clip in clips], 0.01, 1, False)
    assert same.identity == "a" and both.identity is None and both.reason.startswith("two people")


@pytest.mark.parametrize("rate", [10, 25, 120])
def test_any_usual_frame_rate(rate):
    template = template_of(scenes.plain(rendered(2, times=np.arange(3.0 * rate) * 25 / rate)))
    period = float(sample_walker(jax.random.key(2)).period) * rate / 25
    assert template.period == pytest.approx(period, rel=0.05) and template.frames >= 2.8 * rate


def test_aligned_frames_are_cut_where_the_figure_turns(tmp_path):
    frames = rendered(0)
    both = np.concatenate([frames, frames[[-1] * 40], mirror(frames)])
    template = load_clip(write(tmp_path / "a.pkl", pickle.dumps(both)))
    assert len(template.passes) == 2 and apart(template.gei, frames.mean(axis=0) / 255) < 0.03
    assert load_clip(tmp_path / "a.pkl", every_frame=True).frames == 160


def test_own_trees_keep_walking_frames_and_public_sets_all(tmp_path):
    paused = walk(frames=50)[[*range(25), *[25] * 30, *range(25, 50)]]
    save_clip(save_tree(tmp_path / "own") / "bob/walk3", paused)
    wide = np.pad(walk(), ((0, 0), (0, 0), (0, 80)))
    save_clip(tmp_path / "own/bob/walk4", wide | np.roll(wide, 70, axis=2))
    save_clip(tmp_path / "casia/001/nm-01/090", paused)
    own = load_dataset(tmp_path / "own")
    assert labels(own)[-1][1] == "walk3" and 44 <= own.frames[-1] <= 52
    assert skipped(own) == {
        skips.NO_WALKING: 80 - own.frames[-1],
        skips.no_walk(Trouble.TWO_PEOPLE): 1,
    }
    assert load_dataset(tmp_path / "own", every_frame=True).frames[-2:].tolist() == [80, 30]
    assert load_dataset(tmp_path / "casia").frames.tolist() == [80]
    assert load_dataset(tmp_path / "casia", every_frame=False).frames.tolist() == [own.frames[-1]]


def test_real_clips_lose_few_frames(real_data):
    data = load_dataset(real_data / "casia-b-silhouettes.zip", every_frame=False, cache=False)
    every = load_dataset(real_data / "casia-b-opengait.zip", cache=False)
    data = data.take(data.subject == "104")
    assert labels(data) == labels(every) and not data.partial.any()
    assert data.frames.sum() > 0.9 * every.frames.sum()
