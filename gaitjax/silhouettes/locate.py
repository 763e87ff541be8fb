"""Find the walker in a mask, leaving out specks and stray blobs.

Masks are held 32 pixels to a word, which makes a pass over a frame nearly free.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

WORD = 32
# A detached piece joins the body across a gap of at most this times the root of its area. A
# head or a leg cut off by poor segmentation does; a speck does only if it all but touches.
_REACH = 0.6
_MIN_AREA = 40  # pixels; the same floor as OpenGait's


class Figure(NamedTuple):
    """The walker's rows `top:bottom` and columns `left:right`; empty where there is no walker."""

    top: Int[Array, ""]
    bottom: Int[Array, ""]
    left: Int[Array, ""]
    right: Int[Array, ""]
    # Two notions of the centre's x, where pixel i covers i <= x < i + 1.
    median: Float[Array, ""]  # halves the area
    upper_centroid: Float[Array, ""]  # of the upper half


def pack(mask: Bool[Array, "h w"]) -> UInt32[Array, "h words"]:
    """Column x goes to bit `x % 32` of word `x // 32`."""
    padded = jnp.pad(mask, ((0, 0), (0, -mask.shape[1] % WORD)))
    bits = padded.reshape(len(mask), -1, WORD).astype(jnp.uint32)
    return (bits << jnp.arange(WORD, dtype=jnp.uint32)[None, None]).sum(-1, dtype=jnp.uint32)


def _within(length: int, start: Array, stop: Array) -> Bool[Array, " length"]:
    index = jnp.arange(length, dtype=jnp.int32)
    return (index >= start) & (index < stop)


@jax.jit  # here and below, so that it is traced once and not at each use
def _column_areas(bits: UInt32[Array, "h words"], top: Array, bottom: Array) -> Int[Array, " w"]:
    """The number of set pixels in each column, over rows `top:bottom`."""
    height, words = bits.shape
    bits = jnp.where(_within(height, top, bottom)[:, None], bits, 0)
    # One addition counts eight columns, each in four bits of its own, for up to 15 rows.
    bits = jnp.pad(bits, ((0, -height % 15), (0, 0))).reshape(15, 1, -1)
    shifts = jnp.arange(4, dtype=jnp.uint32).reshape(1, 4, 1)
    counts = ((bits >> shifts) & 0x11111111).sum(0, dtype=jnp.uint32).reshape(4, -1, words, 1)
    places = jnp.arange(0, WORD, 4, dtype=jnp.uint32).reshape(1, 1, 1, 8)
    return ((counts >> places) & 15).sum(1, dtype=jnp.int32).transpose(1, 2, 0).ravel()


def _row_areas(bits: UInt32[Array, "h words"], left: Array, right: Array) -> Int[Array, " h"]:
    columns = pack(_within(bits.shape[1] * WORD, left, right)[None])
    return lax.population_count(bits & columns).sum(1, dtype=jnp.int32)


def _without_lone_pixels(bits: UInt32[Array, "h words"]) -> UInt32[Array, "h words"]:
    around = jnp.pad(bits, 1)
    vertical = around[:-2, 1:-1] | around[2:, 1:-1]
    sideways = bits << 1 | bits >> 1 | around[1:-1, :-2] >> 31 | around[1:-1, 2:] << 31
    return bits & (vertical | sideways)


@jax.jit
def _body_span(areas: Int[Array, " n"]) -> tuple[Array, Array]:
    """The heaviest unbroken run of a projection, with the runs that are within reach of it."""
    length = len(areas)
    index = jnp.arange(length, dtype=jnp.int32)
    run = jnp.cumsum(areas == 0, dtype=jnp.int32)
    area = jnp.zeros(length + 1, jnp.int32).at[run].add(areas)
    start = jnp.full(length + 1, length, jnp.int32).at[run].min(jnp.where(areas > 0, index, length))
    stop = jnp.zeros(length + 1, jnp.int32).at[run].max(jnp.where(areas > 0, index + 1, 0))
    reach = (_REACH * jnp.sqrt(area.astype(jnp.float32))).astype(jnp.int32)

    def grow(_: Array, span: tuple[Array, Array]) -> tuple[Array, Array]:
        near = (stop + reach >= span[0]) & (start - reach <= span[1])
        return jnp.where(near, start, length).min(), jnp.where(near, stop, 0).max()

    heaviest = area.argmax()
    return lax.fori_loop(0, 2, grow, (start[heaviest], stop[heaviest]))


def locate(bits: UInt32[Array, "h words"]) -> Figure:
    """The largest figure, found by cutting at the gaps in its projections."""
    bits = _without_lone_pixels(bits)
    width = bits.shape[1] * WORD
    left, right = _body_span(_column_areas(bits, jnp.int32(0), jnp.int32(len(bits))))
    top, bottom = _body_span(_row_areas(bits, left, right))
    # Something above the head may have widened the first cut.
    areas = jnp.where(_within(width, left, right), _column_areas(bits, top, bottom), 0)
    left, right = _body_span(areas)

    inside = _within(width, left, right)
    whole = jnp.where(inside, areas, 0).astype(jnp.float32)
    upper = jnp.where(inside, _column_areas(bits, top, (top + bottom + 1) // 2), 0)
    upper = upper.astype(jnp.float32)
    total = jnp.cumsum(whole)
    top, bottom, left, right = (
        jnp.where(total[-1] >= _MIN_AREA, edge, 0) for edge in (top, bottom, left, right)
    )
    median = jnp.clip((total[-1] / 2 - total + whole) / jnp.maximum(whole, 1e-3), 0, 1).sum()
    moment = (upper * (jnp.arange(width, dtype=jnp.float32) + 0.5)).sum()
    return Figure(top, bottom, left, right, median, moment / jnp.maximum(upper.sum(), 1))
