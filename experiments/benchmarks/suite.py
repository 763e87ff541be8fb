"""`gaitjax benchmark`: one benchmark with its own flags, or all of them."""

from . import solvers


def main(argv: list[str]) -> None:
    solvers.main(argv[1:])
