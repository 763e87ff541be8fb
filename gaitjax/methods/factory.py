"""Gives a method's factory the keywords, checks and documentation of its `Settings`."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from gaitjax.errors import require
from gaitjax.method import Method
from gaitjax.settings import Settings, explain

Factory = Callable[..., Method]


def takes(*groups: type[Settings], without: str = "") -> Callable[[Factory], Factory]:
    """Turns `build(one of each group)` into `factory(**settings)`. `without` lists exceptions."""
    fields = {f.name: f for g in groups for f in g.declared() if f.name not in without.split()}

    def decorate(build: Factory) -> Factory:
        def grouped(settings: dict[str, Any]) -> list[Settings]:
            for name in settings:
                require(name in fields, f"{build.__name__} has no setting {name!r}")
            names = ([f.name for f in group.declared() if f.name in settings] for group in groups)
            return [
                g(**{n: settings[n] for n in own}) for g, own in zip(groups, names, strict=True)
            ]

        def factory(**settings: Any) -> Method:
            values = grouped(settings)
            for group in values:
                group.refuse_ignored(values)
            return build(*values)

        summary, example = re.split(r"(?=>>>)|\Z", inspect.getdoc(build) or "", maxsplit=1)
        returns = "Returns:\n    A `gaitjax.Method`."
        factory.__doc__ = "\n\n".join([summary.strip(), explain(fields.values()), returns, example])
        factory.__name__ = factory.__qualname__ = build.__name__
        factory.__module__ = build.__module__
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [inspect.Parameter(n, keyword, default=f.default) for n, f in fields.items()]
        vars(factory).update(
            __signature__=inspect.Signature(parameters, return_annotation=Method),
            ignored=lambda **settings: {name for g in grouped(settings) for name in g.ignored()},
        )
        return factory

    return decorate
