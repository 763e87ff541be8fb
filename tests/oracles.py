"""Independent references for the solvers."""

import cvxpy
import numpy as np


def random_problem(seed, groups=20, size=3, dim=12, probes=3):
    random = np.random.default_rng(seed)
    return random.normal(size=(groups, size, dim)), random.normal(size=(probes, dim))


def excess(coef, eps=0.0):
    """The objective less its constant part, for coefficients [(cameras,) groups, size]."""
    coef = np.asarray(coef, float).reshape(-1, *np.shape(coef)[-2:])
    squared = (coef**2).sum(axis=(0, 2))
    return (squared / np.maximum(np.sqrt(eps + squared) + np.sqrt(eps), 1e-300)).sum()


def clarabel_optimum(atoms, y, eps=0.0):
    """The least `excess` that rebuilds y [(cameras,) dim], or the part of it that atoms span."""
    groups, size, dim = atoms.shape
    matrix = np.asarray(atoms, float).reshape(-1, dim).T
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    spanned = values > 1e-6 * values[0]
    targets = np.atleast_2d(y) @ left[:, spanned] / values[spanned]
    coefs = [cvxpy.Variable((groups, size)) for _ in targets]
    padded = cvxpy.hstack([*coefs, np.full((groups, 1), np.sqrt(eps))])
    fits = [
        right[spanned] @ cvxpy.vec(b, order="C") == t for b, t in zip(coefs, targets, strict=True)
    ]
    cvxpy.Problem(cvxpy.Minimize(cvxpy.sum(cvxpy.norm(padded, axis=1))), fits).solve("CLARABEL")
    return excess([b.value for b in coefs], eps)


def rebuild(atoms, coef):
    return np.tensordot(np.asarray(coef, float), atoms, 2)
