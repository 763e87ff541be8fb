"""Runs an experiment: `python experiments/main.py --config=configs/NAME.py [--workdir=DIR]`."""

import functools

from absl import app, flags, logging

from gaitjax.experiments import cli

if __name__ == "__main__":
    with cli.command("run"):
        from gaitjax.experiments.commands import run  # late, as JAX reads its settings on import

        logging.set_verbosity(logging.WARNING)  # or JAX would list the devices that it lacks
        app.run(run.execute, flags_parser=functools.partial(run.parse_flags, values=flags.FLAGS))
