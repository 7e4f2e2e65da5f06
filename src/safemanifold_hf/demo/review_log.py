"""Reading the service's log of decisions as rows for the desk."""

from dataclasses import asdict, replace
from typing import Any

from ..files.results import Result, skipped
from ..files.table import Row, Table
from ..text.edits import find_edits

LOGGED = {"status", "reason", "review_reasons", "scores", "policy_fingerprint"}


def is_log(table: Table) -> bool:
    if table.format != "jsonl" or not set(table.columns) >= LOGGED:
        return False
    if "text" not in table.columns:
        raise ValueError(f"{table.name} is the service's log, but holds no texts. Start the service with --log-text.")
    return True


def logged_result(row: Row) -> Result | None:
    """Return what the service decided. A text that it only screened has no rewrite, so it is `None`.

    A line that was logged without its text keeps its place in the queue, and the caller's id leads to the post.
    """
    record: dict[str, Any] = row.record or {}
    text, rewrite, reasons = (record.get(name) for name in ("text", "rewrite", "review_reasons"))
    if "text" not in record and isinstance(reasons, list):
        missing = skipped(f"{record.get('reason')}; its text was not logged")
        return replace(
            missing, needs_review=bool(reasons), review_reasons=list(map(str, reasons)), is_empty=not reasons
        )
    if not (isinstance(text, str) and isinstance(rewrite, str) and isinstance(reasons, list)):
        return None
    scores, confidence = record.get("scores"), record.get("confidence")
    scores = {k: v for k, v in scores.items() if isinstance(v, float)} if isinstance(scores, dict) else {}
    sentence = {
        "edits": list(map(asdict, find_edits(text, rewrite))),
        "flagged": [k for k in scores if scores[k] > 0.5],
    }
    confidence = float(confidence) if isinstance(confidence, float) else None
    same = str(record.get("status")), str(record.get("reason")), [sentence], bool(reasons), confidence
    return Result(rewrite, *same, review_reasons=list(map(str, reasons)))
