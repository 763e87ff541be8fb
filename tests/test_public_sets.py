"""Each public set, from a mock tree to the rank-1 that OpenGait's evaluator gives on it."""

import functools

import numpy as np
import pytest
from mock_sets import MOCKS, save_mock

from gaitjax import evaluate, load_dataset, methods, save_dataset, split_dataset
from gaitjax.io import layouts
from gaitjax.io.dataset import UsualSplit
from gaitjax.io.labels import Label, Place
from gaitjax.io.layouts import recognise
from gaitjax.io.public_sets import PublicSet

PIXELS = {"pixels": methods.from_features(np.asarray)}
# From OpenGait at commit 0efafd4, with each clip's mean frame as its features. It rounds each cell.
OPENGAIT = {
    "CASIA-B": {"nm": 70, "bg": 30, "cl": 40},
    "CASIA-B*": {"nm": 70, "bg": 30, "cl": 40},
    "OU-MVLP": {"nm": 60},
    "CASIA-E": {"nm": 56.25, "bg": 50, "cl": 62.5},
    "CCPG": {"cl": 58.33, "up": 50, "dn": 54.16, "bg": 58.34},
    "SUSTech1K": {"nm": 25, "bg": 41.67, "cl": 33.33, "cr": 41.66, "ub": 41.66, "uf": 50}
    | {"oc": 50, "nt": 41.66, "overall": 37.5},
    "Gait3D": {"all": 57.14},
    "GREW": {"all": 31.82},
}


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    @functools.cache
    def data_and_partition(name):
        tree, partition = save_mock(MOCKS[name], tmp_path_factory.mktemp("mock"))
        save_dataset(load_dataset(tree, cache=False), prepared := tree.with_suffix(".npz"))
        return load_dataset(prepared), str(partition)

    return data_and_partition


@pytest.mark.parametrize("name", MOCKS)
def test_rank_1_is_that_of_opengait(mock, name):
    data, partition = mock(name)
    needs_it = name in ("SUSTech1K", "Gait3D")
    results = evaluate(
        PIXELS, data, MOCKS[name].protocol, split={"partition": partition * needs_it}
    )
    summary = [record for record in results.records["summary"] if record.get("fusion") != "all"]
    figures = {record["condition"]: record["rank1"] for record in summary}
    assert (data.name, list(figures)) == (name, list(OPENGAIT[name]))
    assert figures == pytest.approx(OPENGAIT[name], abs=0.011)
    assert any("takes split.partition" in note for note in split_dataset(data).notes) == needs_it


def test_the_scores_of_several_galleries_lie_along_one_axis_of_walks(mock):
    results = evaluate(PIXELS, mock("CCPG")[0], "same_view")
    scores = results.scores
    assert scores["pixels"].shape == (len(scores["walk_subject"]), 2, 6)
    for row in results.rows:
        walks, case = scores["walk_condition"] == row["condition"], int(row["fusion"] == "all")
        ranks = scores[("pixels_ranks", "pixels_fused_ranks")[case]][walks]
        assert 100 * np.mean(ranks[ranks > 0] == 1) == pytest.approx(row["rank1"])
        assert scores["case_counts"][case, walks].sum() == row["probes"]
    assert len(results.rows) == 8


def test_chosen_walks_take_the_place_of_a_sets_own(mock):
    split = split_dataset(mock("CASIA-E")[0], probe_sequences="H-scene1-bg-1")
    assert set(split.sequence) == {"H-scene1-bg-1"} and split.conditions == ["bg"]


def read(*paths, layout=""):
    return recognise([Place(*2 * [tuple(path.split("/"))]) for path in paths], ("mine",), layout)


@pytest.mark.parametrize(
    ("path", "name", "label"),
    [
        ("OULP/Seq01/0000024", "OU-LP", ("0000024", "Seq01", "nm", "camera")),
        ("0000024/Seq00/55", "OU-LP", ("0000024", "Seq00", "nm", 55)),
        ("1014/L/scene3_s/bg/015/2", "CASIA-E", ("1014", "L-scene3_s-bg-2", "bg", 15)),
        ("001/H_scene1_nm_1/000", "CASIA-E", ("001", "H-scene1-nm-1", "nm", 0)),
        (
            "0002/camid33_videoid2/seq0",
            "Gait3D",
            ("0002", "camid33_videoid2-seq0", "all", "camid33"),
        ),
        ("00001/02/t16VLaQf", "GREW", ("00001", "02-t16VLaQf", "all", "camera")),
        ("train/00001/4XPn5Z28", "GREW", ("00001train", "4XPn5Z28", "all", "camera")),
        ("test/gallery/00001/79XJefi8", "GREW", ("00001", "79XJefi8", "all", "camera")),
        ("0500/a1b2/default", "HID", ("0500", "a1b2", "all", "camera")),
        ("ana/90_1", "own data in mine", ("ana", "nm-01", "nm", 0)),
    ],
)
def test_paths(path, name, label):
    found = read(path)
    assert (found.name, found.labels) == (name, [label])


@pytest.mark.parametrize(
    ("clip", "probe"),
    [
        ("0000{0}/01/clip{0}", "probe/03/x{}"),
        ("0000{0}/01/clip{0}", "probe/x{}"),
        ("050{}/a/default", "probe/x{}/default"),
        ("0000{0}/clip{0}", "probe/x{}"),
        ("gallery/0000{0}/clip{0}", "probe_phase1/x{}"),
    ],
)
def test_a_folder_of_probes_is_nobody(clip, probe):
    found = read(*map(clip.format, "12"), *map(probe.format, "123"))
    assert [label and label.subject[-1] for label in found.labels] == ["1", "2", None, None, None]
    assert found.unlabelled == {2, 3, 4}


def test_ones_own_numbered_people_are_no_public_set():
    def people(count, *conditions):
        return [f"{n + 1:03}/{c}-01/090" for n in range(count) for c in conditions]

    for own in (read(*people(3, "nm", "bg")), read(*people(40, "nm"))):
        assert (own.name, own.protocol) == ("own data in mine", UsualSplit("nm-01..nm-04"))
    assert read(*people(30, "nm", "cl")).name == read(*people(124, "nm")).name == "CASIA-B"
    assert read(*people(3, "nm"), layout="casia-b").name == "CASIA-B"
    cameras = read(*(f"0000{n}/01/{camera}" for n in range(3) for camera in ("door", "hall")))
    assert cameras.labels[0] == ("00000", "01", "all", "door")


def test_a_new_layout_is_one_record(monkeypatch):
    paths = (r"lab(?P<view>\d)/(?P<sequence>\w+)/(?P<subject>\w+)",)
    monkeypatch.setattr(layouts, "RECORDS", [PublicSet("Lab", paths, UsualSplit("first"))])
    found = read("lab1/first/ana")
    assert (found.name, found.labels) == ("Lab", [Label("ana", "first", view=1)])
