"""The corrections file: what a moderator did with each text."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import MAX_TEXT_CHARACTERS, over_limit
from ..files.reading import open_table
from ..files.table import fold
from ..files.values import as_text
from ..files.writing import as_no_formula

COLUMNS = ("text", "action", "rewrite")
ACTIONS = ("keep", "rewrite", "drop", "block")
MIN_ROWS, MAX_ROWS = 20, 5000

Corrections = str | os.PathLike[str] | Iterable[Mapping[str, Any]]


class Correction(NamedTuple):
    text: str
    action: str
    rewrite: str = ""

    @property
    def accepted(self) -> str:
        return {"keep": self.text, "rewrite": self.rewrite}.get(self.action, "")


def read_corrections(source: Corrections, **options: Any) -> list[Correction]:
    """From a table of any format, which `options` help to open, or from rows. Of one text's rows the last counts."""
    rows: Iterable[Any] = source.to_dict("records") if hasattr(source, "to_dict") and hasattr(source, "loc") else source  # type: ignore[assignment]
    name = "The corrections"
    if isinstance(source, str | os.PathLike):
        table = open_table(Path(source), COLUMNS[:2], **options)
        for column in COLUMNS[:2]:
            table.find(column)
        name, rows = table.name, (dict(zip(table.columns, row.values, strict=True)) for row in table.whole_rows())
    found = {each.text: each for number, row in enumerate(rows, 1) if (each := _checked(row, f"{name}, row {number}"))}
    if not MIN_ROWS <= len(found) <= MAX_ROWS:
        raise ValueError(
            f"Learning takes from {MIN_ROWS} to {MAX_ROWS:,} different texts, and there are {len(found):,}."
        )
    return list(found.values())


def _checked(row: object, place: str) -> Correction:
    if not isinstance(row, Mapping):
        raise TypeError(f"{place}: a row must be a mapping with {', '.join(COLUMNS)}.")
    cells = {fold(name): value for name, value in row.items() if value == value}  # pandas has NaN for an empty cell
    text, action, rewrite = (_unescaped(as_text(cells.get(name))) for name in COLUMNS)
    if (action := fold(action)) not in ACTIONS:
        raise ValueError(f"{place}: the action must be one of {', '.join(ACTIONS)}, not {action[:40]!r}.")
    if not text.strip() or (action == "rewrite" and not rewrite.strip()):
        raise ValueError(f"{place}: the {'rewrite' if text.strip() else 'text'} is empty.")
    if (length := max(len(text), len(rewrite))) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"{place}: a text has {over_limit(length)}.")
    return Correction(text, "keep" if action == "rewrite" and rewrite == text else action, rewrite)


def _unescaped(cell: str) -> str:
    """Undo `as_no_formula`."""
    plain = re.sub(r"""(^|[;,\t\r\n])'(?=[\s"\0]*[-=+@＝＋－＠]|[\t\r])""", r"\1", cell)
    return plain if as_no_formula(plain) == cell else cell
