"""Leave out the paths below a source that match a user's globs."""

import fnmatch
import glob
import re
import shlex
from collections.abc import Collection, Iterable

from gaitjax.errors import InputError
from gaitjax.io import skips
from gaitjax.io.dataset import Skip
from gaitjax.io.labels import Parts
from gaitjax.io.names import as_label


class Exclusions:
    """A glob with a slash matches a path from the source, and any other a name at any depth.

    All that lies in a matching folder goes with it.
    """

    def __init__(self, globs: str | Iterable[str] | None = ()) -> None:
        self.globs = tuple(filter(None, [globs] if isinstance(globs, str) else globs or ()))
        self._patterns = []
        for text in self.globs:
            plain = as_label(text).rstrip("/")
            path = fnmatch.translate(plain.removeprefix("./").lstrip("/"))
            self._patterns.append((skips.excluded(text), re.compile(path), "/" in plain))

    def drop(self, parts: Parts, skipped: skips.SkipCounts, checked: int = 0) -> bool:
        """Whether to leave out this path, which is then counted.

        Its first `checked` levels are known not to match.
        """
        for depth in range(checked + 1, len(parts) + 1) if self.globs else ():
            name, path = as_label(parts[depth - 1]), as_label("/".join(parts[:depth]))
            reasons = [
                reason
                for reason, pattern, anchored in self._patterns
                if pattern.match(path if anchored else name)
            ]
            for reason in reasons:
                skipped.add(reason, path)
            if reasons:
                return True
        return False

    def refuse_idle(self, skipped: Iterable[Skip]) -> None:
        """A misspelt glob would let in what was meant to stay out."""
        reasons = {skip.reason for skip in skipped}
        for text in self.globs:
            if skips.excluded(text) not in reasons:
                raise InputError(
                    f"--exclude={shlex.quote(text)} leaves nothing out; give a name such as 'old' "
                    "or '*.jpg', or a path from the source such as 'ana/walk1' or '*/bg-*'"
                )


def exclude_flag(path: Parts, kept: Collection[Parts], anywhere: bool = False) -> str:
    """The flag that leaves out `path`, with as much of its surroundings as spares the `kept`.

    With `anywhere`, the path is a name, which is left out at any depth.
    """
    above = {other[:depth] for other in kept for depth in range(len(other) + 1)}
    depth = next((n for n in range(1, len(path)) if path[:n] not in above), len(path))
    text = glob.escape("./" * (depth == 1 and not anywhere) + "/".join(path[:depth]))
    # A config lists its globs with commas.
    plain = "".join(c if c.isprintable() and c != "," else "?" for c in as_label(text))
    return f"--exclude={shlex.quote(plain)}"
