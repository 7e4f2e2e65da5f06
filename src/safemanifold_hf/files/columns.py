"""Where in a row the text is: in a column, or nested in one, as in `messages[].content`."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from .table import Table, fold
from .values import TypedFloat, as_json

EACH = "[]"


class ShapeError(ValueError):
    pass


class NoTextError(ValueError):
    pass


@dataclass(frozen=True)
class Column:
    """The column at `index`. The `steps` lead from its cell to the texts: keys, and `EACH` for the items of a list."""

    index: int
    steps: Sequence[str] = ()

    @classmethod
    def of(cls, table: Table, name: str | None, may_lack_text: bool = False) -> Self:
        """A column that really has dots or brackets in its name comes first."""
        first, *steps = re.findall(r"\[\]|[^.\[\]]+", name or "") or [""]
        known = set(map(fold, table.columns))
        if not steps or fold(name) in known or fold(first) not in known:
            return cls(table.find(name))
        column, is_empty = cls(table.find(first), steps), True
        for row in table.rows():
            is_empty = False
            if column.texts(row.values[column.index]):
                return column
        if not is_empty and not may_lack_text:
            raise NoTextError(f"No row of {table.name} has a text at {name!r}.")
        return column

    def texts(self, cell: Any) -> list[str] | None:
        """`None` if something else stands where the steps lead."""
        found: list[str] = []
        try:
            _mapped(_parsed(cell), self.steps, found.append)
        except (ValueError, RecursionError):
            return None
        return found

    def with_texts(self, cell: Any, texts: Sequence[str]) -> Any:
        remaining = iter(texts)
        changed = _mapped(_parsed(cell), self.steps, lambda _: next(remaining))
        return as_json(changed) if isinstance(cell, str) else changed


def _parsed(cell: Any) -> Any:
    """CSV and workbooks hold a structure as JSON."""
    return json.loads(cell.strip() or "null", parse_float=TypedFloat) if isinstance(cell, str) else cell


def _mapped(value: Any, steps: Sequence[str], change: Callable[[str], Any]) -> Any:
    """A message's content may be a list of parts or one string, so a string counts as a list's only text."""
    if value is None:
        return None
    if isinstance(value, str) and (not steps or steps[0] == EACH):
        return change(value)
    if steps and steps[0] == EACH and isinstance(value, list):
        return [_mapped(each, steps[1:], change) for each in value]
    if steps and steps[0] != EACH and isinstance(value, dict):
        return {key: _mapped(own, steps[1:], change) if key == steps[0] else own for key, own in value.items()}
    raise ShapeError
