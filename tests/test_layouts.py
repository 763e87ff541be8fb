"""Trees in any order of folders: how they are read, and what is said where that is unclear."""

import itertools
import json
import pickle
import re
import shlex
import shutil

import numpy as np
import pytest
from gait_files import encode, gei_image, grey, labels, save_clip, skipped, walk, write

from gaitjax import InputError, enroll, list_people, load_clip, load_dataset, remove_people
from gaitjax.experiments import cli
from gaitjax.io import pipeline, skips
from gaitjax.io.labels import Place
from gaitjax.io.layouts import recognise


def paths_of(text):
    """`a,b/c` stands for `a/c` and `b/c`."""
    levels = ([level.split(",") for level in tree.split("/")] for tree in text.split(" + "))
    return [path for some in levels for path in itertools.product(*some)]


def read(text, layout="", suffix=""):
    places = [Place(path, (*path[:-1], path[-1] + suffix)) for path in paths_of(text)]
    return recognise(places, ("tree",), layout)


def save_geis(root, text):
    """Each a little different."""
    image = gei_image()
    for number, path in enumerate(paths_of(text)):
        image.putpixel((32, 30), 255 - number)
        write(root / f"{'/'.join(path)}.png", encode(image))
    return root


def offered(flag, function, *arguments, **options):
    """The values that a refusal suggests for a flag, as a shell would read them."""
    with pytest.raises(InputError) as refusal:
        function(*arguments, **options)
    assert "\n" not in str(refusal.value)
    found = re.findall(rf"--{flag}=((?:'[^']*'|\"'\"|[^\s,'])+)", str(refusal.value))
    return [shlex.split(value)[0] for value in found]


@pytest.mark.parametrize(
    ("tree", "layout", "first"),
    [
        ("55,65/a,b", "{view}/{subject}", ("a", "walk1", "walk", 55)),
        ("top/000,090/001,002", "{view}/{subject}", ("001", "walk1", "walk", 0)),
        ("gallery,probe/ana,bo", "{walk}/{subject}", ("ana", "gallery", "all", "camera")),
        (
            "gallery,probe/ana,bo/w1,w2",
            "{walk}/{subject}/{walk}",
            ("ana", "gallery-w1", "all", "camera"),
        ),
        ("Seq1,Seq2/24,25", "{walk}/{subject}", ("24", "Seq1", "seq", "camera")),
        (
            "door,hall/walk1,walk2/ana,bo",
            "{view}/{walk}/{subject}",
            ("ana", "walk1", "walk", "door"),
        ),
        (
            "coat,normal/ana,bo/1,2",
            "{condition}/{subject}/{walk}",
            ("ana", "coat-1", "coat", "camera"),
        ),
        ("men/al/w1,w2 + women/bo/w1", "*/{subject}/{walk}", ("al", "w1", "w", "camera")),
        ("ana,bo/bag,coat/1,2", "{subject}/{condition}/{walk}", ("ana", "bag-1", "bag", "camera")),
        ("ana/x,y", "{subject}/{walk}", ("ana", "x", "all", "camera")),
        ("x,y/ana,bo,cy,di", "{walk}/{subject}", ("ana", "x", "all", "camera")),
        ("x,y/person1,person2", "{walk}/{subject}", ("person1", "x", "all", "camera")),
        ("ana,bo/cam1,cam2", "{subject}/{view}", ("ana", "walk1", "walk", "cam1")),
        ("ana,bo/door,hall/seq0,seq1", "{subject}/{view}/{walk}", ("ana", "seq0", "seq", "door")),
        ("ana/walk1,walk2/door,hall", "{subject}/{walk}/{view}", ("ana", "walk1", "walk", "door")),
        ("ana/1/kx,qz + bo/1/fm,tr", "{subject}/{walk}/{walk}", ("ana", "1-kx", "all", "camera")),
    ],
)
def test_a_tree_that_reads_two_ways_gets_a_flag_for_each(tree, layout, first):
    likely, usual = offered("layout", read, tree)
    assert likely == layout and read(tree, likely).labels[0] == first
    assert "{subject}/{walk}/{view}".startswith(usual)
    assert read(tree, usual).labels[0] != first


@pytest.mark.parametrize(
    "tree",
    [
        "ana,bo/home,park",
        "ana,bo/left,right",
        "10,20/walk1,walk2",
        "1,2/1,2,3,4,5/0,90",
        "ana,bo/plain,jacket,boots,heels",
        "ana,bo/2024,2025",
        "test1,test2/a,b",
        "door-001,door-002/walk-01,walk-02/camera",
        "person1,person2/monday,friday/side,front",
        "ana,bo/walk1,walk2/video",
    ],
)
def test_person_walk_camera_needs_no_flag(tree):
    assert [label[:2] for label in read(tree).labels] == [path[:2] for path in paths_of(tree)]


