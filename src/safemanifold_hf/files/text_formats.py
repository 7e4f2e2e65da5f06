"""Reading CSV, TSV, JSON, JSON Lines and plain text."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self

from .table import HEADER_WITHIN, Row, Table, filled, find_header

NO_DELIMITER = "\x1f"  # for a file of one column, whose commas need no quotes
_UNDECODED = re.compile("[\udc80-\udcff]")


class TypedFloat(float):
    """A JSON number that remembers how it was typed."""

    typed: str

    def __new__(cls, typed: str) -> Self:
        number = super().__new__(cls, typed)
        number.typed = typed
        return number

    def __str__(self) -> str:
        return self.typed


def checked_lines(lines: Iterable[str], name: str, encoding: str | None, first: int = 1) -> Iterator[str]:
    """`lines` were decoded with `surrogateescape`, so that the error can name the line."""
    advice = f"is not {encoding or 'UTF-8'}. Name the encoding with --encoding, such as cp1252 or utf-16."
    try:
        for number, line in enumerate(lines, first):
            if _UNDECODED.search(line):
                raise ValueError(f"{name}: line {number} {advice}")
            yield line.removeprefix("\ufeff") if number == 1 else line
    except UnicodeError as error:
        raise ValueError(f"{name} {advice}") from error


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    with path.open(encoding=encoding or "utf-8", errors="surrogateescape", newline="") as file:
        yield from checked_lines(file, path.name, encoding)


def line_row(line: str) -> Row:
    return Row([line.rstrip("\r\n")], line)


def read_text(path: Path, wanted: Sequence[str], encoding: str | None) -> Table:
    if len(wanted) > 1:
        raise ValueError(f"{path} holds one column, but {', '.join(wanted)} are needed. Use CSV or JSON Lines.")
    return Table(str(path), "txt", list(wanted or ["text"]), lambda: map(line_row, _lines(path, encoding)))


def read_delimited(path: Path, wanted: Sequence[str], encoding: str | None, format: str) -> Table:
    """The delimiter is the one under which the header is best."""
    csv.field_size_limit(2**31 - 1)
    delimiters = "\t,;" if format == "tsv" else ",;\t|"
    sample = list(islice(_lines(path, encoding), 10 * HEADER_WITHIN))
    starts = {mark: list(islice(csv.reader(sample, delimiter=mark), HEADER_WITHIN)) for mark in delimiters}
    found = {mark: find_header(rows, wanted or ["text"]) for mark, rows in starts.items()}
    delimiter = max(found, key=lambda mark: found[mark][0])
    header_at = found[delimiter][1]
    header = starts[delimiter][header_at] if sample else []
    # Tab-separated text is often written with no quoting, so there a stray quotation mark is only a character.
    quoting: Any = csv.QUOTE_MINIMAL

    def records() -> Iterator[tuple[int, list[str]]]:
        mark = delimiter if len(header) > 1 else NO_DELIMITER
        reader, line = csv.reader(_lines(path, encoding), delimiter=mark, quoting=quoting, strict=True), 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise QuotingError(
                f"{path} has a quotation mark that is stray or never closed, from line {line}."
            ) from error

    def rows() -> Iterator[Row]:
        table.left_out.clear()
        table.left_out["row(s) above the header"] = header_at
        for line, cells in islice(records(), header_at + 1, None):
            if filled(cells[len(header) :]):
                raise ValueError(f"{path} has more cells than its header in line {line}. Quote the text there.")
            if filled(cells) or len(cells) == len(header) == 1:
                yield Row(cells[: len(header)] + [""] * (len(header) - len(cells)))
            else:
                table.left_out["empty row(s)"] += 1

    if delimiter == "\t":
        try:
            sum(1 for _ in records())
        except QuotingError:
            quoting = csv.QUOTE_NONE
    table = Table(str(path), format, header, rows, delimiter)
    return table


class QuotingError(ValueError):
    pass


def read_json(path: Path, encoding: str | None, format: str) -> Table:
    """A `.json` file is one array, which is read whole."""

    def parse(text: str, place: str) -> Any:
        try:
            return json.loads(text, parse_float=TypedFloat)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{place} is not valid JSON: {error}.") from error

    def records() -> Iterator[tuple[dict[str, Any], str | None]]:
        found: Iterable[tuple[Any, str | None]]
        if format == "json":
            array = parse("".join(_lines(path, encoding)), str(path))
            found = ((record, None) for record in (array if isinstance(array, list) else [None]))
        else:
            lines = enumerate(_lines(path, encoding), 1)
            found = ((parse(line, f"{path}, line {number},"), line.strip()) for number, line in lines if line.strip())
        for number, (record, line) in enumerate(found, 1):
            if not isinstance(record, dict):
                raise ValueError(f"{path} must hold one JSON object for each row, and row {number} is not one.")
            yield record, line

    columns = list(dict.fromkeys(name for record, _ in records() for name in record))
    return Table(
        str(path),
        format,
        columns,
        lambda: (Row([record.get(name) for name in columns], line) for record, line in records()),
    )
