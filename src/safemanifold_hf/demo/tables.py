"""An uploaded table, the moderator's decisions on its rows, and the two files that come of them."""

import csv
import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

from ..constants import PLACEHOLDER, PREJUDICE
from ..files.columns import Column
from ..files.header import NO_HEADER
from ..files.reading import format_of, open_table
from ..files.results import Result, skipped
from ..files.table import UNREAD, Row, Table
from ..files.values import as_text
from ..files.writing import ADDED, Layout, as_no_formula
from ..learning.corrections import COLUMNS, Correction
from ..text.blocks import BREAK
from .limits import MAX_FILE_CHARACTERS, MAX_FILE_ROWS
from .review_log import is_log, logged_result

# The command's options, as the page names them.
OPTIONS = {
    "with --encoding": "under Encoding",
    "with --header-row": "under Header row",
    "pass --header-row": "set Header row to",
    "with --column": "under Column",
    "pass --no-header": "set Header row to none",
    "Pass --format tsv, or give": "Give",
}
Decisions = Mapping[str, Mapping[str, str]]  # by the row's index: an `action`, and with `edit` a `text`


@contextmanager
def opened(path: str | None, encoding: str, **options: Any) -> Iterator[Table]:
    if not path:
        raise ValueError("Upload a file first.")
    wanted = ["1"] if options.get("header_row") == NO_HEADER and Path(path).suffix != ".txt" else []
    with faults(path):
        table = open_table(Path(path), wanted, encoding=None if encoding == "utf-8" else encoding, **options)
        if not table.columns:
            table.find(None)  # which says what is empty
        yield replace(table, has_bom=True) if encoding != "utf-8" and table.format != "txt" else table  # for Excel


@contextmanager
def faults(path: str) -> Iterator[None]:
    """A fault becomes a `ValueError` with the file's own name, without its place on the server."""
    try:
        yield
    except (OSError, ValueError, LookupError) as error:
        message = str(error).replace(path, Path(path).name)
        for option, words in OPTIONS.items():
            message = message.replace(option, words)
        raise ValueError(message) from None


@dataclass(frozen=True)
class Review:
    """The `table` holds its rows in memory, so it outlives the upload."""

    table: Table
    column: int
    rows: list[Row]
    results: list[Result]

    @classmethod
    def of(cls, table: Table, place: int, rewrite: Callable[[list[Any]], list[Result]]) -> Self:
        """The rows of the service's log keep the results that it gave."""
        rows = list(islice(table.rows(), MAX_FILE_ROWS + 1))
        logged = (
            list(map(logged_result, rows)) if is_log(table) and table.columns[place] == "text" else [None] * len(rows)
        )
        cells = [None if row.problem else row.values[place] for row in rows]
        if len(rows) > MAX_FILE_ROWS or sum(len(as_text(cell)) for cell in cells) > MAX_FILE_CHARACTERS:
            limit = f"{MAX_FILE_ROWS:,} rows and {MAX_FILE_CHARACTERS:,} characters"
            raise ValueError(f"This page takes {limit}. The command safemanifold rewrite takes a file of any size.")
        new = rewrite([None if own else cell for cell, own in zip(cells, logged, strict=True)])
        results = [
            skipped(row.problem) if row.problem else own or each
            for row, own, each in zip(rows, logged, new, strict=True)
        ]
        results = [
            replace(each, needs_review=True) if each.status == "skipped" and not each.is_empty else each
            for each in results
        ]
        return cls(replace(table, rows=lambda: iter(rows)), place, rows, results)

    def text(self, index: int) -> str:
        """A line that could not be read is shown as it stands."""
        row = self.rows[index]
        return row.record[UNREAD] if row.problem and row.record else as_text(row.values[self.column])

    @property
    def key(self) -> str:
        """It stands for the file's content, its sheet and its column."""
        content = [self.table.sheet, self.table.columns, self.column, [row.values for row in self.rows]]
        return hashlib.sha256(ascii(content).encode()).hexdigest()[:32]

    def decided(self, index: int, decisions: Decisions) -> Result | None:
        decision, result, text = decisions.get(str(index), {}), self.results[index], self.text(index)
        match decision.get("action"), str(decision.get("text", "")):
            case "accept", _ if result.status != "skipped":
                changes = {"reason": "accepted by the moderator"}
            case action, new if action in ("accept", "keep") or (action == "edit" and new == text):
                changes = {"rewrite": text, "status": "unchanged", "reason": "kept by the moderator"}
            case "edit", new if new.strip():
                new = BREAK.sub(" ", new) if self.table.format == "txt" else new  # each line stays one line
                changes = {"rewrite": new, "status": "rewritten", "reason": "edited by the moderator"}
            case "remove" | "edit", _:
                changes = {"rewrite": PLACEHOLDER, "status": "blocked", "reason": "removed by the moderator"}
            case _:
                return None
        return replace(result, needs_review=False, review_reasons=[], **changes)  # type: ignore[arg-type]

    def corrections(self, decisions: Decisions) -> Iterator[Correction]:
        """Only rows that the moderator has decided on."""
        for index, original in enumerate(self.results):
            if (result := self.decided(index, decisions)) is None or "skipped" in (result.status, original.status):
                continue
            if result.status == "blocked":
                kinds = {kind for sentence in original.sentences for kind in sentence["flagged"]}
                yield Correction(self.text(index), "block" if kinds & {"threat", *PREJUDICE} else "drop")
            elif result.rewrite == self.text(index):
                yield Correction(self.text(index), "keep")
            else:
                yield Correction(self.text(index), "rewrite", result.rewrite)

    def write_table(self, folder: str, decisions: Decisions) -> str:
        """It is in UTF-8, which holds whatever the moderator typed. A further column says what still needs review."""
        path = Path(folder, f"{Path(self.table.name).stem}.civil{Path(self.table.name).suffix}")
        layout = Layout(self.table, Column(self.column), format_of(path), (*ADDED, "needs_review"), None, PLACEHOLDER)
        results = (self.decided(index, decisions) or each for index, each in enumerate(self.results))
        with path.open("wb") as file:
            layout.write(file, layout.fitted(zip(self.rows, results, strict=True)))
        return str(path)

    def write_corrections(self, folder: str, decisions: Decisions) -> str:
        path = Path(folder, "corrections.csv")
        with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *(map(as_no_formula, each) for each in self.corrections(decisions))])
        return str(path)