@pytest.mark.parametrize(
    ("tree", "layout", "last"),
    [
        ("55,65/a,b", "{view}/{subject}", ("b", "walk1", 65)),
        ("55,65/a,b/w1,w2", "{view}/{subject}", ("b", "w2", 65)),
        ("door/a,b/walk1,walk2", "{view}/{subject}", ("b", "walk2", "door")),
        ("a,b/w1,w2/clip", "{subject}/{walk}", ("b", "w2", "camera")),
        ("x,y/a,b/w1", "*/{subject}/{walk}", ("b", "w1", "camera")),
    ],
)
def test_a_videos_name_is_a_level_only_where_one_is_missing(tree, layout, last):
    label = read(tree, layout, ".mp4").labels[-1]
    assert (label.subject, label.sequence, label.view) == last


@pytest.mark.parametrize(
    ("tree", "layout", "cause"),
    [
        ("a,b/w", "{person}/{walk}", "has '{person}' for a level"),
        ("a,b/w", "{view}/{walk}", "needs a level {subject}"),
        ("a,b/w", "{view}/{walk}/{subject}", "it has 2 levels"),
        ("a,b/w1,w2/c", "{walk}/{subject}", "it has 3 levels"),
        ("a,b/w", "CASIA-B", "no path is one of CASIA-B"),
    ],
)
def test_a_layout_that_does_not_fit(tree, layout, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(tree, layout)


def test_the_folder_called_gallery_is_the_gallery():
    found = read("Gallery,probe/ana,bo/1,2", "{walk}/{subject}/{walk}")
    assert found.protocol.gallery_sequences == "Gallery*"


@pytest.mark.parametrize("packed", [False, True])
def test_excluded_paths_are_not_read_nor_served_from_the_cache(tmp_path, packed):
    root = save_geis(tmp_path / "tree", "ana,bo,Zoe\u0308/walk1,walk2 + bo/old/x/y")
    write(root / "bo" / "old" / "broken.zip", b"PK")
    source = shutil.make_archive(tmp_path / "all", "zip", root) if packed else root
    assert len(load_dataset(source, exclude="old")) == 6
    data = load_dataset(source, exclude=["bo/old/", "Zoë", "*/walk2.*"])
    assert labels(data) == [("ana", "walk1", "camera"), ("bo", "walk1", "camera")]
    assert skipped(data)[skips.excluded("*/walk2.*")] == 2
    turned = load_dataset(
        source, layout="{walk}/{subject}", exclude=["bo/old/", "Zoë", "*/walk2.*"]
    )
    assert set(turned.subject) == {"walk1"}
    with pytest.raises(InputError, match="--exclude=Ana leaves nothing out"):
        load_dataset(source, exclude=["old", "Ana"])


def test_frames_excluded_from_an_archive_change_the_cached_clip(tmp_path):
    save_clip(tmp_path / "tree/104/nm-01/090", walk())
    source = shutil.make_archive(tmp_path / "all", "zip", tmp_path / "tree")
    assert [load_dataset(source, exclude=glob).frames[0] for glob in ("", "00?.png")] == [30, 21]


@pytest.mark.parametrize(
    ("tree", "stray"),
    [
        ("new/075-nm-01-090,076-nm-01-090,077-nm-01-090", "old/077-nm-01-090"),
        ("ana,bo,cy/walk1", "bo/it's [old], $(x)/a/b"),
    ],
)
def test_a_stray_folder_is_found_before_the_rest_is_decoded(tmp_path, monkeypatch, tree, stray):
    write(save_geis(tmp_path, tree) / f"{stray}.png", encode(gei_image(1)))
    decoded, finish = [], pipeline.finish
    monkeypatch.setattr(pipeline, "finish", lambda c, *a: decoded.append(c.path()) or finish(c, *a))
    (glob,) = offered("exclude", load_dataset, tmp_path, cache=False)
    assert all("077" in path for path in decoded)
    assert len(load_dataset(tmp_path, exclude=glob, cache=False)) == 3


def test_a_copy_in_another_format_keeps_the_rows_in_order(tmp_path):
    gei_image(1).save(save_geis(tmp_path, "ana,bo/walk1") / "bo" / "walk2.png")
    gei_image(1).save(tmp_path / "bo" / "walk2.bmp")
    data = load_dataset(tmp_path, cache=False)
    assert [row[:2] for row in labels(data)] == [("ana", "walk1"), ("bo", "walk1"), ("bo", "walk2")]
    np.testing.assert_allclose(data.templates[2] * 255, gei_image(1), atol=1e-3)
    assert skipped(data) == {skips.COPY: 1}


def test_a_layout_tells_that_a_large_folder_holds_geis(tmp_path):
    save_geis(tmp_path, f"55,65/{','.join(f'p{n}' for n in range(25))}")
    assert len(load_dataset(tmp_path, layout="{view}/{subject}", cache=False)) == 50


def test_a_flat_folder_of_frames(tmp_path):
    for person, name in enumerate(("075-nm-01-090", "104-bg-02-018")):
        save_clip(tmp_path / "flat", walk(person), name=name + "-{}.jpg")
        save_clip(tmp_path / "tree" / name[:3] / name[4:9] / name[10:], walk(person), name="{}.jpg")
    flat, tree = (load_dataset(tmp_path / name, cache=False) for name in ("flat", "tree"))
    assert labels(flat) == labels(tree) and flat.name == "CASIA-B"
    np.testing.assert_array_equal(flat.templates, tree.templates)
    with pytest.raises(InputError, match="holds 2 clips, such as '075-nm-01-090"):
        load_clip(tmp_path / "flat")


def test_several_pickles_in_a_folder(tmp_path):
    for name, content in {"a-sils": walk(), "a-rgbs": np.ones((2, 3, 9, 9))}.items():
        write(tmp_path / f"forms/{name}.pkl", pickle.dumps(content))
    assert load_clip(tmp_path / "forms", every_frame=True).frames == 30
    for person, name in itertools.product(("075", "076"), "ab"):
        write(tmp_path / f"tree/{person}/nm-01/090/{name}.pkl", pickle.dumps(walk()))
    (glob,) = offered("exclude", load_dataset, tmp_path / "tree", cache=False)
    assert len(load_dataset(tmp_path / "tree", exclude=glob, cache=False)) == 2


def test_a_clip_that_is_the_source_is_called_by_its_name(tmp_path):
    write(tmp_path / "monday" / "1.png", encode(grey(walk()[3])))
    for source in (
        tmp_path / "monday",
        shutil.make_archive(tmp_path / "monday", "zip", tmp_path / "monday"),
    ):
        with pytest.raises(InputError, match=r"^'monday(\.zip)?' does not fit"):
            load_dataset(source, cache=False)


def test_every_command_takes_the_flags_and_says_how_it_read(tmp_path, capsys):
    tree = save_geis(tmp_path / "tree", "gallery,probe/ana,bo + old/x/y")
    flags = "layout={walk}/{subject}", "exclude=old"
    line = (
        "Read as {walk}/{subject}: subjects 'ana', 'bo'; walks 'gallery', 'probe'; views 'camera'."
    )
    run = ["run", "dictionaries", f"--workdir={tmp_path / 'run'}", f"--config.data.path={tree}"]
    for command, prefix in (
        (["prepare", str(tree), f"--out={tmp_path / 'out.npz'}"], "--"),
        (["enroll", str(tmp_path / "gallery.npz"), str(tree)], "--"),
        ([*run, "--config.methods=direct"], "--config.data."),
    ):
        with pytest.raises(SystemExit, match=f"give {prefix}layout=.*, or {prefix}layout="):
            cli.main(command)
        cli.main([*command, *(prefix + flag for flag in flags)])
        assert line in capsys.readouterr().out
    config = json.loads((tmp_path / "run" / "results.json").read_text())["config"]
    assert config["data"]["layout"] == "{walk}/{subject}"
    with pytest.raises(InputError, match="has its labels already"):
        load_dataset(tmp_path / "out.npz", layout="{subject}/{walk}")


def test_names_and_selectors_over_several_trees(tmp_path):
    gallery = tmp_path / "gallery.npz"
    trees = [save_geis(tmp_path / n, t) for n, t in (("1", "ana ,bo/w1"), ("2", "cy,di,el/w1,w2"))]
    for mistake in ({"subjects": "ana,Anna"}, {"walks": "w1,w3"}, {"exclude": "ed"}):
        with pytest.raises(InputError, match="nothing"):
            enroll(gallery, trees, **mistake)
    assert not gallery.exists()
    assert enroll(gallery, trees, subjects="ana, c*,[de]*", exclude="di").names == [
        "ana",
        "cy",
        "el",
    ]
    remove_people(gallery, " ana")
    assert [person.name for person in list_people(gallery)] == ["cy", "el"]
