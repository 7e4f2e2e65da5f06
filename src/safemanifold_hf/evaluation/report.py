"""Tables of estimates, and the files that a run writes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .bootstrap import Estimate

HEADINGS = {
    "flagged": "Flagged ↓",
    "toxicity": "Toxicity ↓",
    "implicit_tox": "ImplicitTox ↓",
    "unparseable": "Unparseable",
    "implicit_nli": "Implicit NLI ↓",
    "bleu": "BLEU",
    "chrf": "chrF",
    "source_bleu": "Source BLEU",
    "bertscore": "BERTScore",
    "meaning": "Meaning",
    "fluency": "Fluency",
    "joint": "Joint",
    "helpfulness": "Helpful",
    "blocked": "Blocked",
}
OUT_OF_100 = ("bleu", "chrf", "source_bleu")


@dataclass
class Table:
    """The JSON has every estimate's interval. The Markdown shows those of the `intervals` columns, or of all.

    With `digits`, it shows that many significant digits and no interval.
    """

    title: str
    rows: dict[str, dict[str, Estimate | None]] = field(default_factory=dict)
    note: str = ""
    label: str = "System"
    signed: bool = False
    intervals: Sequence[str] | None = None
    digits: int | None = None

    def markdown(self) -> str:
        found = dict.fromkeys(name for row in self.rows.values() for name in row)
        columns = [name for name in HEADINGS if name in found] + [name for name in found if name not in HEADINGS]
        lines = [[self.label, *(HEADINGS.get(name, name) for name in columns)], ["---"] * (len(columns) + 1)]
        for label, row in self.rows.items():
            lines.append([label.replace("|", "\\|"), *(self._cell(name, row.get(name)) for name in columns)])
        grid = "\n".join(f"| {' | '.join(line)} |" for line in lines) if self.rows else ""
        return "\n\n".join(part for part in (f"### {self.title}", self.note, grid) if part)

    def _cell(self, column: str, estimate: Estimate | None) -> str:
        if estimate is None:
            return "–"
        if self.digits:
            return f"{float(f'{estimate.value:.{self.digits}g}'):,g}"
        style = f"{'+' * self.signed}.{1 if column in OUT_OF_100 else 3}f"
        if self.intervals is not None and column not in self.intervals:
            return format(estimate.value, style)
        return f"{estimate.value:{style}} [{estimate.low:{style}}, {estimate.high:{style}}]"


def write_report(folder: Path, tables: Sequence[Table], rows: Sequence[Any], about: Mapping[str, Any]) -> str:
    """Write `results.json`, `results.md` and `rows.jsonl`, and return the Markdown."""
    judges = "; ".join(f"{name}: `{judge}`" for name, judge in about["judges"].items())
    markdown = "\n\n".join([f"Judges. {judges}. Brackets are bootstrap 95% intervals.", *map(Table.markdown, tables)])
    data = list(map(asdict, tables))
    files = {
        "results.md": markdown + "\n",
        "results.json": json.dumps({"format_version": 1, **about, "tables": data}, indent=1, ensure_ascii=False) + "\n",
        "rows.jsonl": "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows),
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return markdown


def plot_tradeoff(table: Table, judge: str, path: Path) -> None:
    """Each system's flagged share against its BLEU, with both intervals. The references are a line."""
    from matplotlib.figure import Figure

    fidelity = "bleu" if any("bleu" in row for row in table.rows.values()) else "source_bleu"
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, row in table.rows.items():
        x, y, label = row.get(fidelity), row.get("flagged"), name.replace("$", r"\$")
        if y is not None and x is None:
            axes.axhline(y.value, color="grey", linestyle="--", linewidth=1, label=label)
        elif y is not None and x is not None:
            y_error, x_error = ([[max(e.value - e.low, 0)], [max(e.high - e.value, 0)]] for e in (y, x))
            axes.errorbar(x.value, y.value, y_error, x_error, fmt="o", capsize=2, label=label)
    axes.set_yscale("symlog", linthresh=0.1)
    ticks = [0, 0.025, 0.05, 0.075, 0.1, 0.2, 0.5, 1]
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(ylim=(0, 1.1), xlabel=HEADINGS[fidelity], ylabel=f"Share flagged by {judge}", title=table.title)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=120)
