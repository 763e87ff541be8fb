import dataclasses
import errno
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import jax
import numpy as np
import pytest
from gait_files import photograph, save_clip, soon, walk, write
from PIL import Image

import gaitjax
from gaitjax import InputError, enroll, list_people, open_gallery, remove_people
from gaitjax.experiments import cli
from gaitjax.gallery import store
from gaitjax.gallery.fitting import fit
from gaitjax.io.dataset import Preparation
from gaitjax.io.load import load_clip
from gaitjax.io.model import save_model
from gaitjax.learned import CrossViewSettings, Layout, fit_cross_view

FIRST_RELEASE = Path(__file__).parent / "data" / "gallery-v1.npz"
VIEWS = (36, 90)
ENROLLED = [f"{number:03}" for number in range(1, 13)]
STRANGERS = [f"{number:03}" for number in range(13, 21)]
WALKS = ["nm-01", "nm-02", "nm-03", "nm-04"]


@pytest.fixture(scope="module")
def walkers():
    """Steadier than the built-in ones, whose walks differ too much to be sure of every name."""
    data = gaitjax.synthetic_dataset(30, views=VIEWS, size=32)
    walks = data.templates.reshape(30, 10, 2, 32, 32)
    steady = 0.1 * walks + 0.9 * walks[:, :6].mean(axis=1, keepdims=True)
    return dataclasses.replace(data, templates=steady.reshape(-1, 32, 32))


def pick(data, people, walks=WALKS, views=VIEWS):
    people = [people] if isinstance(people, str) else people
    chosen = np.isin(data.subject, people) & np.isin(data.sequence, walks)
    return data.take(chosen & np.isin(data.view, views))


def probe(data, person, views=VIEWS):
    return pick(data, person, ["nm-05"], views).templates


@pytest.fixture
def path(tmp_path, walkers):
    enroll(tmp_path / "gallery.npz", pick(walkers, ENROLLED))
    return tmp_path / "gallery.npz"


def save_gei(file, template):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.round(255 * template).astype(np.uint8)).save(file)
    return file


def command(*words):
    cli.main(list(map(str, words)))


def test_the_enrolled_are_named_and_strangers_are_not(path, walkers):
    gallery = open_gallery(path)
    assert [gallery.identify(probe(walkers, name)).identity for name in ENROLLED] == ENROLLED
    answers = [gallery.identify(probe(walkers, name)) for name in STRANGERS]
    assert [answer.identity for answer in answers] == [None] * len(STRANGERS)
    scores = [candidate.score for candidate in answers[0].candidates]
    assert len(scores) == 5 and scores == sorted(scores, reverse=True)
    assert [use.camera for use in answers[0].cameras] == ["36", "90"]


def test_a_batch_with_a_missing_camera_agrees_with_single_queries(path, walkers):
    gallery, walks = open_gallery(path), np.array([probe(walkers, n) for n in ("003", "004")])
    walks[1, 0] = 0
    batch = gallery.identify_walks(walks)
    for answer, clips in zip(batch, (walks[0], walks[1, 1]), strict=True):
        alone = gallery.identify(clips)
        assert answer.candidates[0].score == pytest.approx(alone.candidates[0].score, rel=1e-3)
        assert answer.threshold == pytest.approx(alone.threshold)


def test_one_person_is_ranked_but_named_only_in_a_closed_set(tmp_path, walkers):
    (advice,) = enroll(tmp_path / "few", pick(walkers, "001")).advice
    gallery = open_gallery(tmp_path / "few")
    answer = gallery.identify(probe(walkers, "001"))
    assert (answer.identity, answer.threshold, answer.candidates[0].name) == (None, None, "001")
    assert "too small" in answer.reason and "nobody yet" in advice
    assert np.isfinite(answer.candidates[0].score)
    assert gallery.identify(probe(walkers, "002"), closed_set=True).identity == "001"


@pytest.mark.parametrize("cohort", [False, True])
@pytest.mark.parametrize("count", [2, 3, 7])
def test_a_small_group_is_named(tmp_path, walkers, count, cohort):
    advice = enroll(tmp_path / "few", pick(walkers, ENROLLED[:count])).advice
    assert advice[0].startswith(f"It can name {count} people")
    if cohort:
        enroll(tmp_path / "few", pick(walkers, ["028", "029", "030"]), cohort=True)
    gallery = open_gallery(tmp_path / "few")
    given = [gallery.identify(probe(walkers, n, [90])).identity for n in ENROLLED + STRANGERS]
    assert given == ENROLLED[:count] + [None] * (20 - count)


