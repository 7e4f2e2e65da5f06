"""Model-written rows, in the format that `train_scripts/data/README.md` describes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..constants import CATEGORIES
from ..files.reading import open_table
from ..files.table import fold
from .labels import HARMLESS, Label, Marked, label_of
from .ordering import in_share, stable_order

CONTRAST_TEST = Path(__file__).with_name("contrast_test.jsonl")
DIALECT_TEST = Path(__file__).with_name("dialect_test.jsonl")
SAFETY = Path(__file__).with_name("safety")  # threats, look-alikes and chatbot replies, for testing and for tuning


def read_rows(path: Path) -> list[dict[str, Any]]:
    """The rows of a table of any format, or of every JSON Lines file in a folder."""
    rows = []
    for file in sorted(path.glob("*.jsonl")) if path.is_dir() else [path]:
        table = open_table(file, ["text"])
        if table.columns and not {"category", "kind", "dialect"} & set(map(fold, table.columns)):
            table.find("category")  # or every row would silently count as harmless
        for number, row in enumerate(table.whole_rows(), 1):
            cells = {fold(name): value for name, value in zip(table.columns, row.values, strict=True) if value}
            rows.append(_checked(cells, f"{file}, row {number},"))
    return rows


def split_rows(paths: Iterable[str], limit: int | None = None) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The distinct rows for training, and the tenth that is kept for tuning."""
    rows = {row["text"]: row for path in paths for row in read_rows(Path(path)) if row["text"].strip()}
    chosen = stable_order(rows)[:limit]
    train, tuning = ([rows[text] for text in chosen if in_share(text, 0.1) == held] for held in (False, True))
    return train, tuning


def _checked(row: dict[str, Any], place: str) -> dict[str, Any]:
    if not isinstance(row.get("text"), str):
        raise ValueError(f"{place} has no text.")
    if isinstance(row.get("harm"), str):
        row["harm"] = [row["harm"]]
    if isinstance(row.get("category"), str):
        names = [fold(name) for name in row["category"].split(",") if fold(name) not in ("harmless", "")]
        row["category"] = names if len(names) > 1 else names[0] if names else None
    for name in _kinds(row):
        if name not in (*CATEGORIES, "prejudice"):
            raise ValueError(f"{place} has the category {name!r}. There are: harmless, {', '.join(CATEGORIES)}.")
    if not all(part in row["text"] for part in row.get("harm") or ()):
        raise ValueError(f"{place} has a harm that is not part of its text.")
    return row


def _kinds(row: dict[str, Any]) -> list[str]:
    category = row.get("category") or []
    return [
        "framing" if name == "hostility" else name for name in (category if isinstance(category, list) else [category])
    ]


def _action(row: dict[str, Any]) -> str | None:
    """What a harmful row calls for, where it says."""
    if not _kinds(row):
        return None
    return row.get("action") or ("block" if "threat" in _kinds(row) else "rewrite" if row.get("rewrite") else None)


def texts_of(row: dict[str, Any]) -> list[str]:
    return [row[key] for key in ("text", "lookalike", "rewrite") if row.get(key)]


def labelled(row: dict[str, Any]) -> Iterator[tuple[Marked, Label]]:
    """The row's text, then its look-alike and its rewrite, which are harmless."""
    text, *others = texts_of(row)
    label = label_of(_kinds(row), _action(row))
    if isinstance(row.get("category"), str):  # only a list is complete: one word may be just the gravest kind
        unknown = {"explicit": ["insult"], "threat": ["explicit", "insult"], "insinuation": ["insult"]}
        left_out = unknown.get(row["category"], ())
        label = replace(label, none_of={name: each for name, each in label.none_of.items() if name not in left_out})
    spans = tuple((text.index(part), text.index(part) + len(part)) for part in row.get("harm") or ())
    yield Marked(text, spans or (None if label.any_of else ())), label
    yield from ((Marked(other, ()), HARMLESS) for other in others)
