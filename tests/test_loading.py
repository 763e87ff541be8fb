"""Every way of saving the same walks gives the same data set."""

import json
import pickle
import shutil
import subprocess
import sys
import unicodedata
import zipfile

import numpy as np
import pytest
from gait_files import (
    encode,
    gei_image,
    grey,
    labels,
    photograph,
    save_clip,
    save_tree,
    skipped,
    tar_of,
    walk,
    write,
)
from PIL import Image

from gaitjax.io import skips
from gaitjax.io.dataset import Preparation, UsualSplit
from gaitjax.io.load import load_clip, load_dataset
from gaitjax.io.partition import read_partition
from gaitjax.silhouettes import align, estimate_period, frequency_feature, gait_energy_image

ALIGNED = np.round(np.asarray(align(walk())) * 255).astype(np.uint8)


def load(path, **options):
    return load_dataset(path, cache=False, **options)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return load(save_tree(tmp_path_factory.mktemp("clean")))


def assert_same(data, clean):
    assert labels(data) == labels(clean)
    np.testing.assert_array_equal(data.templates, clean.templates)
    np.testing.assert_array_equal(data.period, clean.period)


def test_an_own_tree(clean):
    assert labels(clean) == [(p, w, "camera") for p in ("alice", "bob") for w in ("walk1", "walk2")]
    assert set(clean.condition) == {"walk"}
    assert clean.name.startswith("own data") and clean.skipped == ()
    np.testing.assert_allclose(clean.period, 24, atol=1.5)


@pytest.mark.parametrize("alignment", ["opengait", "stretch"])
def test_files_give_what_the_pure_functions_give(tmp_path, alignment):
    masks = walk(frames=70)
    settings = Preparation(48, alignment, whole_cycles=True, frequency=True)
    template = load_clip(save_clip(tmp_path, masks), settings)
    aligned, period = align(masks, 48, alignment), estimate_period(masks)
    assert template.period == pytest.approx(float(period), abs=0.1) and template.frames == 70
    np.testing.assert_allclose(template.gei, gait_energy_image(aligned, period), atol=3e-3)
    np.testing.assert_allclose(template.frequency, frequency_feature(aligned, period), atol=3e-3)


def paletted(mask):
    image = Image.fromarray(mask.astype(np.uint8)).convert("P")
    image.putpalette([0, 130, 0, 255, 0, 0])  # equally bright
    return image


def channels(*planes):
    return Image.fromarray(np.stack(np.broadcast_arrays(*planes), -1).astype(np.uint8))


@pytest.mark.parametrize(
    ("image", "name"),
    [
        (grey, "FRAME{}.PNG"),
        (grey, "{}.bmp"),
        (grey, "clip 2 ({}).tif"),
        (lambda m: Image.fromarray(m.astype(np.uint8)), "{}.png"),
        (Image.fromarray, "{}.png"),
        (paletted, "{}.png"),
        (lambda m: grey(m).convert("RGB"), "{}.png"),
        (lambda m: grey(m).convert("RGBA"), "{}.png"),
        (lambda m: channels(0, 0, 0, m * 255), "{}.png"),
        (lambda m: channels(255, 255, 255, m * 255), "{}.png"),
        (lambda m: channels(m * 128, 0, 0), "{}.png"),
        (lambda m: channels(200 * (np.arange(60) < 33)[:, None], 9, 9, m * 255), "{}.png"),
        (lambda m: channels(*3 * [m * 255], np.pad(np.full((58, 78), 255), 1)), "{}.png"),
        (lambda m: Image.fromarray(m * np.uint16(65535)), "{}.png"),
        (lambda m: Image.fromarray(m.astype(np.uint16)), "{}.png"),
        (lambda m: grey(~m), "{}.png"),
        (lambda m: Image.fromarray(~m), "{}.bmp"),
    ],
)
def test_every_lossless_encoding(tmp_path, clean, image, name):
    assert_same(load(save_tree(tmp_path, image=image, name=name)), clean)


