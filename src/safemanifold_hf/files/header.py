"""Which row of a table is its header."""

from collections.abc import Sequence
from typing import Any

from .table import filled, fold

HEADER_WITHIN = 30  # rows
NO_HEADER = 0  # as the number of the header's row

Cells = Sequence[Any]


def names(row: Cells, wanted: Sequence[str]) -> bool:
    """Whether the row has the `wanted` columns, or by default `text`."""
    return set(map(fold, wanted or ["text"])) <= set(map(fold, row))


def numbered(width: int) -> list[str]:
    """Return names for the columns of a table that has no header."""
    return ["text"] if width == 1 else [str(number) for number in range(1, width + 1)]


def is_wide(row: Cells) -> bool:
    """pandas leaves the first name empty, above its index."""
    return filled(row) > 1 or (len(row) == 2 and filled(row[1:]) == 1)


def find_header(name: str, rows: Sequence[Cells], wanted: Sequence[str], given: int | None) -> int:
    """The index of the first row that is not empty or a title, unless a row's number is `given`.

    A title is a lone cell above a wider row. It looks like the start of a table of one column, so it has to be padded
    with empty cells, or the wider row has to have the `wanted` columns. With `NO_HEADER` the index is -1.
    """
    if given == NO_HEADER:
        return -1
    if given is not None:
        if not 0 < given <= len(rows) or not filled(rows[given - 1]):
            raise ValueError(f"{name} has nothing in row {given}, which should be its header.")
        return given - 1
    wide = next((index for index, row in enumerate(rows) if is_wide(row)), None)
    lone = [index for index, row in enumerate(rows[:wide]) if filled(row)]
    if wide is None or not lone:
        return next(iter(lone), wide or 0)
    first, has_column = rows[lone[0]], names(rows[wide], wanted)
    if names(first, wanted):
        if not has_column:
            return lone[0]
        if len(first) > 1 and len(lone) == 1:
            return wide
    elif (has_column and (wanted or len(first) > 1)) or (len(lone) == 1 and (wanted or len(first) > 1)):
        return wide
    elif not has_column and len(lone) > 1:
        return lone[0]
    shown = (f"{index + 1} ({', '.join(str(c) for c in rows[index] if c)[:200]})" for index in (lone[0], wide))
    raise ValueError(f"The header of {name} could be row {' or row '.join(shown)}. Say which with --header-row.")
