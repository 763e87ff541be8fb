"""Synthetic 3-D walkers."""
