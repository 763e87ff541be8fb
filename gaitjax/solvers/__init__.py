"""Solvers for group-sparse coding."""
