"""A progress bar whose estimates leave out the start, when imports and compiling take the time."""

from typing import Any

from tqdm import tqdm

# There is no estimate until this share of the work, or else so many seconds, have been timed.
_SHARE, _SECONDS = 0.05, 60


class Bar(tqdm):
    _first: tuple[float, float] | None = None  # work done and seconds, when first drawn with any

    @property
    def format_dict(self) -> dict[str, Any]:
        shown = super().format_dict
        if self._first is None and shown["n"]:
            self._first = shown["n"], shown["elapsed"]
        done, seconds = self._first or (shown["n"], shown["elapsed"])
        done, seconds = shown["n"] - done, shown["elapsed"] - seconds
        known = seconds > _SECONDS or (seconds > 0 and done >= _SHARE * (shown["total"] or 0))
        return shown | {"rate": done / seconds if known else 0}  # 0 is drawn as "?"