def test_direction_and_framing_do_not_matter(path, walkers, tmp_path):
    gallery, (clip,) = open_gallery(path), probe(walkers, "006", [90])
    plain, mirrored = gallery.identify(clip), gallery.identify(clip[:, ::-1])
    assert [use.direction for use in plain.cameras + mirrored.cameras] == [
        "as enrolled",
        "mirrored",
    ]
    canvas = save_gei(tmp_path / "canvas.png", np.pad(clip, ((5, 11), (17, 3))))
    for answer in (mirrored, gallery.identify(np.roll(clip, 3, axis=1)), gallery.identify(canvas)):
        assert answer.identity == "006"
        assert answer.candidates[0].score == pytest.approx(plain.candidates[0].score, rel=0.05)


def test_every_unknown_has_its_cause(tmp_path, walkers):
    enroll(tmp_path / "g", pick(walkers, ENROLLED, views=[90]))
    gallery, (clip,) = open_gallery(tmp_path / "g"), probe(walkers, "001", [90])
    front = gaitjax.synthetic_dataset(2, views=[0], size=32, sequences=["nm-01"]).templates[0]
    pair = np.concatenate([probe(walkers, name, [90]) for name in ("001", "002")])
    for cause, clips, closed in [
        ("nobody close", probe(walkers, "013", [90]), True),
        ("unfamiliar camera", front, True),
        ("two people", pair, True),
        ("not walking", np.float32(clip > 0.5), False),
        ("too short", save_clip(tmp_path / "short", walk(frames=9)), True),
        ("cut off", save_clip(tmp_path / "cut", walk()[:, :44]), True),
    ]:
        answer = gallery.identify(clips)
        assert answer.identity is None and answer.reason.startswith(f"{cause}: ")
        assert len(answer.candidates) == 5
        assert (gallery.identify(clips, closed_set=True).identity is not None) == closed


def test_a_clip_like_no_camera_starts_a_new_one(tmp_path, walkers):
    enroll(tmp_path / "g", pick(walkers, ENROLLED, views=[90]))
    front = gaitjax.synthetic_dataset(3, views=[0], size=32, sequences=WALKS).templates
    first = enroll(tmp_path / "g", [*front[:4], *pick(walkers, "013", views=[90]).templates], "a")
    assert first.people[-1].cameras == ["90", "camera-2"] and first.new_cameras == ["camera-2"]
    assert any("Only 'a' is enrolled from the camera 'camera-2'" in line for line in first.advice)
    assert open_gallery(tmp_path / "g").identify(front[8]).identity is None
    assert enroll(tmp_path / "g", front[4:8], "b").people[-1].cameras == ["camera-2"]


def test_the_same_walk_under_two_names_is_noticed_and_names_neither(path, walkers):
    noisy = gaitjax.synthetic_dataset(6, views=[90], size=32, sequences=WALKS)
    assert enroll(path.with_name("other"), noisy).same_walks == []
    copies = np.round(255 * pick(walkers, "003").templates[..., ::-1]).astype(np.uint8)
    assert enroll(path, copies, "again").same_walks == [("003", "again")]
    answer = open_gallery(path).identify(probe(walkers, "003", [90]))
    assert answer.identity is None and "'003'" in answer.reason and "'again'" in answer.reason


def test_what_is_no_walk_is_not_enrolled(path, walkers, tmp_path):
    clips = [save_clip(tmp_path / "still", walk()[[5] * 40]), probe(walkers, "013")[0]]
    with pytest.raises(InputError, match=r"no clip is left.*not walking"):
        enroll(path, clips[0], "x")
    result = enroll(path, clips, "x")
    assert result.added == 1 and [skip.example for skip in result.skipped] == [str(clips[0])]


def test_each_pass_is_a_walk_of_its_own(tmp_path):
    for person, name in enumerate(["alice", "bob"]):
        there = walk(person, frames=40)
        save_clip(tmp_path / f"tree/{name}/monday", np.concatenate([there, there[..., ::-1]]))
    assert [person.clips for person in enroll(tmp_path / "g", tmp_path / "tree").people] == [2, 2]
    assert enroll(tmp_path / "h", tmp_path / "tree/bob", "bob").added == 2
    (use,) = open_gallery(tmp_path / "g").identify(tmp_path / "tree/bob/monday").cameras
    assert use.direction == "right, left" and 70 <= use.frames <= 80
    assert use.cycles == pytest.approx(use.frames / 24, abs=0.3)


