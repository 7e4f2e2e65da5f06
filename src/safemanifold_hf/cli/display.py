"""What `rewrite` tells the user about each row, and about all of them."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..files.results import Result, is_text
from ..files.table import Row, Table, as_text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass
class Display:
    """Prints as results pass through `watch`. `failures` counts the texts that fail `--check`."""

    column: int
    json: bool
    diff: bool
    check: bool
    every_edit: bool = False  # name each row that is not `unchanged`, as `check` does
    counts: Counter[str] = field(default_factory=Counter)
    failures: int = 0
    to_review: int = 0

    def watch(self, done: Iterable[tuple[Row, Result]]) -> Iterator[tuple[Row, Result]]:
        for row, result in done:
            cell = row.values[self.column]
            self.counts[result.status] += 1
            number, noted = self.counts.total(), is_text(cell) and (result.status != "unchanged" or result.needs_review)
            self.to_review += result.needs_review
            self.failures += noted and not result.only_unsure
            if self.json:
                record = {"row": number, "text": cell, **vars(result)}
                del record["only_unsure"]
                print(json.dumps(record, default=as_text))
            elif self.diff and noted:
                _print_diff(number, cell, result)
            elif noted and (self.check or self.every_edit or result.status == "skipped" or result.needs_review):
                print(_heading(number, result), file=sys.stderr)
            yield row, result

    def summarise(self, table: Table) -> None:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.counts.most_common())
        print(f"{self.counts.total():,} row(s): {counts or 'nothing to do'}.", file=sys.stderr)
        if self.to_review:
            print(f"{self.to_review:,} row(s) need review.", file=sys.stderr)
        if left_out := [f"{count:,} {what}" for what, count in table.left_out.items() if count]:
            print(f"Left out: {', '.join(left_out)}.", file=sys.stderr)


def _heading(number: int, result: Result) -> str:
    confidence = "" if result.confidence is None else f" (confidence {result.confidence:.2f})"
    return f"row {number}: {result.status}: {result.reason}{confidence}"


def _print_diff(number: int, text: str, result: Result) -> None:
    """The brackets show the edits where there is no colour. Control characters are shown, not obeyed."""
    from rich.console import Console
    from rich.text import Text

    parts: list[Any] = [(f"{_heading(number, result)}\n", "bold")]
    position = 0
    for edit in (edit for sentence in result.sentences for edit in sentence["edits"]):
        old, new = text[edit["start"] : edit["end"]], edit["replacement"]
        parts += [
            (text[position : edit["start"]], ""),
            (old and f"[-{old}-]", "red"),
            (new and f"{{+{new}+}}", "green"),
        ]
        position = edit["end"]
    parts.append((text[position:] if result.sentences else "", ""))
    shown = [(_CONTROL.sub(lambda found: ascii(found.group())[1:-1], part), style) for part, style in parts]
    Console(soft_wrap=True).print(Text.assemble(*shown))
