"""Each protocol, with a method in plain NumPy, against loops over the data set's rows."""

import dataclasses
import itertools
import sys
import types

import jax
import numpy as np
import pytest
from runs import pick
from scipy import stats

import gaitjax
from gaitjax import InputError, Method, evaluate
from gaitjax.io.dataset import Dataset, UsualSplit
from gaitjax.protocols import PROTOCOLS, trial
from gaitjax.protocols.tally import percent

VIEWS = (0, 30, 60, 90)


def made_up(people, noise=0.7, seed=0):
    random, walks = np.random.default_rng(seed), np.array(["nm-01", "nm-02", "nm-03", "bg-01"])
    person, walk, view = np.indices((people, 4, 4)).reshape(3, -1)
    vectors = random.normal(size=(people, 1, 12))[person] + noise * random.normal(
        size=(len(view), 1, 12)
    )
    labels = np.char.mod("%03d", person), walks[walk], walks[walk].astype("U2"), 30 * view
    return Dataset(np.float32(vectors), *labels, "made-up", UsualSplit("nm-01..nm-02"))


@pytest.fixture(scope="module")
def data():
    """Subject 003 has no gallery walk at 60°, and view 0 has few probes."""
    whole = made_up(8)
    enrolled = np.isin(whole.sequence, ["nm-01", "nm-02"])
    holes = enrolled & (whole.subject == "003") & (whole.view == 60)
    return whole.take(~holes & (enrolled | (whole.view > 0) | (whole.subject < "003")))


def mean_walks(_, gallery):
    return gallery.templates.sum((1, 2, 3)) / gallery.present.sum((1, 2))[:, None]


def distances(means, probes):
    return np.linalg.norm(probes.templates - means, axis=-1)


MEAN = Method(mean_walks, distances)


def by_loops(data, condition, gallery_views, probe_views, fused):
    """Whether each probe is named."""
    enrolled = np.isin(data.sequence, ["nm-01", "nm-02"])
    gallery = data.take(enrolled & np.isin(data.view, gallery_views))
    means = {
        name: gallery.templates[gallery.subject == name].mean(0) for name in set(gallery.subject)
    }
    probes = data.take(~enrolled & (data.condition == condition) & np.isin(data.view, probe_views))
    queries = (
        [probes.subject == name for name in set(probes.subject)]
        if fused
        else np.eye(len(probes), dtype=bool)
    )
    return [
        min(means, key=lambda n: np.linalg.norm(probes.templates[rows] - means[n], axis=-1).sum())
        == probes.subject[rows][0]
        for rows in queries
    ]


@pytest.mark.parametrize("protocol", sorted(set(PROTOCOLS) - {"open_set"}))
def test_rows_are_those_of_plain_loops_however_the_probes_are_cut(data, protocol, monkeypatch):
    monkeypatch.setattr(trial, "_PROBES_A_PIECE", (12, 12))
    rows = evaluate({"mean": MEAN}, data, protocol).rows
    for row in rows:
        gallery = row.get("gallery_views", row.get("gallery_view", VIEWS))
        probes = row.get("probe_views", row.get("probe_view", VIEWS))
        hits = by_loops(
            data,
            row["condition"],
            gallery,
            probes,
            row.get("fusion") == "all" or "probe_views" in row,
        )
        assert (row["rank1"], row["probes"]) == (pytest.approx(100 * np.mean(hits)), len(hits)), row
    assert len(rows) == {"cross_view": 32, "multi_to_one": 24}.get(protocol, 4)
    assert min(row["rank1"] for row in rows) < 100


def test_the_cross_view_mean_weighs_cells_alike_and_counts_each_probe_once(data):
    results = evaluate({"mean": MEAN, "same": MEAN}, data, "cross_view")
    cells = {
        pair: np.mean(by_loops(data, "bg", *pair, False))
        for pair in itertools.permutations(VIEWS, 2)
    }
    summary = pick(results.records["summary"], method="mean", condition="bg")
    assert (summary["rank1"], summary["probes"]) == (
        pytest.approx(100 * np.mean([*cells.values()])),
        27,
    )
    front = pick(results.records["by_probe_view"], method="mean", condition="bg", probe_view=0)
    assert front["rank1"] == pytest.approx(100 * np.mean([cells[view, 0] for view in VIEWS[1:]]))
    assert {record["difference"] for record in results.records["differences"]} == {0}


def test_a_method_cannot_spoil_the_probes_of_the_next(data):
    with pytest.raises(ValueError, match="read-only"):
        evaluate({"m": MEAN._replace(errors=lambda _, probes: probes.templates.fill(0))}, data)


