"""Images as tools write them give what the plain masks and GEIs give."""

import json
import pickle
import shutil

import cv2
import matplotlib.image
import numpy as np
import pytest
from gait_files import encode, gei_image, grey, labels, save_clip, save_tree, skipped, walk, write
from matplotlib.figure import Figure
from PIL import Image, PngImagePlugin

import gaitjax
from gaitjax.errors import InputError
from gaitjax.experiments import cli
from gaitjax.io import frames, pages, skips
from gaitjax.io.clips import Kind, decode, find_clips
from gaitjax.io.listing import survey
from gaitjax.io.load import load_clip, load_dataset
from gaitjax.io.video.pictures import of_clip

MASKS = walk(1, frames=12, period=12).repeat(3, axis=1).repeat(3, axis=2)
MASKS = np.array([np.roll(mask, 6 * time, axis=1) for time, mask in enumerate(MASKS)])
ROWS, COLUMNS = np.mgrid[:180, :240]
COLOURS = np.random.default_rng(0).integers(40, 256, (256, 3), np.uint8)
COLOURS[[0, 15]] = (0, 0, 0), (192, 128, 128)
CLOTHES = cv2.resize(COLOURS.reshape(16, 16, 3), (240, 180))
CLOTHES[100:] //= 20  # dark trousers


def image(array):
    return Image.fromarray(array.astype(np.uint8))


def clips_in(path):
    return find_clips(survey(path).folders, (), skips.SkipCounts())


def masks_in(path):
    (clip,) = clips_in(path)
    assert clip.kind is Kind.FRAMES
    bits = decode(clip, 64).bits.dense().view(np.uint8)
    return np.unpackbits(bits, axis=2, bitorder="little")[:, :180, :240] > 0


