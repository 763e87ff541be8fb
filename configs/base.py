"""What all configs share, and helpers to write one. See docs/experiments.md."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from gaitjax import methods
from gaitjax.errors import require
from gaitjax.method import Method
from gaitjax.methods.learned import QUICK_SIZES
from gaitjax.protocols import PROTOCOLS
from gaitjax.protocols.selection import Selection
from gaitjax.settings import Settings, setting

# Of the settings that belong to no method and no protocol.
MEANINGS = {
    "experiment": "Names the workdir. A shipped one lends all that the config leaves out.",
    "protocol": f"One of {', '.join(PROTOCOLS)}.",
    "methods": "A comma list of names from gaitjax.methods, and of the config's own.",
    "data.path": "A data set; empty: the built-in synthetic walkers.",
    "data.layout": "What each level of its folders is, such as {view}/{subject}; empty: they tell.",
    "data.exclude": "A comma list of globs of its paths to leave out.",
    "data.train_path": "Another data set for methods to learn from.",
    "data.train_layout": "As data.layout, for that one.",
    "data.train_exclude": "As data.exclude, for that one.",
    "features": "A comma list of the spaces to try: gei, centred and lda.",
    "ablations": "A comma list of the choices to vary: features, lda, distance and direction.",
    "without": "A comma list of the ingredients to try without; empty: each in turn.",
    "image_size": "Templates are resized to this square.",
    "eps": "The values of the smoothing to try.",
    "sigma": "The bounds on noise to try.",
    "pca_dim": "The numbers of principal components to try.",
    "vtm_rank": "The ranks to try.",
}


class Seeds(Settings):
    """For training and resampling."""

    seed: int = setting(0, "For training and resampling.", 0, 2**31 - 1)
    seeds: tuple[int, ...] = setting(
        (), "Several, in its place: figures are their means.", 0, 2**31 - 1
    )

    def ignored(self) -> list[str]:
        return ["seed"] * bool(self.seeds)


class Walkers(Settings):
    """The built-in data."""

    subjects: int = setting(36, "How many synthetic walkers.", 3, 20_000)
    seed: int = setting(0, "Which synthetic walkers.", 0, 2**31 - 1)


class Choice(NamedTuple):
    method: str
    name: str
    labels: dict[str, Any]
    baseline: str
    optional: bool
    settings: dict[str, Any]


def variant(
    method: str,
    name: str = "",
    labels: dict[str, Any] | None = None,
    baseline: str = "",
    optional: bool = False,
    **settings: Any,
) -> Choice:
    """An entry of `config.variants`: a method with changed `settings`, which label its records.

    `labels`, `baseline` and `optional` are as in `gaitjax.Variant`.
    """
    name = name or " ".join([method, *(f"{key}={value}" for key, value in settings.items())])
    labels = {"method": method} | (settings if labels is None else labels)
    return Choice(method, name, labels, baseline, optional, settings)


def get_config(
    experiment: str, protocol: str | None = None, methods: str | None = None
) -> ConfigDict:
    """What is left as None comes from the shipped experiment of that name, if there is one."""
    named = {"experiment": experiment, "protocol": protocol, "methods": methods}
    config = ConfigDict({key: value for key, value in named.items() if value is not None})
    sources = {key.removeprefix("data."): "" for key in MEANINGS if key.startswith("data.")}
    config.data = ConfigDict(sources | defaults(Walkers))
    config.split = ConfigDict(defaults(Selection))
    config.factories = ConfigDict()
    return add_settings(config, Seeds)


def defaults(factory: Any) -> dict[str, Any]:
    """The keywords of a factory that a config can set."""
    if isinstance(factory, Method):
        return {}
    parameters = inspect.signature(factory).parameters.values()
    return {
        p.name: p.default for p in parameters if isinstance(p.default, str | int | float | tuple)
    }


def add_settings(config: ConfigDict, factory: Any, without: str = "") -> ConfigDict:
    """Puts a factory's settings at the top of the config, where all methods share them."""
    for key, default in defaults(factory).items():
        if key not in config and key not in without.split():
            config[key] = default
    return config


def add_method(
    config: ConfigDict, name: str, factory: Callable[..., Method] | Method
) -> ConfigDict:
    """Adds a method of your own. A factory's keywords become the settings `config.NAME.*`."""
    config.factories[name] = factory
    if name not in names(config.get("methods", "")):
        config.methods = f"{config.get('methods', '')},{name}".strip(",")
    return config


def add_sparse_coding(config: ConfigDict) -> ConfigDict:
    """Adds the readings of the structure sparsity paper. See docs/structure-sparsity.md."""
    config.camera_weights = ()
    return add_settings(config, methods.structure_sparse, "keep reduction lda_shrinkage l21_gamma")


def names(text: str) -> list[str]:
    """Those in a comma list."""
    found = (name.strip(" '\"") for name in text.strip("()[]").split(","))
    return list(dict.fromkeys(filter(None, found)))


def chosen(settings: Any, key: str, choices: Any) -> list[str]:
    found = names(settings[key])
    known = found and set(found) <= set(choices)
    require(known, f"config.{key} must list some of {', '.join(choices)}, not {settings[key]!r}")
    return found


def axis(settings: Any, key: str, kind: type, least: float) -> list[Any]:
    """The distinct values that a sweep is to try, in order."""
    values = settings[key]
    sound = all(isinstance(x, int | float) and least <= x < 1e9 and x == kind(x) for x in values)
    numbers = f"{'whole ' * (kind is int)}numbers of at least {least}"
    require(
        sound and 1 <= len(values) <= 32, f"config.{key} must list 1 to 32 {numbers}, not {values}"
    )
    return sorted(set(map(kind, values)))


def listed_methods(settings: Any, but: Any = (), **labels: Any) -> list[Choice]:
    """A variant for each of `config.methods`."""
    return [
        variant(name, name, labels, **(demonstration(settings) if name == "learned" else {}))
        for name in names(settings["methods"])
        if name not in but
    ]


def demonstration(settings: Any) -> dict[str, Any]:
    """Makes `learned` quick on the built-in walkers, unless its size was chosen."""
    keys = [f"learned.{key}" for key in (*QUICK_SIZES, "quick", "model")]
    keys = [key if key in settings else key.removeprefix("learned.") for key in keys]
    untouched = all(key in settings and settings.is_untouched(key) for key in keys)
    return {"quick": True} if untouched and not settings["data.path"] else {}


def summary(results: Any) -> list[dict[str, Any]]:
    """For `config.rows`: each method's mean over the pairs of views, and not every pair."""
    return results.records["summary"]
