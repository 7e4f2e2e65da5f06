"""Fill the tables of the manual and the model card from `docs/results/*.json`.

A page asks for one with `<!-- table FILE | TITLE -->`, a line before it and `<!-- end -->` after it. Two more fields
can list the columns and the rows to show, with `;` between names; such a table has no intervals.
"""

import json
import re
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard

from safemanifold_hf.evaluation.bootstrap import Estimate
from safemanifold_hf.evaluation.report import Table

ROOT = Path(__file__).parents[1]
CARD = "model_card/README.md"
PAGES = (
    "README.md",
    "docs/results.md",
    "docs/paper.md",
    "docs/performance.md",
    "docs/service.md",
    "docs/review.md",
    CARD,
)
DATA_SETS = {
    "paradetox": ("s-nlp/paradetox", "ParaDetox, 400 held-out sources"),
    "multilingual": ("textdetox/multilingual_paradetox", "Multilingual ParaDetox, English"),
    "appdia": ("appdia", "APPDIA, test"),
}
METRICS = {
    "bleu": "BLEU against references",
    "flagged": "Share flagged by alt-profanity-check",
    "blocked": "Share blocked",
}


def stored(file: str, title: str) -> dict[str, Any]:
    tables = json.loads((ROOT / f"docs/results/{file}.json").read_text(encoding="utf-8"))["tables"]
    return next(table for table in tables if table["title"] == title)


def markdown(file: str, title: str, columns: str = "", rows: str = "") -> str:
    table = stored(file, title)
    chosen = {
        name: {
            column: cell and Estimate(**cell)
            for column, cell in table["rows"][name].items()
            if not columns or column in columns.split("; ")
        }
        for name in (rows.split("; ") if rows else table["rows"])
    }
    intervals = [] if columns else table["intervals"]
    return (
        Table(title, chosen, "", table["label"], table["signed"], intervals, table.get("digits"))
        .markdown()
        .partition("\n\n")[2]
    )


def filled(page: str) -> str:
    text = re.sub(
        r"(?s)(<!-- table (.*?) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n{markdown(*(field.strip() for field in found[2].split('|')))}\n\n{found[3]}",
        (ROOT / page).read_text(encoding="utf-8"),
    )
    if page != CARD:
        return text
    card = ModelCard(text)
    card.data["model_name"] = "SafeManifold"
    card.data["eval_results"] = [
        EvalResult(
            task_type="text-generation",
            dataset_type=kind,
            dataset_name=name,
            metric_type=metric,
            metric_name=label,
            metric_value=round(stored("main", title)["rows"]["SafeManifold"][metric]["value"], 3),
        )
        for title, (kind, name) in DATA_SETS.items()
        for metric, label in METRICS.items()
    ]
    return str(card)


if __name__ == "__main__":
    for page in PAGES:
        (ROOT / page).write_text(filled(page), encoding="utf-8")
