"""Public comments with model-labelled sentences. A row holds a hash and offsets; the text comes from the public set."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from ..text.edits import Edit, Span, apply_edits
from .labels import Label, Marked, label_of
from .ordering import source_id

Texts = Callable[[str, Any], Iterable[str]]  # those of a set, by its name and split


@dataclass(frozen=True)
class LabelledSentence:
    """`span` counts characters of the comment. `votes` are the actions that independent labellers first chose."""

    span: Span
    marked: Marked
    action: str
    label: Label
    rewrite: str | None
    votes: tuple[str, ...]


@dataclass(frozen=True)
class Comment:
    """Quoted lines, code and other languages are in none of its `sentences`."""

    source: str
    text: str
    sentences: list[LabelledSentence]


def real_comments(texts: Texts, split: Literal["tune", "test"]) -> list[Comment]:
    """The 600 comments for testing, or the 400 for tuning."""
    return list(read_comments(Path(__file__).with_name(f"real_comments_{split}.jsonl"), texts, split))


def read_comments(path: Path, texts: Texts, split: str = "train") -> Iterator[Comment]:
    """From a JSON Lines file, or from every one in a folder."""
    by_id = cache(lambda name: {source_id(text): text for text in texts(name, split)})
    for file in sorted(path.glob("*.jsonl")) if path.is_dir() else [path]:
        for number, row in enumerate(map(json.loads, file.read_text(encoding="utf-8").splitlines()), 1):
            text = by_id(row["set"]).get(row["id"])
            if text is None:
                raise ValueError(f"{file}, line {number}, names a comment that is not in {row['set']}'s {split} part.")
            yield Comment(row["set"], text, [_sentence(text, each) for each in row["sentences"]])


def _sentence(comment: str, row: dict[str, Any]) -> LabelledSentence:
    """Offsets in `harm` and `edits` count characters of the sentence, once its white space is collapsed."""
    (start, end), action = row["span"], row.get("action", "keep")
    text = " ".join(comment[start:end].split())
    label = label_of(row.get("kinds", () if action == "keep" else ["insult"]), action)
    edits = [Edit(*edit) for edit in row.get("edits", ())]
    spans = tuple(map(tuple, row.get("harm", ()))) or tuple((e.start, e.end) for e in edits if e.start < e.end)
    marked = Marked(text, spans or (None if label.any_of else ()))
    rewrite = apply_edits(text, edits) if edits else None
    return LabelledSentence((start, end), marked, action, label, rewrite, tuple(row.get("votes", ())))
