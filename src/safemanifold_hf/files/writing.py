"""Writing a table again, with what became of each row."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO

from .columns import Column
from .results import Result, skipped
from .table import Row, Table, fold
from .values import as_json, as_text

ADDED = ("rewrite", "status", "reason")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
SCORES = ("confidence", "needs_review", "review_reasons", "urgent")
# A spreadsheet that expects another separator begins a cell after each of these.
_INNER_FORMULA = re.compile(r"""([;,\t\r\n])(?=[ "\0]*[=＝]|"?[-+@][\w+*/.-]{0,200}[(|])""")
_NUMBER = re.compile(r"[-+][0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)?")

Done = Iterable[tuple[Row, Result]]


@dataclass(frozen=True)
class Layout:
    """How the `table` is written. `added` are fields of a `Result`, or categories.

    Plain text holds only the rewrites, with the `placeholder` for what was not checked, or with `verdicts` only those.
    `notes` counts the cells that were `escaped` as it was written.
    """

    table: Table
    column: Column
    format: str
    added: Sequence[str] = ADDED
    encoding: str | None = None
    placeholder: str = ""
    escape_formulas: bool = True
    verdicts: bool = False
    notes: Counter[str] = field(default_factory=Counter)

    @property
    def added_names(self) -> list[str]:
        """A name that the table already has gets a number, so that no column is overwritten."""
        taken = set(map(fold, self.table.columns))
        numbered = ((name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) for name in self.added)
        return [next(new for new in own if new not in taken) for own in numbered]

    def fitted(self, done: Done, dropped: Collection[str] = ()) -> Iterator[tuple[Row, Result]]:
        """A row that the format cannot hold is skipped, and says so, unless its status is one that is `dropped`."""
        if self.format != "xlsx":
            return iter(done)
        from .workbooks import TOO_LONG, fits

        def stays(row: Row, result: Result) -> bool:
            return result.status in dropped or all(map(fits, [*row.values, self._rewrite(row, result)]))

        return ((row, result if stays(row, result) else skipped(TOO_LONG)) for row, result in done)

    def write(self, file: BinaryIO, done: Done) -> None:
        table, added = self.table, self.added_names
        rows = (replace(row, values=[*row.values, *self._values(row, result)]) for row, result in done)
        if self.format == "parquet":
            from .arrow import write_parquet

            kinds: dict[str, Any] = {
                "status": str,
                "reason": str,
                "review_reasons": str,
                "needs_review": bool,
                "urgent": bool,
            }
            kinds["rewrite"] = self.column if self.column.steps else str
            return write_parquet(
                file, table, dict(zip(added, (kinds.get(n, float) for n in self.added), strict=True)), rows
            )
        if self.format == "xlsx":
            from .workbooks import write_workbook

            return write_workbook(file, table.sheet, [*table.columns, *added], rows)

        is_json = self.format in ("json", "jsonl")
        encoding = self.encoding if self.encoding and not is_json else "utf-8"
        if table.has_bom and encoding == "utf-8" and not is_json:
            encoding = "utf-8-sig"
        text: Any = codecs.getwriter(encoding)(file, "backslashreplace")
        if self.format in ("csv", "tsv"):
            delimiter = "\t" if self.format == "tsv" else table.delimiter if table.format == "csv" else ","
            return csv.writer(text, delimiter=delimiter).writerows(self._records(rows))
        if self.format == "txt":
            lines: Iterable[str] = (self._text_line(*each) for each in done)
        elif self.format == "json" and table.is_document and "rewrite" in self.added:
            lines = (self._document(*each) for each in done)
        else:
            lines = self._json_lines(rows) if self.format == "jsonl" else _json_array(self._json_lines(rows))
        for line in lines:
            text.write(line)

    def _document(self, row: Row, result: Result) -> str:
        """An export keeps its shape, with the rewrites in place of its texts."""
        if result.status == "skipped" and not result.is_empty:
            raise ValueError(f"{self.table.name} was not rewritten: {result.reason}.")
        changed = {} if result.is_empty else {self.table.columns[self.column.index]: self._rewrite(row, result)}
        return as_json((row.record or {}) | changed) + "\n"

    def _rewrite(self, row: Row, result: Result) -> Any:
        if not self.column.steps:
            return result.rewrite
        return None if result.parts is None else self.column.with_texts(row.values[self.column.index], result.parts)

    def _values(self, row: Row, result: Result) -> Iterator[Any]:
        for name in self.added:
            value = self._rewrite(row, result) if name == "rewrite" else getattr(result, name, result.scores.get(name))
            value = " ".join(result.review_reasons) if name == "review_reasons" else value
            yield round(value, 4) if isinstance(value, float) else value

    def _text_line(self, row: Row, result: Result) -> str:
        cell = row.values[self.column.index]
        ending = row.line[len(cell) :] if self.table.format == "txt" and row.line is not None else "\n"
        if self.verdicts:
            return f"{result.status}\t{result.reason}\n"
        if result.status == "skipped":
            return (as_text(cell) if result.is_empty else self.placeholder) + ending
        return as_text(self._rewrite(row, result)) + ending

    def _json_lines(self, rows: Iterable[Row]) -> Iterator[str]:
        """A line of JSON stays as it was typed, with the new keys at its end."""
        names, width = [*self.table.columns, *self.added_names], len(self.table.columns)
        for place in range(width):
            while names[place] in (*names[:place], *names[width:]):
                names[place] += f"_{place + 1}"
        for row in rows:
            own, added = (
                dict(zip(names[part], row.values[part], strict=True)) for part in (slice(width), slice(width, None))
            )
            if self.table.format == "jsonl" and row.line and (typed := row.line[1:-1].strip()):
                yield f"{{{typed}, {as_json(added)[1:]}\n"
            else:
                yield as_json((own if row.record is None else row.record) | added) + "\n"

    def _records(self, rows: Iterable[Row]) -> Iterator[list[str]]:
        """Text from a workbook was no formula there, so it must not become one."""
        first = 0 if self.escape_formulas or self.table.format == "xlsx" else len(self.table.columns)
        for values in (
            each for part in ([[*self.table.columns, *self.added_names]], (r.values for r in rows)) for each in part
        ):
            cells = list(map(as_text, values))
            safe = [
                as_no_formula(cell) if place >= first and _may_hold_text(values[place]) else cell
                for place, cell in enumerate(cells)
            ]
            self.notes["escaped"] += sum(map(str.__ne__, cells, safe))
            yield safe


def _json_array(lines: Iterable[str]) -> Iterator[str]:
    yield "["
    yield from (f"{',' * (number > 0)}\n{line[:-1]}" for number, line in enumerate(lines))
    yield "\n]\n"


def as_no_formula(text: str) -> str:
    """A leading apostrophe is how a spreadsheet is told that a cell is text. LibreOffice does not see a NUL."""
    is_risky = text.replace("\0", "").lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    return "'" * (is_risky and not _NUMBER.fullmatch(text)) + _INNER_FORMULA.sub(r"\1'", text)


def _may_hold_text(value: object) -> bool:
    return isinstance(value, str | list | dict)
