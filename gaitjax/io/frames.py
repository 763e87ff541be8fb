"""A clip's frames, from a folder of images or the pages of one, and the walker in each."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io import images, label_maps, skips
from gaitjax.io.listing import Folder
from gaitjax.io.names import natural_key
from gaitjax.io.pages import Page, Pages, only_page

MAX_FRAMES = 10_000
MAX_CLIP_PIXELS = 2**33  # 4,000 frames of full HD
_JUDGED = 9  # frames, for what the labels of a clip mean


def check_length(frames: int, pixels_each: int, name: str) -> None:
    if frames > MAX_FRAMES or frames * pixels_each > MAX_CLIP_PIXELS:
        raise InputError(
            f"{name} is over the limit for one clip ({MAX_FRAMES:,} frames, or "
            f"{MAX_CLIP_PIXELS:,} pixels in all); cut it into walks"
        )


def spread(length: int, count: int) -> list[int]:
    """Up to `count` indices, each in the middle of an equal share of `length`.

    >>> spread(30, 3), spread(2, 3)
    ([5, 15, 25], [0, 1])
    """
    return sorted({(2 * n + 1) * length // (2 * count) for n in range(count) if length})


class ImageSequence:
    """The images of `files` in natural order or, if it is `paged`, the pages of its one file."""

    def __init__(self, files: Folder, paged: bool) -> None:
        self._files, self._paged = files, paged
        self._order = sorted(range(len(files.names)), key=lambda n: natural_key(files.names[n]))
        self._pages = Pages(files.read(0), MAX_FRAMES + 1) if paged else None
        if self._pages:
            check_length(len(self._pages), self._pages.pixels, files.path(0))

    def __len__(self) -> int:
        return len(self._pages or self._order)

    def name(self, time: int) -> str:
        if self._pages:
            return f"{self._files.path(0)}, page {time + 1}"
        return self._files.path(self._order[time])

    def page(self, time: int) -> Page:
        return self._pages[time] if self._pages else only_page(self._files.read(self._order[time]))

    def sample(self, count: int) -> Iterator[Page]:
        """Readable frames from all through the clip."""
        # Opened again, because an animation is decoded forwards only.
        source = ImageSequence(self._files, paged=True) if self._paged else self
        for time in spread(len(self), count):
            with contextlib.suppress(skips.Unusable):
                yield source.page(time)

    @functools.cached_property
    def _walker(self) -> label_maps.Walker | str | None:
        try:
            return label_maps.find_walker(images.label_codes(self.sample(_JUDGED)))
        except skips.Unusable as reason:
            return str(reason)

    def holds_labels(self) -> bool:
        return self._walker is not None

    def mask(self, time: int) -> np.ndarray:
        """The walker as booleans `[h, w]`."""
        page = self.page(time)
        if (mask := images.black_and_white(page)) is not None:
            return mask
        if isinstance(self._walker, str):
            raise skips.Unusable(self._walker)
        if self._walker:
            return self._walker.mask(images.codes_of(page))
        return images.to_mask(images.mask_levels(page))
