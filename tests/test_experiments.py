import csv
import dataclasses
import html.parser
import json

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from gaitjax.experiments import cli, runner, scoring, work
from gaitjax.experiments.settings import load_config, shipped_configs
from gaitjax.io.prepared import save_dataset

TWO_METHODS = "structure_sparsity", "--config.methods=nn,structure_sparse"


@pytest.fixture
def run(noisy_people, tmp_path):
    def run(name, *flags, data=noisy_people):
        save_dataset(data, tmp_path / "data.npz")
        places = f"--config.data.path={tmp_path / 'data.npz'}", f"--workdir={tmp_path / 'run'}"
        cli.main(["run", name, *places, *flags])
        return json.loads((tmp_path / "run" / "results.json").read_text())

    return run


def accuracy(results, *keys):
    return {tuple(row[key] for key in keys): row["rank1"] for row in results["rows"]}


def test_rows_follow_from_the_stored_scores(run, tmp_path):
    results = run("structure_sparsity", "--config.camera_weights=1,0,3")
    rows = accuracy(results, "method", "fusion", "condition")
    assert len(rows) == len(results["rows"]) == 4 * 2 * 2
    with np.load(tmp_path / "run" / "scores.npz") as scores:
        for (method, fusion, condition), rank1 in rows.items():
            walks = scores["walk_condition"] == condition
            errors = scores["src" if (method, fusion) == ("joint_sparse", "single") else method]
            if fusion == "all":
                errors = np.nansum(errors * np.array([1, 0, 3])[:, None], axis=1, keepdims=True)
            right = scores["subjects"][errors.argmin(axis=2)] == scores["walk_subject"][:, None]
            assert rank1 == pytest.approx(100 * right[walks][~np.isnan(errors[walks, :, 0])].mean())
    curve = [p["cms"] for p in results["cms"] if (p["method"], p["condition"]) == ("nn", "bg")]
    assert curve[0] == pytest.approx(rows["nn", "single", "bg"]) and curve[6:] == [100]
    assert rows["structure_sparse", "all", "nm"] == 100 > rows["nn", "single", "bg"]
    assert {row["probes"] for row in results["rows"]} == {21, 20, 7}
    assert all(row["low"] <= row["rank1"] + 0.01 <= row["high"] + 0.02 for row in results["rows"])
    assert any("dimension is 31, not 200" in note for note in results["notes"])


def test_both_solvers_give_one_table_and_a_short_solve_is_counted(run):
    settings = "structure_sparsity", "--config.methods=structure_sparse", "--config.pca_dim=12"
    tables = [
        accuracy(
            run(*settings, f"--config.solver={solver}", "--config.tol=1e-5"), "fusion", "condition"
        )
        for solver in ("splitting", "half_quadratic")
    ]
    assert tables[0] == tables[1]
    assert run(*settings, "--config.max_steps=2")["unconverged"] == {"structure_sparse": 41}


@pytest.mark.parametrize(("subjects", "hits"), [(20, 2), (1, 2), (20, 1), (5, 0)])
def test_subjects_who_all_did_alike_still_leave_doubt(subjects, hits):
    outcome = np.arange(subjects), np.full(subjects, hits), np.full(subjects, 2)
    record = scoring.percent(*outcome, seed=0)
    expected = stats.binomtest(subjects * hits, subjects * 2).proportion_ci(method="wilson")
    np.testing.assert_allclose([record["low"], record["high"]], 100 * np.array(expected), atol=0.02)
    if not hits:
        assert scoring.percent(*outcome, seed=0, signed=True)["low"] == -record["high"]


def test_dictionaries(run):
    rows = accuracy(run("dictionaries"), "method", "reduction", "condition")
    assert len(rows) == 2 * 3 * 2 and rows["nn", "pca", "nm"] == 100


def test_each_cell_of_a_sweep_is_the_separate_run(run, tmp_path):
    def errors():
        with np.load(tmp_path / "run" / "scores.npz") as scores:
            return scores["structure_sparse"]

    flags = "--config.tol=1e-5", "--config.error=camera"
    swept = run("sweep", "--config.eps=0.1,0", "--config.pca_dim=4,99,12,50", *flags)
    cells, grid = accuracy(swept, "eps", "pca_dim", "fusion", "condition"), errors()
    assert len(cells) == len(swept["rows"]) == 2 * 3 * 2 * 2
    for (i, eps), (j, dim) in [((0, 0.0), (0, 4)), ((1, 0.1), (1, 12)), ((0, 0.0), (2, 31))]:
        cell = f"--config.eps={eps}", f"--config.pca_dim={dim}", "--config.methods=structure_sparse"
        alone = run("structure_sparsity", *cell, *flags)
        np.testing.assert_allclose(grid[i, j], errors(), atol=0.01)
        for (fusion, condition), rank1 in accuracy(alone, "fusion", "condition").items():
            # A code of so few atoms can miss a camera, and then all the subjects tie.
            assert cells[eps, dim, fusion, condition] == rank1 or (dim, condition) == (4, "bg")


def killed(run, monkeypatch, *settings):
    write = work.write_atomically

    def die_in_the_second_method(path):
        if path.name.startswith("structure_sparse"):
            raise KeyboardInterrupt
        return write(path)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(work, "write_atomically", die_in_the_second_method)
        run(*settings)


