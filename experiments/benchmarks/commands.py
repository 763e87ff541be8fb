"""Times experiments as whole processes: with nothing cached, and then again."""

import tempfile
from pathlib import Path

from .inputs import parser_with_data
from .timing import GAITJAX, time_process

_EXPERIMENTS = (
    "structure_sparsity",
    "dictionaries",
    "sweep",
    "sweep:vtm_rank",
    "view_transform",
    "multi_to_one",
    "missing_views",
    "robust",
    "open_set",
    "cross_view:st",
)


def main(argv: list[str]) -> None:
    parser = parser_with_data("commands", __doc__)
    parser.add_argument("experiments", nargs="*", default=_EXPERIMENTS, metavar="NAME[:VARIANT]")
    options = parser.parse_args(argv)
    print(f"gaitjax run on {options.data or 'synthetic walkers'}")
    print(f"{'':22}{'first s':>9}{'again s':>9}{'peak GB':>9}")
    for name in options.experiments:
        command = [*GAITJAX, "run", name, f"--config.data.path={options.data}"]
        with tempfile.TemporaryDirectory() as folder:
            first, again = (time_process(command, Path(folder)) for _ in range(2))
        peak = max(first.peak_bytes, again.peak_bytes) / 1e9
        print(f"{name:22}{first.seconds:9.1f}{again.seconds:9.1f}{peak:9.2f}", flush=True)
