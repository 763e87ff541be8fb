"""Synthetic 3-D walkers: seeded people, their pose, and their silhouettes from any angle."""

from gaitjax.walkers.people import Outfit, Walker, sample_outfit, sample_walker, vary_walker
from gaitjax.walkers.render import render_walk

__all__ = ["Outfit", "Walker", "render_walk", "sample_outfit", "sample_walker", "vary_walker"]
