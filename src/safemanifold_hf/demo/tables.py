"""An uploaded table, the moderator's decisions on its rows, and the two files that come of them."""

import csv
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

from ..constants import PLACEHOLDER, PREJUDICE
from ..files.columns import Column
from ..files.reading import format_of, open_table
from ..files.results import Result, skipped
from ..files.table import Row, Table
from ..files.values import as_text
from ..files.writing import ADDED, Layout, as_no_formula
from ..learning.corrections import COLUMNS, Correction
from .limits import MAX_FILE_CHARACTERS, MAX_FILE_ROWS

# The command's options, as the page names them.
OPTIONS = {
    "with --encoding": "under Encoding",
    "with --header-row": "under Header row",
    "pass --header-row": "set Header row to",
    "with --column": "under Column",
}
Decisions = Mapping[str, Mapping[str, str]]  # by the row's index: an `action`, and with `edit` a `text`


@contextmanager
def opened(path: str | None, encoding: str, column: str | None = None, **options: Any) -> Iterator[Table]:
    if not path:
        raise ValueError("Upload a file first.")
    with faults(path):
        table = open_table(Path(path), [column] if column else [], encoding=encoding, **options)
        if not table.columns:
            raise ValueError(f"{path} is empty.")
        yield table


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
    encoding: str
    rows: list[Row]
    results: list[Result]

    @classmethod
    def of(cls, table: Table, column: str | None, encoding: str, rewrite: Callable[[list[Any]], list[Result]]) -> Self:
        place, rows = (
            table.find(column if column in table.columns else column or None),
            list(islice(table.rows(), MAX_FILE_ROWS + 1)),
        )
        cells = [None if row.problem else row.values[place] for row in rows]
        if len(rows) > MAX_FILE_ROWS or sum(len(as_text(cell)) for cell in cells) > MAX_FILE_CHARACTERS:
            limit = f"{MAX_FILE_ROWS:,} rows and {MAX_FILE_CHARACTERS:,} characters"
            raise ValueError(f"This page takes {limit}. The command safemanifold rewrite takes a file of any size.")
        results = [
            skipped(row.problem) if row.problem else each for row, each in zip(rows, rewrite(cells), strict=True)
        ]
        results = [
            replace(each, needs_review=True) if each.status == "skipped" and not each.is_empty else each
            for each in results
        ]
        return cls(replace(table, rows=lambda: iter(rows)), place, encoding, rows, results)

    def text(self, index: int) -> str:
        return as_text(self.rows[index].values[self.column])

    def decided(self, index: int, decisions: Decisions) -> Result | None:
        decision, result, text = decisions.get(str(index), {}), self.results[index], self.text(index)
        match decision.get("action"), str(decision.get("text", "")):
            case "accept", _ if result.status != "skipped":
                changes = {"reason": "accepted by the moderator"}
            case action, new if action in ("accept", "keep") or (action == "edit" and new == text):
                changes = {"rewrite": text, "status": "unchanged", "reason": "kept by the moderator"}
            case "edit", new if new.strip():
                changes = {"rewrite": new, "status": "rewritten", "reason": "edited by the moderator"}
            case "remove" | "edit", _:
                changes = {"rewrite": PLACEHOLDER, "status": "blocked", "reason": "removed by the moderator"}
            case _:
                return None
        return replace(result, needs_review=False, **changes)  # type: ignore[arg-type]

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

    def write_table(self, folder: str, decisions: Decisions | None) -> str:
        """With `decisions`, a further column says which rows still need review."""
        name = Path(self.table.name)
        path, added = (
            Path(folder, f"{name.stem}.civil{name.suffix}"),
            ADDED if decisions is None else (*ADDED, "needs_review"),
        )
        layout = Layout(self.table, Column(self.column), format_of(path), added, self.encoding, PLACEHOLDER, True)
        results = (self.decided(index, decisions or {}) or each for index, each in enumerate(self.results))
        with path.open("wb") as file:
            layout.write(file, layout.fitted(zip(self.rows, results, strict=True)))
        return str(path)

    def write_corrections(self, folder: str, decisions: Decisions) -> str:
        path = Path(folder, "corrections.csv")
        with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *(map(as_no_formula, each) for each in self.corrections(decisions))])
        return str(path)
