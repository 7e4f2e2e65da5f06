"""What a command tells the user about each row, and about all of them."""

import json
import sys
import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..files.columns import Column
from ..files.results import Result
from ..files.table import Row
from ..files.values import as_json
from ..files.writing import Done
from .terminal import say, shown


@dataclass
class Display:
    """Prints as results pass through `watch`, which leaves out those to `drop`. `failures` fail `--check`."""

    json: bool
    diff: bool
    check: bool
    every_edit: bool  # name each row that is not `unchanged`, as `check` does
    drop: Collection[str]
    scores: bool
    rewrites: bool
    file: str | None = None  # the one being read, if there are several
    counts: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    failures: int = 0
    to_review: int = 0
    urgent: int = 0
    escaped: int = 0
    start: float = field(default_factory=time.monotonic)

    def watch(self, done: Done, column: Column) -> Iterator[tuple[Row, Result]]:
        for number, (row, result) in enumerate(done, 1):
            self.counts[result.status] += 1
            self.to_review += result.needs_review
            self.urgent += result.urgent
            self.failures += result.fails_check
            if result.status in self.drop:
                continue
            cell, asks = row.values[column.index], result.status == "skipped" or (result.needs_review and self.rewrites)
            if self.json:
                print(as_json(self._record(number, cell, result, column), ensure_ascii=True))
            elif self.diff and result.is_notable:
                _print_diff(
                    self._heading(number, result), (column.texts(cell) or []) if column.steps else [cell], result
                )
            elif result.is_notable and (self.check or self.every_edit or asks):
                say(self._heading(number, result))
            yield row, result

    def summarise(self) -> None:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.counts.most_common())
        say(f"{self.counts.total():,} row(s): {counts or 'nothing to do'}.")
        if self.to_review:
            say(f"{self.to_review:,} row(s) need review{f', {self.urgent:,} of them urgently' * bool(self.urgent)}.")
        if self.escaped:
            say(
                f"{self.escaped:,} cell(s) got an apostrophe, so that a spreadsheet will not run them as formulas. "
                "To keep your own columns exact, pass --no-escape-formulas."
            )
        left_out = self.left_out + Counter({f"{status} row(s)": self.counts[status] for status in self.drop})
        if left_out:
            say(f"Left out: {', '.join(f'{count:,} {what}' for what, count in left_out.items())}.")

    def write_stats(self, name: str, stdout_is_free: bool) -> None:
        stats = {
            "rows": self.counts.total(),
            "statuses": self.counts,
            "needs_review": self.to_review,
            "urgent": self.urgent,
            "escaped_cells": self.escaped,
            "dropped": sum(self.counts[status] for status in set(self.drop)),
            "left_out": +self.left_out,
            "seconds": round(time.monotonic() - self.start, 1),
        }
        if name == "-":
            print(json.dumps(stats), file=sys.stdout if stdout_is_free else sys.stderr)
        else:
            Path(name).write_text(json.dumps(stats) + "\n")
            self.summarise()

    def _record(self, number: int, cell: Any, result: Result, column: Column) -> dict[str, Any]:
        record = ({"file": self.file} if self.file else {}) | {"row": number, "text": cell, **vars(result)}
        record["urgent"] = result.urgent
        if result.parts is not None:
            record["rewrite"] = column.with_texts(cell, result.parts)
        hidden = {
            "only_unsure",
            "parts",
            "flagged_share",
            "is_empty",
            "" if self.scores else "scores",
            "" if self.rewrites else "rewrite",
        }
        return {name: value for name, value in record.items() if name not in hidden}

    def _heading(self, number: int, result: Result) -> str:
        confidence = "" if result.confidence is None else f" (confidence {result.confidence:.2f})"
        return f"{f'{self.file}, ' if self.file else ''}row {number}: {result.status}: {result.reason}{confidence}"


def _print_diff(heading: str, texts: list[str], result: Result) -> None:
    """The brackets show the edits where there is no colour."""
    from rich.console import Console
    from rich.text import Text

    parts = [(heading, "bold")]
    for part, text in enumerate(texts if result.sentences else ()):
        position = 0
        parts.append(("\n", ""))
        edits = (edit for each in result.sentences if each.get("part", 0) == part for edit in each["edits"])
        for edit in sorted(edits, key=lambda edit: edit["start"]):
            old, new = text[edit["start"] : edit["end"]], edit["replacement"]
            parts += [
                (text[position : edit["start"]], ""),
                (old and f"[-{old}-]", "red"),
                (new and f"{{+{new}+}}", "green"),
            ]
            position = edit["end"]
        parts.append((text[position:], ""))
    Console(soft_wrap=True).print(Text.assemble(*((shown(part), style) for part, style in parts)))
