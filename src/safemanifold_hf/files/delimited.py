"""Reading CSV and TSV."""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from .header import HEADER_WITHIN, find_header, is_wide, names
from .table import Row, Table, filled
from .text_formats import has_bom, read_lines


class QuotingError(ValueError):
    pass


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
    # Tab-separated text is often written with no quoting, so there a stray quotation mark is only a character.
    quoting: Any = csv.QUOTE_MINIMAL

    def records() -> Iterator[tuple[int, list[str]]]:
        mark = delimiter if len(header) > 1 else "\x1f"  # the commas of a single column need no quotes
        reader, line = csv.reader(read_lines(path, encoding), delimiter=mark, quoting=quoting, strict=True), 1
        try:
            for cells in reader:
                yield line, cells if len(header) > 1 else [mark.join(cells)][: len(cells)]
                line = reader.line_num + 1
        except csv.Error as error:
            problem = f"{path} has a quotation mark that is stray or never closed, from line {line}."
            raise QuotingError(problem) from error

    def rows() -> Iterator[Row]:
        table.left_out.clear()
        table.left_out["row(s) above the header"], width = header_at, len(header)
        for _, cells in islice(records(), header_at + 1, None):
            if filled(cells[width:]):
                last = delimiter.join(cells[width - 1 :])
                yield Row([*cells[: width - 1], last], problem="the row has more cells than the header")
            elif filled(cells) or len(cells) == width == 1:
                yield Row(cells[:width] + [""] * (width - len(cells)))
            else:
                table.left_out["empty row(s)"] += 1

    if delimiter == "\t":
        try:
            merged = [line for line, cells in records() if _may_be_several(cells, len(header))]
        except QuotingError:
            quoting, merged = csv.QUOTE_NONE, []
        if merged:
            raise QuotingError(f"{path} has a quotation mark in line {merged[0]} that joins what look like rows.")
    above = starts[delimiter][header_at + 1 :]
    table = Table(str(path), format, header, rows, delimiter, has_bom=has_bom(path, encoding))
    table.below = {header_at + 2 + number: cells for number, cells in enumerate(above)}
    return table


def _may_be_several(cells: Sequence[str], width: int) -> bool:
    lines = "\t".join(cells).split("\n")
    return width > 1 and len(lines) > 1 and all(line.count("\t") == width - 1 for line in lines if line.strip())
