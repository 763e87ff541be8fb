"""Decode silhouettes and GEIs, however they were saved."""

import contextlib
import io
import re
from collections.abc import Iterator

import kornia_rs
import numpy as np
from PIL import Image, ImageOps

from gaitjax.io import skips
from gaitjax.io.framing import reframe

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM", "WEBP")
_GREY_PNG = re.compile(rb"\x89PNG.{8}IHDR(.{4})(.{4})\x08\x00", re.DOTALL)  # 8 bits a pixel
_MAX_PIXELS = 2**26  # twice an 8K frame
_CUT_OUT = 0.9  # a figure fills less of its bounding box
_GREY = 0.15  # levels this far from both black and white, as a share of the range, are grey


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


def _open(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    _check_size(*image.size)
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _decode(data: bytes, as_mask: bool) -> np.ndarray:
    with _decoding():
        if (header := _GREY_PNG.match(data)) and b"eXIf" not in data:
            # What the public sets consist of. Pillow takes seven times as long over it.
            width, height = map(int.from_bytes, header.groups())
            _check_size(width, height)
            return kornia_rs.io.decode_image_png_u8(data, (height, width), "mono")[..., 0]
        image = _open(data)
        if as_mask and image.mode == "P" and image.getcolors(2):
            return np.asarray(image)  # the indices, since two colours may be equally bright
        return _levels(image, as_mask)


def decode_photograph(data: bytes) -> Image.Image:
    with _decoding():
        image = _open(data)
        if image.mode.startswith("I"):  # of 16 bits, which conversion would clip
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return image.convert("RGB")


def _levels(image: Image.Image, as_mask: bool) -> np.ndarray:
    """One channel that tells the walker from the ground."""
    if image.mode in ("L", "I", "F") or image.mode.startswith("I;16"):
        return np.asarray(image)
    if not image.has_transparency_data:
        return np.asarray(image.convert("L"))
    grey, alpha = np.moveaxis(np.asarray(image.convert("RGBA").convert("LA")), -1, 0)
    visible = grey[alpha > 0]
    if not visible.size or visible.min() == visible.max():
        return alpha  # one colour on a clear ground
    box = np.count_nonzero(alpha.any(axis=0)) * np.count_nonzero(alpha.any(axis=1))
    if as_mask and visible.size < _CUT_OUT * box:
        return alpha  # the walker in their own colours, not a mask with a clear margin
    return (grey * (alpha / np.float32(255))).astype(np.uint8)


def _rim(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _blurred_area(grey: np.ndarray) -> int:
    """Grey pixels amid grey pixels. A mask's soft edge has none, a GEI's swinging legs many."""
    inner = grey[1:-1, 1:-1] & grey[:-2, 1:-1] & grey[2:, 1:-1] & grey[1:-1, :-2] & grey[1:-1, 2:]
    return int(np.count_nonzero(inner))


def to_mask(levels: np.ndarray) -> np.ndarray:
    """The walker as True, whichever two levels stand for walker and ground."""
    low, high = levels.min().item(), levels.max().item()
    if not low < high:
        raise skips.Unusable(skips.BLANK)
    # Python integers keep the comparisons in the image's own type, which is far quicker.
    level = float if levels.dtype.kind == "f" else int
    dim, mask, bright = (levels > level(low + (high - low) * x) for x in (_GREY, 0.5, 1 - _GREY))
    rim = _rim(mask)
    if 2 * np.count_nonzero(rim) > len(rim):
        dim, mask, bright = ~bright, ~mask, ~dim
    area = np.count_nonzero(dim)
    grey = area - np.count_nonzero(bright)
    if grey > 0.3 * levels.size or (grey > 0.3 * area and _blurred_area(dim ^ bright) > 0.3 * area):
        raise skips.Unusable(skips.PHOTOGRAPH)
    return mask


def decode_mask(data: bytes) -> np.ndarray:
    """A frame as booleans `[h, w]`."""
    return to_mask(_decode(data, as_mask=True))


def to_grey_levels(frames: np.ndarray) -> np.ndarray:
    """Masks `[time, h, w]` of any type as a light walker on black in uint8, soft edges kept."""
    low, high = float(frames.min()), float(frames.max())
    if not -np.inf < low < high < np.inf:
        raise skips.Unusable(skips.BLANK if low == high else skips.DAMAGED)
    if (frames.dtype, low, high) != (np.uint8, 0, 255):
        frames = ((frames.astype(np.float32) - low) * (255 / (high - low))).round().astype(np.uint8)
    sample = frames[frames.max((1, 2)) > frames.min((1, 2))][:8].reshape(-1, frames.shape[2])
    if not sample.size:
        raise skips.Unusable(skips.BLANK)
    return frames if sample[to_mask(sample)].max() == sample.max() else 255 - frames


def fit_width(images: np.ndarray) -> np.ndarray:
    """Pad or crop `[..., h, w]` about its middle until it is square."""
    height, width = images.shape[-2:]
    if width >= height:
        return images[..., (width - height) // 2 :][..., :height]
    margins = ((height - width) // 2, (height - width + 1) // 2)
    return np.pad(images, [(0, 0)] * (images.ndim - 1) + [margins])


def decode_gei(data: bytes, size: int) -> np.ndarray:
    """A gait energy image as float32 `[size, size]` in 0..1, scaled by its figure's height."""
    levels = _decode(data, as_mask=False)
    low, high = levels.min().item(), levels.max().item()
    if not low < high:
        raise skips.Unusable(skips.BLANK)
    gei = levels / np.float32(next((white for white in (1, 255) if high <= white), 65535))
    rim = _rim(gei)
    if 2 * np.count_nonzero(rim > 0.5) > len(rim):
        gei, rim = 1 - gei, 1 - rim
    if 2 * np.count_nonzero(rim > 0.03) > len(rim):
        raise skips.Unusable(skips.PHOTOGRAPH)
    return reframe(gei, size)


def is_photograph(levels: np.ndarray) -> bool:
    try:
        to_mask(levels)
    except skips.Unusable as reason:
        return str(reason) == skips.PHOTOGRAPH
    return False


def looks_photographed(data: bytes) -> bool:
    try:
        return is_photograph(_decode(data, as_mask=True))
    except skips.Unusable:
        return False


def looks_averaged(data: bytes) -> bool:
    """Whether an image is a GEI and not a single silhouette."""
    try:
        levels = _decode(data, as_mask=False)
        if np.isin(levels, [levels.min(), levels.max()]).all():
            return False  # shrinking would turn its speckle to grey
        gei = decode_gei(data, 64)
    except skips.Unusable:
        return False
    return bool(_blurred_area((gei > _GREY) & (gei < 1 - _GREY)) > 0.005 * (gei > _GREY).sum())
