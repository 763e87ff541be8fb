"""The same command on two devices or in two processes. Its 21 probes and 7 walks are odd."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gaitjax.io.prepared import save_dataset

ROOT = Path(__file__).parents[1]


def start(data, workdir, *flags, devices=1):
    command = [
        sys.executable,
        ROOT / "experiments" / "main.py",
        f"--config={ROOT / 'configs' / 'structure_sparsity.py'}",
        f"--config.data.path={data}",
        "--config.split.probe_sequences=bg-01",
        "--config.methods=nn,joint_sparse,structure_sparse",
        "--config.tol=1e-5",
        f"--workdir={workdir}",
    ]
    # JAX would send its own traffic to a proxy that the environment names.
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    return subprocess.Popen([*command, *flags], env=environment, stdout=subprocess.PIPE, text=True)


def finish(*processes):
    try:
        outputs = [process.communicate(timeout=200)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(process.returncode for process in processes)
    return outputs


@pytest.fixture(scope="module")
def alone(noisy_people, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    save_dataset(noisy_people, folder / "data.npz")
    finish(start(folder / "data.npz", folder))
    return folder


def assert_same_results(folder, alone):
    ours, theirs = (json.loads((f / "results.json").read_text()) for f in (folder, alone))
    assert (len(ours["devices"]), len(theirs["devices"])) == (2, 1)
    assert ours["rows"] == theirs["rows"]
    with np.load(folder / "scores.npz") as ours, np.load(alone / "scores.npz") as theirs:
        for method in "nn", "joint_sparse", "structure_sparse":
            np.testing.assert_allclose(ours[method], theirs[method], atol=2e-3)


def test_two_devices(alone, tmp_path):
    finish(start(alone / "data.npz", tmp_path, devices=2))
    assert_same_results(tmp_path, alone)


def test_two_processes_of_which_one_writes(alone, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        flags = f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--processes=2"
    first, second = finish(
        *(start(alone / "data.npz", tmp_path / str(n), *flags, f"--process={n}") for n in (0, 1))
    )
    assert_same_results(tmp_path / "0", alone)
    assert "Rank-1" in first and "Rank-1" not in second and not (tmp_path / "1").exists()
