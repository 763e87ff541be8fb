import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st
from oracles import clarabel_optimum, excess, random_problem, rebuild

from gaitjax import factorize, solve, solve_half_quadratic
from gaitjax.solvers import hardware, problem

both = pytest.mark.parametrize("solver", [solve, solve_half_quadratic])


def assert_solves(solver, atoms, y, eps=0.0, tol=1e-3, **options):
    """Converges to a feasible point whose true excess is within the gap that it reports."""
    solution = solver(atoms, y, eps=eps, tol=tol, **options)
    assert solution.converged.all() and (solution.gap <= tol).all()
    rounding = 1e-5 if solution.coef.dtype == np.float32 else 1e-7
    matrix = atoms.reshape(-1, atoms.shape[-1])
    spanned = y @ np.linalg.pinv(matrix, rcond=1e-6) @ matrix
    largest = max(abs(y).max(), float(abs(solution.coef).max()))
    np.testing.assert_allclose(rebuild(atoms, solution.coef), spanned, atol=rounding * largest)
    for probe, coef, gap in zip(y, solution.coef, np.asarray(solution.gap), strict=True):
        above = excess(coef, eps) / clarabel_optimum(atoms, probe, eps) - 1
        assert -rounding <= above <= gap + rounding
    return solution


@both
@given(seed=st.integers(0, 10_000), eps=st.sampled_from([0.0, 1e-8, 1e-4, 1e-2, 1.0]))
def test_matches_clarabel(solver, seed, eps):
    assert_solves(solver, *random_problem(seed), eps)


@both
@pytest.mark.parametrize("eps", [0.0, 1e-3])
def test_float64_reaches_a_tight_gap(solver, eps):
    with jax.enable_x64():
        assert assert_solves(solver, *random_problem(0), eps, tol=1e-7).coef.dtype == np.float64


@both
def test_meets_the_optimality_conditions(solver):
    atoms, y = random_problem(1)
    with jax.enable_x64():
        coef = np.asarray(solver(atoms, y, eps=1e-2, tol=1e-13).coef[0])
    gradient = (coef / np.sqrt(1e-2 + (coef**2).sum(axis=1, keepdims=True))).ravel()
    rows = atoms.reshape(-1, 12)
    np.testing.assert_allclose(rows @ np.linalg.lstsq(rows, gradient)[0], gradient, atol=1e-5)


@both
@pytest.mark.parametrize("max_steps", [1, 3, 12])
def test_the_gap_is_a_bound_when_stopped_early(solver, max_steps):
    atoms, y = random_problem(2)
    solution = solver(atoms, y, tol=1e-6, max_steps=max_steps)
    assert not solution.converged.any() and (solution.steps == max_steps).all()
    for probe, coef, gap in zip(y, solution.coef, solution.gap, strict=True):
        assert excess(coef) / clarabel_optimum(atoms, probe) - 1 <= gap < 10


def test_without_momentum_the_steps_are_the_papers():
    atoms, y = random_problem(3)
    x, weights = atoms.reshape(-1, 12).T, np.ones(60)
    for _ in range(6):
        inverse = np.diag(1 / weights)
        coef = inverse @ x.T @ np.linalg.solve(x @ inverse @ x.T, y[0])
        weights = np.repeat(1 / np.sqrt(1e-4 + (coef.reshape(20, 3) ** 2).sum(axis=1)), 3)
    solution = solve_half_quadratic(atoms, y, eps=1e-4, tol=1e-6, max_steps=6, momentum=0.0)
    np.testing.assert_allclose(solution.coef[0].ravel(), coef, atol=1e-5)


@both
def test_joint_problem_with_a_missing_camera(solver):
    atoms, y = random_problem(4, groups=40, size=1, probes=6)
    y = y.reshape(2, 3, 12)
    y[1, 2] = 0
    solution = assert_solves(solver, atoms, y, joint=True)
    assert solution.coef.shape == (2, 3, 40, 1) and not solution.coef[1, 2].any()


@both
@pytest.mark.parametrize("groups, size, dim", [(3, 2, 12), (2, 3, 6), (60, 1, 8), (3, 70, 9)])
def test_other_shapes(solver, groups, size, dim):
    assert_solves(solver, *random_problem(5, groups, size, dim))


@both
@pytest.mark.parametrize("distinct", [2, 10])
def test_duplicate_atoms(solver, distinct):
    atoms, y = random_problem(6)
    assert_solves(solver, atoms[np.arange(20) % distinct], y)


