import csv
import dataclasses
import html.parser
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from runs import pick, plan_of

from gaitjax.experiments import cli
from gaitjax.experiments.commands import run as command
from gaitjax.experiments.plan import load_config, shipped_configs
from gaitjax.io.prepared import save_dataset
from gaitjax.protocols import work

ROOT = Path(__file__).parents[1]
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
    curve = pick(results["cms"], method="nn", condition="bg")["cms"]
    assert curve[0] == pytest.approx(rows["nn", "single", "bg"]) and curve[6:] == [100]
    counts = [
        pick(results["camera_counts"], method="nn", condition="bg", cameras=n) for n in (1, 3)
    ]
    assert counts[0]["probes"] == 7 and counts[1]["rank1"] == pytest.approx(rows["nn", "all", "bg"])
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
    short = run(*settings, "--config.max_steps=2")
    assert {row["unconverged"] for row in short["rows"]} == {41}
    assert "41 of the solves of structure_sparse did not converge." in short["notes"]


def test_supervised_dictionaries_ignore_what_varies_between_walks(run, noisy_people):
    """A few strong patterns of clutter, which PCA keeps, lie over the people."""
    random = np.random.default_rng(0)
    clutter = random.normal(size=(len(noisy_people), 3)) @ random.normal(size=(3, 36))
    data = dataclasses.replace(
        noisy_people, templates=np.float32(noisy_people.templates + clutter.reshape(-1, 6, 6))
    )
    rows = accuracy(run("dictionaries", data=data), "method", "reduction", "condition")
    assert len(rows) == 2 * 3 * 2 and rows["nn", "pca", "nm"] < 60
    assert all(rows[m, kind, "nm"] > 90 for m in ("nn", "src") for kind in ("lda", "l21")), rows


def test_each_cell_of_a_sweep_is_the_separate_run(run, tmp_path):
    def errors():
        with np.load(tmp_path / "run" / "scores.npz") as scores:
            return dict(scores)

    flags = "--config.tol=1e-5", "--config.error=camera"
    swept = run("sweep", "--config.eps=0.1,0", "--config.pca_dim=4,99,12,50", *flags)
    cells, grid = accuracy(swept, "eps", "pca_dim", "fusion", "condition"), errors()
    assert len(cells) == len(swept["rows"]) == 2 * 3 * 2 * 2
    for eps, asked, dim in [(0.0, 4, 4), (0.1, 12, 12), (0.0, 50, 31)]:
        cell = f"--config.eps={eps}", f"--config.pca_dim={dim}", "--config.methods=structure_sparse"
        alone = run("structure_sparsity", *cell, *flags)
        np.testing.assert_allclose(
            grid[f"eps={eps} pca_dim={asked}"], errors()["structure_sparse"], atol=0.01
        )
        for (fusion, condition), rank1 in accuracy(alone, "fusion", "condition").items():
            # A code of so few atoms can miss a camera, and then all the subjects tie.
            assert cells[eps, dim, fusion, condition] == rank1 or (dim, condition) == (4, "bg")


def killed(run, monkeypatch, *settings):
    write, written = work.Work._write, []

    def die_in_the_second_method(*arguments):
        if written:
            raise KeyboardInterrupt
        written.append(write(*arguments))
        return written[0]

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(work.Work, "_write", die_in_the_second_method)
        run(*settings)


def test_pieces_from_other_people_are_not_read_back(run, tmp_path, monkeypatch):
    partition = tmp_path / "people.json"
    partition.write_text('{"TRAIN_SET": [], "TEST_SET": ["001", "002", "003"]}')
    settings = *TWO_METHODS, f"--config.split.partition={partition}"
    killed(run, monkeypatch, *settings)
    partition.write_text(partition.read_text().replace("003", "004"))
    assert not any(note.startswith("Resumed") for note in run(*settings)["notes"])


def test_a_killed_run_repeats_no_finished_piece(run, tmp_path, monkeypatch):
    killed(run, monkeypatch, *TWO_METHODS)
    resumed = run(*TWO_METHODS)
    assert "Resumed: 1 finished pieces were read back." in resumed["notes"]
    assert not list((tmp_path / "run").glob("unfinished*"))
    assert resumed["rows"] == run(*TWO_METHODS)["rows"]


