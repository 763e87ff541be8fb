"""One conformance suite, which every built-in method passes."""

import dataclasses

import jax
import numpy as np
import pytest

import gaitjax
from gaitjax import methods
from gaitjax.io.dataset import Dataset, UsualSplit

SMALL = {
    "learned": {
        "size": 8,
        "strips": 2,
        "descriptors": "coarse",
        "people": 0,
        "features": 12,
        "dim": 6,
        "units": 4,
        "steps": 20,
    },
    "from_features": {"features": lambda x: x.reshape(*x.shape[:-2], -1)},
    "robust": {"parts": 3},
}


@pytest.fixture(scope="module")
def data():
    """Three cameras that each see a person a little differently. There are holes throughout."""
    random, walks = np.random.default_rng(0), np.array(["nm-01", "nm-02", "nm-03", "nm-04"])
    person, walk, view = np.indices((18, 4, 3)).reshape(3, -1)
    patterns = random.normal(size=(6, 8, 8)) + 0.2 * random.normal(size=(3, 6, 8, 8))
    images = np.einsum("nt,nthw->nhw", random.normal(size=(18, 6))[person], patterns[view])
    images = 0.5 + 0.04 * (
        images + random.normal(size=(3, 8, 8))[view] + 0.05 * random.normal(size=images.shape)
    )
    templates = np.float32(images.clip(0, 1))
    labels = np.char.mod("%02d", person), walks[walk], walks[walk].astype("U2"), 45 * view
    split = UsualSplit("nm-01..nm-02", "00..12", "13..17")
    whole = Dataset(
        templates, *labels, "patterns", split, frequency=templates[:, None].repeat(3, 1)
    )
    return whole.take(~np.isin(np.arange(len(whole)), [1, 4, 7, 10, 13 * 12 + 4, 14 * 12 + 8]))


def steps(method, split):
    """The contract, followed by hand."""
    training, gallery, probes = (
        split.grid(role, method.reads) for role in ("training", "gallery", "probes")
    )
    model = method.train and method.train(jax.random.key(0), training)
    model = model.run() if isinstance(model, gaitjax.Loop) else model

    def embedded(grid):
        features = np.array(method.embed(model, grid)) if method.embed else grid.templates
        features[~grid.present] = 0
        return dataclasses.replace(grid, templates=features)

    return model, embedded(gallery), embedded(probes)


def plain(errors):
    return np.asarray(errors["errors"] if isinstance(errors, dict) else errors)


@pytest.mark.parametrize("name", methods.__all__)
def test_conformance(name, data):
    method, split = getattr(methods, name)(**SMALL.get(name, {})), gaitjax.split_dataset(data)
    model, gallery, probes = steps(method, split)
    enrolled, seen = method.enrol(model, gallery), probes.present
    match = method.errors(enrolled, probes)
    errors = plain(match)
    assert (
        errors.shape == (10, 3, 5)
        and errors.dtype == np.float32
        and np.isfinite(errors[seen]).all()
    )
    assert (np.argmin(method.fuse(match, np.float32(seen)), axis=1) == split.truth).all()
    close = {"atol": 0.02 * np.ptp(errors[seen])}

    # It is pure, walks do not affect each other, and nor does the order of the people.
    np.testing.assert_array_equal(plain(method.errors(enrolled, probes)), errors)
    backwards = method.errors(enrolled, jax.tree.map(lambda x: x[::-1], probes))
    np.testing.assert_allclose(plain(backwards)[::-1][seen], errors[seen], **close)
    reordered = method.errors(method.enrol(model, jax.tree.map(lambda x: x[::-1], gallery)), probes)
    np.testing.assert_allclose(plain(reordered)[..., ::-1][seen], errors[seen], **close)
    # A missing camera has no say.
    spoilt = jax.tree.map(
        lambda x: np.where(seen.reshape(*seen.shape, *[1] * (x.ndim - 2)), x, x[0, 0]), match
    )
    np.testing.assert_allclose(
        *(method.fuse(m, np.float32(seen)) for m in (spoilt, match)), atol=1e-5
    )
    traced = jax.eval_shape(
        lambda probes: method.fuse(method.errors(enrolled, probes), probes.present), probes
    )
    assert traced.shape == (10, 5)

    scores = gaitjax.evaluate({name: method}, data).scores
    np.testing.assert_allclose(scores[name][seen], errors[seen], **close)
    assert gaitjax.evaluate({name: method}, data, "cross_view").records["summary"][0]["rank1"] > 60


def test_a_factory_refuses_what_it_would_ignore():
    for make, cause in {
        lambda: methods.nn(eps=0.1): "nn has no setting 'eps'",
        lambda: methods.nn(reduction="lda", pca_dim=5): "pca_dim has no effect",
        lambda: methods.src(tol="small"): "tol must be a number",
        lambda: methods.robust(parts=2.5): "parts must be a whole number",
    }.items():
        with pytest.raises(gaitjax.InputError, match=cause):
            make()


def test_features_from_a_function_an_array_or_a_labelled_set_agree(data):
    vectors = data.templates.reshape(len(data), -1)[:, :9] - data.templates[-12].ravel()[:9]
    assert not vectors[-12].any()  # which is no padding
    order = np.random.default_rng(0).permutation(len(data))
    sources = {
        "function": lambda x: (
            np.asarray(x).reshape(len(x), -1)[:, :9] / np.any(x, axis=(1, 2))[:, None]
        ),
        "array": vectors,
        "labelled": dataclasses.replace(data, templates=vectors[:, None]).take(order),
    }
    results = gaitjax.evaluate({k: methods.from_features(v) for k, v in sources.items()}, data)
    split = gaitjax.split_dataset(data)
    distances = np.linalg.norm(
        vectors[split.probe_rows][:, :, None, None, None] - vectors[split.gallery_rows], axis=-1
    )
    expected = np.where(split.gallery_rows >= 0, distances, np.inf).min(axis=(3, 4))
    for name in sources:
        np.testing.assert_allclose(
            results.scores[name][split.seen], expected[split.seen], atol=2e-4
        )
    for source, cause in [
        (vectors[1:], "209 vectors for the data's 210 rows"),
        (
            sources["labelled"].take(data.subject[order] != "15"),
            "has no subject, sequence and view",
        ),
        (lambda x: x.mean(), "must be"),
        (lambda x: np.nan * x, "NaN"),
    ]:
        with pytest.raises(gaitjax.InputError, match=f"mine: .*{cause}"):
            gaitjax.evaluate({"mine": methods.from_features(source)}, data)
