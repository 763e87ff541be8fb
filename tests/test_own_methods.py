"""The manual's own classifier, beside the recommended methods."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import gaitjax
from gaitjax.experiments import cli

PAGE = (Path(__file__).parents[1] / "docs" / "own-methods.md").read_text("utf-8")
SMALL = {"size": 8, "strips": 2, "people": 0, "features": 8, "steps": 5}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for code, name in re.findall(r"^```py\n(# (\w+\.py)\n.*?)^```", PAGE, re.S | re.M):
        (folder / name).write_text(code)
    gaitjax.save_dataset(gaitjax.synthetic_dataset(9, views=(72, 90), size=16), folder / "data.npz")
    return folder


@pytest.mark.parametrize("protocol", ["same_view", "cross_view", "open_set"])
def test_from_python_and_from_a_config(folder, protocol):
    mine = runpy.run_path(str(folder / "ridge.py"))["ridge"](penalty=0.5)
    methods = {
        "ridge": mine,
        "robust": gaitjax.methods.robust(),
        "learned": gaitjax.methods.learned(**SMALL),
    }
    rows = gaitjax.evaluate(methods, gaitjax.load_dataset(folder / "data.npz"), protocol).rows
    settings = {"protocol": protocol, "ridge.penalty": 0.5, "data.path": folder / "data.npz"}
    settings |= {f"learned.{key}": value for key, value in SMALL.items()}
    flags = [f"--config.{key}={value}" for key, value in settings.items()]
    cli.main(["run", f"--config={folder / 'mine.py'}", f"--workdir={folder / protocol}", *flags])
    written = json.loads((folder / protocol / "results.json").read_text())["rows"]
    assert sorted(written, key=lambda row: row["method"]) == sorted(
        rows, key=lambda row: row["method"]
    )
    for name in methods:
        normal = [row["rank1"] for row in rows if (row["method"], row["condition"]) == (name, "nm")]
        assert np.mean(normal) > 50, name  # chance is at most a third