@both
@pytest.mark.parametrize("eps", [0.0, 1e-2])
def test_padding_gets_no_weight(solver, eps):
    atoms, y = random_problem(7)
    atoms[3], atoms[5:9, 1:] = 0, 0
    coef = np.asarray(assert_solves(solver, atoms, y, eps).coef)
    assert not coef[:, ~atoms.any(axis=2)].any()


@both
def test_a_probe_that_is_an_atom(solver):
    atoms, _ = random_problem(8)
    coef = assert_solves(solver, atoms, atoms[:3, 0]).coef
    np.testing.assert_allclose(coef[0, 0], [1, 0, 0], atol=5e-3)


@both
@pytest.mark.parametrize("eps", [0.0, 1e-2])
def test_a_zero_probe(solver, eps):
    atoms, y = random_problem(9)
    y[1] = 0
    solution = solver(atoms, y, eps=eps)
    assert solution.converged.all() and solution.gap[1] == 0 and not solution.coef[1].any()


@both
@pytest.mark.parametrize("atom_scale", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("y_scale", [1e-6, 1.0, 1e6])
def test_scale_does_not_matter(solver, atom_scale, y_scale):
    atoms, y = random_problem(10)
    optimum, ratio = clarabel_optimum(atoms, y[0]), y_scale / atom_scale
    solution = solver(atoms * atom_scale, y * y_scale)
    assert solution.converged.all()
    assert excess(solution.coef[0]) / ratio == pytest.approx(optimum, rel=1e-3)
    # A fixed eps is negligible beside large coefficients and makes small ones least-norm.
    smoothed = solver(atoms * atom_scale, y * y_scale, eps=1e-4)
    assert smoothed.converged.all()
    if ratio > 1:
        assert excess(smoothed.coef[0]) / ratio == pytest.approx(optimum, rel=1e-3)
    elif ratio < 1:
        least_norm = y @ np.linalg.pinv(atoms.reshape(-1, 12))
        np.testing.assert_allclose(smoothed.coef.reshape(3, -1) / ratio, least_norm, atol=1e-5)


@both
def test_badly_conditioned_features(solver):
    atoms, y = random_problem(11)
    scales = np.logspace(0, -4, 12)
    solution = solver(atoms * scales, y * scales)
    assert excess(solution.coef[0]) == pytest.approx(clarabel_optimum(atoms, y[0]), rel=1.1e-3)


@both
@given(seed=st.integers(0, 10_000), rank=st.sampled_from([12, 7]), distinct=st.integers(4, 20))
def test_features_and_groups_may_differ_by_twelve_orders(solver, seed, rank, distinct):
    atoms, y = random_problem(seed)
    random = np.random.default_rng(seed)
    mixing = np.eye(12) if rank == 12 else random.integers(-2, 3, (rank, 12))
    # Few digits and powers of two, so that float32 holds the problem exactly.
    atoms, y = (np.round(64 * x[..., :rank]) @ mixing for x in (atoms[np.arange(20) % distinct], y))
    features, groups = (2.0 ** random.integers(-20, 21, n) for n in (12, 20))
    solution = solver(np.float32(atoms * features * groups[:, None, None]), y * features)
    assert solution.converged.all()
    coef = np.asarray(solution.coef, float) * groups[:, None]
    np.testing.assert_allclose(rebuild(atoms, coef), y, atol=1e-4 * abs(y).max())
    # In the atoms' own units the scales are weights. Far dearer groups are never worth using.
    weights = np.minimum(1 / groups / excess(coef[0], weights=1 / groups), 1e4)
    assert 1 / clarabel_optimum(atoms, y[0], weights=weights) - 1 <= solution.gap[0] + 2e-5


def test_short_of_full_rank_the_fit_is_least_squares_in_the_features_own_units():
    atoms, y = random_problem(11, groups=3, size=2)
    units = np.logspace(-6, 6, 12)
    expected = np.linalg.lstsq((atoms * units).reshape(6, 12).T, (y * units).T, rcond=1e-15)[0]
    found = solve(atoms * units, y * units).coef.reshape(3, 6)
    np.testing.assert_allclose(found, expected.T, atol=1e-3)


@both
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(3))
def test_the_gap_holds_for_atoms_that_nearly_coincide(solver, dtype, seed):
    atoms, y = (dtype(np.linspace(1, 2, 12) + 1e-4 * x) for x in random_problem(seed))
    solution = solver(atoms, y, tol=2e-5)
    # Rounding such atoms to float32 moves the optimum by more than that tolerance.
    assert (solution.converged == (dtype == np.float32)).all() and (solution.gap < 2e-3).all()
    for probe, coef, gap in zip(y, solution.coef, solution.gap, strict=True):
        assert abs(excess(coef) / clarabel_optimum(atoms, probe) - 1) <= gap


