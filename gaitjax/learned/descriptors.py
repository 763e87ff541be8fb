"""Describe each horizontal strip of a template by the slopes and bends of its edges.

Turning the camera moves a point of the body sideways but hardly changes its height. So every row
is kept apart, and only columns are pooled.
"""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from gaitjax.edges import bends, root, slopes
from gaitjax.errors import InputError
from gaitjax.linalg import as_float, einsum, matmul


class _Pooling(NamedTuple):
    """How a descriptor sums up the edges of a row."""

    bins: int  # of columns
    levels: int = 1  # of brightness, whose edges count apart
    centred: bool = False  # on the body at that height, and not on the template
    evened: bool = False  # stretches the levels near 0 and 1 first
    tall: bool = False  # a part takes in the next strip too


_POOLINGS = {
    "fine": _Pooling(19),
    "coarse": _Pooling(3, levels=3),
    "centred": _Pooling(7, levels=2, centred=True, tall=True),
    "evened": _Pooling(9, levels=2, evened=True, tall=True),
}
DESCRIPTORS = (*_POOLINGS, "pixels")
_DIRECTIONS = 12
_CENTRING_REACH = 0.05  # in heights, above and below a row
_HARMONIC_WEIGHT = 0.4
_AT_ONCE = 4  # images whose edge maps fit in the processor's cache


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Layout:
    """How a template is cut into parts. A part is one strip under one descriptor."""

    size: int = 64  # templates are resized to this square
    strips: int = 16
    descriptors: tuple[str, ...] = tuple(_POOLINGS)
    harmonics: int = 0  # channels of the frequency feature that follow the GEI

    def __post_init__(self) -> None:
        if not 1 <= self.strips <= self.size or self.size % self.strips:
            raise InputError(f"{self.size} rows cannot be cut into {self.strips} equal strips")
        if not self.descriptors or not set(self.descriptors) <= set(DESCRIPTORS):
            raise InputError(f"descriptors must be among {DESCRIPTORS}, not {self.descriptors}")

    @property
    def parts(self) -> int:
        return self.strips * len(self.descriptors)

    @property
    def template_axes(self) -> int:
        """2 for `[height, width]`, or 3 for `[1 + harmonics, height, width]`."""
        return 3 if self.harmonics else 2


def standardise(
    layout: Layout, templates: Float[ArrayLike, "..."]
) -> Float[Array, "*batch channels size size"]:
    """Templates of any height and width at the layout's size, with an axis for channels."""
    x, channels = as_float(templates), 1 + layout.harmonics
    if x.ndim < layout.template_axes or (layout.harmonics and x.shape[-3] != channels):
        wanted = f"{channels}, height, width" if layout.harmonics else "height, width"
        raise InputError(f"this model takes templates of shape [..., {wanted}], not {x.shape}")
    shape = *x.shape[: -layout.template_axes], channels
    x = x.reshape(*shape, *x.shape[-2:])
    return jax.image.resize(x, (*shape, layout.size, layout.size), "linear")


def describe(
    layout: Layout, images: Float[Array, "n channels size size"]
) -> list[Float[Array, "n strips _"]]:
    """Each of the layout's descriptors, for every strip.

    `fine` says where along a row each kind of edge lies. `coarse` says only left, middle or right,
    which survives a larger turn, and also whether the edge is in a rarely, sometimes or always
    covered area, which tells a swinging limb from the trunk. `centred` measures from the middle
    of the body at each height, so lean matters less. `evened` brings out the faint trace of a
    hand or a foot. Those two span a pair of strips. `pixels` is the control.

    >>> [part.shape for part in describe(Layout(size=16, strips=2), jnp.ones((5, 1, 16, 16)))]
    [(5, 2, 2432), (5, 2, 1152), (5, 2, 3584), (5, 2, 4608)]
    """

    def one(image: Float[Array, "channels size size"]) -> list[Float[Array, "strips _"]]:
        return [_describe_strips(name, image, layout.strips) for name in layout.descriptors]

    return jax.lax.map(one, images, batch_size=max(_AT_ONCE // images.shape[1], 1))


def _describe_strips(name: str, image: Float[Array, "channels rows columns"], strips: int) -> Array:
    weights = jnp.array([1] + [_HARMONIC_WEIGHT] * (len(image) - 1), image.dtype)
    if name == "pixels":
        return (weights[:, None, None] * image).swapaxes(0, 1).reshape(strips, -1)
    pooling = _POOLINGS[name]
    pooled = weights[:, None, None, None] * root(_pooled_edges(pooling, image))
    cut = jnp.moveaxis(pooled, 2, 0).reshape(strips, -1)
    if pooling.tall:  # the last strip stands alone
        return jnp.concatenate([cut, jnp.pad(cut[1:], ((0, 1), (0, 0)))], axis=1)
    return cut


def _pooled_edges(
    pooling: _Pooling, image: Float[Array, "channels rows columns"]
) -> Float[Array, "channels kinds rows bins"]:
    if pooling.evened:
        image = (jnp.arcsin(0.98 * jnp.clip(2 * image - 1, -1, 1)) / math.asin(0.98) + 1) / 2
    edges, top = _edges(image), pooling.levels - 1
    if top:
        levels = jnp.arange(pooling.levels, dtype=image.dtype).reshape(1, -1, 1, 1)
        nearness = jnp.maximum(1 - jnp.abs(top * image[:, None] - levels), 0)
        edges = (edges[:, :, None] * nearness[:, None]).reshape(len(image), -1, *image.shape[1:])
    columns = image.shape[-1]
    place = jnp.arange(columns, dtype=image.dtype) + 0.5
    if pooling.centred:
        windows = _windows(place[None] - _sway(image[0])[:, None], columns, pooling.bins)
        return einsum("ckrw,rwb->ckrb", edges, windows) * ((pooling.bins + 1) / (1.25 * columns))
    windows = _windows(place, columns, pooling.bins)
    pooled = matmul(edges.reshape(-1, columns), windows / windows.sum(axis=0, keepdims=True))
    return pooled.reshape(*edges.shape[:-1], pooling.bins)


def _windows(place: Float[Array, " *n"], columns: int, bins: int) -> Float[Array, "*n bins"]:
    """Evenly spaced, overlapping Gaussians."""
    centres = jnp.arange(1, bins + 1, dtype=place.dtype).reshape(*[1] * place.ndim, bins)
    return jnp.exp(-2 * (place[..., None] * ((bins + 1) / columns) - centres) ** 2)


def _sway(image: Float[Array, "rows columns"]) -> Float[Array, " rows"]:
    """How far the solid part of the body lies from the middle, around each row."""
    rows, columns = (np.arange(n) - (n - 1) / 2 for n in image.shape)
    near = abs(rows[:, None] - rows) <= _CENTRING_REACH * len(rows)
    solid = matmul(near.astype(image.dtype), image**2)
    return matmul(solid, columns.astype(image.dtype)) / (solid.sum(axis=1) + 1e-3)


def _edges(image: Float[Array, "channels h w"]) -> Float[Array, "channels kinds h w"]:
    """The gradient's strength in each direction, then ridges and valleys along both axes."""
    padded = jnp.pad(image, ((0, 0), (1, 1), (1, 1)))[:, None]
    centre, corner = padded[..., 1:-1, 1:-1], padded[..., 2:, 2:]
    right, below = padded[..., 1:-1, 2:], padded[..., 2:, 1:-1]
    # A 2 x 2 stencil keeps the detail of one pixel, which central differences blur.
    across, down = right - centre + corner - below, below - centre + corner - right
    return jnp.concatenate([slopes(across, down, _DIRECTIONS), bends(padded)], axis=1)
