"""Ordinary video, from synthetic walkers in a rendered room whose true masks are known."""

import csv
import functools
import json
import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import gaitjax
from gaitjax import InputError, Passage
from gaitjax.experiments import cli
from gaitjax.experiments.benchmarks.video import crossing, walkers_in_each_walk
from gaitjax.io.framing import mirror
from gaitjax.io.video import background
from gaitjax.io.video.pictures import Picture
from gaitjax.io.video.rendering import render_scene
from gaitjax.io.video.walks import Walk, walks_of
from gaitjax.io.video.watching import watch

SIZE = 320, 200


@functools.cache
def scene(*passages, **options):
    pictures, masks = zip(*render_scene(passages, SIZE, **options), strict=True)
    return np.array([picture.image for picture in pictures]), masks


def found_in(frames):
    moments = watch(Picture(n / 25, frame) for n, frame in enumerate(frames))
    return [x for m in moments for trail in m.ended for x in walks_of(trail, gaitjax.Preparation())]


def walks_in(frames):
    return [one for one in found_in(frames) if isinstance(one, Walk)]


def unlike(gei, other):
    """The share of their area that two templates do not have in common."""
    return abs(gei - other).sum() / (gei + other).sum()


def from_true_masks(walk, masks):
    frames = np.array([masks[round(25 * time)][0] for time in walk.boxes[:, 0]])
    return np.asarray(gaitjax.gait_energy_image(gaitjax.align(frames)))


def hard_shadow(frames, masks):
    for frame, mask in zip(frames, masks, strict=True):
        if mask:
            cast = (np.pad(mask[0], ((0, 0), (14, 0)))[:, :-14] & ~mask[0])[:144]
            frame[:144][cast] = 0.6 * frame[:144][cast]
    return frames


CHANGES = {
    "grey": lambda frames, _: frames.mean(axis=3, keepdims=True).repeat(3, axis=3),
    "dusk": lambda frames, _: frames * np.linspace(1, 0.45, len(frames))[:, None, None, None],
    "light switch": lambda frames, _: (
        frames * np.where(np.arange(len(frames)) < 50, 1, 0.6)[:, None, None, None]
    ),
    "fade in": lambda frames, _: (
        frames * np.clip(np.arange(len(frames)) / 6 - 1, 0, 1)[:, None, None, None]
    ),
    "noise": lambda frames, _: frames + np.random.default_rng(0).normal(0, 7, frames.shape),
    "hard shadow": hard_shadow,
}
SCENES = {
    "plain": (Passage(1), {}),
    "no empty frame": (Passage(2, -0.8), {"seconds": 2.6}),
    "wall's colour": (Passage(1, clothes=((176, 172, 172), (50, 50, 70))), {}),
    "grey clothes": (Passage(1, clothes=((120, 115, 105), (77, 67, 58))), {}),
    "shake": (Passage(1), {"shake": 2.0}),
    "long pause": (Passage(3, pause=14), {}),
} | dict.fromkeys(CHANGES, (Passage(1), {}))


@pytest.mark.parametrize("kind", SCENES)
def test_templates_are_near_those_of_the_true_masks(kind):
    frames, masks = scene(SCENES[kind][0], **SCENES[kind][1])
    if kind in CHANGES:
        frames = CHANGES[kind](frames.copy(), masks).clip(0, 255).astype(np.uint8)
    (walk,) = walks_in(frames)
    assert walk.template.frames >= 45 and walk.template.direction == "left"
    assert unlike(walk.template.gei, from_true_masks(walk, masks)) < 0.08


def test_somebody_who_stood_there_from_the_start_leaves_no_ghost():
    frames = scene(Passage(1, -2.2, pause=9))[0]
    *_, last = found = found_in([*frames, *scene(Passage(1))[0]])
    assert isinstance(last, Walk) and last.template.frames > 60
    assert all(one.end < len(frames) / 25 + 1 for one in found[:-1])


