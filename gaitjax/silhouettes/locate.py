"""Find the walker in a mask, leaving out specks and stray blobs.

Masks are held 32 pixels to a word, which makes a pass over a frame nearly free.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

WORD = 32
# A detached piece joins the body across a gap of at most this times the root of its area. A
# head or a leg cut off by poor segmentation does; a speck does only if it all but touches.
_REACH = 0.6
_MIN_AREA = 40  # pixels; the same floor as OpenGait's


class Box(NamedTuple):
    """The walker's rows `top:bottom` and columns `left:right`; empty where there is no walker."""

    top: Int[Array, ""]
    bottom: Int[Array, ""]
    left: Int[Array, ""]
    right: Int[Array, ""]


def _bit_places() -> UInt32[Array, " 32"]:
    return jnp.arange(WORD, dtype=jnp.uint32)


def pack(mask: Bool[Array, "h w"]) -> UInt32[Array, "h words"]:
    """Column x goes to bit `x % 32` of word `x // 32`."""
    padded = jnp.pad(mask, ((0, 0), (0, -mask.shape[1] % WORD)))
    bits = padded.reshape(len(mask), -1, WORD).astype(jnp.uint32)
    return (bits << _bit_places()[None, None]).sum(-1, dtype=jnp.uint32)


def _within(length: int, start: Array, stop: Array) -> Bool[Array, " length"]:
    index = jnp.arange(length, dtype=jnp.int32)
    return (index >= start) & (index < stop)


def column_areas(bits: UInt32[Array, "h words"], top: Array, bottom: Array) -> Int[Array, " w"]:
    """The number of set pixels in each column, over rows `top:bottom`."""
    bits = jnp.where(_within(len(bits), top, bottom)[:, None], bits, 0)
    pixels = (bits[:, :, None] >> _bit_places()[None, None]) & 1
    return pixels.sum(0, dtype=jnp.int32).ravel()


def _row_areas(bits: UInt32[Array, "h words"], left: Array, right: Array) -> Int[Array, " h"]:
    columns = pack(_within(bits.shape[1] * WORD, left, right)[None])
    return lax.population_count(bits & columns).sum(1, dtype=jnp.int32)


def _without_lone_pixels(bits: UInt32[Array, "h words"]) -> UInt32[Array, "h words"]:
    around = jnp.pad(bits, 1)
    vertical = around[:-2, 1:-1] | around[2:, 1:-1]
    sideways = bits << 1 | bits >> 1 | around[1:-1, :-2] >> 31 | around[1:-1, 2:] << 31
    return bits & (vertical | sideways)


def _body_span(areas: Int[Array, " n"]) -> tuple[Array, Array]:
    """The heaviest unbroken run of a projection, with the runs that are within reach of it."""
    length = len(areas)
    index = jnp.arange(length, dtype=jnp.int32)
    empty = areas == 0
    total = jnp.cumsum(areas, dtype=jnp.int32)
    before = lax.cummax(jnp.where(empty, total, 0))
    after = lax.cummin(jnp.where(empty, total, total[-1]), reverse=True)
    run_area = after - before
    reach = (_REACH * jnp.sqrt(run_area.astype(jnp.float32))).astype(jnp.int32)

    first = last = jnp.argmax(run_area).astype(jnp.int32)
    for _ in range(3):  # the main run, its neighbours, then theirs
        near = ~empty & (index + reach + 1 >= first) & (index - reach - 1 <= last)
        first, last = jnp.where(near, index, length).min(), jnp.where(near, index, -1).max()
        first = jnp.where(empty & (index < first), index, -1).max() + 1
        last = jnp.where(empty & (index > last), index, length).min() - 1
    return first, last + 1


def locate(bits: UInt32[Array, "h words"]) -> Box:
    """The box of the largest figure, found by cutting at the gaps in its projections."""
    bits = _without_lone_pixels(bits)
    left, right = _body_span(column_areas(bits, jnp.int32(0), jnp.int32(len(bits))))
    top, bottom = _body_span(_row_areas(bits, left, right))
    # Something above the head may have widened the first cut.
    areas = column_areas(bits, top, bottom)
    areas = jnp.where(_within(len(areas), left, right), areas, 0)
    left, right = _body_span(areas)
    found = areas.sum() >= _MIN_AREA
    return Box(*(jnp.where(found, edge, 0) for edge in (top, bottom, left, right)))


def _areas_in(bits: UInt32[Array, "h words"], box: Box) -> Float[Array, " w"]:
    areas = column_areas(_without_lone_pixels(bits), box.top, box.bottom)
    return jnp.where(_within(len(areas), box.left, box.right), areas, 0).astype(jnp.float32)


def median_column(bits: UInt32[Array, "h words"], box: Box) -> Float[Array, ""]:
    """The x that halves the walker's area. Pixel i covers `i <= x < i + 1`."""
    areas = _areas_in(bits, box)
    total = jnp.cumsum(areas)
    return jnp.clip((total[-1] / 2 - total + areas) / jnp.maximum(areas, 1e-3), 0, 1).sum()


def upper_centroid(bits: UInt32[Array, "h words"], box: Box) -> Float[Array, ""]:
    """The mean x of the upper half of the walker."""
    areas = _areas_in(bits, box._replace(bottom=(box.top + box.bottom + 1) // 2))
    centres = jnp.arange(len(areas), dtype=jnp.float32) + 0.5
    return (areas * centres).sum() / jnp.maximum(areas.sum(), 1)
