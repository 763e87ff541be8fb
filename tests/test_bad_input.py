"""Input that cannot be used gets a message that names the cause."""

import io
import os
import pickle
import shutil
import struct
import tarfile
import zipfile

import numpy as np
import pytest
from gait_files import (
    encode,
    gei_image,
    grey,
    photograph,
    save_clip,
    save_tree,
    skipped,
    tar_of,
    walk,
    write,
)

from gaitjax.errors import InputError
from gaitjax.io import archives, frames, skips
from gaitjax.io.load import load_clip, load_dataset
from gaitjax.io.partition import read_partition


def assert_refused(path, cause, **options):
    with pytest.raises(InputError, match=cause):
        load_dataset(path, cache=False, **options)


def zip_of(members, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as bundle:
        for name, content in members.items():
            bundle.writestr(name, content)
    return stream.getvalue()


def test_paths_without_data(tmp_path):
    assert_refused(tmp_path / "absent", "no such file or folder")
    assert_refused("", "no such file or folder")
    assert_refused(tmp_path, "no usable silhouettes")
    assert_refused(write(tmp_path / "walk.rar", b"Rar!"), "neither a folder nor")
    assert_refused(tmp_path, "neither images, videos nor OpenGait files.*walk.rar")


def test_impossible_settings(tmp_path):
    write(tmp_path / "001-nm-01-090.png", encode(gei_image()))
    assert_refused(tmp_path, "size must be", size=0)
    assert_refused(tmp_path, "alignment must be one of", alignment="hieght")
    assert_refused(tmp_path, "workers must be", workers=0)
    assert_refused(tmp_path, "need frames", alignment="stretch")


@pytest.mark.parametrize("path", ["{0}/walk1/{1}.jpg", "00{0}-nm-0{1}-090.png", "{0}/walk{1}.png"])
@pytest.mark.parametrize("brightness", [1, 0.2])
def test_photographs(tmp_path, path, brightness):
    for person, number in np.ndindex(2, 3):
        image = photograph(number).point(lambda value: int(value * brightness))
        write(tmp_path / path.format(person + 1, number + 1), encode(image))
    assert_refused(tmp_path, "photographs, not silhouettes")


@pytest.mark.parametrize(
    "folders",
    [("alice/walk1", "alice/walk2"), ("a/b/c/d", "e/f/g/h"), ("a/walk1", "b/extra/walk1"), ("",)],
)
def test_trees_that_could_be_read_two_ways(tmp_path, folders):
    for folder in folders:
        save_clip(tmp_path / folder, walk(frames=2))
    assert_refused(tmp_path, r"does not fit the layout person/walk\[/camera\]")


def test_two_different_recordings_with_one_label(tmp_path):
    for person, folder in enumerate(("old", "new")):
        write(tmp_path / folder / "001-nm-01-090.png", encode(gei_image(person)))
    assert_refused(tmp_path, "differ, but both are subject '001'")


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: np.array([x, None])])
def test_a_pickle_never_runs(tmp_path, wrap):
    content = pickle.dumps(wrap(MakesFolder(tmp_path / "ran")))
    write(tmp_path / "data/001/nm-01/090/090.pkl", content)
    assert_refused(tmp_path / "data", "refused .*090.pkl.*mkdir")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps({"frames": 1}), "holds a dict"),
        (pickle.dumps(np.empty((2, 9, 9), object)), "does not hold numbers"),
        (pickle.dumps(np.zeros((30, 17, 3))), r"shape \(30, 17, 3\)"),
        (b"\x80\x02Nr\xff\xff\xff\x7f.", "more memory"),
        (pickle.dumps([np.ones((64, 64))] * 500), "more memory"),
        (pickle.dumps(walk())[:999], "truncated"),
        (pickle.dumps(np.full((2, 9, 9), np.nan)), "damaged"),
    ],
    ids=range(7),
)
def test_pickles_that_are_not_silhouettes(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load_clip(write(tmp_path / "clip.pkl", content))


def test_the_nesting_limit(tmp_path):
    content = zip_of({"001-nm-01-090.png": encode(gei_image())})
    for _ in range(archives.MAX_DEPTH - 1):
        content = zip_of({"inner.zip": content})
    assert len(load_dataset(write(tmp_path / "deep.zip", content), cache=False)) == 1
    assert_refused(write(tmp_path / "deeper.zip", zip_of({"x.zip": content})), "nesting limit")


def test_sizes_are_refused_from_the_headers(tmp_path):
    content = bytearray(zip_of({"a/b/1.png": b"0"}))
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 2**31)
    assert_refused(write(tmp_path / "large.zip", content), "size limit")
    assert_refused(write(tmp_path / "outer.zip", zip_of({"x.zip": bytes(content)})), "size limit")
    member = tarfile.TarInfo("a/b/1.png")
    member.size = 2**40
    assert_refused(write(tmp_path / "large.tar", member.tobuf() + bytes(1024)), "size limit")


