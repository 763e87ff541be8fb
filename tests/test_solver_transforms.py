import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracles import excess, random_problem

from gaitjax import solve, solve_half_quadratic

both = pytest.mark.parametrize("solver", [solve, solve_half_quadratic])


@both
def test_vmap_over_eps_and_over_atoms_matches_separate_calls(solver):
    atoms, y = random_problem(0)
    stacked, eps = np.stack([atoms, random_problem(1)[0]]), jnp.array([0.0, 1e-3, 1.0])
    over_eps = jax.vmap(lambda a, e: solver(a, y, eps=e), (None, 0))
    swept = jax.jit(jax.vmap(over_eps, (0, None)))(stacked, eps)
    assert swept.converged.shape == (2, 3, 3) and swept.converged.all()
    for i, j in np.ndindex(2, 3):
        alone = solver(stacked[i], y, eps=eps[j]).coef[0]
        assert excess(swept.coef[i, j, 0], eps[j]) == pytest.approx(excess(alone, eps[j]), rel=1e-3)


def test_vmap_over_probes_and_tolerances():
    atoms, y = random_problem(2)
    mapped = jax.vmap(lambda probe: solve(atoms, probe))(y)
    np.testing.assert_allclose(mapped.coef, solve(atoms, y).coef, atol=1e-5)
    tols = jnp.array([1e-1, 1e-5])
    gaps = jax.vmap(lambda tol: solve(atoms, y, tol=tol).gap.max())(tols)
    assert (gaps <= tols).all() and gaps[0] > tols[1]


def test_new_settings_do_not_compile_again(caplog):
    atoms, y = random_problem(3, groups=17)
    with jax.log_compiles():
        solve(atoms, y, eps=0.0, tol=1e-3, max_steps=100)
        assert "Compiling" in caplog.text
        caplog.clear()
        solve(2 * atoms, -y, eps=0.5, tol=1e-2, max_steps=50)
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize(
    "solver, groups, joint",
    [(solve, 20, False), (solve, 20, True), (solve, 3, False), (solve_half_quadratic, 20, False)],
)
def test_gradients_match_finite_differences(solver, groups, joint):
    random = np.random.default_rng(4)
    point = (*random_problem(4, groups), np.float64(1e-2))
    weights = random.normal(size=(3, groups, 3))

    def loss(atoms, y, eps):
        return jnp.sum(weights * solver(atoms, y, eps, tol=2e-15, joint=joint).coef)

    with jax.enable_x64():
        gradients = jax.grad(loss, (0, 1, 2))(*point)
        for index, gradient in enumerate(gradients):
            change = 3e-4 * point[index] * random.normal(size=np.shape(point[index]))
            ends = [
                loss(*point[:index], point[index] + sign * change, *point[index + 1 :])
                for sign in (1, -1)
            ]
            difference = (ends[0] - ends[1]) / 2  # zero for eps where the fit is unique
            np.testing.assert_allclose(np.sum(gradient * change), difference, 1e-4, 1e-15)


def test_gradients_compose_with_vmap_and_forward_mode():
    atoms, y = random_problem(5)
    atoms[2], y[1] = 0, 0

    def loss(eps):
        return jnp.sum(solve(atoms, y, eps, tol=1e-6).coef ** 2)

    eps = jnp.array([1e-2, 1e-1])
    forward = [jax.jacfwd(loss)(value) for value in eps]
    assert np.all(np.array(forward) < 0)  # more smoothing moves toward the least norm
    np.testing.assert_allclose(jax.vmap(jax.grad(loss))(eps), forward, rtol=1e-2)
    np.testing.assert_allclose(jax.grad(lambda e: jax.vmap(loss)(e).sum())(eps), forward, rtol=1e-2)


def test_gradient_memory_grows_with_neither_steps_nor_a_matrix_a_probe():
    atoms, y = random_problem(6, groups=30, size=4, dim=100, probes=200)

    def scratch(max_steps):
        gradient = jax.grad(lambda a: solve(a, y, 1e-2, max_steps=max_steps).coef.sum())
        return jax.jit(gradient).lower(atoms).compile().memory_analysis().temp_size_in_bytes

    assert scratch(100_000) == scratch(10) < 200 * 100 * 100 * 4 / 2


def test_many_independent_factorisations_under_vmap_do_not_hang():
    program = """
import jax, gaitjax

def work(x):
    atoms, y = x.reshape(4, 50, 4, 100), x[0, :2]
    solvers = [gaitjax.solve, gaitjax.solve_half_quadratic]
    gaps = [solvers[i % 2](atoms[i], y, max_steps=4).gap for i in range(4)]
    return gaps, [gaitjax.fit_lda(part, jax.numpy.arange(200) % 5, 5).strength for part in x]

x = jax.random.normal(jax.random.key(0), (16, 4, 200, 100))
jax.block_until_ready(jax.jit(jax.vmap(work))(x))
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=200)
