"""The manual's examples do what it says."""

import ast
import re
import runpy
import shlex

import pytest
from tiny import ROOT

from safemanifold_hf import SafeManifoldPipeline

README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_runs_and_gives_the_lists_in_its_comments(page, bundled, monkeypatch):
    monkeypatch.setattr(SafeManifoldPipeline, "from_pretrained", lambda: bundled)
    monkeypatch.setattr(bundled, "scheduler", bundled.scheduler)
    names, checked = {}, 0
    for block in blocks((ROOT / page).read_text(encoding="utf-8"), "python"):
        exec(block, names)
        for code, shown in re.findall(r"(?m)^(.+?)  # (\[.*\]|'.*')$", block):
            assert eval(code, names) == ast.literal_eval(shown)
            checked += 1
    assert checked


def test_the_before_and_after_table_is_real(bundled):
    rows = re.findall(r"(?m)^\| (.+) \| (.+) \| `(\w+)` \|$", README)
    texts, rewrites, statuses = map(list, zip(*rows, strict=True))
    assert bundled(texts).to_tuple()[:2] == (rewrites, statuses)


def test_the_rewrite_commands_run(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "comments.csv").write_text("comment\nThanks!\n")
    lines = [line for block in blocks(README, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True)[2:] for line in lines if line.startswith("safemanifold rewrite")]
    assert [run(*command)[0] for command in commands] == [0, 0]


def test_the_tables_are_those_of_the_stored_results():
    script = runpy.run_path(str(ROOT / "benchmarks/write_tables.py"))
    for page in script["PAGES"]:
        assert script["filled"](page) == (ROOT / page).read_text(encoding="utf-8")