def test_a_camera_that_saw_few_people_names_nobody(tmp_path, walkers):
    enroll(tmp_path / "g", pick(walkers, ENROLLED, views=[90]))
    enroll(tmp_path / "g", pick(walkers, ENROLLED[:2], views=[36]))
    gallery = open_gallery(tmp_path / "g")
    assert {gallery.identify(probe(walkers, name, [36])).identity for name in STRANGERS} == {None}
    assert gallery.identify(probe(walkers, "009")).identity == "009"


def test_a_camera_that_the_gallery_lacks_does_not_drown_one_that_it_has(tmp_path, walkers):
    enroll(tmp_path / "g", pick(walkers, ENROLLED, views=[90]))
    answer = open_gallery(tmp_path / "g").identify(probe(walkers, "005"))
    assert answer.identity == "005"
    assert answer.cameras[0].weight < 0.05


def test_unnamed_clips_join_the_camera_they_resemble_once(path, walkers):
    clips = pick(walkers, "013").templates
    assert enroll(path, clips, "Zoe\u0308")[:2] == (8, 0)
    assert enroll(path, clips, "Zoë")[:2] == (0, 8)
    assert list_people(path)[-1] == ("Zoë", 8, ["36", "90"], False)
    assert open_gallery(path).identify(probe(walkers, "013")).identity == "Zoë"


def test_one_persons_many_walks_do_not_pad_everybody(path, walkers):
    noise = np.random.default_rng(0).uniform(0.9, 1, (60, 32, 32))
    enroll(path, noise * probe(walkers, "001", [90]), "001", camera="090")
    gallery = open_gallery(path)
    assert gallery.records.arranged().shape[1:3] == (2, 14)
    assert gallery.identify(probe(walkers, "001")).identity == "001"


def test_removal_leaves_the_file_that_would_have_been(path, walkers):
    before = path.read_bytes()
    enroll(path, pick(walkers, "013"))
    enroll(path, pick(walkers, "014"), cohort=True)
    assert open_gallery(path).names == [*ENROLLED, "013"]
    remove_people(path, ["013", "014"])
    assert path.read_bytes() == before
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_emptied_gallery_can_be_filled_again(path, walkers):
    assert remove_people(path, ENROLLED) == []
    with pytest.raises(InputError, match="nobody is enrolled"):
        open_gallery(path)
    assert enroll(path, pick(walkers, "001")).added == 8


def test_enrolments_at_once_all_arrive(path, walkers):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: enroll(path, pick(walkers, name)), STRANGERS[:4]))
    assert [person.name for person in list_people(path)] == ENROLLED + STRANGERS[:4]


def test_a_full_disk_loses_nothing(path, walkers, monkeypatch):
    def overflow(stream, **_):
        stream.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", overflow)
    with pytest.raises(InputError, match="No space left"):
        enroll(path, pick(walkers, "013"))
    assert path.read_bytes() == before


def test_a_kill_loses_nothing_and_leaves_no_draft(path):
    def sizable_files():
        return [file for file in path.parent.rglob("*") if file.stat().st_size > 10_000]

    script = (
        "import os, sys, pathlib; from gaitjax.gallery import store\n"
        "path = pathlib.Path(sys.argv[1]); os.fsync = lambda _: os.killpg(0, 9)\n"
        "with store.locked(path): store.write(path, store.read(path)._replace(fitted={}))"
    )
    before = path.read_bytes()
    killed = subprocess.run([sys.executable, "-c", script, path], start_new_session=True)
    assert killed.returncode == -9 and path.read_bytes() == before
    assert soon(lambda: not list(path.parent.glob(".*/*")))
    # After a power cut, the next change removes it.
    write(path.with_name(f".{path.name}.draft") / "gallery", before)
    remove_people(path, "001")
    assert sizable_files() == [path]


def test_damage_is_noticed_or_harmless(tmp_path):
    whole, file = FIRST_RELEASE.read_bytes(), tmp_path / "damaged"
    expected, noticed = store.read(FIRST_RELEASE), 0
    for place in [*range(0, 200, 3), *range(200, len(whole), 20_011), *range(-700, 0, 3)]:
        damaged = bytearray(whole)
        damaged[place] ^= 0x21
        file.write_bytes(damaged)
        try:
            records, fitted = store.read(file)
        except InputError:
            noticed += 1
        else:
            np.testing.assert_equal([vars(records), fitted], [vars(expected[0]), expected[1]])
    assert noticed > 100


