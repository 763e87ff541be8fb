"""Seeded people: a build and a gait of their own, and what they wear on one walk."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

Scalar = Float[Array, ""]


class Walker(NamedTuple):
    """One person. Lengths are metres, angles degrees, girths multiples of the average."""

    stature: Scalar
    leg_share: Scalar  # hip height over stature
    arm_share: Scalar  # shoulder to fingertips over stature
    head_girth: Scalar
    chest_girth: Scalar
    waist_girth: Scalar
    arm_girth: Scalar
    leg_girth: Scalar
    shoulder_width: Scalar
    hip_width: Scalar
    period: Scalar  # frames in one cycle of two steps
    hip_swing: Scalar
    hip_offset: Scalar
    stance_knee: Scalar
    swing_knee: Scalar
    arm_swing: Scalar
    arm_asymmetry: Scalar  # share by which the left arm swings more than the right
    arm_spread: Scalar
    elbow: Scalar
    lean: Scalar
    head_droop: Scalar
    sway: Scalar
    step_width: Scalar
    toe_out: Scalar


class Outfit(NamedTuple):
    """What is worn and carried on one walk, in metres. Zero means none."""

    coat_thickness: Scalar
    coat_length: Scalar  # below the hips
    bag_radius: Scalar
    bag_position: Float[Array, "3"]  # forward, left and up from the hips


# The mean, the deviation between people, and the deviation between one person's walks.
_TRAITS = {
    "stature": (1.70, 0.06, 0.0),
    "leg_share": (0.52, 0.012, 0.002),
    "arm_share": (0.40, 0.012, 0.0),
    "head_girth": (1.0, 0.045, 0.01),
    "chest_girth": (1.0, 0.08, 0.015),
    "waist_girth": (1.0, 0.09, 0.015),
    "arm_girth": (1.0, 0.08, 0.02),
    "leg_girth": (1.0, 0.08, 0.015),
    "shoulder_width": (0.34, 0.02, 0.003),
    "hip_width": (0.17, 0.012, 0.002),
    "period": (26.0, 2.0, 0.5),
    "hip_swing": (20.0, 2.0, 0.7),
    "hip_offset": (6.0, 1.5, 0.4),
    "stance_knee": (15.0, 4.0, 1.2),
    "swing_knee": (58.0, 5.0, 1.5),
    "arm_swing": (14.0, 4.5, 2.0),
    "arm_asymmetry": (0.0, 0.2, 0.06),
    "arm_spread": (8.0, 2.0, 0.7),
    "elbow": (20.0, 6.0, 2.0),
    "lean": (2.5, 2.0, 0.6),
    "head_droop": (12.0, 6.0, 2.5),
    "sway": (1.5, 0.5, 0.2),
    "step_width": (0.11, 0.025, 0.007),
    "toe_out": (8.0, 4.0, 1.0),
}
_MEAN, _BETWEEN, _WITHIN = np.array([_TRAITS[name] for name in Walker._fields], np.float32).T


def sample_walker(key: PRNGKeyArray) -> Walker:
    """Draws a person, each trait within 2.5 deviations of the average adult's.

    >>> walker = sample_walker(jax.random.key(0))
    >>> bool(21 <= walker.period <= 31)
    True
    """
    return Walker(*(_MEAN + _BETWEEN * _deviations(key)))


def vary_walker(key: PRNGKeyArray, walker: Walker) -> Walker:
    """The same person on another walk: pace, posture and fit of clothes differ a little."""
    return Walker(*(jnp.stack(walker) + _WITHIN * _deviations(key)))


def sample_outfit(
    key: PRNGKeyArray, bag: Bool[ArrayLike, ""] = False, coat: Bool[ArrayLike, ""] = False
) -> Outfit:
    """Draws a coat and a bag (on the back or at either hip), and keeps those asked for."""
    thickness, length, radius, shift, place = jax.random.uniform(key, (5,), jnp.float32)
    places = jnp.array([[-0.2, 0, 0.3], [-0.08, 0.24, 0], [-0.08, -0.24, 0]], jnp.float32)
    position = places[(3 * place).astype(jnp.int32)]
    return Outfit(
        coat_thickness=jnp.where(coat, 0.015 + 0.025 * thickness, 0),
        coat_length=jnp.where(coat, 0.08 + 0.24 * length, 0),
        bag_radius=jnp.where(bag, 0.1 + 0.05 * radius, 0),
        bag_position=position.at[2].add(0.1 * (shift - 0.5)),
    )


def _deviations(key: PRNGKeyArray) -> Float[Array, " traits"]:
    return jnp.clip(jax.random.normal(key, _MEAN.shape, jnp.float32), -2.5, 2.5)
