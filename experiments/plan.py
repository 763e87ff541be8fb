"""From a config to the arguments of `gaitjax.evaluate`. A setting that nothing reads is refused."""

import contextlib
import functools
import inspect
import re
import runpy
import sys
import traceback
from collections.abc import Collection, Iterator
from importlib import resources
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from gaitjax import methods
from gaitjax.configs import base
from gaitjax.errors import InputError, require
from gaitjax.method import Method
from gaitjax.protocols import PROTOCOLS
from gaitjax.protocols.evaluation import Variant, make_protocol
from gaitjax.protocols.selection import Selection

_CODE = ("factories", "variants", "rows")  # the keys that hold functions
# A config may set these for the built-in data, and be given other data on the command line.
_OF_THE_DATA = ("data.subjects", "data.seed", "split.train_subjects")


def shipped_configs() -> dict[str, Path]:
    folder = Path(str(resources.files("gaitjax.configs")))
    return {p.stem: p for p in sorted(folder.glob("[!_]*.py")) if p.stem != "base"}


def flatten(config: ConfigDict, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if key not in _CODE:
            flat |= (
                flatten(value, f"{prefix}{key}.")
                if isinstance(value, ConfigDict)
                else {prefix + key: value}
            )
    return flat


@contextlib.contextmanager
def _running(path: Path) -> Iterator[None]:
    """Makes one line of a config's mistake, with its place in the config or a file beside it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a config is the user's own code
        places = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        cause = str(error)
        if isinstance(error, SyntaxError) and error.filename:
            places, cause = [*places, (error.filename, error.lineno)], error.msg
        beside = [
            f"{file}, line {line}"
            for file, line in places
            if file.endswith(".py") and Path(file).resolve().parent == path.resolve().parent
        ]
        cause = " ".join(f"{type(error).__name__}: {cause}".split())
        raise InputError(f"{beside[-1] if beside else path}: {cause}") from error


def _read_file(source: str) -> ConfigDict:
    name, colon, variant = source.rpartition(":")
    if not colon or variant.endswith(".py"):
        name, variant = source, ""
    shipped = shipped_configs()
    path = shipped.get(name, Path(name).expanduser())
    require(path.is_file(), f"there is no config {name}; the shipped ones are {', '.join(shipped)}")
    require(path.suffix == ".py", f"a config is a Python file, and {name} is not")
    if name not in shipped and str(path.resolve().parent) not in sys.path:
        sys.path.append(str(path.resolve().parent))  # for a method in a file beside it
    with _running(path):
        get_config = runpy.run_path(str(path)).get("get_config")
    if not callable(get_config) or path.name == "base.py":
        raise InputError(f"{name} does not define an experiment's get_config()")
    takes_variant = bool(inspect.signature(get_config).parameters)
    require(takes_variant or not variant, f"{name} has no variants, so drop :{variant}")
    with _running(path):
        config = get_config(variant) if variant else get_config()
    require(
        isinstance(config, ConfigDict) and "experiment" in config,
        f"{name} must build on base.get_config",
    )
    return config.unlock()


def _factories(config: ConfigDict) -> dict[str, Any]:
    built_in = {name: getattr(methods, name) for name in methods.__all__ if name != "from_features"}
    return built_in | dict(config.factories)


def _alike(value: Any, default: Any) -> bool:
    return type(value) is type(default) or {type(value), type(default)} in (
        {int, float},
        {list, tuple},
    )


def _inherited(experiment: str) -> ConfigDict:
    shipped = experiment in shipped_configs()
    return _read_file(experiment) if shipped else base.get_config(experiment, "same_view", "")


def load_config(source: str) -> ConfigDict:
    """The config of a file or a shipped name, with an optional `:VARIANT`, and all its defaults."""
    config = _read_file(source)
    for key, value in _inherited(config.experiment).items():
        if key not in config:
            config[key] = value
    for name, factory in (_factories(config) | PROTOCOLS).items():
        section = config.get(name, ConfigDict())
        if isinstance(section, ConfigDict):
            own = {k: v for k, v in base.defaults(factory).items() if not _alike(config.get(k), v)}
            config[name] = ConfigDict(own | section.to_dict())
    return config.lock()


class Plan:
    """The methods, protocol and split that a config asks for, and the settings that were `used`."""

    def __init__(self, config: ConfigDict, overridden: Collection[str] = ()) -> None:
        self._config, self._flat, self._factories = config, flatten(config), _factories(config)
        self._overridden = overridden
        self.used: dict[str, str] = {}  # each key's meaning
        self.about: dict[str, str] = {}  # what each method is
        self.experiment, self.protocol = self["experiment"], self["protocol"]
        make_protocol(self.protocol, {})
        self.settings = self._arguments(self.protocol, PROTOCOLS[self.protocol], {})
        self.split = self._arguments("split", Selection, {})
        seeds = self._arguments("", base.Seeds, {})
        self.seeds = base.Seeds(**seeds).seeds or (seeds["seed"],)
        self.path, self.train_path = self["data.path"], self["data.train_path"]
        # How to read each source that is given, by the prefix of its settings.
        self.readings = {
            prefix: {
                "layout": self[f"{prefix}layout"],
                "exclude": self[f"{prefix}exclude"].split(","),
            }
            for prefix in ("data.", "data.train_")
            if self[f"{prefix}path"]
        }
        self.walkers = {} if self.path else self._arguments("data", base.Walkers, {})
        for path in (self.path, self.train_path, self.split.get("partition")):
            require(not path or Path(path).expanduser().exists(), f"{path} does not exist")
        variants = config.get("variants", base.listed_methods)
        self.methods: dict[str, Variant] = {}
        for variant in (
            variants(self) if callable(variants) else [*variants, *base.listed_methods(self)]
        ):
            require(variant.name not in self.methods, f"two variants are called {variant.name!r}")
            self.methods[variant.name] = self._build(variant)
        require(self.methods, "config.methods must list some methods")
        self._refuse_unused()

    def __contains__(self, key: str) -> bool:
        return key in self._flat

    def __getitem__(self, key: str) -> Any:
        self.used.setdefault(key, base.MEANINGS.get(key, ""))
        return self._flat[key]

    def _build(self, variant: base.Choice) -> Variant:
        known = ", ".join(self._factories)
        require(
            variant.method in self._factories,
            f"config.methods must list some of {known}, not {variant.method!r}",
        )
        method = factory = self._factories[variant.method]
        if not isinstance(factory, Method):
            method = factory(**self._arguments(variant.method, factory, variant.settings))
            self.about[variant.method] = (inspect.getdoc(factory) or "").partition("\n")[0]
        require(
            isinstance(method, Method),
            f"the factory of {variant.method} must return a gaitjax.Method",
        )
        return Variant(method, variant.labels, variant.baseline, variant.optional)

    def _arguments(self, name: str, factory: Any, fixed: dict[str, Any]) -> dict[str, Any]:
        """Each from the section of that name, or else from the top of the config."""
        keys = {}
        for parameter, default in base.defaults(factory).items():
            if f"{name}.{parameter}" in self._flat:
                keys[parameter] = f"{name}.{parameter}"
            elif _alike(self._flat.get(parameter), default):
                keys[parameter] = parameter
        values = {parameter: self._flat[key] for parameter, key in keys.items()} | fixed
        try:
            is_settings = isinstance(factory, type)
            ignored = (
                factory(**values).ignored()
                if is_settings
                else vars(factory).get("ignored", lambda **_: ())(**values)
            )
        except InputError as error:
            first, _, rest = str(error).partition(" ")
            raise InputError(
                f"config.{keys[first]} {rest}" if first in keys else str(error)
            ) from None
        meanings = dict(re.findall(r"^ +(\w+): (.*)", inspect.getdoc(factory) or "", re.MULTILINE))
        self.used |= {
            key: meanings.get(p, "") for p, key in keys.items() if p not in (*ignored, *fixed)
        }
        return {p: value for p, value in values.items() if p in fixed or p not in ignored}

    @functools.cached_property
    def _usual(self) -> list[tuple[str, Any]]:
        usual = list(flatten(_inherited(self.experiment)).items())
        for factory in (*self._factories.values(), *PROTOCOLS.values()):
            usual += base.defaults(factory).items()
        return usual

    def is_untouched(self, key: str) -> bool:
        """Whether neither a flag nor the user's config chose this setting."""
        usual = any(
            (name, self._flat[key]) in self._usual for name in (key, key.rpartition(".")[2])
        )
        return usual and key not in self._overridden

    def _refuse_unused(self) -> None:
        for key in sorted(self._flat.keys() - self.used.keys()):
            of_the_data = key in _OF_THE_DATA and key not in self._overridden
            if not (self.is_untouched(key) or of_the_data):
                raise InputError(
                    f"config.{key} has no effect on this run; --settings lists what has"
                )

    def explained(self) -> str:
        lines = [(f"{key} = {self._flat[key]!r}", meaning) for key, meaning in self.used.items()]
        return "\n".join(f"{setting:38}  {meaning}".rstrip() for setting, meaning in lines)

    def resolved(self) -> dict[str, Any]:
        """The settings that take effect, nested as in the config."""
        nested: dict[str, Any] = {}
        for key in self.used:
            section, _, name = key.rpartition(".")
            (nested.setdefault(section, {}) if section else nested)[name] = self._flat[key]
        return nested
