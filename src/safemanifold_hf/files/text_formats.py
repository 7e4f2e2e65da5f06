"""Reading lines of text, and JSON."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .compression import open_bytes
from .header import names
from .table import UNREAD, Row, Table
from .values import TypedFloat

MAX_DEPTH = 200
WORKBOOK = b"PK\x03\x04"
_UNDECODED = re.compile("[\udc80-\udcff]")


def checked_lines(lines: Iterable[str], name: str, encoding: str | None, first: int = 1) -> Iterator[str]:
    """`lines` were decoded with `surrogateescape`, so that the error can name the line.

    UTF-16 with no byte-order mark would pass for UTF-8, with a NUL beside each letter.
    """
    advice = f"is not {encoding or 'UTF-8'}. Name the encoding with --encoding, such as cp1252, utf-16 or utf-16-le."
    try:
        for number, line in enumerate(lines, first):
            if _UNDECODED.search(line) or (number < 3 and 3 * line.count("\0") >= len(line) > 1):
                raise ValueError(f"{name}: line {number} {advice}")
            yield line.removeprefix("\ufeff") if number == 1 else line
    except UnicodeError as error:
        raise ValueError(f"{name} {advice}") from error


def read_lines(path: Path, encoding: str | None, newline: str = "") -> Iterator[str]:
    """With no `encoding`, it is UTF-8, or the UTF-16 or UTF-32 that the first bytes show."""
    try:
        if (start := _first_bytes(path)) == WORKBOOK:
            raise ValueError(f"{path} is an Excel workbook or a ZIP file, and not text. Give it the ending .xlsx.")
        with io.TextIOWrapper(
            open_bytes(path), encoding or json.detect_encoding(start), "surrogateescape", newline
        ) as file:
            yield from checked_lines(file, path.name, encoding)
    except OSError as error:
        raise OSError(f"Cannot read {path}: {error}") from error


def _first_bytes(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(4)


def has_bom(path: Path, encoding: str | None) -> bool:
    next(read_lines(path, encoding), None)  # which names the file, if it is damaged
    return _first_bytes(path).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def line_row(line: str) -> Row:
    return Row([line.rstrip("\r\n")], line)


def read_text(path: Path, wanted: Sequence[str], encoding: str | None) -> Table:
    def rows() -> Iterator[Row]:
        return map(line_row, read_lines(path, encoding))

    if len(wanted) > 1:
        raise ValueError(f"{path} holds one column, but {', '.join(wanted)} are needed. Use CSV or JSON Lines.")
    first = next(read_lines(path, encoding), "")
    if "\t" in first and names(first.split("\t"), wanted):  # what Excel saves as Unicode Text
        raise ValueError(f"{path} has tabs between named columns. Pass --format tsv, or give it the ending .tsv.")
    return Table(str(path), "txt", list(wanted or ["text"]), rows, has_bom=has_bom(path, encoding))


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [each for own in inner for each in own]):
            return False
    return True


def _json_row(line: str) -> Row:
    """A line with NaN or Infinity is no valid JSON, so it is not kept as typed."""
    constants: list[str] = []
    try:
        record = json.loads(line, parse_float=TypedFloat, parse_constant=lambda name: constants.append(name))
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or _is_too_deep(record):
        return Row([], record={UNREAD: line}, problem="the row is not a JSON object that can be read")
    return Row([], None if constants else line, record=record)


def read_json(path: Path, encoding: str | None, format: str) -> Table:
    """A `.json` file is read whole. It holds an array of rows, or one object, or else JSON Lines after all."""
    whole = None
    if format == "json":
        try:
            whole = json.loads("".join(read_lines(path, encoding)), parse_float=TypedFloat)
        except (json.JSONDecodeError, RecursionError) as error:
            if getattr(error, "msg", "") != "Extra data":
                raise ValueError(f"{path} is not valid JSON: {error}.") from error
            format = "jsonl"
    array = whole if isinstance(whole, list) else [whole]
    if format == "json" and (not all(isinstance(each, dict) for each in array) or _is_too_deep(array)):
        raise ValueError(f"{path} must hold one JSON object, or an array with one for each row.")

    def records() -> Iterator[Row]:
        if format == "jsonl":
            return (_json_row(line.strip()) for line in read_lines(path, encoding) if line.strip())
        return (Row([], record=record) for record in array)

    def rows() -> Iterator[Row]:
        for row in records():
            row.values.extend(map((row.record or {}).get, columns))
            yield row

    found = dict.fromkeys((bool(row.problem), name) for row in records() for name in row.record or ())
    if list(found) == [(True, UNREAD)]:
        raise ValueError(f"{path} must hold one JSON object on each line, and no line is one.")
    columns = list(dict.fromkeys(name for _, name in sorted(found, key=lambda each: each[0])))
    return Table(str(path), format, columns, rows, is_document=isinstance(whole, dict))