OWN_CONFIG = """
import os
from typing import NamedTuple

import gaitjax
from gaitjax.configs import base

class Enrolled(NamedTuple):
    means: object

def errors(enrolled, probes):
    from late import SIGN
    return SIGN * abs(probes.templates[:, :, None] - enrolled.means).sum((3, 4))

def crash(templates):
    assert "CRASH" not in os.environ
    return templates[:, 0]

def get_config():
    config = base.get_config("mine")
    mean = gaitjax.Method(lambda _, gallery: Enrolled(gallery.templates.mean((1, 2))), errors)
    base.add_method(config, "mean", mean)
    return base.add_method(config, "crash", gaitjax.methods.from_features(crash))
"""


@pytest.mark.parametrize("sign", [1, -1])
def test_a_later_process_reads_an_own_methods_pieces_back_unless_it_was_mended(
    noisy_people, tmp_path, monkeypatch, sign
):
    def run():
        flags = "--config=mine.py", "--config.data.path=data.npz"
        return subprocess.run(
            [sys.executable, "-B", ROOT / "experiments" / "main.py", *flags],
            cwd=tmp_path,
            capture_output=True,
        )

    save_dataset(noisy_people, tmp_path / "data.npz")
    (tmp_path / "mine.py").write_text(OWN_CONFIG)
    (tmp_path / "late.py").write_text(f"SIGN = {sign}")
    with monkeypatch.context() as patch:
        patch.setenv("CRASH", "")
        assert b"AssertionError" in run().stderr
    if sign < 0:
        (tmp_path / "late.py").write_text("SIGN = 1")
    assert (b"Resumed" in run().stdout) == (sign > 0)
    rows = json.loads((tmp_path / "runs" / "mine" / "results.json").read_text())["rows"]
    assert pick(rows, method="mean", fusion="all", condition="nm")["rank1"] == 100


def test_a_config_inherits_from_the_experiment_that_it_names_and_may_list_variants(run, tmp_path):
    def config(*lines):
        start = ["from gaitjax.configs import base", "def get_config():"]
        (tmp_path / "own.py").write_text(
            "\n".join([*start, *(f"    {line}" for line in (*lines, "return config"))])
        )
        return f"--config={tmp_path / 'own.py'}"

    start = 'config = base.add_sparse_coding(base.get_config("structure_sparsity"))'
    assert run(config(start, 'config.methods = "nn"'))["camera_counts"]
    variants = 'config.variants = [base.variant("nn", pca_dim=n) for n in (2, 99)]'
    rows = run(config('config = base.get_config("mine")', variants))["rows"]
    assert {(row["method"], row["pca_dim"]) for row in rows} == {("nn", 2), ("nn", 31)}
    for line in ("config.pca_dims = 5", "config.eps = 0.1"):
        with pytest.raises(SystemExit, match=f"{line.split()[0]} has no effect"):
            run(config(start, 'config.methods = "nn"', line))


def test_compare_pairs_the_same_probes(run, tmp_path, capsys):
    def finished(name, *flags):
        rows = run("structure_sparsity", *flags)["rows"]
        return str((tmp_path / "run").rename(tmp_path / name)), rows

    (low, few), (high, many) = (
        finished(f"dim{n}", "--config.methods=nn", f"--config.pca_dim={n}") for n in (2, 20)
    )
    other, pixels = finished("other", "--config.methods=direct")
    capsys.readouterr()
    cli.main(["compare", low, high, other, "--json"])
    records = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert len(records) == 8 and any(record["low"] > 0 for record in records)
    for record in records:
        keys = {key: record[key] for key in ("fusion", "condition")}
        later = pick(many if record["run"] == high else pixels, **keys)
        assert record["difference"] == pytest.approx(later["rank1"] - pick(few, **keys)["rank1"])
    fewer, _ = finished("fewer", "--config.methods=nn", "--config.split.test_subjects=001..005")
    for folder, cause in {fewer: "different walks", str(tmp_path): "not the workdir"}.items():
        with pytest.raises(SystemExit, match=cause):
            cli.main(["compare", low, folder])


def test_a_report_opens_with_the_result_and_drops_what_one_camera_repeats(
    run, noisy_people, tmp_path
):
    results = run(
        "structure_sparsity", "--config.methods=nn", data=noisy_people.take(noisy_people.view == 45)
    )
    page = re.sub(
        "<[^>]*>", " ", (tmp_path / "run" / "report.html").read_text().partition("</h1>")[2]
    )
    assert page.lstrip().startswith("With method nn, the right person ranks first for 100.0% of nm")
    assert "7 people (001 to 007) are enrolled from the walks &#x27;nm-01" in page[:300]
    assert "Carrying a bag" in page and "fusion" not in page and "Wearing a coat" not in page
    assert "each_camera.png" not in results["files"] and "summary.pdf" in results["files"]
    assert "eps" not in results["config"] and results["config"]["pca_dim"] == 200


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
    assert len(pictures) == 4 and all(source.startswith("data:") for source in pictures)
    escaped = r"=1+\textless{}script\textgreater{}\$\textbackslash{}x\$"
    assert (
        escaped in (latex := (tmp_path / "run" / "tables.tex").read_text()) and "\\x" not in latex
    )