@pytest.mark.parametrize("kind", ["damaged", "not a gallery", "upgrade gaitjax"])
def test_a_file_that_cannot_be_used_is_left_alone(path, walkers, monkeypatch, kind):
    if kind == "damaged":
        path.write_bytes(path.read_bytes()[:5000])
    elif kind == "not a gallery":
        np.savez(path, x=[1])
    else:
        with monkeypatch.context() as future:
            future.setattr(store, "VERSION", store.VERSION + 1)
            store.write(path, store.read(path))
    before = path.read_bytes()
    for use in (open_gallery, lambda p: enroll(p, walkers), lambda p: remove_people(p, "001")):
        with pytest.raises(InputError, match=kind):
            use(path)
    assert path.read_bytes() == before


def test_a_gallery_of_the_first_release_still_opens(tmp_path):
    """It holds synthetic walkers 001-010, and must never be written again."""
    copy = shutil.copy(FIRST_RELEASE, tmp_path)
    gallery = open_gallery(copy)
    walks, names = gallery.records.templates, gallery.records.name
    for way in (walks, walks[..., ::-1]):
        answers = gallery.identify_walks(way[:, None])
        assert answers[8].candidates[0].name == "003"
        given = np.array([answer.identity or "" for answer in answers])
        assert np.mean(given == names) > 0.5 and ((given == names) | (given == "")).all()
    assert len(remove_people(copy, "010")) == 9


def test_the_fit_revision_changes_with_the_method():
    """With a new revision, `store.write` a new fit to the file, less its large whitening."""
    stored = store.read(FIRST_RELEASE.with_name("gallery-fitted.npz"))
    refitted = fit(stored.records).fitted
    assert stored.fitted.keys() == refitted.keys() - {"whitening"}
    for key, array in stored.fitted.items():
        np.testing.assert_allclose(array, refitted[key], atol=0.02, err_msg="raise FIT_REVISION")


def test_bad_requests_change_nothing(path, walkers, tmp_path):
    before, clip, gallery = path.read_bytes(), probe(walkers, "013")[0], open_gallery(path)
    many = walkers.take(np.arange(40))
    for message, call in {
        "nobody was removed": lambda: remove_people(path, ["001", "nobody"]),
        "must not be empty": lambda: enroll(path, clip, " "),
        "say whose": lambda: enroll(path, save_gei(tmp_path / "a.png", clip)),
        "no such file": lambda: enroll(path, [clip, tmp_path / "gone"], "x"),
        "both enrolled and in the cohort": lambda: enroll(path, clip, "001", cohort=True),
        "at most 32 cameras": lambda: enroll(path, dataclasses.replace(many, view=np.arange(40))),
        "cannot be compared": lambda: enroll(
            path, dataclasses.replace(many, preparation=Preparation(alignment="stretch"))
        ),
        "between 0 and 1": lambda: gallery.identify(clip * np.nan),
        "blank": lambda: gallery.identify(clip * 0),
        "templates of 32x32": lambda: gallery.identify(np.eye(5)),
        "no clip": lambda: gallery.identify([]),
        "rate must be": lambda: gallery.identify(clip, false_accept=5),
        "no gallery file": lambda: open_gallery(tmp_path / "gone"),
    }.items():
        with pytest.raises(InputError, match=message):
            call()
    assert path.read_bytes() == before


