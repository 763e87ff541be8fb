"""OpenGait's partition files, which say who is for training and who for testing."""

import json
from pathlib import Path

from gaitjax.errors import InputError
from gaitjax.io.names import as_label


def read_partition(path: str | Path) -> tuple[list[str], list[str]]:
    """The subject names under `TRAIN_SET` and `TEST_SET`."""
    try:
        content = json.loads(Path(path).expanduser().read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read the partition file {path}: {error}") from error

    def names(key: str) -> list[str]:
        listed = content.get(key) if isinstance(content, dict) else None
        if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
            raise InputError(f'{path} needs {key} as a list of quoted names, such as ["001"]')
        return [as_label(name.strip()) for name in listed]

    return names("TRAIN_SET"), names("TEST_SET")