@pytest.mark.parametrize("seed", [1, 3, 6, 15])
def test_crossing_walkers_are_kept_apart(seed):
    walks = walkers_in_each_walk(crossing(seed))
    assert {frozenset(walkers) for walkers in walks} == {frozenset([0]), frozenset([1])}


def test_cars_pets_and_doors_are_no_walks():
    frames = scene(seconds=4)[0].copy()
    for n, frame in enumerate(frames):
        cv2.rectangle(frame, (4 * n - 100, 20), (4 * n, 60), (150, 20, 20), -1)
        cv2.rectangle(frame, (280, 70), (283 + abs(n % 60 - 30), 150), (60, 40, 20), -1)
        cv2.rectangle(frame, (2 * n, 160), (2 * n + 45, 175), (30, 30, 30), -1)
        for x in (3, 40):
            cv2.line(
                frame,
                (2 * n + x, 175),
                (2 * n + x + round(8 * np.sin(n / 2)), 195),
                (30, 30, 30),
                4,
            )
    found = found_in(frames)
    assert len(found) >= 3 and not any(isinstance(one, Walk) for one in found)


def test_only_a_few_seconds_are_held(monkeypatch):
    monkeypatch.setattr(background, "_BYTES_AHEAD", 10**7)
    room, taken = scene(seconds=4)[0], []
    pictures = (taken.append(n) or Picture(n / 25, room[n % 100]) for n in range(600))
    assert max(len(taken) - 25 * moment.time for moment in watch(pictures)) < 90


def write(
    path, frames, rate=25, times=None, codec="h264", pixels="yuv420p", prepare=None, **options
):
    with av.open(str(path), "w") as video:
        stream = video.add_stream(
            codec, rate, options={"crf": "20", "preset": "ultrafast"} | options
        )
        context = stream.codec_context
        (context.height, context.width), context.pix_fmt = frames[0].shape[:2], pixels
        context.time_base = Fraction(1, 1200)
        if prepare:
            prepare(stream)
        for n, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = (
                round(1200 * (n / rate if times is None else times[n])),
                context.time_base,
            )
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def shown_by(a, b, c, d):
    return lambda stream: stream.set_display_matrix(
        [a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30]
    )


def as_saved(kind, path):
    frames = scene(Passage(1))[0]
    if kind == "turned":
        return write(path, np.rot90(frames, 1, (1, 2)), prepare=shown_by(0, 1, -1, 0))
    if kind == "mirrored":
        return write(path, frames[:, :, ::-1], prepare=shown_by(-1, 0, 0, 1))
    if kind == "flipped":
        return write(path, frames[:, ::-1], prepare=shown_by(1, 0, 0, -1))
    if kind == "anamorphic":
        squeezed = [cv2.resize(frame, (240, 200), interpolation=cv2.INTER_AREA) for frame in frames]
        return write(
            path,
            squeezed,
            prepare=lambda s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(4, 3)),
        )
    if kind == "10-bit HEVC":
        return write(
            path, frames, codec="libx265", pixels="yuv420p10le", **{"x265-params": "log-level=none"}
        )
    if kind == "large":
        return write(path, [cv2.resize(frame, (1280, 800)) for frame in frames])
    if kind == "photographs":
        path.with_suffix("").mkdir()
        for n, frame in enumerate(frames):
            Image.fromarray(frame).save(path.with_suffix("") / f"IMG_{n}.jpg", quality=85)
        return path.with_suffix("")
    if kind == "15 a second":
        return write(path, scene(Passage(1), rate=15)[0], 15)
    quick = scene(Passage(1), rate=100)[0]
    if kind == "interlaced":
        woven = quick[:-4:4].copy()
        woven[:, 1::2] = quick[2::4, 1::2][: len(woven)]
        return write(
            path, woven, flags="+ildct+ilme", preset="veryfast", **{"x264-params": "tff=1"}
        )
    kept = np.cumsum(
        np.random.default_rng(0).integers(2, 7, len(quick))
        if kind == "variable"
        else np.ones(len(quick), int)
    )
    return write(path, quick[kept[kept < len(quick)]], 100, kept / 100)