def test_the_commands(tmp_path, walkers, capsys, monkeypatch):
    monkeypatch.setenv("GAITJAX_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    data, tree = pick(walkers, ENROLLED[:10], ["nm-01", "nm-02", "nm-05"]), tmp_path / "tree"
    for template, *labels in zip(
        data.templates, data.subject, data.sequence, data.view, strict=True
    ):
        save_gei(
            tree / "p{}/take{}/{}.png".format(labels[0], labels[1][-1], "ab"[int(labels[2] == 90)]),
            template,
        )
    gallery, name = tmp_path / "staff.gallery", "$\\x$ <b>\x1b[2J"
    with pytest.raises(SystemExit, match="'P002' matches nothing"):
        command("enroll", gallery, tree, "--subjects=p001,P002")
    command("enroll", gallery, tree, "--walks=take1..take2", "--subjects=p001..p009")
    command("enroll", gallery, "--name", name, tree / "p010/take1", tree / "p010/take2")
    command("people", gallery)
    listing = capsys.readouterr().out
    assert "Names read: 'p001', 'p002'" in listing and "need 4 walks" in listing
    assert "clips: 4; cameras: a, b" in listing and "10 people" in listing and "\x1b" not in listing

    clips = [tree / "p010/take5/a.png", tree / "p010/take5/b.png"]
    with pytest.warns(UserWarning, match="missing from font"):
        command("identify", gallery, *clips, "--json", "--picture", tmp_path / "match.png")
    assert json.loads(capsys.readouterr().out)["identity"] == name
    assert Image.open(tmp_path / "match.png").width > 500
    command("remove", gallery, name)
    command("identify", gallery, clips[1], tree / "p002/take5/b.png", "--each", "--json")
    answers = list(map(json.loads, capsys.readouterr().out.splitlines()[1:]))
    assert answers[0]["identity"] is None and answers[1]["candidates"][0]["name"] == "p002"
    command("identify", gallery, clips[1], "--closed-set")
    text = capsys.readouterr().out
    assert "unknown" not in text and "a ready template; direction: as enrolled; camera: b" in text
    with pytest.raises(SystemExit, match="would change"):
        command("identify", gallery, clips[0], "--picture", clips[0])
    assert not list((tmp_path / "cache").rglob("*.np*"))


def save_video(file, frames, codec="mpeg4", pixels="yuv420p"):
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(file), "w") as video:
        height, width = frames.shape[1:3]
        stream = video.add_stream(codec, 25, width=width, height=height, pix_fmt=pixels)
        for frame in frames:
            kind = "gray" if frame.ndim == 2 else "rgb24"
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, kind)))
        video.mux(stream.encode())
    return file


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "ffv1"), ("b.MP4", "h264"), ("c.avi", "mpeg4")]
)
def test_a_video_gives_the_template_of_its_frames(tmp_path, name, codec):
    masks = np.pad(walk(), [(2, 3), (0, 0), (0, 0)])
    expected = load_clip(save_clip(tmp_path / "frames", masks))
    template = gaitjax.load_clip(save_video(tmp_path / name, masks * np.uint8(255), codec))
    assert template.frames == expected.frames == 30
    assert np.abs(template.gei - expected.gei).mean() < 0.002


def test_videos_that_cannot_be_used_are_named(tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    filmed = np.array([np.asarray(photograph(seed).resize((80, 60))) for seed in range(5)])
    with pytest.raises(InputError, match="cannot read the video"):
        gaitjax.load_clip(tmp_path / "text.mp4")
    with pytest.raises(InputError, match="nobody in view"):
        gaitjax.load_clip(save_video(tmp_path / "filmed.mp4", filmed))


def test_a_tree_of_videos_and_a_persons_folder(tmp_path):
    for person, name in enumerate(["alice", "bob"]):
        save_video(tmp_path / f"tree/{name}/monday/door.mp4", walk(person) * np.uint8(255))
    save_clip(tmp_path / "carol/monday/yard", walk(2))
    enroll(tmp_path / "g", tmp_path / "tree")
    people = enroll(tmp_path / "g", tmp_path / "carol", "carol").people
    assert [person[::2] for person in people] == [
        ("alice", ["door"]),
        ("bob", ["door"]),
        ("carol", ["yard"]),
    ]


def test_a_cross_view_model_serves_cameras_that_the_gallery_lacks(tmp_path, walkers):
    others = walkers.templates.reshape(30, 10, 2, 32, 32)[12:].swapaxes(1, 2)
    settings = CrossViewSettings(Layout(size=32), people=0, features=32, dim=16, steps=0)
    save_model(tmp_path / "model.npz", fit_cross_view(jax.random.key(0), others, settings))
    enroll(tmp_path / "g", pick(walkers, ENROLLED, views=[90]))
    plain, helped = (
        open_gallery(tmp_path / "g"),
        open_gallery(tmp_path / "g", tmp_path / "model.npz"),
    )

    def right(gallery):
        return sum(
            gallery.identify(probe(walkers, n, [36])).candidates[0].name == n for n in ENROLLED
        )

    assert right(helped) >= right(plain) + 3
    answer = helped.identify(probe(walkers, "004", [36, 90]))
    assert [use.camera for use in answer.cameras] == [None, "90"]
    assert helped.identify(probe(walkers, "004", [90])) == plain.identify(
        probe(walkers, "004", [90])
    )
