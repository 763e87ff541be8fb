"""A walker's 3-D shape at one moment of the gait cycle.

Axes are forward, left and up, in metres, with the origin on the floor below the hips.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from gaitjax.walkers.people import Outfit, Walker

_SIDES = np.array([1, -1], np.float32)  # left, right
_FORWARD, _LEFT, _UP = np.eye(3, dtype=np.float32)


class Parts(NamedTuple):
    """Tapered capsules whose union is the body. One of radius zero is absent."""

    ends: Float[Array, "parts 2 3"]
    radii: Float[Array, "parts 2"]  # at either end, in the plane of the walk
    breadth: Float[Array, " parts"]  # the radius from side to side, as a multiple of `radii`


def pose(walker: Walker, outfit: Outfit, phase: Float[ArrayLike, ""]) -> Parts:
    """The body at `phase`, in cycles since the left heel struck. The lower foot is on the floor.

    >>> import jax
    >>> from gaitjax.walkers.people import sample_outfit, sample_walker
    >>> key = jax.random.key(0)
    >>> pose(sample_walker(key), sample_outfit(key), 0.25).ends.shape
    (21, 2, 3)
    """
    phases = jnp.array([0, 0.5], jnp.float32) + phase  # the right side is half a cycle behind
    legs = _legs(walker, phases)
    parts = _join(legs, _upper_body(walker, outfit, phases))
    floor = jnp.min(legs.ends[..., 2] - legs.radii)
    return parts._replace(ends=parts.ends.at[..., 2].add(-floor))


def _legs(walker: Walker, phases: Float[Array, "2"]) -> Parts:
    turn = 2 * np.pi * phases
    thigh_pitch = walker.hip_offset + walker.hip_swing * (
        jnp.cos(turn + 0.25) - 0.17 * jnp.cos(2 * turn - 0.3)
    )
    # The knee gives a little as it takes the weight, and folds to swing the foot through.
    knee_bend = walker.stance_knee * _bump(phases, 0.15, 5)
    knee_bend += walker.swing_knee * _bump(phases, 0.72, 2.5)
    foot_pitch = 90 + 22 * _bump(phases, 0.98, 8) - 65 * _bump(phases, 0.66, 4)

    bone = (walker.stature * walker.leg_share - 0.07) / 2
    splay = _SIDES * jnp.rad2deg((walker.step_width - walker.hip_width) / (4 * bone))
    hip = _along(_SIDES * walker.hip_width / 2, _LEFT)
    knee = hip + bone * _hanging(thigh_pitch, splay)
    shank = bone * _hanging(thigh_pitch - knee_bend, splay)
    calf, ankle = knee + 0.35 * shank, knee + shank
    foot = _hanging(foot_pitch, _SIDES * walker.toe_out)
    sole = ankle + 0.03 * _hanging(foot_pitch - 90, splay)
    girth = walker.leg_girth
    return _join(
        _capsules(hip, knee, 0.092 * girth, 0.06 * girth),
        _capsules(knee, calf, 0.058 * girth, 0.062 * girth),
        _capsules(calf, ankle, 0.062 * girth, 0.042 * girth),
        _capsules(sole - 0.025 * foot, sole + 0.16 * foot, 0.042, 0.028, breadth=1.2),
    )


def _upper_body(walker: Walker, outfit: Outfit, phases: Float[Array, "2"]) -> Parts:
    turn = 2 * np.pi * phases
    coat = outfit.coat_thickness
    spine = -_hanging(-walker.lean, -walker.sway * jnp.sin(turn[0]))
    trunk = walker.stature * (1 - walker.leg_share) - 0.3
    pelvis, waist, chest, collar = (share * trunk * spine for share in (0.04, 0.36, 0.78, 1))
    neck = -_hanging(-walker.lean - walker.head_droop, jnp.zeros_like(trunk))
    jaw, crown = collar + 0.15 * neck + 0.02 * _FORWARD, collar + 0.21 * neck

    # Each arm swings against the leg on its side, and the shoulders turn with the arms.
    forward = -jnp.cos(turn) * (1 + _SIDES * walker.arm_asymmetry)
    arm_pitch = walker.arm_swing * forward - 4
    spread = _SIDES * (walker.arm_spread + 80 * coat)
    arm = walker.stature * walker.arm_share
    shoulder = (collar - 0.03 * _UP)[None] + _along(0.015 * forward, _FORWARD)
    shoulder += _along(_SIDES * walker.shoulder_width / 2, _LEFT)
    elbow = shoulder + 0.42 * arm * _hanging(arm_pitch, spread)
    hand = elbow + 0.5 * arm * _hanging(arm_pitch + walker.elbow * (1 + 0.5 * forward), spread / 2)

    head, limb = walker.head_girth, walker.arm_girth
    chest_radius = 0.118 * walker.chest_girth + coat
    waist_radius = 0.104 * walker.waist_girth + coat
    hips_radius = 0.06 * (walker.waist_girth + walker.leg_girth)
    skirt_radius = jnp.where(coat > 0, hips_radius + coat, 0)
    hem = (0.1 - outfit.coat_length) * _UP
    bag = outfit.bag_position + 0.015 * jnp.sin(2 * turn[0]) * _FORWARD
    bag_breadth = jnp.where(outfit.bag_position[1] == 0, 1.2, 0.55)
    bag_ends = bag + 0.06 * _UP, bag - 0.06 * _UP
    return _join(
        _capsules(pelvis, waist, hips_radius, waist_radius, breadth=1.42),
        _capsules(waist, chest, waist_radius, chest_radius, breadth=1.42),
        _capsules(collar, jaw, 0.06 + coat, 0.048),
        _capsules(jaw, crown, 0.078 * head, 0.098 * head, breadth=0.84),
        _capsules(
            jnp.stack([collar, collar]), shoulder, 0.06 + coat, 0.052 * limb + coat, breadth=1.0
        ),
        _capsules(shoulder, elbow, 0.052 * limb + coat, 0.042 * limb + coat),
        _capsules(elbow, hand, 0.042 * limb + coat, 0.028 * limb + coat / 3),
        _capsules(waist, hem, 0.95 * skirt_radius, 1.12 * skirt_radius, breadth=1.3),
        _capsules(*bag_ends, 0.9 * outfit.bag_radius, outfit.bag_radius, breadth=bag_breadth),
        _capsules(bag, collar, 0.12 * outfit.bag_radius, 0.12 * outfit.bag_radius),
    )


def _bump(phases: Float[Array, "2"], peak: float, sharpness: float) -> Float[Array, "2"]:
    """A periodic bell that reaches 1 at the phase `peak`."""
    return jnp.exp(sharpness * (jnp.cos(2 * np.pi * (phases - peak)) - 1))


def _along(lengths: Float[ArrayLike, "2"], axis: np.ndarray) -> Float[Array, "2 3"]:
    return jnp.outer(jnp.asarray(lengths), jnp.asarray(axis))


def _hanging(pitch: Float[ArrayLike, "*n"], roll: Float[ArrayLike, "*n"]) -> Float[Array, "*n 3"]:
    """The unit vector `pitch` degrees forward and `roll` degrees left of straight down."""
    pitch, roll = jnp.deg2rad(pitch), jnp.deg2rad(roll)
    in_plane = jnp.cos(roll)
    return jnp.stack([in_plane * jnp.sin(pitch), jnp.sin(roll), -in_plane * jnp.cos(pitch)], -1)


def _capsules(
    start: Float[Array, "*n 3"],
    end: Float[Array, "*n 3"],
    start_radius: Float[ArrayLike, ""],
    end_radius: Float[ArrayLike, ""],
    breadth: Float[ArrayLike, ""] = 1.0,
) -> Parts:
    ends = jnp.stack([start, end], -2).reshape(-1, 2, 3)
    radii = jnp.array([[start_radius, end_radius]], jnp.float32)
    return Parts(ends, jnp.repeat(radii, len(ends), 0), jnp.full(len(ends), breadth, jnp.float32))


def _join(*parts: Parts) -> Parts:
    return Parts(*(jnp.concatenate(field) for field in zip(*parts, strict=True)))
