"""Small trees in the layouts of the public sets, as OpenGait keeps them, with made-up walkers."""

import itertools
import json
import pickle
import zlib
from typing import NamedTuple

import numpy as np
from gait_files import write


class Mock(NamedTuple):
    folders: list[tuple[str, str, str]]
    partition: dict[str, list[str]]
    protocol: str = "cross_view"
    files: tuple[str, ...] = ("{}.pkl",)  # the first holds the silhouettes


def _mock(trained, tested, walks, views, lacking=lambda *_: False, **more):
    everything = itertools.product([trained, *tested], walks, views)
    folders = [folder for folder in everything if not lacking(*folder)]
    return Mock(folders, {"TRAIN_SET": [trained], "TEST_SET": list(tested)}, **more)


def _numbers(first, count, digits):
    return [f"{number:0{digits}}" for number in range(first, first + count)]


# In each, somebody has probes but no gallery walk, and often somebody lacks one in a single view.
_CASIA_B = _mock(
    "001",
    _numbers(75, 5, 3),
    ["nm-01", "nm-04", "nm-05", "bg-01", "cl-02"],
    ["000", "090"],
    lambda who, walk, view: walk in ("nm-01", "nm-04") and (who == "076" or who + view == "077090"),
)
_GAIT3D = _mock(
    "0001",
    _numbers(2, 8, 4),
    ["camid3_videoid2", "camid33_videoid1"],
    ["seq0", "seq1"],
    lambda who, camera, walk: who == "0004" and (camera, walk) != ("camid3_videoid2", "seq1"),
    protocol="same_view",
    files=("sils-{}.pkl", "smpls-{}.pkl"),
)
_GAIT3D.partition["PROBE_SET"] = [f"{who}-camid3_videoid2-seq1" for who in _numbers(2, 8, 4)]
_GREW_CLIPS = [("00001train", "00"), ("00001train", "00"), ("probe", "03"), ("00022", "02")]
_GREW_CLIPS += itertools.product(_numbers(1, 21, 5), ["01", "02"])

MOCKS = {
    "CASIA-B": _CASIA_B,
    "CASIA-B*": _CASIA_B._replace(
        files=("{}-aligned-sils.pkl", "{}-sils.pkl", "{}-rgbs.pkl", "{}-ratios.pkl")
    ),
    "OU-MVLP": _mock(
        "00001",
        ["00002", "00004", "00006", "00008", "10307"],
        ["00", "01"],
        ["000", "045", "270"],
        lambda who, walk, view: walk == "01" and (who == "00004" or who + view == "00006045"),
    ),
    "CASIA-E": _mock(
        "200",
        ["201", "202", "999", "1014"],
        [
            *("H-scene1-nm-1", "L-scene1-nm-2", "H-scene1-bg-1", "L-scene1-cl-1"),
            *("H-scene2-nm-1", "L-scene3_s-nm-2", "L-scene3-bg-1", "H-scene2-cl-2"),
        ],
        ["000", "090", "270"],
        lambda who, walk, view: who == "202" and "scene1-nm" in walk,
    ),
    "CCPG": _mock(
        "099",
        _numbers(100, 6, 3),
        ["U0_D0", "U0_D0_BG", "U0_D3", "U1_D0", "U1_D1", "U2_D2", "U3_D3"],
        ["01_0", "01_1", "07_0"],
        lambda who, walk, view: who + walk in ("101U0_D3", "102U1_D1"),
        files=("{}-aligned-sils.pkl", "{}-rgbs.pkl"),
    ),
    "SUSTech1K": _mock(
        "0002",
        ["0001", "0003", "0004", "0006", "0007", "0008"],
        ["00-nm", "01-nm", "01-bg-cl", "02-cr-ub-nt", "03-uf-oc", "05-bg"],
        ["000", "000-far"],
        lambda who, walk, view: who + walk == "000400-nm",
        files=(
            "06-{}-Camera-Sils_aligned.pkl",
            "02-{}-LiDAR-PCDs_sils.pkl",
            "07-{}-Camera-Sils_raw.pkl",
            "14-sync-{}-Camera-Sils_aligned.pkl",
        ),
    ),
    "Gait3D": _GAIT3D,
    "GREW": Mock(
        [(*pair, f"{zlib.crc32(bytes([n])):08x}") for n, pair in enumerate(_GREW_CLIPS)],
        {"TRAIN_SET": ["00001train"], "TEST_SET": [*_numbers(1, 22, 5), "probe"]},
        protocol="same_view",
    ),
}


def _frames(folder):
    """Aligned masks of a figure whose width in each band is partly the person's, partly chance."""
    person, clip = (
        np.random.RandomState(zlib.crc32(text.encode())) for text in (folder[0], "/".join(folder))
    )
    reach = (2 + person.randint(0, 9, 8) + clip.randint(0, 10, 8)).repeat(8)
    ragged = reach + clip.randint(0, 4, (5, 64))  # so that no two distances tie
    return (abs(np.arange(64) - 31.5) < ragged[..., None]) * np.uint8(255)


def save_mock(mock, root):
    """The tree and its partition file."""
    for folder in mock.folders:
        for number, name in enumerate(mock.files):
            content = np.ones(2) if number else _frames(folder)
            write(root.joinpath("tree", *folder, name.format(folder[2])), pickle.dumps(content))
    return root / "tree", write(root / "partition.json", json.dumps(mock.partition).encode())
