"""Solvers for group-sparse coding."""

from gaitjax.solvers.api import Solution, solve, solve_half_quadratic
from gaitjax.solvers.dictionary import Dictionary, factorize

__all__ = ["Dictionary", "Solution", "factorize", "solve", "solve_half_quadratic"]
