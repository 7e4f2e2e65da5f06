"""What every reader gives: named columns, and rows that can be read again and again."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

CHUNK_ROWS = 512
CHUNK_CHARACTERS = 400_000
HEADER_WITHIN = 30  # rows


@dataclass(frozen=True)
class Row:
    """`line` is the row as typed, in a format of one row a line. `formats` are a workbook's number formats."""

    values: list[Any]
    line: str | None = None
    formats: Sequence[str] = ()


@dataclass
class Table:
    """`schema` is Arrow's, if the source has one. `left_out` counts what the last reading of the rows passed over."""

    name: str
    format: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    delimiter: str = ","
    schema: Any = None
    sheet: str | None = None
    left_out: Counter[str] = field(default_factory=Counter)

    def find(self, column: str | None) -> int:
        """The column of that name in any letter case. By default `text`, or the only one."""
        if column in self.columns:
            return self.columns.index(column)
        if column is None and len(self.columns) == 1:
            return 0
        folded = list(map(fold, self.columns))
        if fold(column or "text") not in folded:
            problem = f"has no column {column!r}" if column else "needs a column to be named, with --column"
            raise ValueError(f"{self.name} {problem}. Its columns are: {', '.join(self.columns) or 'none'}.")
        return folded.index(fold(column or "text"))

    def chunks(self) -> Iterator[list[Row]]:
        chunk: list[Row] = []
        size = 0
        for row in self.rows():
            chunk.append(row)
            size += sum(len(value) for value in row.values if isinstance(value, str | bytes))
            if len(chunk) == CHUNK_ROWS or size > CHUNK_CHARACTERS:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk


def as_text(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def fold(name: object) -> str:
    return str(name).strip().casefold()


def filled(cells: Iterable[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in cells)


def find_header(rows: Sequence[Sequence[Any]], wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """How well the best of the first rows serves as a header, and which it is.

    It is the first that names most of the `wanted` columns, unless it stands alone like a title and a later one does
    not. Failing that, it is the first of the widest.
    """
    names = set(map(fold, wanted))

    def rank(index: int) -> tuple[int, int]:
        named, width = len(names & set(map(fold, rows[index]))), filled(rows[index])
        return named, min(width, 2) if named else width

    best = max(range(len(rows)), key=rank, default=0)
    return (rank(best)[0], filled(rows[best])) if rows else (0, 0), best
