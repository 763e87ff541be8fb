"""What all silhouette functions assume of a clip: its value range, and blank frames as padding."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Shaped


def pad_time(frames: Shaped[ArrayLike, "time h w"], shortest: int = 128) -> Array:
    """Append blank frames up to a power of two, so that many lengths share one compilation."""
    if np.ndim(frames) != 3:
        raise ValueError(f"frames must be [time, height, width], not {np.shape(frames)}")
    time = np.shape(frames)[0]
    extra = ((0, max(shortest, 1 << (time - 1).bit_length()) - time), (0, 0), (0, 0))
    if isinstance(frames, jax.core.Tracer):
        return jnp.pad(frames, extra)
    # Padding with JAX would itself compile once for each length.
    return jax.device_put(np.pad(np.asarray(frames), extra))


def coverage(frames: Shaped[Array, "time h w"]) -> Float[Array, "time h w"]:
    """Frames in 0..1. Integer frames are divided by their largest value, be it 1 or 255."""
    if jnp.issubdtype(frames.dtype, jnp.floating):
        return frames.astype(jnp.float64 if frames.dtype == jnp.float64 else jnp.float32)
    return frames.astype(jnp.float32) / jnp.maximum(frames.max().astype(jnp.float32), 1)


def occupied(frames: Shaped[Array, "time h w"]) -> Bool[Array, " time"]:
    """Which frames are not blank."""
    return frames.max(axis=(1, 2)) > jnp.zeros((), frames.dtype)