@pytest.mark.parametrize("kind", ["png", "tif", "webp"])
def test_an_image_that_is_stored_sideways(tmp_path, kind):
    exif = Image.Exif()
    exif[274] = 6
    gei_image().rotate(90).save(tmp_path / f"a.{kind}", exif=exif, lossless=True)
    np.testing.assert_allclose(load_clip(tmp_path / f"a.{kind}").gei * 255, gei_image(), atol=1e-3)


def test_a_few_speckled_masks_are_no_geis(tmp_path):
    masks = walk(frames=10).repeat(4, axis=1).repeat(4, axis=2)
    holed = masks & (np.random.default_rng(0).random(masks.shape) < 0.7)
    assert load_clip(save_clip(tmp_path, holed)).frames == 10


def test_jpeg_frames(tmp_path, clean):
    data = load(save_tree(tmp_path, name="{}.JPG"))
    np.testing.assert_allclose(data.templates, clean.templates, atol=0.05)


def test_frames_cropped_to_the_walker(tmp_path, clean):
    def cropped(mask):
        return grey(mask).crop(grey(mask).getbbox())

    data = load(save_tree(tmp_path, image=cropped))
    np.testing.assert_allclose(data.templates, clean.templates, atol=1e-3)


@pytest.mark.parametrize("packed", [None, "zip", "gztar"])
def test_litter_wrappers_and_unusable_files(tmp_path, clean, packed):
    top = tmp_path / "my données 步态"
    root = save_tree(top / "data" / "data")
    clip = root / "bob" / "walk2"
    for name in (".DS_Store", "Thumbs.db", "._001.png"):
        write(clip / name, b"litter")
    write(top / "__MACOSX" / "data" / "x" / "001.png", b"litter")
    write(top / "README.txt", b"hello")
    write(root / "bob" / "portrait.jpg", encode(photograph(), "JPEG"))
    write(clip / "031.png", b"")
    write(clip / "032.png", (clip / "001.png").read_bytes()[:70])
    write(clip / "033.png", encode(grey(walk()[0] & False)))
    write(clip / "034.png", encode(grey(np.pad(np.ones((8, 8), bool), 20))))
    write(clip / "035.png", encode(photograph()))
    write(root / "bob" / "walk3" / "001.png", b"")
    (root / "carol").mkdir()
    data = load(shutil.make_archive(tmp_path / "all", packed, top) if packed else top)
    assert_same(data, clean)
    assert skipped(data) == {
        skips.DAMAGED: 3,
        skips.BLANK: 2,
        skips.PHOTOGRAPH: 1,
        skips.EMPTY_FOLDER: 1,
        skips.NO_WALKER: 1,
        skips.OTHER_FILE: 1,
        skips.STRAY: 1,
    }


@pytest.mark.parametrize("doubled", [("alice",), ("alice", "bob")])
def test_a_person_nested_in_their_own_folder(tmp_path, clean, doubled):
    root = save_tree(tmp_path / "root")
    for name in doubled:
        shutil.move(root / name, tmp_path / name)
        (root / name).mkdir()
        shutil.move(tmp_path / name, root / name)
    assert_same(load(root), clean)


def test_an_archive_for_each_person_beside_an_extracted_copy(tmp_path, clean):
    root = save_tree(tmp_path)
    write(root / "alice.TAR.GZ", tar_of(root / "alice"))
    shutil.make_archive(root / "bob", "zip", root / "bob")
    shutil.rmtree(root / "bob")
    data = load(root)
    assert_same(data, clean)
    assert skipped(data) == {skips.COPY: 2}


def test_names_in_any_script(tmp_path):
    root = save_tree(tmp_path / "root", (unicodedata.normalize("NFD", "Zoë B"), "李 雷"))
    assert set(load(root).subject) == {"Zoë B", "李 雷"}
    # A zip as macOS writes it: UTF-8 names that are not flagged as such.
    with zipfile.ZipFile(tmp_path / "mac.zip", "w") as bundle:
        for person in ("XXX", "bob"):
            bundle.writestr(f"{person}/walk/1.png", encode(grey(walk()[3])))
    write(tmp_path / "mac.zip", (tmp_path / "mac.zip").read_bytes().replace(b"XXX", "李".encode()))
    assert set(load(tmp_path / "mac.zip").subject) == {"李", "bob"}


