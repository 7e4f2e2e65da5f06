"""Reading CSV and TSV."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from .header import HEADER_WITHIN, NO_HEADER, find_header, is_wide, names, numbered
from .table import Row, Table, filled
from .text_formats import has_bom, read_lines

JOINED = "{path} has a quotation mark in line {line} that joins what look like rows."


class QuotingError(ValueError):
    pass


class Record(NamedTuple):
    line: int
    cells: list[str]
    is_stray: bool = False


def _claim(rows: list[list[str]], wanted: Sequence[str], header_row: int | None) -> tuple[int, ...]:
    """How well a delimiter splits the top of a file. Only the header and the titles above it count, never the data."""
    own = [row for row in (rows[header_row - 1 : header_row] if header_row else rows) if any(row)] or [[]]
    at = next((index for index, row in enumerate(own) if is_wide(row)), None)
    if at is None:
        return (0, len(own[0]) > 1)
    is_named = names(own[at], wanted)
    return not at and is_named, len(own[0]) > 1 and bool(at), bool(wanted) and is_named, 1, -at, len(own[at])


def read_delimited(
    path: Path, wanted: Sequence[str], encoding: str | None, format: str, header_row: int | None = None
) -> Table:
    csv.field_size_limit(2**31 - 1)
    count = max(HEADER_WITHIN, header_row or 0)
    starts = {
        mark: list(islice(csv.reader(islice(read_lines(path, encoding), 10 * count), delimiter=mark), count))
        for mark in ("\t,;" if format == "tsv" else ",;\t|")
    }
    delimiter = max(starts, key=lambda mark: _claim(starts[mark], wanted, header_row))
    header_at = find_header(str(path), starts[delimiter], wanted, header_row)
    header = starts[delimiter][header_at] if starts[delimiter] else []
    if header_row == NO_HEADER:  # with no column named, each line is one text, whatever commas it has
        header = numbered(len(next(filter(filled, starts[delimiter]), [])) if wanted else len(header[:1]))
    is_spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    header = [name.strip().strip('"') for name in header] if is_spaced else header
    quoting: Any = csv.QUOTE_MINIMAL

    def records() -> Iterator[Record]:
        mark = delimiter if len(header) > 1 else "\x1f"  # the commas of a single column need no quotes
        for record in _records(path, encoding, delimiter=mark, quoting=quoting, skipinitialspace=is_spaced):
            yield record if len(header) > 1 else record._replace(cells=[mark.join(record.cells)][: len(record.cells)])

    def rows() -> Iterator[Row]:
        table.left_out.clear()
        table.left_out["row(s) above the header"], width = max(header_at, 0), len(header)
        for line, cells, is_stray in islice(records(), header_at + 1, None):
            if _joins_rows(cells, delimiter):
                raise QuotingError(JOINED.format(path=path, line=line))
            if filled(cells[width:]):
                last = delimiter.join(cells[width - 1 :])
                yield Row([*cells[: width - 1], last], problem="the row has more cells than the header")
            elif filled(cells) or len(cells) == width == 1:
                problem = "the row has a stray quotation mark" if is_stray and width > 1 else None
                yield Row(cells[:width] + [""] * (width - len(cells)), problem=problem)
            else:
                table.left_out["empty row(s)"] += 1

    if delimiter == "\t" and not _is_quoted(path, records(), len(header)):
        quoting = csv.QUOTE_NONE
    above = starts[delimiter][header_at + 1 :]
    table = Table(
        str(path),
        format,
        header,
        rows,
        delimiter if len(header) > 1 else next(iter(starts)),
        has_bom=has_bom(path, encoding),
        may_lack_header=header_row is None,
    )
    table.below = {header_at + 2 + number: cells for number, cells in enumerate(above)}
    return table


def _records(path: Path, encoding: str | None, **dialect: Any) -> Iterator[Record]:
    """A stray quotation mark harms only its own line, if those in that line pair up."""
    typed: list[str] = []

    def lines() -> Iterator[str]:
        for line in read_lines(path, encoding):
            typed.append(line)
            yield line

    reader = csv.reader(lines(), strict=True, **dialect)
    while True:
        typed.clear()
        line = reader.line_num + 1
        try:
            if (cells := next(reader, None)) is None:
                return
            yield Record(line, cells)
        except csv.Error as error:
            if len(typed) != 1 or typed[0].count('"') % 2:
                problem = f"{path} has a quotation mark that is stray or never closed, from line {line}."
                raise QuotingError(problem) from error
            yield Record(line, typed[0].rstrip("\r\n").split(dialect["delimiter"]), is_stray=True)


def _joins_rows(cells: Sequence[str], delimiter: str) -> bool:
    """Whether each line of a record has all the cells, and begins with an id or a date of the same shape."""
    if len(cells) < 2 or len(lines := delimiter.join(cells).splitlines()) < 2 or "\n" in cells[0]:
        return False
    shapes = {re.sub(r"\d+", "0", line.partition(delimiter)[0]) for line in lines}
    return len(shapes) == 1 and "0" in min(shapes) and all(line.count(delimiter) >= len(cells) - 1 for line in lines)


def _is_quoted(path: Path, records: Iterator[Record], width: int) -> bool:
    """Tab-separated text is often written with no quoting. A stray mark shows that, unless a cell has several lines."""
    has_stray, has_lines, merged = False, False, None
    try:
        for line, cells, is_stray in records:
            lines = "\t".join(cells).split("\n")
            if width > 1 and sum(each.count("\t") == width - 1 for each in lines) > 1:
                merged = merged or line
            else:
                has_lines |= len(lines) > 1
            has_stray |= is_stray
    except QuotingError:
        if has_lines:
            raise
        has_stray = True
    if has_stray and not has_lines:
        return False
    if merged:
        raise QuotingError(JOINED.format(path=path, line=merged))
    return True
