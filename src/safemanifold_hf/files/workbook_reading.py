"""Reading Excel workbooks."""

import datetime
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import Workbook
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import is_datetime
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from .header import HEADER_WITHIN, NO_HEADER, find_header, names, numbered
from .table import Row, Table, filled
from .values import as_text
from .workbooks import MAX_ROWS

MAX_UNPACKED_MEGABYTES = 250
MAX_COLUMNS = 2000


class LimitError(ValueError):
    pass


class _Reader(ExcelReader):
    def read_strings(self) -> None:
        """openpyxl's own takes the escape off `_x005F_x0041_`, which then cannot be told from an A."""
        if (part := self.package.find(SHARED_STRINGS)) is not None:
            with self.archive.open(part.PartName[1:]) as source:
                for _, node in iterparse(source):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()


@contextmanager
def _open(path: Path, values: bool = True) -> Iterator[Workbook]:
    """openpyxl fails on damage with errors of every kind."""
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty.")
    try:
        with ZipFile(path) as archive:  # which never unpacks more than a part declares
            if (size := sum(part.file_size for part in archive.infolist()) / 1e6) > MAX_UNPACKED_MEGABYTES:
                limit = f"the limit is {MAX_UNPACKED_MEGABYTES} MB. Save it as CSV"
                raise LimitError(f"{path} unpacks to {size:,.0f} MB, and {limit}.")
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not kept
                (reader := _Reader(file, read_only=True, data_only=values, keep_links=False)).read()
            with closing(reader.wb) as book:
                yield book
    except (LimitError, PermissionError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"{path} is not an Excel workbook, or is damaged or has a password.") from error


def _value(cell: Any, typed: Any) -> Any:
    """A formula gives its last value, or its own text if it was never calculated."""
    value = getattr(typed, "text", typed) if cell.value is None and cell.data_type != "str" else cell.value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date() if is_datetime(cell.number_format.lower()) == "date" else value
    if isinstance(value, str) and "_x" in value:  # an emoji may be escaped as its two halves
        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return value


def _sheet_rows(path: Path, sheet: str) -> Iterator[Row]:
    with _open(path) as values, _open(path, values=False) as formulas:
        for book in (values, formulas):
            book[sheet].reset_dimensions()  # some programs record too small a size
        rows = zip(values[sheet].iter_rows(), formulas[sheet].iter_rows(values_only=True), strict=True)
        for number, (cells, typed) in enumerate(rows):
            if number > MAX_ROWS or filled(typed[MAX_COLUMNS:]):
                limit = f"the limit is {MAX_ROWS + 1:,} rows and {MAX_COLUMNS:,} columns"
                raise LimitError(f"{path} has a cell far out in row {number + 1}, and {limit}.")
            cells = cells[:MAX_COLUMNS]
            yield Row(list(map(_value, cells, typed)), formats=[cell.number_format for cell in cells])


def sheet_names(path: Path) -> dict[str, bool]:
    """Each sheet, and whether it is visible."""
    with _open(path) as book:
        return {each.title: each.sheet_state == "visible" for each in book.worksheets}


def _chosen(path: Path, starts: dict[str, list[list[Any]]], wanted: Sequence[str], header_row: int | None) -> str:
    """The first sheet whose header has the column, or else the only one with anything in it."""
    headers = {}
    for name, rows in starts.items():
        try:
            headers[name] = rows[find_header(name, rows, wanted, header_row)]
        except (ValueError, IndexError):
            headers[name] = []
    used = [name for name, rows in starts.items() if any(map(filled, rows))]
    if found := [name for name in used if names(headers[name], wanted)] or (used if len(used) == 1 else []):
        return found[0]
    if not used:
        raise ValueError(f"{path} is empty.")
    listed = "; ".join(f"{name} ({', '.join(as_text(cell) for cell in headers[name] if cell)})" for name in used)
    raise ValueError(
        f"{path} has several sheets. Name one with --sheet, or a column with --column. They are: {listed}."
    )


def read_workbook(path: Path, wanted: Sequence[str], sheet: str | None, header_row: int | None = None) -> Table:
    """A hidden sheet is read only if it is named."""
    sheets, starts = sheet_names(path), {}
    if sheet is not None and sheet not in sheets:
        raise ValueError(f"{path} has no sheet {sheet!r}. Its sheets are: {', '.join(sheets)}.")
    for name in [sheet] if sheet else (name for name, is_visible in sheets.items() if is_visible):
        top = islice(_sheet_rows(path, name), max(HEADER_WITHIN, header_row or 0))
        starts[name] = [[*row.values, None, None] for row in top]  # a sheet's rows are always padded
    chosen = sheet or _chosen(path, starts, wanted, header_row)
    header_at = find_header(str(path), starts[chosen], wanted, header_row)
    places = (place for row in _sheet_rows(path, chosen) for place, value in enumerate(row.values) if value is not None)
    width = max(places, default=-1) + 1
    header: list[Any] = [*(starts[chosen][header_at] if starts[chosen] else ()), *[None] * width][:width]
    header = numbered(width) if header_row == NO_HEADER else header

    def rows() -> Iterator[Row]:
        table.left_out.clear()
        table.left_out.update({"other sheet(s)": len(sheets) - 1, "row(s) above the header": max(header_at, 0)})
        for row in islice(_sheet_rows(path, chosen), header_at + 1, None):
            if filled(row.values):
                yield Row([*row.values, *[None] * width][:width], formats=row.formats[:width])
            else:
                table.left_out["empty row(s)"] += 1

    table = Table(str(path), "xlsx", list(map(as_text, header)), rows, sheet=chosen, may_lack_header=header_row is None)
    table.below = dict(enumerate(starts[chosen][header_at + 1 :], header_at + 2))
    return table
