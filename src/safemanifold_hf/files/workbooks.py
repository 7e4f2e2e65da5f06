"""Writing Excel workbooks."""

import datetime
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import zip_longest
from typing import Any, BinaryIO

from openpyxl import Workbook
from openpyxl.cell.cell import WriteOnlyCell

from .table import Row
from .values import as_text

MAX_CELL_CHARACTERS = 32_767
MAX_ROWS, MAX_COLUMNS = 1_048_575, 16_000
TOO_LONG = f"a cell was cut at the {MAX_CELL_CHARACTERS:,} characters that a workbook holds"
CUT = " … [cut]"
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[\dA-Fa-f]{4})")


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise ValueError(f"A workbook holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns. Write another format.")


def _escaped(text: str) -> str:
    """What XML cannot hold, and what would be read as such an escape."""
    return _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def fits(value: object) -> bool:
    """Excel counts an emoji twice."""
    return len(_escaped(as_text(value)).encode("utf-16-le")) <= 2 * MAX_CELL_CHARACTERS


def _is_native(value: object) -> bool:
    """Whether Excel holds it exactly: a number in 15 digits, and a time from 1900 with no zone, in milliseconds."""
    if isinstance(value, bool):
        return True
    if isinstance(value, int | float | Decimal):
        if not Decimal(str(value)).is_finite():
            return False
        digits = "".join(map(str, Decimal(str(value)).as_tuple().digits))
        if isinstance(value, float) and str(value) == repr(value):
            return True
        return (
            len(digits if isinstance(value, int) else digits.rstrip("0")) <= 15
            and -300 < Decimal(str(value)).adjusted() < 300
        )
    if getattr(value, "tzinfo", None) or getattr(value, "microsecond", 0) % 1000 or getattr(value, "nanosecond", 0):
        return False
    return (
        value.year > 1900 if isinstance(value, datetime.date) else isinstance(value, datetime.time | datetime.timedelta)
    )


def write_workbook(file: BinaryIO, title: str | None, columns: Sequence[str], rows: Iterable[Row]) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet(title and re.sub(r"[\\*?:/\[\]]", "_", title))

    def cell(value: Any, number_format: str | None) -> Any:
        if isinstance(value, float) and _is_native(value):
            made = WriteOnlyCell(sheet, repr(value))  # openpyxl would round it to 16 digits
            made.data_type = "n"
        elif value is None or _is_native(value):
            made = WriteOnlyCell(sheet, value)
        else:
            text = as_text(value)
            while not fits(text):  # openpyxl would cut it without a word
                text = text[: min(len(text), MAX_CELL_CHARACTERS) - 500] + CUT
            made = WriteOnlyCell(sheet, _escaped(text))
            made.data_type = "s"  # never a formula
        if number_format:
            made.number_format = number_format
        return made

    sheet.append([cell(name, None) for name in columns])
    for row in rows:
        sheet.append([cell(*pair) for pair in zip_longest(row.values, row.formats)])
    book.save(file)
