"""Noise bounds, weights, warm starts, the support and unequal groups."""

from unittest.mock import Mock

import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st
from oracles import clarabel_coef, clarabel_optimum, excess, random_problem, rebuild

import gaitjax
from gaitjax import factorize, pad_groups, solve, solve_half_quadratic
from gaitjax.solvers import working_sets

both = pytest.mark.parametrize("solver", [solve, solve_half_quadratic])


def assert_certified(solution, atoms, y, eps=0.0, sigma=0.0, weights=1.0):
    assert solution.converged.all()
    for probe, coef, gap in zip(y, solution.coef, solution.gap, strict=True):
        assert np.linalg.norm(rebuild(atoms, coef) - probe) <= sigma + 1e-5 * np.linalg.norm(probe)
        above = excess(coef, eps, weights) / clarabel_optimum(atoms, probe, eps, sigma, weights) - 1
        assert -2e-5 <= above <= gap + 2e-5


@both
@given(
    seed=st.integers(0, 10_000),
    eps=st.sampled_from([0.0, 1e-4]),
    share=st.sampled_from([0.0, 1e-3, 0.05, 0.3, 0.9]),
    orders=st.sampled_from([0, 1, 3]),
)
def test_bounds_and_weights_match_clarabel(solver, seed, eps, share, orders):
    atoms, y = random_problem(seed)
    atoms, y = atoms * np.logspace(0, -1, 12), y * np.logspace(0, -1, 12)
    sigma = share * np.linalg.norm(y, axis=1).min()
    weights = 10 ** np.random.default_rng(seed).uniform(0, orders, 20)
    solution = solver(atoms, y, eps, sigma=sigma, weights=weights)
    assert_certified(solution, atoms, y, eps, sigma, weights)


def test_one_bound_covers_all_cameras_of_a_joint_code():
    atoms, y = random_problem(1, probes=6)
    y = y.reshape(2, 3, 12)
    assert_certified(solve(atoms, y, sigma=2.0, joint=True), atoms, y, sigma=2.0)


def test_what_the_atoms_do_not_span_counts_as_noise():
    atoms, y = random_problem(2, groups=3, size=2)
    outside = np.linalg.norm(rebuild(atoms, solve(atoms, y).coef) - y, axis=1)
    sigma = 1.01 * np.sort(outside)[1]
    solution, reachable = solve(atoms, y, sigma=sigma), outside < sigma
    assert (solution.converged == reachable).all() and np.isinf(solution.gap).sum() == 1
    assert_certified(jax.tree.map(lambda x: x[reachable], solution), atoms, y[reachable], 0, sigma)


@both
def test_each_probe_may_have_its_own_bound(solver):
    atoms, y = random_problem(3)
    solution = solver(atoms, y, sigma=np.array([1.0, np.linalg.norm(y[1]) + 1e-6, -1]))
    assert solution.converged.tolist() == [True, True, False]
    assert np.linalg.norm(rebuild(atoms, solution.coef[0]) - y[0]) == pytest.approx(1, rel=1e-3)
    assert not solution.coef[1].any() and not solution.support[1].any()


def test_a_bound_can_be_swept():
    atoms, y = random_problem(4)
    sigmas = np.array([0, 0.1, 1.0])
    swept = jax.vmap(lambda sigma: solve(atoms, y, sigma=sigma))(sigmas)
    for lane, sigma in enumerate(sigmas):
        assert_certified(jax.tree.map(lambda x, n=lane: x[n], swept), atoms, y, sigma=sigma)


@both
@pytest.mark.parametrize("sigma", [0.0, 0.5, 2.0])
def test_the_support_is_clarabels(solver, sigma):
    atoms, y = random_problem(5)
    for tol, unclear in [(1e-3, 1e-2), (1e-5, 1e-3)]:
        solution = solver(atoms, y, tol=tol, sigma=np.float32(sigma))
        norms = np.linalg.norm([clarabel_coef(atoms, probe, 0, sigma)[0] for probe in y], axis=2)
        assert solution.support[norms > unclear].all()
        assert solution.support[norms < 1e-6].mean() <= (0.1 if tol > 1e-4 else 0.02)


