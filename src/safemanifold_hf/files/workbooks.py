"""Reading and writing Excel workbooks."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
from openpyxl.utils.escape import unescape

from .table import HEADER_WITHIN, Row, Table, as_text, filled, find_header

MAX_CELL_CHARACTERS = 32_767
MAX_ROWS = 1_048_575
_NATIVE = (bool, int, float, Decimal, datetime.date, datetime.time, datetime.timedelta)


def _open(path: Path, values: bool = True) -> closing[Workbook]:
    try:
        return closing(load_workbook(path, read_only=True, data_only=values))
    except (BadZipFile, KeyError, ParseError) as error:
        raise ValueError(f"{path} is not an Excel workbook, or is damaged or has a password.") from error


def _sheet_rows(path: Path, sheet: str) -> Iterator[Row]:
    """A formula gives its last value, or its own text if it was never calculated."""
    with _open(path) as values, _open(path, values=False) as formulas:
        for book in (values, formulas):
            book[sheet].reset_dimensions()  # some programs record too small a size
        for cells, typed in zip(values[sheet].iter_rows(), formulas[sheet].iter_rows(values_only=True), strict=True):
            row = [own if cell.value is None else cell.value for cell, own in zip(cells, typed, strict=True)]
            row = [unescape(value) if isinstance(value, str) else value for value in row]
            yield Row(row, formats=[cell.number_format for cell in cells])


def read_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    """By default, the first sheet that has the column."""
    with _open(path) as book:
        names = [each.title for each in book.worksheets]
        if sheet is not None and sheet not in names:
            raise ValueError(f"{path} has no sheet {sheet!r}. Its sheets are: {', '.join(names)}.")
        starts = {}
        for name in [sheet] if sheet else names:
            book[name].reset_dimensions()
            starts[name] = list(islice(book[name].iter_rows(values_only=True), HEADER_WITHIN))
    found = {name: find_header(rows, wanted or ["text"]) for name, rows in starts.items()}
    chosen = max(found, key=lambda name: found[name][0][0])
    header_at = found[chosen][1]
    width = max(
        (i + 1 for row in _sheet_rows(path, chosen) for i, v in enumerate(row.values) if v is not None), default=0
    )
    header = [*(starts[chosen][header_at] if starts[chosen] else ()), *[None] * width][:width]

    def rows() -> Iterator[Row]:
        table.left_out.clear()
        table.left_out.update({"other sheet(s)": len(names) - 1, "row(s) above the header": header_at})
        for row in islice(_sheet_rows(path, chosen), header_at + 1, None):
            if filled(row.values):
                yield Row([*row.values, *[None] * width][:width], formats=row.formats[:width])
            else:
                table.left_out["empty row(s)"] += 1

    table = Table(str(path), "xlsx", list(map(as_text, header)), rows, sheet=chosen)
    return table


def check_fits(row: Row, number: int) -> None:
    """openpyxl would cut a long cell short without a word."""
    if number > MAX_ROWS or any(len(as_text(value)) > MAX_CELL_CHARACTERS for value in row.values):
        raise ValueError(
            f"Row {number} does not fit a workbook, which holds {MAX_ROWS:,} rows and {MAX_CELL_CHARACTERS:,} "
            "characters a cell. Write another format."
        )


def write_workbook(file: BinaryIO, title: str | None, columns: Sequence[str], rows: Iterable[Row]) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet(title)

    def cell(value: Any, number_format: str | None) -> Any:
        is_native = isinstance(value, _NATIVE) and not getattr(value, "tzinfo", None)
        if value is None or (is_native and not (isinstance(value, int) and abs(value) >= 10**15)):
            made = WriteOnlyCell(sheet, value)
        else:
            made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda c: f"_x{ord(c[0]):04X}_", as_text(value)))
            made.data_type = "s"  # never a formula
        if number_format:
            made.number_format = number_format
        return made

    sheet.append([cell(name, None) for name in columns])
    for number, row in enumerate(rows, 1):
        check_fits(row, number)
        sheet.append([cell(*pair) for pair in zip_longest(row.values, row.formats)])
    book.save(file)
