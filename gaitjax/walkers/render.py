"""Silhouettes of a walker, from a camera at any angle and with segmentation errors."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from gaitjax.walkers.people import Outfit, Walker
from gaitjax.walkers.pose import Parts, pose

# The camera keeps pace with the walker. All in metres.
_CAMERA_DISTANCE = 6.0
_CAMERA_HEIGHT = 1.5
_FRAME_TOP = 2.0
_FRAME_HEIGHT = 2.2
_EDGE_ERROR = 0.007
_ERROR_GRID = (12, 8)


@functools.partial(jax.jit, static_argnames="shape")
def render_walk(
    key: PRNGKeyArray,
    walker: Walker,
    outfit: Outfit,
    view: Float[ArrayLike, ""],
    times: Float[Array, " time"],
    noise: Float[ArrayLike, ""] = 1.0,
    shape: tuple[int, int] = (88, 56),
) -> Bool[Array, "time height width"]:
    """The walker's silhouettes at `times`, counted in frames since the left heel struck.

    `view` is in degrees as in CASIA-B: at 0 the walker faces the camera, at 90 walks to the left
    and at 180 walks away. `key` draws the segmentation errors and `noise` scales them; with none,
    the frames repeat every `walker.period`.

    >>> from gaitjax.walkers.people import sample_outfit, sample_walker
    >>> key = jax.random.key(0)
    >>> render_walk(key, sample_walker(key), sample_outfit(key), 90.0, jnp.arange(30.0)).shape
    (30, 88, 56)
    """
    phases = jnp.asarray(times, jnp.float32) / walker.period
    parts = jax.vmap(pose, (None, None, 0))(walker, outfit, phases)
    outside = jax.vmap(lambda body: _distance_outside(body, view, shape))(parts)
    return outside < noise * _segmentation_error(key, len(times), shape)


def _distance_outside(
    parts: Parts, view: Float[ArrayLike, ""], shape: tuple[int, int]
) -> Float[Array, "height width"]:
    """How far each pixel is outside the body's outline, in metres; negative within it."""
    angle = jnp.deg2rad(jnp.asarray(view, jnp.float32))
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    forward, left, up = jnp.unstack(parts.ends, axis=-1)
    zoom = _CAMERA_DISTANCE / (_CAMERA_DISTANCE - forward * cos - left * sin)
    # Dividing x by a part's apparent breadth makes its cross-section round.
    squeeze = jax.lax.rsqrt(sin**2 + (parts.breadth * cos) ** 2)
    x = (left * cos - forward * sin) * zoom * squeeze[:, None]
    y = _CAMERA_HEIGHT + (up - _CAMERA_HEIGHT) * zoom
    radii = jnp.where(parts.radii > 0, parts.radii * zoom, -1)
    run, rise, taper = (ends[:, 1] - ends[:, 0] for ends in (x, y, radii))
    per_length = 1 / (run**2 + rise**2 + 1e-12)
    capsules = jnp.stack([squeeze, x[:, 0], y[:, 0], radii[:, 0], run, rise, taper, per_length], 1)

    height, width = shape
    pixel = _FRAME_HEIGHT / height
    columns = pixel * (jnp.arange(width, dtype=jnp.float32)[None] - (width - 1) / 2)
    rows = _FRAME_TOP - pixel * (jnp.arange(height, dtype=jnp.float32)[:, None] + 0.5)

    def distance_to(capsule: Float[Array, "8"]) -> Float[Array, "height width"]:
        squeeze, x, y, radius, run, rise, taper, per_length = capsule
        dx, dy = columns * squeeze - x, rows - y
        along = jnp.clip((dx * run + dy * rise) * per_length, 0, 1)
        return jnp.sqrt((dx - along * run) ** 2 + (dy - along * rise) ** 2) - radius - along * taper

    # Unrolled, the parts fuse into one pass over the pixels.
    return functools.reduce(jnp.minimum, map(distance_to, capsules))


def _segmentation_error(
    key: PRNGKeyArray, frames: int, shape: tuple[int, int]
) -> Float[Array, "time height width"]:
    """A smooth outward shift of the outline, whose rare deep dips bite holes in the body."""
    draws = jax.random.normal(key, (frames + 1, *_ERROR_GRID), jnp.float32)
    lasting, flicker = draws[:1], draws[1:]
    bites = 14 * jnp.minimum(flicker + 2.2, 0)
    coarse = _EDGE_ERROR * (0.6 * lasting + flicker + bites)
    return jax.image.resize(coarse, (frames, *shape), "linear")
