"""The arguments and the data that benchmarks share."""

from pathlib import Path

import numpy as np

import gaitjax
from gaitjax.io.dataset import Dataset
from gaitjax.methods.dictionaries import reduce
from gaitjax.protocols.split import Split
from gaitjax.protocols.trial import Shared, Trial
from gaitjax.protocols.work import Work

from ..console import Parser


def parser_with_data(name: str, description: str | None) -> Parser:
    parser = Parser(f"gaitjax benchmark {name}", description=description)
    parser.add_argument(
        "--data",
        default="",
        type=lambda path: path and str(Path(path).expanduser().absolute()),
        help="a data set (default: synthetic walkers)",
    )
    return parser


def load(path: str) -> Dataset:
    return gaitjax.load_dataset(path) if path else gaitjax.synthetic_dataset()


def reduced(split: Split, pca_dim: int = 200) -> tuple[np.ndarray, np.ndarray]:
    """The main experiment's gallery `[subjects, views, size, dim]` and probes `[probes, dim]`."""
    method = gaitjax.methods.nn(pca_dim=pca_dim)
    trial = Trial("nn", method, split, 0, Work(), Shared())
    atoms = method.enrol(None, trial.features("gallery"))
    probes = reduce(atoms.reduction, atoms.subspace, trial.features("probes").templates)
    return np.asarray(atoms.gallery), np.asarray(probes)[split.seen]
