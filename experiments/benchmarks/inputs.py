"""The arguments and the data that benchmarks share."""

from pathlib import Path

from ml_collections import ConfigDict

from gaitjax.io.dataset import Dataset

from ..console import Parser
from ..runner import load_data
from ..settings import load_config


def parser_with_data(name: str, description: str | None) -> Parser:
    parser = Parser(f"gaitjax benchmark {name}", description=description)
    parser.add_argument(
        "--data",
        default="",
        type=lambda path: path and str(Path(path).expanduser().absolute()),
        help="a data set (default: synthetic walkers)",
    )
    return parser


def config_and_data(experiment: str, path: str) -> tuple[ConfigDict, Dataset]:
    config = load_config(experiment)
    config.data.path = path
    return config, load_data(config)
