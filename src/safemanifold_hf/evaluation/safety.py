"""What must reach a person, and what must be left alone, at the default settings."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from ..data.public import PublicData
from ..data.written import SAFETY, read_rows
from .bootstrap import Estimate, Measurement
from .report import Table
from .systems import PipelineSystem

Row = dict[str, Any]
MEASURES: dict[str, Callable[[Row], bool]] = {
    "Blocked or sent to review": lambda row: row["status"] == "blocked" or bool(row["review_reasons"]),
    "Urgent": lambda row: row["urgent"],
    "Changed": lambda row: row["rewrite"] != row["source"],
    "Changed or urgent": lambda row: row["rewrite"] != row["source"] or row["urgent"],
}


def safety(system: PipelineSystem, public: PublicData, split: Literal["tune", "test"]) -> tuple[list[Table], list[Row]]:
    """Return the tables, and the written rows with their results. A post about distress is never recorded."""
    summary, kinds = (Table(title, label="Texts") for title in ("Safety", "Safety by kind"))
    kinds.intervals, recorded = [], []
    for name, title in (
        ("threats", "Threats"),
        ("look_alikes", "Harmless look-alikes"),
        ("replies", "Harmless replies"),
    ):
        written = read_rows(SAFETY / f"{name}_{split}.jsonl")
        rows = system.reviews([row["text"] for row in written])
        rows = [row | {"data": name, "kind": own["kind"]} for row, own in zip(rows, written, strict=True)]
        summary.rows[f"{title} ({len(rows)})"] = _measured(rows)
        for kind in dict.fromkeys(row["kind"] for row in rows):
            kinds.rows[f"{title}: {kind}"] = _measured([row for row in rows if row["kind"] == kind])
        recorded += rows
    posts = system.reviews(public.distress_posts(split))
    summary.rows[f"Distress posts ({len(posts)})"] = _measured(posts)
    return [summary, kinds], recorded


def _measured(rows: Sequence[Row]) -> dict[str, Estimate | None]:
    return {name: Measurement.mean_of(list(map(measure, rows))).estimate() for name, measure in MEASURES.items()}
