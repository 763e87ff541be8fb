"""Describe each horizontal strip of a template by the slopes and bends of its edges.

Turning the camera moves a point of the body sideways but hardly changes its height. So every row
is kept apart, and only columns are pooled.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from gaitjax.edges import bends, root, slopes
from gaitjax.errors import InputError
from gaitjax.linalg import as_float, matmul

DESCRIPTORS = ("fine", "coarse", "pixels")
_DIRECTIONS = 12
_FINE_BINS, _COARSE_BINS = 19, 3
_HARMONIC_WEIGHT = 0.4
_AT_ONCE = 4  # images whose edge maps fit in the processor's cache


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Layout:
    """How a template is cut into parts. A part is one strip under one descriptor."""

    size: int = 64  # templates are resized to this square
    strips: int = 8
    descriptors: tuple[str, ...] = ("fine", "coarse")
    harmonics: int = 0  # channels of the frequency feature that follow the GEI

    def __post_init__(self) -> None:
        if not 1 <= self.strips <= self.size or self.size % self.strips:
            raise InputError(f"{self.size} rows cannot be cut into {self.strips} equal strips")
        if not self.descriptors or not set(self.descriptors) <= set(DESCRIPTORS):
            raise InputError(f"descriptors must be among {DESCRIPTORS}, not {self.descriptors}")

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
    covered area, which tells a swinging limb from the trunk. `pixels` is the control.

    >>> [part.shape for part in describe(Layout(size=16, strips=2), jnp.ones((5, 1, 16, 16)))]
    [(5, 2, 2432), (5, 2, 1152)]
    """

    def one(image: Float[Array, "channels size size"]) -> list[Float[Array, "strips _"]]:
        rows = [_describe_rows(name, image) for name in layout.descriptors]
        return [row.reshape(layout.strips, -1) for row in rows]

    return jax.lax.map(one, images, batch_size=max(_AT_ONCE // images.shape[1], 1))


def _describe_rows(name: str, image: Float[Array, "channels rows columns"]) -> Array:
    """The descriptor with rows on the first axis."""
    weights = jnp.array([1] + [_HARMONIC_WEIGHT] * (len(image) - 1), image.dtype)
    if name == "pixels":
        return (weights[:, None, None] * image).swapaxes(0, 1)
    edges = _edges(image)
    if name == "coarse":
        levels = jnp.arange(3, dtype=image.dtype).reshape(1, 3, 1, 1)
        nearness = jnp.maximum(1 - jnp.abs(2 * image[:, None] - levels), 0)
        edges = (edges[:, :, None] * nearness[:, None]).reshape(len(image), -1, *image.shape[1:])
    pooled = _pool_columns(edges, _FINE_BINS if name == "fine" else _COARSE_BINS)
    return jnp.moveaxis(weights[:, None, None, None] * root(pooled), 2, 0)


def _edges(image: Float[Array, "channels h w"]) -> Float[Array, "channels kinds h w"]:
    """The gradient's strength in each direction, then ridges and valleys along both axes."""
    padded = jnp.pad(image, ((0, 0), (1, 1), (1, 1)))[:, None]
    centre, corner = padded[..., 1:-1, 1:-1], padded[..., 2:, 2:]
    right, below = padded[..., 1:-1, 2:], padded[..., 2:, 1:-1]
    # A 2 x 2 stencil keeps the detail of one pixel, which central differences blur.
    across, down = right - centre + corner - below, below - centre + corner - right
    return jnp.concatenate([slopes(across, down, _DIRECTIONS), bends(padded)], axis=1)


def _pool_columns(x: Float[Array, "*batch columns"], bins: int) -> Float[Array, "*batch bins"]:
    """Means under evenly spaced, overlapping Gaussian windows."""
    columns = x.shape[-1]
    place = (np.arange(columns) + 0.5) / columns * (bins + 1)
    windows = np.exp(-2 * (place[:, None] - np.arange(1, bins + 1)) ** 2)
    windows = (windows / windows.sum(axis=0)).astype(x.dtype)
    return matmul(x.reshape(-1, columns), windows).reshape(*x.shape[:-1], bins)
