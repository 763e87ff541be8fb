"""The manual's Python runs, its links and commands exist, and its API page is complete."""

import doctest
import importlib
import inspect
import pkgutil
import re
import shlex
from pathlib import Path

import pytest

import gaitjax
from gaitjax.experiments.flags import parse_flags
from gaitjax.experiments.plan import Plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def modules_with_examples():
    names = [module.name for module in pkgutil.walk_packages(gaitjax.__path__, "gaitjax.")]
    names.append("gaitjax.experiments.console")
    return [
        n for n in names if ">>> " in Path(importlib.util.find_spec(n).origin).read_text("utf-8")
    ]


@pytest.mark.parametrize("name", modules_with_examples())
def test_docstring_examples(name):
    failed, tried = doctest.testmod(importlib.import_module(name))
    assert tried and not failed


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_run_commands(page, monkeypatch):
    monkeypatch.setattr(
        Path, "exists", lambda path, exists=Path.exists: not path.is_absolute() or exists(path)
    )
    text = page.read_text("utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for arguments in re.findall(r"gaitjax run ([a-z][^`#\n]*)", text.replace("\\\n", " ")):
        flags = parse_flags(["run", *shlex.split(arguments)])
        assert Plan(flags.config, flags.overridden).methods


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in gaitjax.__all__ if not re.search(rf"`{name}\b", page)] == []
    page = (ROOT / "docs" / "which-method.md").read_text("utf-8")
    assert [name for name in gaitjax.methods.__all__ if f"`{name}`" not in page] == []


def test_every_public_function_explains_its_arguments_and_result_and_has_an_example():
    for module in (gaitjax, gaitjax.methods):
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.ismodule(thing) or name in ("InputError", "Gallery"):  # nobody calls these
                continue
            text, signature = inspect.getdoc(thing), inspect.signature(thing)
            explained = re.findall(r"^    \**(\w+): \S", text, re.M)
            assert set(signature.parameters) - {"layout"} <= set(explained), name
            if not inspect.isclass(thing):
                assert ">>>" in text and (
                    "Returns:" in text or signature.return_annotation is None
                ), name
