"""Settings that carry their default, their meaning and their limits in one place."""

import dataclasses
import inspect
import math
import numbers
import os
from collections.abc import Collection, Iterable
from typing import Any, dataclass_transform

import jax
import numpy as np

from gaitjax.errors import InputError, require


def setting(
    default: Any,
    meaning: str,
    least: float = -math.inf,
    most: float = math.inf,
    choices: Collection[str] = (),
) -> Any:
    """A field of `Settings`. The limits of a tuple hold for each of its numbers."""
    about = {"meaning": meaning, "least": least, "most": most, "choices": tuple(choices)}
    return dataclasses.field(default=default, metadata=about)


def explain(fields: Iterable[dataclasses.Field]) -> str:
    """The `Args` section of a docstring."""
    lines = ["Args:"]
    for field in fields:
        choices = ", ".join(field.metadata["choices"])
        lines.append(
            f"    {field.name}: {field.metadata['meaning']}" + f" One of {choices}." * bool(choices)
        )
    return "\n".join(lines)


@dataclass_transform(frozen_default=True)
class Settings:
    """A subclass is a frozen dataclass that checks its values, and is static under `jit`."""

    def __init_subclass__(cls) -> None:
        summary = inspect.cleandoc(cls.__doc__ or "")
        jax.tree_util.register_static(dataclasses.dataclass(frozen=True)(cls))
        cls.__doc__ = f"{summary}\n\n{explain(cls.declared())}"

    @classmethod
    def declared(cls: Any) -> list[dataclasses.Field]:
        return [field for field in dataclasses.fields(cls) if field.metadata]

    def __post_init__(self) -> None:
        for field in self.declared():
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))

    def ignored(self) -> Collection[str]:
        """The settings that have no effect, given the values of the others."""
        return ()

    def refuse_ignored(self, others: Iterable["Settings"] = ()) -> None:
        for group in (self, *others):
            for field in group.declared():
                changed = getattr(group, field.name) != field.default
                if changed and field.name in self.ignored():
                    raise InputError(f"{field.name} has no effect beside the other settings")


def _checked(field: dataclasses.Field, value: Any) -> Any:
    name, kind, choices = field.name, type(field.default), field.metadata["choices"]
    if kind is tuple:
        values = [item for item in np.ravel(np.array(value, object)) if item != ""]
        return tuple(_number(field, item, whole=field.type == tuple[int, ...]) for item in values)
    if kind is str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        require(isinstance(value, str), f"{name} must be text, not {value!r}")
        known = not choices or value in choices
        require(known, f"{name} must be one of {', '.join(choices)}, not {value!r}")
        return value
    if kind is bool:
        require(value in (True, False), f"{name} must be true or false, not {value!r}")
        return bool(value)
    return _number(field, value, whole=kind is int)


def _number(field: dataclasses.Field, value: Any, whole: bool) -> float:
    least, most = field.metadata["least"], field.metadata["most"]
    value = value.item() if getattr(value, "shape", None) == () else value
    sound = isinstance(value, numbers.Real) and math.isfinite(value) and not (whole and value % 1)
    require(sound, f"{field.name} must be a {'whole ' * whole}number, not {value!r}")
    allowed = f"at least {least:g}" if most == math.inf else f"between {least:g} and {most:g}"
    require(least <= value <= most, f"{field.name} must be {allowed}, not {value}")
    return int(value) if whole else float(value)
