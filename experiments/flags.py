"""The command line of a run, as absl flags with the overrides of `ml_collections.config_flags`."""

import argparse
import difflib
import itertools
import re
import sys

from absl import flags
from ml_collections import ConfigDict, config_flags

from gaitjax.errors import InputError, require

from .plan import flatten, load_config, shipped_configs

_FLAGS = {
    "config": (flags.DEFINE_string, None, "FILE[:VARIANT]: a config file, in place of NAME"),
    "workdir": (flags.DEFINE_string, None, "where results go (default: runs/NAME)"),
    "settings": (flags.DEFINE_bool, False, "list the settings with their meanings, and stop"),
    "coordinator": (flags.DEFINE_string, None, "HOST:PORT at which process 0 of several listens"),
    "processes": (flags.DEFINE_integer, 1, "how many processes there are"),
    "process": (flags.DEFINE_integer, 0, "this one's number, from 0"),
}


def parse_flags(argv: list[str], values: flags.FlagValues | None = None) -> argparse.Namespace:
    """The flags, with `config` loaded and overridden, and the `overridden` keys."""
    values = flags.FlagValues() if values is None else values
    if {"-h", "--help"} & set(argv):
        print("usage: gaitjax run NAME[:VARIANT] [--config.KEY=VALUE ...]\n")
        print("\n".join(f"  --{name:13}{about}" for name, (_, _, about) in _FLAGS.items()))
        print(f"\nexperiments: {', '.join(shipped_configs())}")
        sys.exit()
    for name, (define, default, about) in _FLAGS.items():
        define(name, default, about, flag_values=values)  # type: ignore[operator]
    try:
        rest = values(argv, known_only=True)
        words = [  # but not the value in `--config.KEY VALUE`
            index
            for index, (before, word) in enumerate(itertools.pairwise(rest), 1)
            if not word.startswith("-") and ("=" in before or not before.startswith("-"))
        ]
        named = [rest.pop(index) for index in words[:1]]
        require(bool(named) != bool(values.config), "name one experiment or give --config=FILE")
        config = load_config(values.config or named[0])
        overridden = _override(config, rest)
    except flags.Error as error:
        raise InputError(f"{error}; see gaitjax run --help".replace("\n", " ")) from None
    given = {name: values[name].value for name in _FLAGS}
    return argparse.Namespace(**given | {"config": config, "overridden": overridden})


def _override(config: ConfigDict, argv: list[str]) -> list[str]:
    settings = [
        key
        for key, value in flatten(config).items()
        if isinstance(value, str | int | float | tuple)
    ]
    keys = [found[1] for word in argv if (found := re.match(r"--?(?:no)?config\.([^=]*)", word))]
    for key in (key for key in keys if key not in settings):
        close = difflib.get_close_matches(key, settings, n=1, cutoff=0.8)
        hint = f"did you mean config.{close[0]}?" if close else "--settings lists this run's"
        raise InputError(f"there is no setting config.{key}; {hint}")
    values = flags.FlagValues()
    config_flags.DEFINE_config_dict("config", config, flag_values=values, sys_argv=argv)
    for word in values(argv, known_only=True)[1:]:
        raise InputError(f"unknown argument {word}; a setting is --config.KEY=VALUE")
    return keys
