"""Runs an experiment: `python experiments/main.py --config=configs/NAME.py [--workdir=DIR]`."""

import sys

from gaitjax.experiments import cli

if __name__ == "__main__":
    cli.main(["run", *sys.argv[1:]])
