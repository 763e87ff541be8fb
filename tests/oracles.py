"""Independent references for the solvers."""

import cvxpy
import numpy as np


def random_problem(seed, groups=20, size=3, dim=12, probes=3):
    random = np.random.default_rng(seed)
    return random.normal(size=(groups, size, dim)), random.normal(size=(probes, dim))


def excess(coef, eps=0.0, weights=1.0):
    """The objective less its constant part, for coefficients [(cameras,) groups, size]."""
    coef = np.asarray(coef, float).reshape(-1, *np.shape(coef)[-2:])
    squared = (coef**2).sum(axis=(0, 2))
    return (weights * squared / np.maximum(np.sqrt(eps + squared) + np.sqrt(eps), 1e-300)).sum()


def clarabel_coef(atoms, y, eps=0.0, sigma=0.0, weights=1.0):
    """The best code of y [(cameras,) dim]; without sigma, of the part of it that atoms span."""
    groups, size, dim = atoms.shape
    matrix, y = np.asarray(atoms, float).reshape(-1, dim).T, np.atleast_2d(y).astype(float)
    coefs = [cvxpy.Variable((groups, size)) for _ in y]
    flat = cvxpy.vstack([cvxpy.vec(b, order="C") for b in coefs])
    if sigma:
        fits = cvxpy.norm(flat @ matrix.T - y, "fro") <= sigma
    else:
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        spanned = values > 1e-6 * values[0]
        fits = flat @ right[spanned].T == y @ left[:, spanned] / values[spanned]
    norms = cvxpy.norm(cvxpy.hstack([*coefs, np.full((groups, 1), np.sqrt(eps))]), axis=1)
    cvxpy.Problem(cvxpy.Minimize(norms @ (weights * np.ones(groups))), [fits]).solve("CLARABEL")
    return np.array([b.value for b in coefs])


def clarabel_optimum(atoms, y, eps=0.0, sigma=0.0, weights=1.0):
    return excess(clarabel_coef(atoms, y, eps, sigma, weights), eps, weights)


def rebuild(atoms, coef):
    return np.tensordot(np.asarray(coef, float), atoms, 2)
