"""`gaitjax run`: checks the settings, loads the data, evaluates, and writes the results."""

import argparse
import hashlib
import platform
import re
import shutil
import time
from collections.abc import Collection
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

import gaitjax
from gaitjax.errors import InputError, require
from gaitjax.io.dataset import Dataset
from gaitjax.io.listing import digest, digest_code
from gaitjax.io.model import Origin
from gaitjax.methods.learned import Trained
from gaitjax.protocols.results import Results

from ..console import describe_source
from ..flags import parse_flags
from ..hosts import join_hosts
from ..plan import Plan
from ..reports import files


def main(argv: list[str]) -> None:
    execute(parse_flags(["gaitjax run", *argv]))


def execute(flags: argparse.Namespace) -> None:
    plan = Plan(flags.config, flags.overridden)
    if flags.settings:
        print(plan.explained())
        return
    join_hosts(flags.coordinator, flags.processes, flags.process)
    run(flags.config, flags.workdir or Path("runs", plan.experiment), plan)


def load_data(plan: Plan, prefix: str = "data.") -> Dataset:
    """The data set whose settings begin with `prefix`."""
    reads = (variant.method.reads for variant in plan.methods.values())
    features: Collection[str] = {n for r in reads if isinstance(r, str) for n in r.split("+")} - {
        "gei"
    }
    if prefix not in plan.readings:
        return gaitjax.synthetic_dataset(**plan.walkers, features=sorted(features))
    try:
        return gaitjax.load_dataset(
            plan[f"{prefix}path"], features=features, **plan.readings[prefix]
        )
    except InputError as error:  # its remedies name the flags of the other commands
        message = re.sub(r"(?<!\S)--(?=layout|exclude)", f"--config.{prefix}", str(error))
        raise InputError(message) from error


def run(config: ConfigDict, workdir: str | Path, plan: Plan | None = None) -> Results:
    """Runs the experiment that `config` describes, prints its tables and writes its files."""
    started, workdir, plan = time.perf_counter(), Path(workdir).expanduser(), plan or Plan(config)
    require(workdir.is_dir() or not workdir.exists(), f"the workdir {workdir} is not a folder")
    if leads := jax.process_index() == 0:
        workdir.mkdir(parents=True, exist_ok=True)
    data = load_data(plan)
    training = load_data(plan, "data.train_") if plan.train_path else None
    options: dict[str, Any] = {"split": plan.split, "training": training, "seeds": plan.seeds}
    results = gaitjax.evaluate(
        plan.methods,
        data,
        plan.protocol,
        workdir=workdir,
        keep_pieces=True,
        **options,
        **plan.settings,
    )
    if "rows" in config:
        results.rows = config.rows(results)
    if not leads:
        return results

    results.notes += describe_source(data)
    if training:
        results.notes += [f"Training data: {line}" for line in describe_source(training)]
    versions = {name: metadata.version(name) for name in ("gaitjax", "jax", "jaxlib", "numpy")}
    about: dict[str, Any] = {
        "config": plan.resolved(),
        "versions": versions | {"python": platform.python_version()},
        "data": _identity(data),
        "code": digest_code(Path(gaitjax.__file__).parent, Path(__file__).parents[1]),
    } | ({} if training is None else {"training_data": _identity(training)})
    about["run"] = digest(about, results.rows)[:16]
    about |= _save_model(results, plan, data, training, workdir)
    print(results)
    about["devices"] = [device.device_kind for device in jax.devices()]
    about["seconds"] = round(time.perf_counter() - started, 1)
    moved_to = files.write(results, about, plan.about, workdir)
    if results.pieces:
        shutil.rmtree(results.pieces, ignore_errors=True)
    if moved_to:
        print(f"The files of a different run were moved to {moved_to}")
    print(f"Results on {data.name} are in {workdir}; open report.html")
    return results


def _identity(data: Dataset) -> dict[str, Any]:
    return {"name": data.name, "templates": len(data), "fingerprint": data.fingerprint()}


def _save_model(
    results: Results, plan: Plan, data: Dataset, training: Dataset | None, workdir: Path
) -> dict[str, str]:
    """The first cross-view model, named by its content, so that no run replaces another's."""
    for trained in (model for model in results.models.values() if isinstance(model, Trained)):
        split = gaitjax.split_dataset(data, training, **plan.split)
        source, weights = split.training_data, np.asarray(trained.model.maps.linear)
        checksums = tuple(sorted(source.checksums(split.training_rows)))
        name = f"model-{hashlib.sha256(weights.tobytes()).hexdigest()[:8]}.npz"
        origin = Origin(source.name, trained.views, source.preparation, checksums)
        gaitjax.save_model(workdir / name, trained.model, origin)
        results.notes.append(f"The fitted model is {name}.")
        return {"model": name}
    return {}
