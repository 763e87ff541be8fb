"""Runs one experiment: checks the settings, loads the data, and writes what comes back."""

import hashlib
import json
import platform
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import matplotlib
from ml_collections import ConfigDict

import gaitjax
from gaitjax.io.dataset import Dataset
from gaitjax.io.listing import digest, digest_code
from gaitjax.io.load import load_dataset
from gaitjax.io.partition import read_partition
from gaitjax.io.synthetic import synthetic_dataset

from . import (
    cross_view,
    cross_view_ablations,
    dictionaries,
    missing_views,
    multi_to_one,
    open_set,
    report,
    robust,
    robust_ablations,
    structure_sparsity,
    sweep,
    view_ablations,
    view_transform,
    vtm_rank_sweep,
)
from .console import describe_gaps
from .results import Results
from .settings import parse_command_line, require, require_choice, require_range
from .sparse_coding import SOLVERS
from .work import Work, join_hosts

# Each module has check(config), which must be quick, and run(config, data, work) -> Results.
# It may have load_options(config), the keywords that it needs load_dataset to be given.
EXPERIMENTS = {
    "structure_sparsity": structure_sparsity,
    "dictionaries": dictionaries,
    "sweep": sweep,
    "vtm_rank_sweep": vtm_rank_sweep,
    "robust": robust,
    "robust_ablations": robust_ablations,
    "open_set": open_set,
    "view_transform": view_transform,
    "view_ablations": view_ablations,
    "multi_to_one": multi_to_one,
    "missing_views": missing_views,
    "cross_view": cross_view,
    "cross_view_ablations": cross_view_ablations,
}


def main(argv: list[str]) -> None:
    config, flags = parse_command_line(argv)
    if flags.settings:
        print(config, end="")
        return
    check(config)
    join_hosts(flags.coordinator, flags.processes, flags.process)
    run(config, flags.workdir or Path("runs", config.experiment))


def check(config: ConfigDict) -> None:
    require_choice(config, "experiment", EXPERIMENTS)
    require_choice(config, "solver", SOLVERS)
    require_range(config, "eps", 0)
    require_range(config, "tol", 1e-6, 1)
    require_range(config, "max_steps", 1, 1e9)
    require_range(config, "data.subjects", 3, 20_000)
    for key in ("seed", "data.seed"):
        require_range(config, key, 0, 2**31 - 1)
    for path in (config.data.path, config.split.partition):
        require(not path or Path(path).expanduser().exists(), f"{path} does not exist")
    EXPERIMENTS[config.experiment].check(config)


def run(config: ConfigDict, workdir: str | Path) -> Results:
    """Runs the experiment that `config` names, prints its tables and writes its files."""
    started, workdir = time.perf_counter(), Path(workdir).expanduser()
    check(config)
    require(workdir.is_dir() or not workdir.exists(), f"the workdir {workdir} is not a folder")
    if jax.process_index() == 0:
        workdir.mkdir(parents=True, exist_ok=True)
    data = load_data(config)
    versions = {name: metadata.version(name) for name in ("gaitjax", "jax", "jaxlib", "numpy")}
    about: dict[str, Any] = {
        "config": config.to_dict(),
        "versions": versions | {"python": platform.python_version()},
        "data": {"name": data.name, "templates": len(data), "fingerprint": data.fingerprint()},
    }
    about["code"] = digest_code(Path(gaitjax.__file__).parent, Path(__file__).parent)
    if config.split.partition:
        about["partition"] = digest(read_partition(config.split.partition))
    identity = hashlib.sha256(json.dumps(about, sort_keys=True).encode()).hexdigest()[:16]
    work = Work(workdir / f"unfinished-{identity}")
    # Names from users' folders are drawn as they are, even with dollar signs in them.
    with matplotlib.rc_context({"text.parse_math": False}):
        results = EXPERIMENTS[config.experiment].run(config, data, work)
        if not work.leads:
            return results
        results.notes += describe_gaps(data)
        if work.resumed:
            results.notes.append(f"Resumed: {work.resumed} finished pieces were read back.")
        print(report.as_text(results, data.name))
        about |= {
            "run": identity,
            "devices": [device.device_kind for device in jax.devices()],
            "seconds": round(time.perf_counter() - started, 1),
        }
        moved_to = report.write(results, about, workdir)
    work.finish()
    if moved_to:
        print(f"The files of a different run were moved to {moved_to}")
    print(f"Results on {data.name} are in {workdir}; open report.html")
    return results


def load_data(config: ConfigDict) -> Dataset:
    experiment = EXPERIMENTS[config.experiment]
    options = experiment.load_options(config) if hasattr(experiment, "load_options") else {}
    if config.data.path:
        return load_dataset(Path(config.data.path).expanduser(), **options)
    return synthetic_dataset(config.data.subjects, config.data.seed, **options)