def test_a_clip_past_the_frame_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "MAX_FRAMES", 29)
    assert_refused(save_tree(tmp_path), "over the limit for one clip")


def test_an_enormous_image_is_skipped_unread(tmp_path):
    content = bytearray(encode(grey(walk()[0])))
    struct.pack_into(">II", content, 16, 50_000, 50_000)
    write(save_tree(tmp_path) / "bob/walk1/099.png", content)
    assert skipped(load_dataset(tmp_path, cache=False)) == {skips.TOO_LARGE: 1}


def test_an_interrupted_download(tmp_path):
    root = save_tree(tmp_path / "root")
    whole_zip = (tmp_path / shutil.make_archive(tmp_path / "whole", "zip", root)).read_bytes()
    for name, content in {"a.zip": whole_zip, "a.tar.gz": tar_of(root)}.items():
        assert_refused(write(tmp_path / name, content[: len(content) // 2]), "cannot unpack")
    tape = tar_of(root, "w")
    between_members = tarfile.TarFile(fileobj=io.BytesIO(tape)).getmembers()[40].offset
    assert_refused(write(tmp_path / "a.tar", tape[:between_members]), "ends early")


def test_names_in_an_archive_are_never_written_to(tmp_path):
    members = {f"../{tmp_path}/out/001-nm-01-090.png": encode(gei_image())}
    assert len(load_dataset(write(tmp_path / "up.zip", zip_of(members)), cache=False)) == 1
    assert [file.name for file in tmp_path.iterdir()] == ["up.zip"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"data": np.ones((2, 3))}, "needs arrays named"),
        ({"x": np.ones((2, 3)), "y": [1, 2, 3]}, "2 rows of features"),
        ({"x": np.ones(2), "y": [1, 2]}, "must be numbers of shape"),
        ({"x": [[1, 2], [3, np.nan]], "y": [1, 2]}, "row 1 .* NaN"),
        ({"x": np.ones((2, 3)), "y": np.array(["a", "b"], object)}, "Python objects"),
        ({"x": np.ones((2, 3)), "y": [1, 1], "walk": [1, 1]}, "2 rows for subject"),
        ({"gaitjax": '{"version": 2}'}, "version 2.*upgrade"),
        ({"gaitjax": '{"version": 1}'}, "damaged"),
    ],
)
def test_bad_npz_files(tmp_path, arrays, cause):
    np.savez(tmp_path / "bad.npz", **arrays)
    assert_refused(tmp_path / "bad.npz", cause)
    assert_refused(write(tmp_path / "cut.npz", (tmp_path / "bad.npz").read_bytes()[:99]), "damaged")


@pytest.mark.parametrize("content", [b"", b"[]", b'{"TRAIN_SET": [1], "TEST_SET": []}'])
def test_bad_partition_files(tmp_path, content):
    with pytest.raises(InputError, match=r"p\.json"):
        read_partition(write(tmp_path / "p.json", content))


def test_a_tree_is_not_one_clip(tmp_path):
    with pytest.raises(InputError, match="holds 4 clips"):
        load_clip(save_tree(tmp_path))
