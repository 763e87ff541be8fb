"""What importing gaitjax into one's own JAX code promises."""

import ast
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gaitjax as g
from gaitjax.learned import Layout
from gaitjax.walkers import render_walk, sample_outfit, sample_walker

ROOT = Path(__file__).parents[1]
NUMERICS = [
    "learned",
    "robust",
    "silhouettes",
    "solvers",
    "views",
    "walkers",
    "edges",
    "linalg",
    "metrics",
    "recognition",
    "subspaces",
    "sweeps",
    "errors",
    "method",
    "settings",
]
LABELS, VIEW = np.arange(24, dtype=np.int32) // 6, np.arange(24, dtype=np.int32) % 3
SOURCES, GENUINE = np.array([True, True, False]), np.eye(4, 8, dtype=bool)
TINY = g.CrossViewSettings(Layout(size=8, strips=2), people=0, features=4, dim=3, units=2, steps=2)


def rows(x):
    return x.reshape(24, -1)[:, :8]


def gallery(x):
    return rows(x).reshape(4, 3, 2, 8)


def table(x):
    return gallery(x)[:, :, 0]


def images(x):
    return x.reshape(4, 3, 2, 8, 8)


def frames(x):
    key, times = jax.random.key(0), jnp.arange(64, dtype=x.dtype) + x[0]
    return render_walk(key, sample_walker(key), sample_outfit(key), 90, times, shape=(48, 32))


def learned(x):
    model = g.fit_cross_view(jax.random.key(0), images(x), TINY)
    embedded = g.embed_templates(model, images(x))
    errors = g.compare_templates(model, images(x), 1 - images(x)[0])
    return errors, g.compare_embeddings(embedded[:, 0], embedded[0, 1])


def vtm(x):
    model = g.fit_vtm(table(x), jnp.ones((4, 3), bool))
    return (
        g.transform_view(model, rows(x), 0, 1),
        g.transform_views(model, table(x), SOURCES, 2),
        g.transform_all_pairs(model, table(x)),
        g.complete_views(model, table(x), SOURCES),
        g.cross_view_errors(gallery(x), 1 - table(x), model),
        g.sweep_vtm_rank(gallery(x), 1 - table(x), jnp.array([1, 2]), table(x)),
    )


def view_features(x):
    embedded = g.embed(g.fit_embedding(rows(x), LABELS, VIEW, 4, 3), rows(x), VIEW)
    estimates = g.estimate_view(g.fit_view_estimator(rows(x), VIEW, 3), rows(x))
    return g.training_table(embedded, LABELS, VIEW, 4, 3), estimates


def silhouettes(x):
    aligned, period = g.align(frames(x), 16), g.estimate_period(frames(x))
    return g.gait_energy_image(aligned, period), g.frequency_feature(aligned, period)


def solvers(x):
    atoms, y = g.group_atoms(gallery(x)), 1 - rows(x)[:2]
    first = g.solve(g.factorize(atoms), y, 1e-2, 1e-6).coef
    second = g.solve_half_quadratic(atoms, y, 1e-2, 1e-6).coef
    unequal, weights = g.pad_groups([rows(x)[:3], rows(x)[3:]]), 1 + x[:2]
    bounded = g.solve(unequal, y, 1e-2, 1e-6, sigma=0.1, weights=weights)
    again = g.solve_half_quadratic(unequal, y, 1e-2, 1e-6, sigma=0.2, start=bounded).coef
    return g.fuse(g.residual_errors(gallery(x), first, y)), second, again


def sweep(x):
    return g.sweep(gallery(x), 1 - x[:8], jnp.array([0.1, 1.0], x.dtype), jnp.array([3, 8]), 1e-6)


def subspaces(x):
    fits = g.fit_pca(rows(x), 3), g.fit_lda(rows(x), LABELS, 4), g.fit_l21(rows(x), LABELS, 4)
    projected = [g.unit_length(g.project(fit, rows(x), keep=2)) for fit in fits]
    return projected, g.nearest_neighbour(gallery(x), 1 - rows(x))


def robust(x):
    return g.fuse_robustly(g.robust_errors(g.fit_robust(images(x), parts=3), 1 - images(x)[0, 0]))


def metrics(x):
    errors = rows(x)[:4]
    return (
        g.cumulative_match(g.ranks(errors, jnp.arange(4)), 8),
        g.average_precision(errors, GENUINE),
        g.roc_curve(errors, GENUINE),
        g.equal_error_rate(errors, GENUINE),
        g.cross_view_mean(errors[:, :4]),
        g.bootstrap_interval(jax.random.key(0), x[:9], 1 + x[:9]),
    )


USES = [learned, vtm, view_features, silhouettes, solvers, sweep, subspaces, robust, metrics]


@pytest.mark.parametrize("use", USES)
def test_under_jit_vmap_and_scan_with_strict_promotion(use):
    batch = np.random.default_rng(0).random((2, 24 * 64), np.float32)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        mapped = jax.jit(jax.vmap(use))(batch)
        scanned = jax.lax.scan(lambda _, x: (None, use(x)), None, batch)[1]
        # Traced only: a stray float32 constant would raise here.
        with jax.enable_x64():
            jax.eval_shape(use, jax.ShapeDtypeStruct(batch[0].shape, np.float64))
    for ours, theirs in zip(jax.tree.leaves(mapped), jax.tree.leaves(scanned), strict=True):
        assert np.isfinite(ours).all()
        np.testing.assert_allclose(ours, theirs, atol=5e-3, rtol=5e-3)


def test_every_public_numeric_function_is_used_above():
    source = Path(__file__).read_text()
    names = set(g.__all__) - {"methods", "protocols"}
    numeric = [name for name in names if getattr(g, name).__module__.split(".")[1] in NUMERICS]
    assert [name for name in numeric if name.islower() and f"g.{name}(" not in source] == []
    assert "solve" in numeric


def test_the_numerics_import_no_host_library_and_change_no_jax_setting():
    program = f"""
import sys, jax
settings = dict(jax.config.values)
import gaitjax
for name in set({NUMERICS}) - {{"learned"}}:  # optax imports absl's flags
    __import__("gaitjax." + name)
gaitjax.solve(jax.numpy.ones((2, 1, 2)), jax.numpy.ones(2))
assert all(jax.config.values[name] == value for name, value in settings.items())
unwanted = "matplotlib", "PIL", "kornia_rs", "av", "absl.flags", "ml_collections", "gaitjax.io"
assert not [name for name in unwanted if name in sys.modules], sys.modules.keys() & set(unwanted)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_arrows_point_one_way():
    allowed = {"io": {*NUMERICS, "io"}, "gallery": {*NUMERICS, "io", "gallery"}}
    allowed |= {
        "methods": {*allowed["gallery"], "methods"},
        "protocols": {*allowed["io"], "protocols"},
    }
    for file in (ROOT / "gaitjax").rglob("*.py"):
        layer = file.relative_to(ROOT / "gaitjax").parts[0]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("gaitjax."):
                assert node.module.split(".")[1] in allowed.get(layer, NUMERICS), file