def test_a_bound_finds_the_groups_that_made_a_noisy_probe():
    atoms, noise = random_problem(6, groups=200, size=3, dim=100, probes=1)
    clean = atoms[:5].sum(axis=(0, 1))
    sigma = 0.2 * np.linalg.norm(clean)
    y = clean + sigma * noise[0] / np.linalg.norm(noise)
    exact, bounded = (solve(atoms, y, sigma=np.float32(s)).support for s in (0, sigma))
    assert bounded[:5].all() and 2 * bounded.sum() < exact.sum()


@both
@pytest.mark.parametrize("sigma", [0.0, 0.5])
def test_a_warm_start_saves_steps_and_a_bad_one_spoils_nothing(solver, sigma):
    atoms, y = random_problem(7)
    near = y + 0.003 * random_problem(8)[1]
    first = solver(atoms, y, tol=1e-4, sigma=sigma)
    assert not solver(atoms, y, sigma=sigma, start=first).steps.any()
    warm, cold = (solver(atoms, near, sigma=sigma, start=start) for start in (first, None))
    assert warm.steps.sum() < 0.7 * cold.steps.sum()
    assert_certified(warm, atoms, near, sigma=sigma)
    for factor in (np.nan, 0, -1e6):
        start = first._replace(coef=factor * first.coef, dual=factor * first.dual)
        assert_certified(solver(atoms, near, sigma=sigma, start=start), atoms, near, sigma=sigma)


def test_weights_may_be_factorised_or_mapped():
    atoms, y = random_problem(9)
    weights = np.random.default_rng(0).uniform(0.2, 5, (2, 20))
    mapped = jax.vmap(lambda w: solve(factorize(atoms), y, weights=w))(weights)
    assert_certified(jax.tree.map(lambda x: x[1], mapped), atoms, y, weights=weights[1])
    assert_certified(solve(factorize(atoms, weights[0]), y), atoms, y, weights=weights[0])


def test_bad_options_are_refused():
    atoms, y = random_problem(0)
    for options, cause in [
        ({"weights": np.ones(3)}, "weights must have shape"),
        ({"weights": np.arange(20)}, "positive"),
        ({"sigma": np.ones(2)}, "sigma must have shape"),
        ({"start": solve(atoms, y)._replace(coef=np.ones((3, 5, 3)))}, "start.coef must"),
    ]:
        with pytest.raises(ValueError, match=cause):
            solve(atoms, y, **options)
    assert not jax.jit(lambda w: solve(atoms, y, weights=w))(np.arange(20.0)).converged.any()


def test_unequal_groups():
    atoms, y = random_problem(10)
    groups = [group[: index % 4] for index, group in enumerate(atoms)]
    padded = pad_groups(groups)
    coef = solve(padded, y).coef[0]
    rebuilt = sum(b[: len(group)] @ group for b, group in zip(np.array(coef), groups, strict=True))
    np.testing.assert_allclose(rebuilt, y[0], atol=1e-4)
    assert padded.shape == (20, 3, 12)
    with pytest.raises(ValueError, match="one dim"):
        pad_groups([np.ones((2, 3)), np.ones((2, 4))])


@pytest.mark.parametrize("name, options", [("joint_sparse", {}), ("structure_sparse", {"keep": 9})])
def test_the_methods_pass_the_bound_on(noisy_people, name, options):
    """Probes have length 1, so under a bound of 1 nobody explains any of them."""
    factory = getattr(gaitjax.methods, name)
    methods = {str(sigma): factory(sigma=sigma, **options) for sigma in (0.01, 1.001)}
    rows = gaitjax.evaluate(methods, noisy_people).rows
    rank1 = {row["method"]: row["rank1"] for row in rows if row["condition"] == "nm"}
    assert rank1["0.01"] == 100 and rank1["1.001"] < 30


@pytest.mark.parametrize(("size", "sigma"), [(1, 0.0), (3, 0.0), (3, 0.5)])
def test_working_sets_are_certified_over_all_groups(monkeypatch, size, sigma):
    atoms, y = random_problem(5, groups=640 // size, size=size, dim=6)
    monkeypatch.setattr(working_sets, "_FROM_ENTRIES", 0)
    run_stages = Mock(wraps=working_sets.run_stages)
    monkeypatch.setattr(working_sets, "run_stages", run_stages)
    assert_certified(solve(atoms, y, sigma=sigma), atoms, y, sigma=sigma)
    assert run_stages.called