def test_a_link_to_a_parent_is_not_followed(tmp_path, clean):
    (save_tree(tmp_path) / "alice" / "again").symlink_to(tmp_path)
    assert_same(load(tmp_path), clean)


def test_a_short_clip_gives_a_marked_template(tmp_path):
    save_clip(save_tree(tmp_path) / "bob" / "walk3", walk(1, frames=9))
    data = load(tmp_path, whole_cycles=True)
    assert data.partial.tolist() == [False] * 4 + [True] and data.frames[-1] == 9
    np.testing.assert_allclose(data.templates[-1], align(walk(1, frames=9)).mean(0), atol=3e-3)


CASIA_B = UsualSplit("nm-01..nm-04", "001..024", "025..124")
FRAME, GEI, PKL = "frame", "gei", "pkl"
LAYOUTS = [
    (FRAME, "top/{}/nm-02/090/x-1.png", ("001", "104"), "CASIA-B", ("nm-02", "nm", 90)),
    (FRAME, "{}/BG-01/018/1.PNG", ("001", "104"), "CASIA-B", ("bg-01", "bg", 18)),
    (GEI, "gei/{0}/cl-01/{0}-cl-01-180.png", ("001", "104"), "CASIA-B", ("cl-01", "cl", 180)),
    (GEI, "{}-NM-01-000.PNG", ("001", "104"), "CASIA-B", ("nm-01", "nm", 0)),
    (PKL, "pkl/{}/nm-01/090/090.pkl", ("001", "104"), "CASIA-B", ("nm-01", "nm", 90)),
    (FRAME, "{}/nm-01/015/1.png", ("001", "104"), "own", ("nm-01", "nm", 15)),
    (FRAME, "{}/nm-01/090/1.png", ("ann", "bo"), "own", ("nm-01", "nm", 90)),
    (FRAME, "silh/{0}/00_3/{0}-00_3-001.png", ("fyc", "hy"), "CASIA-A", ("nm-03", "nm", 90)),
    (FRAME, "{0}/{0}/fb00/045.png", ("003", "153"), "CASIA-C", ("fb00", "fb", 90)),
    (FRAME, "Silhouette_195-01/{}/0001.png", ("00001", "10307"), "OU-MVLP", ("01", "nm", 195)),
    (GEI, "GEI/015-00/{}.png", ("00001", "00002"), "OU-MVLP", ("00", "nm", 15)),
    (PKL, "{}/01/270/270.pkl", ("00001", "00002"), "OU-MVLP", ("01", "nm", 270)),
    (FRAME, "{}/Monday/door cam/1.png", ("2", "10"), "own", ("Monday", "all", "door cam")),
    (FRAME, "{}/1/45/1.png", ("1", "2"), "own", ("1", "all", 45)),
    (GEI, "{}/coat2/door.png", ("ann", "bo"), "own", ("coat2", "coat", "door")),
    (GEI, "{}/walk1.png", ("ann", "bo"), "own", ("walk1", "walk", "camera")),
    (PKL, "{}/walk1.pkl", ("ann", "bo"), "own", ("walk1", "walk", "camera")),
    (PKL, "top/{}/walk1.pkl", ("ann", "bo"), "own", ("walk1", "walk", "camera")),
    (PKL, "{}/walk1/door/door.pkl", ("ann", "bo"), "own", ("walk1", "walk", "door")),
]


@pytest.mark.parametrize(("kind", "path", "subjects", "name", "row"), LAYOUTS)
def test_layouts(tmp_path, kind, path, subjects, name, row):
    content = {FRAME: encode(grey(walk()[3])), GEI: encode(gei_image()), PKL: pickle.dumps(ALIGNED)}
    for subject in subjects:
        write(tmp_path / path.format(subject), content[kind])
    data = load(tmp_path)
    assert data.name.split(" data")[0] == name and tuple(data.subject) == subjects
    assert set(zip(data.sequence, data.condition, data.view.tolist(), strict=True)) == {row}
    assert (data.frames is None) == (kind == GEI)
    assert (data.protocol == CASIA_B) == (name == "CASIA-B")
    if name == "OU-MVLP":
        assert data.protocol == UsualSplit("01", *subjects)


