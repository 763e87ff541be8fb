"""`gaitjax benchmark`: runs one benchmark, or each of them in a process of its own."""

import importlib
import subprocess

from gaitjax.errors import InputError

from ..console import Parser
from .timing import GAITJAX

# Each is a module here with a main(argv), imported on demand since the peers are optional.
BENCHMARKS = {
    "solvers": "both solvers beside spgl1, SPAMS, Clarabel and the paper's loop",
    "functions": "subspaces, classifiers, metrics and silhouettes beside scikit-learn",
    "sweep": "a grid of eps and dimension beside separate runs",
    "views": "view transformation beside NumPy and scikit-learn",
    "identify": "the robust method, enrolment and identification",
    "commands": "every experiment as a whole process",
    "scale": "galleries of up to 5,154 people",
    "prepare": "frames to templates beside OpenGait",
    "periods": "the accuracy of the gait period beside the paper's method",
    "wrong_names": "the names given in odd galleries and for odd recordings",
    "shifts": "the robust method beside its baselines, on recordings that differ",
    "video": "identify on video beside MOG2, and crossing walkers",
    "footage": "accuracy from real video",
}
_TAKE_TEMPLATES = (
    "solvers",
    "functions",
    "sweep",
    "views",
    "identify",
    "commands",
    "wrong_names",
    "shifts",
)


def main(argv: list[str]) -> None:
    if argv and argv[0] in BENCHMARKS:
        try:
            benchmark = importlib.import_module(f".{argv[0]}", __package__)
        except ModuleNotFoundError as error:
            raise InputError(f"{error.name} is missing: install gaitjax's bench extra") from None
        benchmark.main(argv[1:])
        return

    parser = Parser(
        "gaitjax benchmark",
        description="Runs every benchmark, or the one that NAME gives (NAME --help says more).",
        epilog="; ".join(f"{name}: {about}" for name, about in BENCHMARKS.items()),
    )
    parser.add_argument("name", nargs="?", choices=BENCHMARKS, metavar="NAME")
    parser.add_argument("--data", default="", help="a data set (default: synthetic walkers)")
    data = parser.parse_args(argv).data
    failed = []
    for name, about in BENCHMARKS.items():
        print(f"\n# {name}: {about}\n", flush=True)
        options = [f"--data={data}"] if name in _TAKE_TEMPLATES else []
        if subprocess.run([*GAITJAX, "benchmark", name, *options], check=False).returncode:
            failed.append(name)
    if failed:
        raise InputError(f"these benchmarks failed: {', '.join(failed)}")
