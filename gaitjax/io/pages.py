"""Open an image file, upright. A TIFF, APNG or WebP may hold a page for each frame of a clip."""

import contextlib
import io
import itertools
import re
from collections.abc import Iterator

import kornia_rs
import numpy as np
from PIL import Image, ImageOps

from gaitjax.io import skips

# Plain grey PNGs stay arrays, which spares most frames a copy.
Page = Image.Image | np.ndarray

MISPLACED = "multi-page images among single ones"
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM", "WEBP")
_GREY_PNG = re.compile(rb"\x89PNG.{8}IHDR(.{4})(.{4})\x08\x00", re.DOTALL)  # 8 bits a pixel
_MAX_PIXELS = 2**26  # twice an 8K frame
_SUBFILE_TYPE, _NO_FRAME = 254, 0b101  # TIFF's tag, and its bits for a thumbnail or transparency


def _check_size(width: int, height: int) -> None:
    if width * height > _MAX_PIXELS:
        raise skips.Unusable(skips.TOO_LARGE)


@contextlib.contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise skips.Unusable(skips.TOO_LARGE) from error
    except (skips.Unusable, MemoryError):
        raise
    except Exception as error:  # all that the decoders promise to raise
        raise skips.Unusable(skips.DAMAGED) from error


def _plain_grey_size(data: bytes) -> tuple[int, int] | None:
    """Width and height of a grey PNG that is not animated and says nothing of its orientation."""
    header = _GREY_PNG.match(data)
    if not header or b"eXIf" in data or b"acTL" in data or b"type exif" in data or b".xmp" in data:
        return None
    return int.from_bytes(header[1]), int.from_bytes(header[2])


class Pages:
    """The first `most` pages of a file, without thumbnails. They are decoded when asked for."""

    def __init__(self, data: bytes, most: int) -> None:
        with _decoding():
            self._image = Image.open(io.BytesIO(data), formats=_FORMATS)
            self.pixels = self._image.width * self._image.height
            _check_size(*self._image.size)
            self._numbers = list(itertools.islice(self._frame_numbers(), most))

    def _frame_numbers(self) -> Iterator[int]:
        image = self._image
        if image.format == "TIFF":
            with contextlib.suppress(EOFError):
                for number in itertools.count():
                    image.seek(number)
                    if not image.getexif().get(_SUBFILE_TYPE, 0) & _NO_FRAME:
                        yield number
        elif image.format in ("PNG", "WEBP"):
            poster = bool(image.info.get("default_image"))
            yield from range(poster, image.n_frames)  # type: ignore[attr-defined]
        else:
            yield 0  # a JPEG's further pictures are previews and depth maps

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int) -> Image.Image:
        with _decoding():
            self._image.seek(self._numbers[index])
            _check_size(*self._image.size)
            page = ImageOps.exif_transpose(self._image)
            return page.convert("RGB") if page.mode in ("LAB", "CMYK", "YCbCr") else page


def has_pages(data: bytes) -> bool:
    """Whether the file is a clip by itself."""
    try:
        return not _plain_grey_size(data) and len(Pages(data, most=2)) > 1
    except skips.Unusable:
        return False


def only_page(data: bytes) -> Page:
    if size := _plain_grey_size(data):
        # What the public sets consist of. Pillow takes seven times as long over it.
        _check_size(*size)
        with _decoding():
            return kornia_rs.io.decode_image_png_u8(data, size[::-1], "mono")[..., 0]
    pages = Pages(data, most=2)
    if len(pages) > 1:
        raise skips.Unusable(MISPLACED)
    return pages[0]
