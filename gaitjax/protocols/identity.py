"""Tells whether stored work was done by the code that is running now."""

import contextlib
import hashlib
import io
import sys
import sysconfig
import uuid
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

_INSTALLED = (*sysconfig.get_paths().values(), sys.base_prefix + "/lib")
_first_seen: dict[str, list[int]] = {}


def _is_users(module: ModuleType | None) -> bool:
    file = str(getattr(module, "__dict__", {}).get("__file__"))
    ours = getattr(module, "__name__", "").partition(".")[0] == "gaitjax"
    return file.endswith(".py") and not (ours or file.startswith(_INSTALLED) or "-packages" in file)


class _Describer(cloudpickle.Pickler):
    """Only ever writes. Cloudpickle would give a class a new random number in each process."""

    def reducer_override(self, thing: Any) -> Any:
        module = sys.modules.get(thing.__module__) if isinstance(thing, type) else None
        if isinstance(thing, type) and (
            not module or module.__name__ == "__main__" or _is_users(module)
        ):
            members = [v for k, v in vars(thing).items() if callable(v) or not k.startswith("_")]
            return list, (), None, iter([thing.__qualname__, thing.__bases__, *members])
        return super().reducer_override(thing)


def digest(*things: Any) -> str:
    """Changes with the values, and with the user's functions and all that those refer to.

    What cannot be looked into gets a new digest each time, and so is never read back.
    """
    with contextlib.ExitStack() as stack:
        shown = cloudpickle.list_registry_pickle_by_value()
        for name, module in list(sys.modules.items()):
            if _is_users(module) and module.__name__ == name and name not in shown:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Describer(written := io.BytesIO()).dump(things)
        except Exception:  # each object refuses pickling in a way of its own
            return uuid.uuid4().hex
    return hashlib.sha256(written.getbuffer()).hexdigest()[:32]


def stamp(file: str) -> list[int]:
    """A file's size and time, now and when first asked, since an import may be older than it."""
    try:
        status = Path(file).stat()
    except OSError:
        return []
    now = [status.st_size, status.st_mtime_ns]
    return _first_seen.setdefault(file, now) + now


def loaded_files() -> set[str]:
    """Of every module in use, which covers libraries, and imports inside functions."""
    modules = list(sys.modules.values())
    return {f for m in modules if isinstance(f := getattr(m, "__dict__", {}).get("__file__"), str)}
