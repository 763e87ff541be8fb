import jax
import numpy as np
import pytest
from oracles import clarabel_optimum, excess, random_problem, rebuild

import gaitjax
from gaitjax import sweeps
from gaitjax.solvers import dictionary


@pytest.mark.parametrize("normalise", [True, False])
def test_cells_match_separate_solves_however_the_probes_are_cut(monkeypatch, normalise):
    random = np.random.default_rng(0)
    gallery, y = random.normal(size=(9, 2, 3, 14)), random.normal(size=(5, 1, 14))
    gallery[2, 1] = 0
    monkeypatch.setattr(sweeps, "_COEFFICIENTS_AT_ONCE", 2 * 4 * 54)  # three pieces of two
    eps, dims = np.array([0, 0.01]), np.array([5, 14])
    swept = gaitjax.sweep(gallery, y, eps, dims, tol=1e-6, groups="subject", normalise=normalise)
    assert swept.converged.shape == (2, 2, 5, 1) and swept.converged.all()
    for i, j in np.ndindex(2, 2):
        atoms, probes = (x[..., : dims[j]] for x in (gallery, y))
        if normalise:
            atoms, probes = gaitjax.unit_length(atoms), gaitjax.unit_length(probes)
        coef = gaitjax.solve(gaitjax.group_atoms(atoms, "subject"), probes, eps[i], 1e-6).coef
        expected = gaitjax.residual_errors(atoms, coef, probes)
        np.testing.assert_allclose(swept.errors[i, j], expected, atol=5e-3)


def test_narrowing_loses_no_feature_that_is_kept(monkeypatch):
    monkeypatch.setattr(dictionary, "_NARROWED_FROM_ENTRIES", 1)
    atoms, y = random_problem(0, groups=23, size=2, dim=15, probes=1)
    masks = np.arange(15) < np.array([1, 4, 5, 8, 9, 15])[:, None]
    solutions = jax.vmap(lambda mask: gaitjax.solve(atoms * mask, y[0] * mask))(masks)
    for mask, coef in zip(masks, solutions.coef, strict=True):
        np.testing.assert_allclose(rebuild(atoms, coef)[mask], y[0, mask], atol=1e-4)
        assert excess(coef) == pytest.approx(clarabel_optimum(atoms * mask, y[0] * mask), rel=1e-3)


def test_other_values_do_not_compile_again(caplog):
    gallery = np.random.default_rng(1).normal(size=(5, 1, 2, 6))
    with jax.log_compiles():
        gaitjax.sweep(gallery, gallery[0, 0], np.array([0.0, 1.0]), np.array([2, 3]))
        assert caplog.text.count("Compiling") == 1
        gaitjax.sweep(gallery, gallery[1, 0], np.array([0.1, 0.2]), np.array([6, 4]))
    assert caplog.text.count("Compiling") == 1


def test_only_the_result_grows_with_the_probes():
    def scratch(probes):
        shapes = (100, 11, 4, 64), (probes, 64), (4,)
        arrays = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
        memory = gaitjax.sweep.lower(*arrays, np.arange(1, 5)).compile().memory_analysis()
        return memory.temp_size_in_bytes - 2 * memory.output_size_in_bytes

    assert scratch(20_000) < 1.2 * scratch(2_000) < 2e9
