"""Read a silhouette or a GEI from an image, however it was saved."""

from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

from gaitjax.io import colour_maps, skips
from gaitjax.io.framing import reframe
from gaitjax.io.label_maps import VOC_PERSON_COLOUR, find_walker
from gaitjax.io.mattes import unevenness
from gaitjax.io.pages import Page

TWO_LEVELS = "single silhouettes where GEIs are expected"
_CUT_OUT = 0.9  # a figure fills less of its bounding box
_GREY = 0.15  # levels this far from both black and white, as a share of the range, are grey
_FLAT = 0.03  # of the range; the ground of a matte or a GEI varies less
_LEAST_GROUND = 0.1  # of a matte, even one that is cropped to its figure
_MASK_LEVELS = 4  # a mask may mark shadows and doubtful pixels too
_LEAST_CORE = 0.1  # of a GEI's figure; its trunk is covered in nearly every frame
# In `unevenness`. In between, an image is a matte among frames and a GEI among GEIs.
_SURELY_MATTE, _SURELY_NO_MATTE = 0.7, 1.5


def _has_one_channel(image: Image.Image) -> bool:
    return image.mode in ("L", "I", "F") or image.mode.startswith("I;16")


def as_photograph(page: Page) -> Image.Image:
    image = Image.fromarray(page) if isinstance(page, np.ndarray) else page
    if image.mode.startswith("I"):  # of 16 bits, which conversion would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")


def _grey_and_alpha(page: Page) -> tuple[np.ndarray, np.ndarray | None]:
    """The alpha is None if it is the same all over."""
    if isinstance(page, np.ndarray) or _has_one_channel(page):
        return np.asarray(page), None
    if not page.has_transparency_data:
        return np.asarray(page.convert("L")), None
    grey, alpha = map(np.asarray, page.convert("RGBA").convert("LA").split())
    return grey, alpha if alpha.min() < alpha.max() else None


def _opaque(alpha: np.ndarray) -> np.ndarray:
    return alpha > alpha.max() // 2  # matting networks leave a haze on the ground


def _is_cut_out(grey: np.ndarray, alpha: np.ndarray) -> bool:
    """Whether the alpha is a figure, and not a clear margin round a picture."""
    opaque = _opaque(alpha)
    box = np.count_nonzero(opaque.any(axis=0)) * np.count_nonzero(opaque.any(axis=1))
    return bool(np.count_nonzero(opaque) < _CUT_OUT * box or not np.ptp(grey[opaque]))


