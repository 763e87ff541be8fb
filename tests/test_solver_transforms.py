import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracles import excess, random_problem

from gaitjax import linalg, solve, solve_half_quadratic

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


def assert_is_the_gradient(gradient, function, point):
    random = np.random.default_rng(0)
    for index, part in enumerate(gradient):
        change = 3e-4 * point[index] * random.normal(size=np.shape(point[index]))
        ends = [
            function(*point[:index], point[index] + sign * change, *point[index + 1 :])
            for sign in (1, -1)
        ]
        difference = (ends[0] - ends[1]) / 2  # zero for eps where the fit is unique
        np.testing.assert_allclose(np.sum(part * change), difference, 3e-4, 1e-13)


@pytest.mark.parametrize(
    "solver, groups, joint, sigma",
    [
        (solve, 20, False, ()),
        (solve, 20, True, (2.0,)),
        (solve, 3, False, ()),
        (solve_half_quadratic, 3, False, (2.6,)),
    ],
)
def test_gradients_match_finite_differences(solver, groups, joint, sigma):
    random = np.random.default_rng(4)
    point = (*random_problem(4, groups), 1e-2, random.uniform(1, 2, groups), *sigma)
    mixture = random.normal(size=(3, groups, 3))

    def loss(atoms, y, eps, weights, sigma=None):
        solution = solver(atoms, y, eps, 2e-15, 300, sigma=sigma, weights=weights, joint=joint)
        return jnp.sum(mixture * solution.coef)

    with jax.enable_x64():
        assert_is_the_gradient(jax.grad(loss, range(len(point)))(*point), loss, point)


@pytest.mark.parametrize("dim", [3, 6])  # the atoms span the first, and not the second
def test_second_derivatives_match_finite_differences(dim):
    point = (*random_problem(0, groups=2, size=2, dim=dim, probes=1), 0.1)
    along = np.random.default_rng(1).normal(size=point[0].shape)

    @jax.jit
    def slope(atoms, y, eps):
        def loss(atoms):
            return jax.lax.map(lambda y: jnp.sum(solve(atoms, y, eps, 1e-14).coef ** 3), y).sum()

        return jnp.sum(along * jax.grad(loss)(atoms))

    with jax.enable_x64():
        assert_is_the_gradient(jax.grad(slope, (0, 1, 2))(*point), slope, point)


def test_float32_gradients_are_right_or_nan_however_small_eps_is():
    mixture = np.float32(np.random.default_rng(0).normal(size=(60, 3)))
    gradient = jax.jit(jax.grad(lambda *x: jnp.sum(mixture * solve(*x).coef), (0, 1)))
    for seed, eps in enumerate([1e-3, 1e-5, 1e-6, 1e-6, 1e-7, 1e-9, 1e-12, 1e-16, 0.0]):
        atoms, y = (np.float32(linalg.unit_length(x)) for x in random_problem(seed, 60, 3, 30, 1))
        single = jax.device_get(gradient(atoms, y, eps, 1e-5))
        with jax.enable_x64():
            double = jax.device_get(gradient(atoms.astype(float), y.astype(float), eps, 1e-11))
        for ours, theirs in zip(single, double, strict=True):
            error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
            assert error < 0.02 or (eps < 1e-9 and np.isnan(ours).all())
    assert np.isnan(single[0]).all()


def test_a_probe_within_the_noise_bound_has_no_gradient():
    atoms, y = random_problem(5)
    y[1] *= 0.01
    gradient = jax.grad(lambda y: solve(atoms, y, 1e-2, sigma=1.0).coef.sum())(y)
    assert np.isfinite(gradient).all() and gradient.any(axis=1).tolist() == [True, False, True]


def outer(x):
    return x @ x.T + jnp.eye(len(x))


FACTORISATIONS = {
    "cholesky": (lambda x: linalg.cholesky(outer(x)), lambda x: jnp.linalg.cholesky(outer(x))),
    "solve": (
        lambda x: linalg.cholesky_solve(linalg.cholesky(outer(x)), x),
        lambda x: jnp.linalg.solve(outer(x), x),
    ),
    "qr": (linalg.qr, jnp.linalg.qr),
    "svd": (linalg.svd, lambda x: jnp.linalg.svd(x, full_matrices=False)),
    "wide svd": (lambda x: linalg.svd(x.T), lambda x: jnp.linalg.svd(x.T, full_matrices=False)),
    "eigh": (
        lambda x: linalg.eigh(outer(x.T)),
        lambda x: [part[..., ::-1] for part in jnp.linalg.eigh(outer(x.T))],
    ),
}


def batched_lapack_calls(function, *args):
    text = jax.jit(function).lower(*args).as_text()
    return re.findall(r"custom_call @lapack_\w+.*: \(tensor<(?:\d+x){3}", text)


@pytest.mark.parametrize("name", FACTORISATIONS)
def test_derivatives_of_factorisations_are_jaxs_but_never_batched(name):
    batch = np.random.default_rng(0).normal(size=(7, 5, 3))
    ours, theirs = (
        jax.vmap(
            jax.grad(lambda x, f=f: sum(jnp.sin(part).sum() for part in jax.tree.leaves(f(x))))
        )
        for f in FACTORISATIONS[name]
    )
    np.testing.assert_allclose(jax.jit(ours)(batch), jax.jit(theirs)(batch), atol=2e-4)
    if jax.default_backend() == "cpu":
        assert batched_lapack_calls(theirs, batch) and not batched_lapack_calls(ours, batch)


def test_a_mapped_gradient_of_a_solve_batches_no_factorisation():
    atoms, y = random_problem(0)
    gradient = jax.grad(lambda a: solve(a, y, 1e-2, sigma=0.1).coef.sum())
    assert not batched_lapack_calls(jax.vmap(gradient), np.stack([atoms] * 7))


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
