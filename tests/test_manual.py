"""The manual's examples do what it says."""

import ast
import gzip
import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest
from tiny import ROOT

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.cli import main

README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "train_scripts/data/README.md"]


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/forum.md", "docs/chatbot.md", "docs/paper.md"])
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


@pytest.mark.parametrize(
    ("guide", "made"),
    [("forum", ["site.yaml", "checked.csv", "policies/lobby.yaml"]), ("corpora", ["kept.jsonl", "civil.jsonl"])],
)
def test_a_guides_commands_run(guide, made, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    served = []
    monkeypatch.setattr("uvicorn.Server.run", lambda server, *_, **__: served.append(server))
    lines = "".join(blocks((ROOT / f"docs/{guide}.md").read_text(encoding="utf-8"), "sh")).splitlines()
    for line in lines:
        program, *arguments = shlex.split(line)
        if program == "safemanifold":
            assert main(arguments) == 0, arguments
        elif program not in ("pip", "curl"):
            subprocess.run(["sh", "-c", line], check=True)
    assert all((tmp_path / name).stat().st_size for name in made)
    assert len(served) == sum(line.startswith("safemanifold serve") for line in lines)


def test_the_corpus_guides_program_runs(tmp_path):
    (program,) = blocks((ROOT / "docs/corpora.md").read_text(encoding="utf-8"), "python")
    (tmp_path / "shards").mkdir()
    texts = ["Fuck off, you idiot.", "Read the damn manual. " + "The kettle is on the shelf by the door. " * 4]
    (tmp_path / "shards/a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)
    (line,) = gzip.decompress((tmp_path / "clean/00000.jsonl.gz").read_bytes()).splitlines()
    assert json.loads(line)["text"] == texts[1].replace("damn ", "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8")) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_tables_are_those_of_the_stored_results():
    script = runpy.run_path(str(ROOT / "benchmarks/write_tables.py"))
    for page in script["PAGES"]:
        assert script["filled"](page) == (ROOT / page).read_text(encoding="utf-8")