def test_the_official_zip_of_tars_and_one_subjects_folder(tmp_path, clean):
    save_clip(tmp_path / "104" / "nm-01" / "090", walk(phase=1 / 7))
    with zipfile.ZipFile(tmp_path / "official.zip", "w") as bundle:
        bundle.writestr("GaitDatasetB-silh/104.tar.gz", tar_of(tmp_path / "104"))
    for data in (load(tmp_path / "official.zip"), load(tmp_path / "104")):
        assert labels(data) == [("104", "nm-01", 90)]
        np.testing.assert_array_equal(data.templates[0], clean.templates[0])


@pytest.mark.parametrize(
    ("change", "tolerance"),
    [
        (lambda image: image, 1e-7),
        (lambda image: image.convert("RGB"), 1e-7),
        (lambda image: image.convert("P"), 1e-7),
        (lambda image: image.point(lambda value: 255 - value), 1e-6),
        (lambda image: Image.fromarray(np.asarray(image) * np.uint16(257)), 1e-7),
        (lambda image: image.crop((10, 0, 54, 64)), 1e-7),
        (lambda image: image.resize((240, 240), Image.BICUBIC), 0.15),
    ],
)
def test_geis_of_any_size_and_depth(tmp_path, change, tolerance):
    write(tmp_path / "001-nm-01-090.png", encode(change(gei_image())))
    write(tmp_path / "001-nm-02-090.png", b"")
    data = load(tmp_path)
    np.testing.assert_allclose(data.templates, [np.asarray(gei_image()) / 255], atol=tolerance)
    assert skipped(data) == {skips.DAMAGED: 1}


@pytest.mark.parametrize(
    "content",
    [
        *(pickle.dumps(ALIGNED, protocol) for protocol in range(6)),
        pickle.dumps(np.asfortranarray(ALIGNED)),
        pickle.dumps(list(ALIGNED)),
        pickle.dumps((ALIGNED / 255).astype(">f4")),
        pickle.dumps(255 - ALIGNED),
        pickle.dumps(ALIGNED[:, :, 10:54]),
        pickle.dumps(walk()),
    ],
    ids=range(12),
)
def test_opengait_files(tmp_path, content):
    template = load_clip(write(tmp_path / "090.pkl", content))
    np.testing.assert_allclose(template.gei, ALIGNED.mean(0) / 255, atol=1e-4)


def test_a_gei_clip_needs_no_jax(tmp_path):
    file = write(tmp_path / "someone.png", encode(gei_image()))
    script = (
        "import sys; from gaitjax.io.load import load_clip; "
        "print(load_clip(sys.argv[1]).gei.shape, 'jax' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, file], text=True)
    assert output.strip() == "(64, 64) False"


def test_own_features(tmp_path):
    features = np.random.default_rng(0).normal(size=(4, 7))
    np.savez(tmp_path / "plain.npz", X=features, y=[7.0, 8.0, 7.0, 8.0])
    data = load(tmp_path / "plain.npz")
    np.testing.assert_allclose(data.templates, features[:, None], rtol=1e-6)
    assert labels(data) == [(s, w, "camera") for w in ("walk1", "walk2") for s in "78"]

    columns = {"subject": [b"a"] * 4, "sequence": list("xxyy"), "view": [0, 90, 0, 90]}
    np.savez(tmp_path / "full.npz", features=features, condition=list("nnbb"), **columns)
    data = load(tmp_path / "full.npz")
    assert labels(data)[3] == ("a", "y", 90) and data.condition.tolist() == list("nnbb")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_partition_files(tmp_path, encoding):
    content = json.dumps({"TRAIN_SET": ["001", "é"], "TEST_SET": ["075"]}, ensure_ascii=False)
    assert read_partition(write(tmp_path / "p.json", content.encode(encoding))) == (
        ["001", "é"],
        ["075"],
    )