def _on_black(grey: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    return grey if alpha is None else (grey * (alpha / np.float32(255))).astype(np.uint8)


def mask_levels(page: Page) -> np.ndarray:
    """One channel that tells the walker from the ground."""
    if isinstance(page, Image.Image) and page.mode == "P" and page.getcolors(2):
        return np.asarray(page)  # the indices, since two colours may be equally bright
    grey, alpha = _grey_and_alpha(page)
    return alpha if alpha is not None and _is_cut_out(grey, alpha) else _on_black(grey, alpha)


def _gei_levels(page: Page) -> np.ndarray:
    coloured = isinstance(page, Image.Image) and colour_maps.is_coloured(page)
    if isinstance(page, Image.Image) and coloured:
        values = colour_maps.values_of(page)
        if values is not None:
            return values
    grey, alpha = _grey_and_alpha(page)
    if alpha is not None and _is_cut_out(grey, alpha):
        opaque = _opaque(alpha)
        outline = grey[1:-1, 1:-1][opaque[1:-1, 1:-1] & ~_inner(opaque)]
        # A GEI whose ground was made clear fades out towards it, and a person's clothes do not.
        fades = outline.size and np.percentile(outline, 75) < _GREY * 255 < grey[opaque].max() / 5
        if coloured or not fades:
            return alpha
    if coloured:
        raise skips.Unusable(skips.PHOTOGRAPH)
    return _on_black(grey, alpha)


def codes_of(page: Page) -> np.ndarray:
    """A number for each pixel that stands for its level or colour. Greys keep their level."""
    if isinstance(page, np.ndarray) or _has_one_channel(page):
        return np.asarray(page)
    if page.mode == "P" and len(set(page.getpalette() or ())) < 2:
        return np.asarray(page)
    # Colours and not indices, since each frame may have a palette of its own.
    codes = np.asarray(page.convert("RGBA")).view(">u4")[..., 0] >> 8
    return np.where(codes == (codes & 255) * 0x010101, codes & 255, codes)


def label_codes(pages: Iterable[Page]) -> Iterator[np.ndarray]:
    """`codes_of` those pages that could be label maps. A cut-out's mask is its alpha."""
    for page in pages:
        codes = codes_of(page)
        if isinstance(page, Image.Image) and page.has_transparency_data:
            grey, alpha = _grey_and_alpha(page)
            if alpha is not None and _is_cut_out(grey, alpha) and VOC_PERSON_COLOUR not in codes:
                continue
        yield codes


def _rim(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _fills_the_rim(mask: np.ndarray) -> bool:
    rim = _rim(mask)
    return bool(2 * np.count_nonzero(rim) > len(rim))


def _inner(mask: np.ndarray) -> np.ndarray:
    return mask[1:-1, 1:-1] & mask[:-2, 1:-1] & mask[2:, 1:-1] & mask[1:-1, :-2] & mask[1:-1, 2:]


def _blurred_area(grey: np.ndarray) -> int:
    """Grey pixels amid grey pixels. A mask's smoothed edge has none, a GEI's swinging legs many."""
    return int(np.count_nonzero(_inner(grey)))


def black_and_white(page: Page) -> np.ndarray | None:
    """The mask of the usual frame, which has the levels 0 and 255 alone. None for any other."""
    if not isinstance(page, np.ndarray):
        return None
    mask = page == 255
    area = np.count_nonzero(mask)
    if area != np.count_nonzero(page):
        return None
    if area in (0, mask.size):
        raise skips.Unusable(skips.BLANK)
    return ~mask if _fills_the_rim(mask) else mask


def to_mask(levels: np.ndarray) -> np.ndarray:
    """The walker as True, whichever two levels stand for walker and ground."""
    low, high = levels.min().item(), levels.max().item()
    if not low < high:
        raise skips.Unusable(skips.BLANK)
    # Python integers keep the comparisons in the image's own type, which is far quicker.
    level = float if levels.dtype.kind == "f" else int
    dim, mask, bright = (levels > level(low + (high - low) * x) for x in (_GREY, 0.5, 1 - _GREY))
    if _fills_the_rim(mask):
        dim, mask, bright, low, high = ~bright, ~mask, ~dim, high, low
    area = np.count_nonzero(dim)
    grey = area - np.count_nonzero(bright)
    if grey > 0.3 * levels.size or (grey > 0.3 * area and _blurred_area(dim ^ bright) > 0.3 * area):
        figure = (levels.astype(np.float32) - low) / (high - low)
        if np.mean(figure < _FLAT) < _LEAST_GROUND or unevenness(figure) > _SURELY_NO_MATTE:
            raise skips.Unusable(skips.PHOTOGRAPH)
    return mask


def to_grey_levels(frames: np.ndarray) -> np.ndarray:
    """Masks `[time, h, w]` of any type as a light walker on black in uint8, soft edges kept."""
    low, high = float(frames.min()), float(frames.max())
    if not -np.inf < low < high < np.inf:
        raise skips.Unusable(skips.BLANK if low == high else skips.DAMAGED)
    if frames.dtype.kind in "iu" and (walker := find_walker(frames[:: -(-len(frames) // 9)])):
        return walker.mask(frames) * np.uint8(255)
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


def _energy(page: Page) -> np.ndarray:
    """A GEI as a light figure in 0..1, on the canvas that it came on."""
    levels = _gei_levels(page)
    low, high = levels.min().item(), levels.max().item()
    if not low < high:
        raise skips.Unusable(skips.BLANK)
    if not ((levels > low) & (levels < high)).any():
        raise skips.Unusable(TWO_LEVELS)
    gei = levels / np.float32(next((white for white in (1, 255) if high <= white), 65535))
    gei = 1 - gei if _fills_the_rim(gei > 0.5) else gei
    if _fills_the_rim(gei > _FLAT):
        raise skips.Unusable(skips.PHOTOGRAPH)
    return gei


def to_gei(page: Page, size: int) -> np.ndarray:
    """A gait energy image as float32 `[size, size]` in 0..1, scaled by its figure's height."""
    return reframe(_energy(page), size)


def is_photograph(levels: np.ndarray) -> bool:
    try:
        to_mask(levels)
    except skips.Unusable as reason:
        return str(reason) == skips.PHOTOGRAPH
    return False


def looks_averaged(page: Page) -> bool:
    """Whether an image is a GEI and not a single silhouette."""
    try:
        gei = _energy(page)
    except skips.Unusable:
        return False
    if len(np.unique(gei)) <= _MASK_LEVELS:
        return False
    # At its own size too, since shrinking turns a frame's speckle to grey.
    blurred = all(
        _blurred_area((image > _GREY) & (image < 1 - _GREY)) > 0.005 * (image > _GREY).sum()
        for image in (gei, reframe(gei, 64))
    )
    core = np.count_nonzero(gei > (1 - _GREY) * gei.max()) / np.count_nonzero(gei > gei.max() / 2)
    return bool(blurred and core > _LEAST_CORE) and unevenness(gei / gei.max()) > _SURELY_MATTE
