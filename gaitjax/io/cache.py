"""Where results are kept from one run to the next."""

import os
from pathlib import Path

from gaitjax.errors import InputError


def cache_dir() -> Path:
    """The user's cache folder: `GAITJAX_CACHE_DIR`, or else `gaitjax` under `~/.cache`.

    It is created for its owner alone, since it holds biometric templates and compiled code.
    """
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = Path(os.environ.get("GAITJAX_CACHE_DIR") or Path(home, "gaitjax")).expanduser()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create the cache folder {folder} ({error.strerror}); "
            "set GAITJAX_CACHE_DIR to a folder that you can write to"
        ) from error
    return folder