@pytest.mark.parametrize("changed", ["code", "partition"])
def test_pieces_from_other_code_or_people_are_not_read_back(run, tmp_path, monkeypatch, changed):
    partition, code = tmp_path / "people.json", tmp_path / "package" / "__init__.py"
    partition.write_text('{"TRAIN_SET": [], "TEST_SET": ["001", "002", "003"]}')
    code.parent.mkdir()
    code.write_text("broken = True")
    monkeypatch.setattr(runner.gaitjax, "__file__", str(code))
    settings = *TWO_METHODS, f"--config.split.partition={partition}"
    killed(run, monkeypatch, *settings)
    file = {"code": code, "partition": partition}[changed]
    file.write_text(file.read_text().replace("True", "False").replace("003", "004"))
    assert not any(note.startswith("Resumed") for note in run(*settings)["notes"])


def test_work_under_one_name_is_kept_apart(tmp_path):
    pieces, rows = work.Work(tmp_path), np.arange(4.0)
    results = [pieces.map("same", function, 2.0, rows, 4) for function in (jnp.add, jnp.multiply)]
    np.testing.assert_array_equal(results, [rows + 2, rows * 2])


def test_a_killed_run_repeats_no_finished_piece(run, tmp_path, monkeypatch):
    settings = TWO_METHODS
    killed(run, monkeypatch, *settings)
    resumed = run(*settings)
    assert "Resumed: 1 finished pieces were read back." in resumed["notes"]
    assert not list((tmp_path / "run").glob("unfinished*"))
    assert resumed["rows"] == run(*settings)["rows"]


def test_another_runs_results_are_moved_and_not_replaced(run, tmp_path, capsys):
    first = run("structure_sparsity", "--config.methods=nn")
    run("structure_sparsity", "--config.methods=nn")
    assert not (tmp_path / "run" / "earlier-1").exists()
    run("structure_sparsity", "--config.methods=nn", "--config.pca_dim=3")
    kept = tmp_path / "run" / "earlier-1"
    assert json.loads((kept / "results.json").read_text())["rows"] == first["rows"]
    assert {path.name for path in kept.iterdir()} == set(first["files"])
    assert str(kept) in capsys.readouterr().out


def test_users_names_stay_text(run, noisy_people, tmp_path, capsys):
    name = "=1+<script>$\\x$</script>"
    data = dataclasses.replace(
        noisy_people,
        condition=np.where(noisy_people.condition == "bg", name, "nm"),
        view=np.char.add(name, noisy_people.view.astype(str)),
    )
    run("structure_sparsity", "--config.methods=nn", data=data)
    with (tmp_path / "run" / "results.csv").open(newline="") as file:
        assert {row["condition"] for row in csv.DictReader(file)} == {"nm", f"'{name}"}

    tags, texts, page = [], [], html.parser.HTMLParser()
    page.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    page.handle_data = texts.append
    page.feed((tmp_path / "run" / "report.html").read_text())
    assert name in texts and not {"script", "link"} & {tag for tag, _ in tags}
    pictures = [attributes["src"] for tag, attributes in tags if tag == "img"]
    assert len(pictures) == 3 and all(source.startswith("data:") for source in pictures)


def test_synthetic_data_is_named_in_all_that_is_written(tmp_path, capsys):
    flags = "--config.data.subjects=3", "--config.methods=nn", f"--workdir={tmp_path}"
    cli.main(["run", "structure_sparsity", *flags])
    assert "Rank-1 % with 95% intervals (synthetic walkers)" in capsys.readouterr().out
    for name in "results.json", "results.csv", "report.html":
        assert "synthetic walkers" in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    "words, cause",
    [
        ("run structure_sparsity --config.data.path=nowhere", "nowhere does not exist"),
        ("run structure_sparsity --config.pca_dims=3", "did you mean config.pca_dim"),
        ("run structure_sparsity --config.pca_dim=0", "pca_dim must be at least 1"),
        ("run structure_sparsity --config.pca_dim=1.5", "whole number"),
        ("run structure_sparsity --config.eps=-1", "eps must be at least 0"),
        ("run structure_sparsity --config.eps=nan", "must be a number"),
        ("run structure_sparsity --config.solver=lasso", "splitting, half_quadratic"),
        ("run structure_sparsity --config.methods=nn,svm", "must list some of"),
        ("run structure_sparsity --config.camera_weights=0,0", "all zero"),
        ("run structure_sparsity --eps=1", "unknown argument --eps"),
        ("run structure_sparsity --processes=x", "invalid int"),
        ("run structure_sparsity --processes=2", "need --coordinator"),
        ("run structure_sparsity:big", "no variants"),
        ("run sweep --config.pca_dim=2.5,3", "whole numbers"),
        ("run sweep --config.eps=", "must list 1 to 32"),
        ("run sweep:rank", "eps or vtm_rank"),
        ("run --config=nothing.py", "no config nothing.py"),
        ("run", "name one experiment"),
        ("walk", "unknown command"),
        ("benchmark everything", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(words, cause, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "load_data", lambda _: pytest.fail("the data was loaded"))
    with pytest.raises(SystemExit, match=cause) as stop:
        cli.main(words.split())
    assert "\n" not in stop.value.code and not list(tmp_path.iterdir())


def test_every_experiment_has_a_config_that_passes_its_checks():
    configs = [load_config(name) for name in [*shipped_configs(), "sweep:vtm_rank"]]
    for config in configs:
        runner.check(config)
    assert {config.experiment for config in configs} == set(runner.EXPERIMENTS)


def test_casia_b_agrees_with_the_paper(real_data, tmp_path):
    config = load_config("structure_sparsity")
    config.data.path, config.methods = str(real_data / "casia-b-gei.zip"), "structure_sparse"
    fused = [row for row in runner.run(config, tmp_path).rows if row["fusion"] == "all"]
    assert [row["published"] for row in fused] == [100, 88.5, 59.5]
    assert all(row["low"] <= row["published"] <= row["high"] for row in fused)
    assert not any(row["unconverged"] for row in fused)
