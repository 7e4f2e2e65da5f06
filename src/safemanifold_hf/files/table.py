"""What every reader gives: named columns, and rows that can be read again and again."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..batching import chunks

CHUNK_ROWS = 512
CHUNK_CHARACTERS = 400_000
_NOUN = re.compile(r"(?i)(?:text|comment|message|body|content|post|review|sentence|source|reply|tweet|input|prompt)s?")
UNREAD = "unread"  # the column for a line that is no JSON object


@dataclass(frozen=True)
class Row:
    """`line` is the row as typed, in a format of one row a line. `formats` are a workbook's number formats.

    A row of JSON has its `record`, and one from `arrow` its batch and place in it. One with a `problem` is skipped.
    """

    values: list[Any]
    line: str | None = None
    formats: Sequence[str] = ()
    record: dict[str, Any] | None = None
    arrow: Any = None
    problem: str | None = None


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
    has_bom: bool = False
    is_document: bool = False  # one JSON object, such as a chat's export, which is its only row
    may_lack_header: bool = False
    below: dict[int, Sequence[Any]] = field(default_factory=dict)  # the first rows under the header, by their numbers

    def find(self, column: str | None) -> int:
        """The column of that name in any letter case. By default `text`, or the only one."""
        if not self.columns:
            raise ValueError(f"{f'The sheet {self.sheet!r} of ' if self.sheet else ''}{self.name} is empty.")
        if column in self.columns:
            return self.columns.index(column)
        if column is None and self.columns[1:] in ([], [UNREAD]):
            if self.may_lack_header and not _is_a_name(self.columns[0]):
                raise ValueError(
                    f"The first row of {self.name}, {self.columns[0][:80]!r}, may be a text and not a header. "
                    "If it is a text, pass --no-header. If not, name it with --column."
                )
            return 0
        folded = list(map(fold, self.columns))
        if fold(column or "text") not in folded:
            problem = f"has no column {column!r}" if column else "needs a column to be named, with --column"
            rows = (number for number, cells in self.below.items() if fold(column or "text") in map(fold, cells))
            hint = next((f" If row {number} is the header, pass --header-row {number}." for number in rows), "")
            hint = hint or " If it has no header, pass --no-header." * self.may_lack_header
            raise ValueError(f"{self.name} {problem}. Its columns are: {', '.join(self.columns)}.{hint}")
        return folded.index(fold(column or "text"))

    def whole_rows(self) -> Iterator[Row]:
        """For where no row may be skipped."""
        for number, row in enumerate(self.rows(), 1):
            if row.problem:
                raise ValueError(f"{self.name}, row {number}: {row.problem}.")
            yield row

    def chunks(self) -> Iterator[list[Row]]:
        return chunks(self.rows(), lambda row: _size(row.values), CHUNK_ROWS, CHUNK_CHARACTERS)


def _is_a_name(cell: str) -> bool:
    """Whether it reads as the name of a column of texts. A comment that is taken for one would go unchecked."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", cell)
    has_noun = any(map(_NOUN.fullmatch, words))
    return bool(re.fullmatch(r"[\w .-]+\w", cell.strip())) and has_noun and len(words) <= 2 + (" " not in cell.strip())


def _size(value: object) -> int:
    if isinstance(value, list | dict):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str | bytes) else 0


def fold(name: object) -> str:
    return str(name).strip().casefold()


def filled(cells: Iterable[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in cells)
