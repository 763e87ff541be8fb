"""Solvers for group-sparse coding."""

from gaitjax.solvers.api import solve, solve_half_quadratic
from gaitjax.solvers.batch import Solution
from gaitjax.solvers.dictionary import Dictionary, factorize, pad_groups

__all__ = ["Dictionary", "Solution", "factorize", "pad_groups", "solve", "solve_half_quadratic"]
