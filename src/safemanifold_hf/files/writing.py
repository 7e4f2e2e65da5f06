"""Writing a table again, with each row's rewrite, status and reason."""

import codecs
import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

from .results import Result, is_text
from .table import Row, Table, as_text, fold

ADDED = ("rewrite", "status", "reason")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def added_columns(table: Table) -> list[str]:
    """A name that the table already has gets a number, so that no column is overwritten."""
    taken = set(map(fold, table.columns))
    return [
        next(new for new in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if new not in taken)
        for name in ADDED
    ]


def write_table(
    file: BinaryIO,
    format: str,
    table: Table,
    column: int,
    done: Iterable[tuple[Row, Result]],
    encoding: str | None = None,
    placeholder: str = "",
) -> None:
    """Plain text holds only the rewrites, with the `placeholder` for a line that was too long to check."""
    added = added_columns(table)
    rows = (replace(row, values=[*row.values, result.rewrite, result.status, result.reason]) for row, result in done)
    if format == "parquet":
        from .arrow import write_parquet

        return write_parquet(file, table, added, rows)
    if format == "xlsx":
        from .workbooks import write_workbook

        return write_workbook(file, table.sheet, [*table.columns, *added], rows)

    text: Any = codecs.getwriter(encoding if encoding and format != "jsonl" else "utf-8")(file, "backslashreplace")
    lines: Iterable[str]
    if format == "txt":
        lines = (_text_line(table, row, row.values[column], result, placeholder) for row, result in done)
    elif format == "jsonl":
        lines = _json_lines(table, added, rows)
    else:
        delimiter = "\t" if format == "tsv" else table.delimiter if table.format == "csv" else ","
        return csv.writer(text, delimiter=delimiter).writerows(_records(table, added, rows))
    for line in lines:
        text.write(line)


def _text_line(table: Table, row: Row, cell: object, result: Result, placeholder: str) -> str:
    ending = row.line[len(str(cell)) :] if table.format == "txt" and row.line is not None else "\n"
    if result.status == "skipped":
        return (placeholder if is_text(cell) else as_text(cell)) + ending
    return result.rewrite + ending


def _json_lines(table: Table, added: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    """A line of JSON stays as it was typed, with the new keys at its end."""
    names = [*table.columns, *added]
    if len(set(names)) < len(names):
        names = [name if name not in names[:place] else f"{name}_{place + 1}" for place, name in enumerate(names)]
    for row in rows:
        record = dict(zip(names, row.values, strict=True))
        if table.format == "jsonl" and row.line and (typed := row.line[1:-1].strip()):
            yield f"{{{typed}, {json.dumps({name: record[name] for name in added}, ensure_ascii=False)[1:]}\n"
        else:
            yield json.dumps(record, ensure_ascii=False, default=as_text) + "\n"


def _records(table: Table, added: Sequence[str], rows: Iterable[Row]) -> Iterator[list[str]]:
    yield [*table.columns, *added]
    for row in rows:
        yield [
            _as_no_formula(value)
            if isinstance(value, str) and (place >= len(table.columns) or table.format == "xlsx")
            else as_text(value)
            for place, value in enumerate(row.values)
        ]


def _as_no_formula(text: str) -> str:
    """A leading apostrophe is how a spreadsheet is told that a cell is text."""
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text