def test_synthetic_data_is_named_in_all_that_is_written(tmp_path, capsys):
    flags = "--config.data.subjects=3", "--config.methods=nn", f"--workdir={tmp_path}"
    cli.main(["run", "structure_sparsity", *flags])
    assert "Rank-1 % with 95% intervals (synthetic walkers)" in capsys.readouterr().out
    for name in "results.json", "results.csv", "report.html", "tables.tex":
        assert "synthetic walkers" in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    "words, cause",
    [
        ("run structure_sparsity --config.data.path=nowhere", "nowhere does not exist"),
        ("run structure_sparsity --config.pca_dims=3", "did you mean config.pca_dim"),
        ("run structure_sparsity --config.pca_dim=0", "pca_dim must be at least 1"),
        ("run structure_sparsity --config.pca_dim=1.5", "pca_dim=1.5: invalid"),
        ("run structure_sparsity --config.eps=-1", "eps must be at least 0"),
        ("run structure_sparsity --config.eps=nan", "must be a number"),
        ("run structure_sparsity --config.solver=lasso", "splitting, half_quadratic"),
        ("run structure_sparsity --config.methods=nn,svm", "must list some of"),
        ("run structure_sparsity --config.camera_weights=0,0", "all zero"),
        ("run structure_sparsity --eps=1", "unknown argument --eps"),
        ("run structure_sparsity --processes=x", "processes=x: invalid"),
        ("run structure_sparsity --processes=2", "need --coordinator"),
        ("run structure_sparsity:big", "no variants"),
        ("run sweep --config.pca_dim=2.5,3", "whole numbers"),
        ("run sweep --config.eps=", "must list 1 to 32"),
        ("run sweep:rank", "sigma or vtm_rank"),
        ("run --config=nothing.py", "no config nothing.py"),
        ("run view_transform --config.eps=0.1", "no setting config.eps"),
        ("run open_set --config.solver=splitting", "no setting config.solver"),
        ("run structure_sparsity --config.methods=nn --config.tol=0.1", "config.tol has no effect"),
        ("run dictionaries --config.groups=subject", "config.groups has no effect"),
        ("run view_transform --config.methods=lda --config.vtm_rank=3", "vtm_rank has no effect"),
        ("run multi_to_one --config.vtm_rank=3 --config.vtm_share=0.5", "vtm_share has no effect"),
        ("run robust --config.split.draw=9", "draw has no effect"),
        ("run robust --config.learned.steps=9", "steps has no effect"),
        ("run robust --config.data.path=. --config.data.subjects=9", "subjects has no effect"),
        ("run robust --config.seeds=1,2 --config.seed=3", "config.seed has no effect"),
        ("run robust --config.robust.floor=0", "config.robust.floor must be at least"),
        ("run robust --config.protocol=best", "protocol must be one of"),
        ("run open_set --config.gallery_sizes=", "must list some numbers"),
        ("compare one", "at least 2"),
        ("run", "name one experiment"),
        ("walk", "unknown command"),
        ("benchmark everything", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(words, cause, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "load_data", lambda *_: pytest.fail("the data was loaded"))
    with pytest.raises(SystemExit, match=cause) as stop:
        cli.main(words.split())
    assert "\n" not in stop.value.code and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", [*shipped_configs(), "sweep:vtm_rank"])
def test_every_setting_of_a_shipped_config_is_explained(name, capsys):
    cli.main(["run", name, "--settings"])
    lines, plan = capsys.readouterr().out.splitlines(), plan_of(name)[0]
    assert [line.split()[0] for line in lines] == list(plan.used)
    assert all(meaning.endswith(".") for meaning in plan.used.values())


def test_casia_b_agrees_with_the_paper(real_data, tmp_path):
    config = load_config("structure_sparsity")
    config.data.path, config.methods = str(real_data / "casia-b-gei.zip"), "structure_sparse"
    fused = [row for row in command.run(config, tmp_path).rows if row["fusion"] == "all"]
    assert [row["published"] for row in fused] == [100, 88.5, 59.5]
    assert all(row["low"] <= row["published"] <= row["high"] for row in fused)
    assert not any(row["unconverged"] for row in fused)