def test_a_large_feature_hides_no_other():
    solution = solve(np.array([[[1e6, 0]], [[0, 1]]]), np.array([0.0, 1]))
    np.testing.assert_allclose(solution.coef, [[0], [1]], atol=1e-6)


@both
def test_complex_input_is_refused(solver):
    atoms, y = random_problem(0)
    for arguments in [(atoms * 1j, y), (atoms, y * 1j), (factorize(atoms), y * 1j)]:
        with pytest.raises(ValueError, match="complex"):
            solver(*arguments)


@both
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_bad_probe_leaves_the_others_untouched(solver, poison):
    atoms, y = random_problem(12, probes=70)
    clean = solver(atoms, y)
    y[1, 4] = poison
    solution, others = solver(atoms, y), np.arange(70) != 1
    assert not solution.converged[1] and np.isnan(solution.coef[1]).all()
    assert solution.converged[others].all()
    np.testing.assert_allclose(solution.coef[others], clean.coef[others], atol=1e-6)


@both
def test_bad_atoms_or_eps_never_converge(solver):
    atoms, y = random_problem(13)
    assert not solver(atoms, y, eps=-1.0).converged.any()
    atoms[0, 0, 0] = np.nan
    assert not solver(atoms, y).converged.any()


@both
def test_a_factorisation_can_be_reused(solver):
    atoms, y = random_problem(14)
    np.testing.assert_array_equal(solver(factorize(atoms), y).coef, solver(atoms, y).coef)


@pytest.mark.parametrize(
    "eps, bfloat16, probes", [(0.0, True, 16), (1e-5, True, 16), (0, False, 17)]
)
def test_either_precision_keeps_the_guarantee(monkeypatch, eps, bfloat16, probes):
    monkeypatch.setattr(problem, "has_fast_bfloat16", lambda: bfloat16)
    atoms, y = random_problem(15, groups=400, size=4, dim=64, probes=probes)
    assert ("bf16" in str(jax.make_jaxpr(solve)(atoms, y))) == bfloat16
    solution = solve(atoms, y, eps=eps, tol=1e-5)
    assert solution.converged.all()
    np.testing.assert_allclose(rebuild(atoms, solution.coef), y, atol=1e-4)
    optimum = clarabel_optimum(atoms, y[0], eps)
    assert excess(solution.coef[0], eps) == pytest.approx(optimum, rel=1.2e-5)


@pytest.mark.parametrize("dim", [4, 12, 31])
@pytest.mark.parametrize("tol", [1e-3, 1e-5])
def test_small_galleries_of_similar_atoms_converge(dim, tol):
    random = np.random.default_rng(dim)
    looks = 2 + random.normal(size=(7, 1, 1, dim)) + 0.3 * random.normal(size=(7, 3, 1, dim))
    atoms, y = (looks + spread * random.normal(size=(7, 3, 3, dim)) for spread in (0.05, 0.8))
    solution = solve(atoms.reshape(21, 3, dim), y.reshape(-1, dim), tol=tol)
    assert solution.converged.all() and np.median(solution.steps) < 1000


def test_shapes_follow_the_probes():
    atoms, y = random_problem(16)
    single, empty = solve(atoms, y[0]), solve(atoms, y[:0])
    assert single.coef.shape == (20, 3) and single.gap.shape == ()
    assert empty.coef.shape == (0, 20, 3) and empty.converged.shape == (0,)
    with pytest.raises(ValueError, match=r"\[\.\.\., 12\]"):
        solve(atoms, y[:, :5])
    with pytest.raises(ValueError, match="groups, size, dim"):
        solve(atoms[0], y)


@pytest.mark.parametrize("x64", [False, True])
def test_cores_share_a_batch_without_changing_it(monkeypatch, x64):
    atoms, y = random_problem(12, probes=139)
    monkeypatch.setattr(hardware, "_cores", lambda: 2)
    with jax.enable_x64(x64):
        whole = solve(atoms, y, eps=1e-3)
        monkeypatch.setattr(hardware, "_LEAST_WORK", 0)
        assert set(np.array(hardware.on_each_core(lambda x: 0 * x + len(x), y, 139, 1)).flat) == {
            70
        }
        for ours, theirs in zip(solve(atoms, y, eps=1e-3), whole, strict=True):
            assert ours.dtype == theirs.dtype
            np.testing.assert_allclose(ours, theirs, atol=1e-4)