def parts(mask, count=6):
    return mask * (1 + (ROWS - 18) * count // 144)


def limbs(mask):
    """The arm is 15, and has about a person's proportions."""
    middle = np.nonzero(mask[60])[0].mean()
    arm = (ROWS > 48) & (ROWS < 96) & (abs(COLUMNS - middle) < 2 + (ROWS > 56) * 3)
    return np.where(mask & arm, 15, np.array([0, 13, 5, 5, 9, 9, 18])[parts(mask)])


def bordered(codes):
    return np.where(cv2.dilate(np.uint8(codes > 0), np.ones((5, 5))) > (codes > 0), 255, codes)


def with_car(codes, label):
    return np.where((codes == 0) & (abs(ROWS - 140) < 25) & (abs(COLUMNS - 140) < 50), label, codes)


def with_dog(codes, label):
    ahead = COLUMNS - np.nonzero(codes[60])[0].mean()
    return np.where((codes == 0) & (abs(ROWS - 148) < 14) & (abs(ahead - 35) < 25), label, codes)


def paletted(codes):
    picture = image(codes).convert("P")
    picture.putpalette(COLOURS.tobytes())
    return picture


def save_pages(path, pictures, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pictures[0].save(path, save_all=True, append_images=pictures[1:], lossless=True, **options)
    return path


ENCODINGS = {
    "cut-out": lambda m: image(np.dstack([CLOTHES, m * 255])),
    "grey cut-out": lambda m: image(np.dstack([CLOTHES[..., 0], m * 255])),
    "hazy cut-out": lambda m: image(np.dstack([CLOTHES, np.where(m, 250, COLUMNS % 5)])),
    "border on a clear ground": lambda m: image(
        np.dstack([COLOURS[bordered(m * 15)], (bordered(m * 15) > 0) * 255])
    ),
    "halves": lambda m: image(parts(m, 2)),
    "parts": lambda m: image(parts(m)),
    "parts up to white": lambda m: image(parts(m, 5) * 51),
    "parts in a palette": lambda m: paletted(parts(m, 20)),
    "parts in colours": lambda m: image(COLOURS[parts(m)]),
    "limbs": lambda m: image(limbs(m)),
    "parts and a car": lambda m: image(with_car(parts(m), 20)),
    "border": lambda m: image(bordered(m * 15)),
    "border and a car": lambda m: paletted(bordered(with_car(m * 15, 7))),
    "dog in colours": lambda m: image(COLOURS[with_dog(m * 15, 12)]),
    "dog with a higher label": lambda m: image(with_dog(m * 1, 18)),
    "whole scene": lambda m: image(np.where(m, 11, with_car(np.int8(ROWS < 110) * 2, 13))),
    "shadow": lambda m: image(np.where(m, 255, np.roll(m & (ROWS > 130), 18, axis=0) * 127)),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_the_walker_is_found_exactly(tmp_path, name):
    np.testing.assert_array_equal(masks_in(save_clip(tmp_path, MASKS, ENCODINGS[name])), MASKS)


def test_a_cut_out_in_few_colours_is_no_label_map(tmp_path):
    def cut_out(codes):
        picture = paletted(codes)
        picture.info["transparency"] = 0
        return picture

    codes = np.array([with_dog(mask * 1, 2) for mask in MASKS])
    np.testing.assert_array_equal(masks_in(save_clip(tmp_path, codes, cut_out)), codes > 0)


def test_a_frame_that_shows_another_class_alone_is_blank(tmp_path):
    masks = MASKS & (np.arange(12) > 1)[:, None, None]
    save_clip(tmp_path, masks, lambda m: image(with_car(m * 15, 7)))
    np.testing.assert_array_equal(masks_in(tmp_path), masks)


def test_labels_of_nobody_are_refused(tmp_path):
    save_clip(tmp_path, MASKS, lambda m: image(with_dog(m * 1, 3) * ~m * (1 + (ROWS < 148))))
    with pytest.raises(InputError, match=r"nothing is shaped like a person \(save the walker"):
        load_clip(tmp_path)


def test_body_parts_in_an_opengait_file(tmp_path):
    plain, parsed = (
        load_clip(write(tmp_path / "a.pkl", pickle.dumps(np.uint8(clip))), every_frame=True).gei
        for clip in (MASKS * 255, list(map(limbs, MASKS)))
    )
    np.testing.assert_array_equal(parsed, plain)


@pytest.mark.parametrize("repeats", [1, 2])  # few images could be GEIs, and many photographs
@pytest.mark.parametrize("dark", [False, True])
def test_blurred_mattes(tmp_path, repeats, dark):
    masks = MASKS.repeat(repeats, axis=0)
    save_clip(tmp_path, masks ^ dark, lambda m: image(cv2.GaussianBlur(m * 255.0, (0, 0), 3)))
    assert (masks_in(tmp_path) ^ masks).sum() < 0.07 * masks.sum()


def test_speckled_jpeg_masks_are_no_geis(tmp_path):
    holed = MASKS & (np.random.default_rng(0).random(MASKS.shape) < 0.7)
    np.testing.assert_array_equal(masks_in(save_clip(tmp_path, holed, name="{}.jpg")), holed)


def test_a_walker_in_colour_on_black_is_no_gei(tmp_path):
    save_clip(tmp_path, MASKS, lambda m: image(CLOTHES * m[..., None]))
    assert [clip.kind for clip in clips_in(tmp_path)] == [Kind.PHOTOGRAPHS]


def test_a_silhouette_with_a_geis_name(tmp_path):
    with pytest.raises(InputError, match="single silhouettes where GEIs are expected"):
        load_clip(write(tmp_path / "001-nm-01-090.png", encode(grey(MASKS[0]))))


def test_masks_among_folders_of_photographs(tmp_path):
    for name in "ab":
        save_clip(tmp_path / name, MASKS[:8], lambda m: image(np.where(m[..., None], 0, CLOTHES)))
    save_clip(tmp_path / "c", MASKS[:8])
    assert [clip.kind for clip in clips_in(tmp_path)] == [*2 * [Kind.PHOTOGRAPHS], Kind.FRAMES]


@pytest.mark.parametrize("kind", ["tif", "png", "webp"])
def test_every_page_is_a_frame_and_is_turned_upright(tmp_path, kind):
    exif = Image.Exif()
    exif[274] = 6
    sideways = [grey(mask).rotate(90, expand=True) for mask in MASKS]
    np.testing.assert_array_equal(
        masks_in(save_pages(tmp_path / f"walk.{kind}", sideways, exif=exif)), MASKS
    )


def test_an_orientation_in_a_pngs_text(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", '<rdf:Description tiff:Orientation="6"/>')
    gei_image().rotate(90).save(tmp_path / "a.png", pnginfo=text)
    np.testing.assert_allclose(load_clip(tmp_path / "a.png").gei * 255, gei_image(), atol=1e-3)


def test_posters_and_thumbnails_are_no_frames(tmp_path):
    pictures = [image(CLOTHES[..., 0]), *map(grey, MASKS)]
    np.testing.assert_array_equal(
        masks_in(save_pages(tmp_path / "a.png", pictures, default_image=True)), MASKS
    )
    thumbnail = gei_image(size=16)
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    save_pages(tmp_path / "gei.tif", [gei_image(), thumbnail])
    np.testing.assert_allclose(load_clip(tmp_path / "gei.tif").gei * 255, gei_image(), atol=1e-3)


def test_too_many_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "MAX_FRAMES", 11)
    with pytest.raises(InputError, match=r"walk\.tif is over the limit for one clip"):
        load_clip(save_pages(tmp_path / "walk.tif", list(map(grey, MASKS))))


def test_an_animation_among_frames_is_counted(tmp_path):
    save_pages(save_tree(tmp_path) / "bob/walk1/preview.png", list(map(grey, MASKS)))
    assert skipped(load_dataset(tmp_path, cache=False)) == {pages.MISPLACED: 1}


@pytest.mark.parametrize("path", ["{}/walk{}.tif", "{0}/walk{1}/walk{1}.webp"])
def test_a_zipped_tree_of_multi_page_files(tmp_path, path):
    clean = load_dataset(save_tree(tmp_path / "clean"), cache=False)
    for person, name in enumerate(("alice", "bob")):
        for number in (1, 2):
            pictures = list(map(grey, walk(person, phase=number / 7)))
            save_pages(tmp_path / "paged" / path.format(name, number), pictures)
    data = load_dataset(
        shutil.make_archive(tmp_path / "all", "zip", tmp_path / "paged"), cache=False
    )
    assert labels(data) == labels(clean)
    np.testing.assert_array_equal(data.templates, clean.templates)


def test_photographs_in_one_file(tmp_path):
    pictures = [image(np.where(mask[..., None], 0, CLOTHES)) for mask in MASKS]
    (clip,) = clips_in(save_pages(tmp_path / "walk.tif", pictures))
    assert clip.kind is Kind.PHOTOGRAPHS
    np.testing.assert_array_equal([p.image for p in of_clip(clip, skips.SkipCounts())], pictures)


def plot(path, gei):
    figure = Figure()
    figure.colorbar(figure.subplots().imshow(gei))
    figure.savefig(path)


@pytest.mark.parametrize(
    ("save", "error"),
    [
        (matplotlib.image.imsave, 0.001),
        (lambda path, gei: matplotlib.image.imsave(path, gei, cmap="jet"), 0.001),
        (lambda path, gei: matplotlib.image.imsave(path, gei, cmap="hot"), 0.001),
        (lambda path, gei: matplotlib.image.imsave(path, gei, format="jpg"), 0.02),
        (plot, 0.01),
        (lambda path, gei: image(np.dstack([gei, (gei > 0) * 255])).save(path), 0.001),
        (lambda path, gei: image(np.dstack(4 * [gei])).save(path), 0.001),
    ],
)
def test_geis_in_false_colours_or_on_a_clear_ground(tmp_path, save, error):
    gei = np.asarray(gei_image(1))
    save(tmp_path / "a.png", gei)
    template = load_clip(tmp_path / "a.png")
    assert not template.frames and abs(template.gei - gei / 255).mean() < error


def test_enrolling_label_maps_and_identifying_pages(tmp_path, capsys):
    for person, name in enumerate(("alice", "bob", "carol")):
        save_clip(tmp_path / "people" / name / "walk", walk(person, 60), lambda m: paletted(m * 15))
    cli.main(["enroll", str(tmp_path / "g.npz"), str(tmp_path / "people")])
    probe = save_pages(tmp_path / "probe.tif", list(map(grey, walk(1, 60, phase=0.3))))
    capsys.readouterr()
    cli.main(["identify", str(tmp_path / "g.npz"), str(probe), "--json", "--closed-set"])
    assert json.loads(capsys.readouterr().out)["identity"] == "bob"


def test_matlab_files_get_a_hint(tmp_path):
    for name in ("README.txt", "gei/001.mat"):
        write(tmp_path / name, b"MATLAB 5.0 MAT-file")
    with pytest.raises(InputError, match=r"scipy\.io\.loadmat .* numpy\.savez"):
        gaitjax.load_dataset(tmp_path, cache=False)
