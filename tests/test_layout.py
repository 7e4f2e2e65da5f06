"""Imports run one way."""

import ast
from graphlib import TopologicalSorter

from tiny import ROOT

PACKAGE = ROOT / "src/safemanifold_hf"
# A part may import only those before it.
ORDER = [
    *[
        "constants",
        "errors",
        "batching",
        "fingerprints",
        "folders",
        "presets",
        "text",
        "endpoint",
        "reports",
        "advice",
        "results",
        "outputs",
    ],
    *[
        "models",
        "scheduler",
        "backend",
        "formats",
        "moderation",
        "files",
        "calibration",
        "learning",
        "storage",
        "assembly",
    ],
    *["publishing", "stored_pipeline", "pipeline", "screener", "rewriter", "refitting"],
    *["data", "evaluation", "training", "demo", "serve", "integrations", "cli", "__main__"],
]
FILES = {path.relative_to(PACKAGE).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")}
del FILES[("__init__",)]  # it exports on first use


def imports(module):
    """Also those inside functions and those for type checking."""
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith(PACKAGE.name)):
            named = node.module.split(".") if node.module else []
            base = (*module[: -node.level], *named) if node.level else tuple(named[1:])
            for alias in node.names:
                places = [(*base, alias.name), (*base, alias.name, "__init__"), base, (*base, "__init__")]
                yield from [place for place in places if place in FILES][:1]


GRAPH = {module: set(imports(module)) for module in FILES}


def test_a_folder_imports_only_those_before_it():
    assert {module[0] for module in GRAPH} == set(ORDER)
    edges = [(module, used) for module in GRAPH for used in GRAPH[module]]
    assert (("stored_pipeline",), ("publishing",)) in edges
    assert [(module, used) for module, used in edges if ORDER.index(used[0]) > ORDER.index(module[0])] == []


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(FILES)
