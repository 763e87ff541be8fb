"""The `gaitjax` command. Each subcommand imports only what it needs, to start quickly."""

import atexit
import gc
import io
import os
import sys

from gaitjax.errors import InputError
from gaitjax.io.cache import cache_dir, prune
from gaitjax.io.scratch import sweep

USAGE = """\
usage: gaitjax COMMAND [ARGUMENTS]     (gaitjax COMMAND --help says more)

  run        run an experiment
  prepare    turn silhouettes into a file of templates
  enroll     add people to a gallery
  identify   name the walker in a clip, or say unknown
  people     list the people in a gallery
  remove     remove people from a gallery
  benchmark  time gaitjax beside its peers"""


def main(argv: list[str] | None = None) -> None:
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not end a run in an old locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _dispatch(command, arguments)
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
        return
    if command != "benchmark":  # whose first calls must compile
        _keep_compiled_code()
    if command in ("prepare", "enroll", "identify", "remove"):
        _collect_garbage_seldom()
    if command == "run":
        from . import runner

        runner.main(arguments)
    elif command == "prepare":
        from . import prepare

        prepare.main(arguments)
    elif command == "identify":
        from . import identify

        identify.main(arguments)
    elif command in ("enroll", "people", "remove"):
        from . import galleries

        galleries.COMMANDS[command](arguments)
    elif command == "benchmark":
        from .benchmarks import suite

        suite.main(arguments)
    else:
        raise InputError(f"unknown command {command!r}; gaitjax --help lists the commands")


def _keep_compiled_code() -> None:
    """Through the environment, which worker processes inherit and a user can override."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_dir() / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _collect_garbage_seldom() -> None:
    """Scanning JAX's many objects, and again at exit, is a good part of a short command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
