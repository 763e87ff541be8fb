"""Reads a config and its overrides from the command line, and refuses impossible settings."""

import argparse
import difflib
import inspect
import math
import runpy
from collections.abc import Collection, Iterator
from importlib import resources
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from gaitjax.errors import InputError

from .console import Parser

_OVERRIDE = "--config."
_MOST_ON_AN_AXIS = 32


def shipped_configs() -> dict[str, Path]:
    folder = Path(str(resources.files("gaitjax.configs")))
    return {p.stem: p for p in sorted(folder.glob("[!_]*.py")) if p.stem != "base"}


def parse_command_line(argv: list[str]) -> tuple[ConfigDict, argparse.Namespace]:
    parser = Parser(
        "gaitjax run",
        description="Runs an experiment. Change a setting with --config.KEY=VALUE.",
        epilog=f"experiments: {', '.join(shipped_configs())}",
        allow_abbrev=False,
    )
    parser.add_argument("name", nargs="?", metavar="NAME[:VARIANT]", help="a shipped experiment")
    parser.add_argument("--config", metavar="FILE[:VARIANT]", help="a config file, instead")
    parser.add_argument("--workdir", type=Path, help="where results go (default: runs/NAME)")
    parser.add_argument("--settings", action="store_true", help="print the settings and stop")
    hosts = parser.add_argument_group("several hosts")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    hosts.add_argument("--processes", type=int, default=1, help="how many processes there are")
    hosts.add_argument("--process", type=int, default=0, help="this one's number, from 0")

    overrides, others, words = {}, [], iter(argv)
    for word in words:
        if word.startswith(_OVERRIDE):
            key, equals, text = word.removeprefix(_OVERRIDE).partition("=")
            overrides[key] = text if equals else next(words, "")
        else:
            others.append(word)
    flags, unknown = parser.parse_known_args(others)
    if unknown:
        raise InputError(f"unknown argument {unknown[0]}; a setting is --config.KEY=VALUE")
    require(bool(flags.name) != bool(flags.config), "name one experiment or give --config=FILE")
    config = load_config(flags.name or flags.config)
    for key, text in overrides.items():
        _override(config, key, text)
    return config, flags


def load_config(source: str) -> ConfigDict:
    """The config that a file or a shipped name defines, with an optional `:VARIANT`."""
    name, colon, variant = source.rpartition(":")
    if not colon or variant.endswith(".py"):
        name, variant = source, ""
    shipped = shipped_configs()
    path = shipped.get(name, Path(name))
    require(path.is_file(), f"there is no config {name}; the shipped ones are {', '.join(shipped)}")
    require(path.suffix == ".py", f"a config is a Python file, and {name} is not")
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None or path.name == "base.py":
        raise InputError(f"{name} does not define an experiment's get_config()")
    takes_variant = bool(inspect.signature(get_config).parameters)
    require(takes_variant or not variant, f"{name} has no variants, so drop :{variant}")
    return (get_config(variant) if variant else get_config()).lock()


def _override(config: ConfigDict, key: str, text: str) -> None:
    settings = dict(_flatten(config))
    if key not in settings:
        close = difflib.get_close_matches(key, settings, n=1)
        hint = f"did you mean config.{close[0]}?" if close else "--settings lists them"
        raise InputError(f"there is no setting config.{key}; {hint}")
    kind = type(settings[key])
    try:
        config.update_from_flattened_dict({key: _parse(text, kind)})
    except (ValueError, KeyError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}
        raise InputError(
            f"config.{key} must be {wanted.get(kind, 'a list of numbers')}, not {text!r}"
        ) from None


def _parse(text: str, kind: type) -> Any:
    if kind is bool:
        return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
    if kind is tuple:
        items = [item.strip() for item in text.strip("()[] ").split(",") if item.strip()]
        return tuple(_parse(item, int if item.lstrip("-").isdigit() else float) for item in items)
    value = kind(text)
    if kind is float and not math.isfinite(value):
        raise ValueError(text)
    return value


def _flatten(config: ConfigDict, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_choice(config: ConfigDict, key: str, choices: Collection[str]) -> None:
    value = config[key]
    require(value in choices, f"config.{key} must be one of {', '.join(choices)}, not {value!r}")


def require_range(config: ConfigDict, key: str, least: float, most: float = math.inf) -> None:
    """Checks a number, or each number of a tuple."""
    allowed = f"at least {least:g}" if most == math.inf else f"between {least:g} and {most:g}"
    for value in config[key] if isinstance(config[key], tuple) else [config[key]]:
        require(least <= value <= most, f"config.{key} must be {allowed}, not {value}")


def axis(config: ConfigDict, key: str, kind: type) -> list[Any]:
    """The distinct values that a sweep is to try, in order."""
    values = config[key]
    require(
        1 <= len(values) <= _MOST_ON_AN_AXIS and all(value == kind(value) for value in values),
        f"config.{key} must list 1 to {_MOST_ON_AN_AXIS} {'whole ' * (kind is int)}numbers, "
        f"not {values}",
    )
    return sorted(set(map(kind, values)))


def listed(config: ConfigDict, key: str, choices: Collection[str]) -> list[str]:
    """The names in a comma list, each of which must be one of `choices`."""
    names = [name.strip(" '\"") for name in config[key].strip("()[]").split(",") if name.strip()]
    require(
        names and set(names) <= set(choices),
        f"config.{key} must list some of {', '.join(choices)}, not {config[key]!r}",
    )
    return list(dict.fromkeys(names))