def test_every_protocol_writes_the_same_scores(data):
    scores = [evaluate({"mean": MEAN}, data, name).scores for name in PROTOCOLS]
    assert len({frozenset(each.keys() - {"mean"}) for each in scores}) == 1
    for each in scores:
        shape = len(each["walk_subject"]), len(each["cameras"]), len(each["galleries"])
        assert each["mean_ranks"].shape == each["mean_named"].shape == shape
        assert each["mean_fused_ranks"].shape == shape[::2]
        assert each["case_hits"].shape == (len(each["cases"]), shape[0])


@pytest.mark.parametrize("rate", [0.02, 0.2])
def test_the_threshold_comes_from_the_gallery_and_keeps_the_rate(rate):
    data = made_up(120, noise=0.3)
    options = {"gallery_sizes": [30], "false_accept": rate}
    results = evaluate({"mean": MEAN}, data, "open_set", **options)
    for row in results.rows:
        assert 100 * rate / 6 < row["accepted"] < 100 * rate * 1.5 and row["named"] > 90, row
    # Other probes, however unlike, change no answer.
    bags = np.float32(data.templates + 9 * (data.condition == "bg")[:, None, None])
    other = evaluate(
        {"mean": MEAN}, dataclasses.replace(data, templates=bags), "open_set", **options
    )
    assert [row for row in other.rows if row["condition"] == "nm"] == results.rows[::2]


def test_several_seeds_give_the_mean_of_their_separate_runs(data):
    def noisy(key, training):
        return np.asarray(jax.random.normal(key, (12,)))

    method = Method(
        lambda shift, gallery: mean_walks(None, gallery) + shift, distances, train=noisy
    )
    for split in ({"train_subjects": "000"}, {"seed": 5, "draw": 6}):
        both = evaluate({"m": method}, data, split=split, seeds=[3, 4])
        second = split | ({"seed": 6} if "seed" in split else {})
        apart = [
            evaluate({"m": method}, data, split=s, seeds=[n]).rows
            for s, n in ((split, 3), (second, 4))
        ]
        figures = [[row["rank1"] for row in rows] for rows in apart]
        np.testing.assert_allclose([row["rank1"] for row in both.rows], np.mean(figures, axis=0))
        np.testing.assert_allclose(
            [row["sd"] for row in both.rows], np.std(figures, axis=0, ddof=1)
        )
        assert figures[0] != figures[1] and len(both.records["per_seed"]) == 8


@pytest.mark.parametrize(("subjects", "hits"), [(20, 2), (1, 2), (20, 1), (5, 0)])
def test_subjects_who_all_did_alike_still_leave_doubt(subjects, hits):
    outcome = np.arange(subjects), np.full(subjects, hits), np.full(subjects, 2)
    record = percent(*outcome, 0, "rank1")
    expected = stats.binomtest(subjects * hits, subjects * 2).proportion_ci(method="wilson")
    np.testing.assert_allclose([record["low"], record["high"]], 100 * np.array(expected), atol=0.02)
    if not hits:
        assert percent(*outcome, 0, "difference")["low"] == -record["high"]


@pytest.mark.parametrize("where", ["closure", "module", "code"])
def test_a_mended_method_reads_no_piece_back(data, tmp_path, monkeypatch, where):
    module = types.ModuleType("my_method")
    module.__file__ = str(tmp_path / "my_method.py")
    monkeypatch.setitem(sys.modules, "my_method", module)

    def run(sign):
        factor = {"closure": "1", "module": "SIGN", "code": sign}[where]
        exec(f"def errors(e, p): return {factor} * abs(p.templates - e).sum(-1)", vars(module))
        module.SIGN, flip = sign, sign if where == "closure" else 1
        method = Method(mean_walks, lambda e, p: flip * module.errors(e, p))
        results = evaluate({"m": method}, data, workdir=tmp_path, keep_pieces=True)
        return results.rows[0]["rank1"] > 50, any("Resumed" in note for note in results.notes)

    assert [run(sign) for sign in (-1, -1, 1)] == [(False, False), (False, True), (True, False)]


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (
            MEAN._replace(errors=lambda e, p: distances(e, p).T),
            r"here \(16, 4, 8\), not \(8, 4, 16\)",
        ),
        (MEAN._replace(errors=lambda e, p: np.nan * distances(e, p)), "errors are NaN"),
        (MEAN._replace(fuse=lambda errors, weights: errors), "fuse must give"),
        (MEAN._replace(embed=lambda model, grid: grid.templates[0]), "embed must give"),
        (MEAN._replace(train=lambda key, training: 0), "needs training subjects"),
        (MEAN._replace(reads="frequency"), "needs frames"),
        (gaitjax.methods.robust(), "needs images"),
        (gaitjax.methods.robust, "is no gaitjax.Method"),
    ],
)
def test_a_method_that_cannot_work_is_named_with_the_cause(data, method, cause):
    with pytest.raises(InputError, match=f"mine.*{cause}"):
        evaluate({"mine": method}, data)
