"""The `gaitjax` command. Each subcommand imports only what it needs, to start quickly."""

import atexit
import contextlib
import gc
import io
import sys
from collections.abc import Iterator

from gaitjax.errors import InputError
from gaitjax.io.cache import keep_compiled_code, prune
from gaitjax.io.scratch import sweep

USAGE = """\
usage: gaitjax COMMAND [ARGUMENTS]     (gaitjax COMMAND --help says more)

  run        run an experiment
  compare    give paired differences between runs
  demo       write videos of synthetic walkers to try
  extract    write the masks of each walk in a video
  prepare    turn videos or silhouettes into a file of templates
  enroll     add people to a gallery
  identify   name the walkers in a clip, or say unknown
  people     list the people in a gallery
  remove     remove people from a gallery
  benchmark  time gaitjax beside its peers"""


def main(argv: list[str] | None = None) -> None:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    with command(name):
        _dispatch(name, arguments)


@contextlib.contextmanager
def command(name: str) -> Iterator[None]:
    """Sets up for a subcommand, tidies up after it, and makes one line of bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not end a run in an old locale
        sys.stdout.reconfigure(errors="backslashreplace")
    if name != "benchmark":  # whose first calls must compile
        keep_compiled_code()
    if name in ("prepare", "enroll", "extract", "identify", "remove"):
        _collect_garbage_seldom()
    try:
        try:
            yield
        except SystemExit as end:  # which is how absl's app.run returns
            if end.code:
                raise
        prune()
        sweep()
    except (InputError, OSError) as error:
        sys.exit(f"gaitjax: {error}")
    except KeyboardInterrupt:
        print("gaitjax: interrupted", file=sys.stderr)
        sys.exit(130)


def _dispatch(command: str, arguments: list[str]) -> None:
    if command in ("-h", "--help"):
        print(USAGE)
    elif command == "run":
        from .commands import run

        run.main(arguments)
    elif command == "compare":
        from .commands import compare

        compare.main(arguments)
    elif command == "demo":
        from .commands import demo

        demo.main(arguments)
    elif command == "extract":
        from .commands import extract

        extract.main(arguments)
    elif command == "prepare":
        from .commands import prepare

        prepare.main(arguments)
    elif command == "identify":
        from .commands import identify

        identify.main(arguments)
    elif command in ("enroll", "people", "remove"):
        from .commands import galleries

        galleries.COMMANDS[command](arguments)
    elif command == "benchmark":
        from .benchmarks import suite

        suite.main(arguments)
    else:
        raise InputError(f"unknown command {command!r}; gaitjax --help lists the commands")


def _collect_garbage_seldom() -> None:
    """Scanning JAX's many objects, and again at exit, is a good part of a short command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