@pytest.mark.parametrize(
    "kind",
    [
        *("turned", "mirrored", "flipped", "anamorphic", "10-bit HEVC", "large", "photographs"),
        *("15 a second", "100 a second", "variable", "interlaced"),
    ],
)
def test_video_as_devices_write_it(kind, tmp_path):
    (plain,), (walk,) = (
        walks_in(scene(Passage(1))[0]),
        gaitjax.find_walks(as_saved(kind, tmp_path / "walk.mp4")),
    )
    assert unlike(walk.template.gei, plain.template.gei) < 0.05
    assert walk.template.direction == "left"
    np.testing.assert_allclose([walk.start, walk.end], [plain.start, plain.end], atol=0.3)


@pytest.mark.parametrize("cause", ["nobody in view", "too small", "moving camera"])
def test_a_video_without_a_walk_is_told_why(cause, tmp_path):
    frames = scene(*[Passage(1, -3, size=0.13)] * (cause == "too small"), seconds=3)[0]
    if cause == "moving camera":
        frames = [
            frame[:, 2 * n : 2 * n + 160]
            for n, frame in enumerate(scene(Passage(1, rightwards=True))[0][:80])
        ]
    for read in (gaitjax.load_clip, lambda path: list(gaitjax.find_walks(path))):
        with pytest.raises(InputError, match=f"shows no walk \\({cause}: "):
            read(write(tmp_path / "clip.mp4", frames))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Three people who each walked to and fro twice, and their gallery."""
    folder = tmp_path_factory.mktemp("home")
    for person, walk in np.ndindex(3, 2):
        (folder / "people" / f"p{person + 1}").mkdir(parents=True, exist_ok=True)
        passages = [Passage(person + 1, 5.5 * n, bool(n), 2 * walk + n) for n in (0, 1)]
        gaitjax.synthetic_video(
            folder / "people" / f"p{person + 1}" / f"walk{walk}.mp4", passages, SIZE
        )
    assert gaitjax.enroll(folder / "gallery.npz", folder / "people").added == 12
    return folder


def identify(capsys, *words):
    capsys.readouterr()
    cli.main(["identify", *map(str, words), "--json"])
    return list(map(json.loads, capsys.readouterr().out.splitlines()))


def test_each_walk_gets_its_name_and_its_times(home, tmp_path, capsys):
    passages = [Passage(2, walk=9), Passage(3, 1, True, 9), Passage(7, 7)]
    gaitjax.synthetic_video(video := tmp_path / "visit.mp4", passages, SIZE)
    lines = identify(capsys, home / "gallery.npz", video, f"--video={tmp_path / 'named.mp4'}")
    lines.sort(key=lambda line: line["start"])
    assert [line["identity"] for line in lines] == ["p2", "p3", None]
    assert all(
        0 < line["start"] - p.start < 1 and line["end"] > p.start + 3
        for line, p in zip(lines, passages, strict=True)
    )
    with av.open(str(tmp_path / "named.mp4")) as named:
        green = [
            (abs(f.to_ndarray(format="rgb24") - np.array([0, 150, 60])).sum(2) < 60).sum()
            for f in named.decode(video=0)
        ]
    assert green[0] < 20 and green[30] > 200 and green[220] < 20


def test_twins_in_view_together_get_no_name_and_nobody_is_enrolled_from_them(
    home, tmp_path, capsys
):
    gaitjax.synthetic_video(
        video := tmp_path / "twins.mp4", [Passage(2, walk=9), Passage(2, 1.6, walk=9)], SIZE
    )
    for flags in ([], ["--closed-set"]):
        lines = identify(capsys, home / "gallery.npz", video, *flags)
        assert [(line["identity"], line["candidates"][0]["name"]) for line in lines] == [
            (None, "p2")
        ] * 2
        assert all("at the same time" in line["reason"] for line in lines)
    others = [Passage(1, clothes=((200, 30, 30), (220, 220, 230))), Passage(2, 6)]
    gaitjax.synthetic_video(tmp_path / "in-turn.mp4", others, SIZE)
    for clip in (video, tmp_path / "in-turn.mp4"):
        with pytest.raises(InputError, match="cannot tell who is 'ana'"):
            gaitjax.enroll(tmp_path / "new.npz", clip, "ana")


def test_one_loader_serves_trees_archives_experiments_and_extracted_masks(home, tmp_path):
    data = gaitjax.load_dataset(shutil.make_archive(tmp_path / "all", "zip", home / "people"))
    assert data.subject.tolist() == ["p1", "p1", "p2", "p2", "p3", "p3"] and data.segmenter
    assert gaitjax.evaluate({"robust": gaitjax.methods.robust()}, data).rows[0]["rank1"] == 100
    video = shutil.copy(home / "people" / "p1" / "walk0.mp4", tmp_path / "=walk.mp4")
    np.testing.assert_array_equal(gaitjax.load_clip(video).gei, data.templates[0])

    cli.main(
        [
            "extract",
            str(video),
            str(write(tmp_path / "empty.mp4", scene(seconds=3)[0])),
            f"--out={tmp_path / 'out'}",
        ]
    )
    walks, left = (
        list(csv.DictReader((tmp_path / "out" / n).read_text().splitlines()))
        for n in ("walks.csv", "left-out.csv")
    )
    assert [walk["direction"] for walk in walks] == ["left", "right"] and "nobody in view" in left[
        -1
    ]["reason"]
    assert (
        walks[0]["folder"].startswith("'=walk-001/")
        and (tmp_path / "out" / "contact-sheet.jpg").exists()
    )
    masks = gaitjax.load_dataset(tmp_path / "out").templates
    assert unlike(masks[0], data.templates[0]) < 0.04 > unlike(mirror(masks[1]), data.templates[0])
    with pytest.raises(SystemExit, match="new or empty folder"):
        cli.main(["extract", str(video), f"--out={tmp_path / 'out'}"])


def test_a_segmenter_of_ones_own_is_used_and_recorded(home, tmp_path, capsys):
    frames, masks = scene(Passage(1, clothes=((30, 30, 30), (20, 20, 20))))
    video, truth = write(tmp_path / "walk.mp4", frames), iter(masks)
    blank = np.zeros(SIZE[::-1], np.float32)
    (walk,) = gaitjax.find_walks(video, segmenter=lambda _: blank + next(truth).get(0, 0))
    assert unlike(walk.template.gei, from_true_masks(walk, masks)) < 0.03
    with pytest.raises(InputError, match=r"must give a mask \(200, 320\)"):
        gaitjax.load_clip(video, segmenter=lambda frame: frame)

    truth, gallery = iter(masks), shutil.copy(home / "gallery.npz", tmp_path)
    advice = gaitjax.enroll(
        gallery, video, "p1", segmenter=lambda _: blank + next(truth).get(0, 0)
    ).advice
    assert "different segmenters" in advice[-1] and "<lambda>" in advice[-1]
    gaitjax.enroll(tmp_path / "masks.npz", gaitjax.synthetic_dataset(3, views=(90,)))
    cli.main(["identify", str(tmp_path / "masks.npz"), str(video)])
    assert "'ready masks', 'background subtraction'" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="cannot import nowhere:f"):
        cli.main(["identify", str(gallery), str(video), "--segmenter=nowhere:f"])


def test_real_colour_walks_are_found_among_the_official_templates(real_data, tmp_path, capsys):
    shutil.unpack_archive(real_data / "casia-b-videos.zip", tmp_path)
    cli.main(
        [
            "benchmark",
            "footage",
            "--casia-b",
            str(tmp_path / "casia-b-videos"),
            str(real_data / "casia-b-gei.zip"),
        ]
    )
    words = capsys.readouterr().out.split()
    assert int(words[1]) >= 16 and words[3] == "18"
