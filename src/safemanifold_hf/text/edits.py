"""Edits: what differs between a text and its rewrite, as offsets into the text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate

from .words import WORD, WORD_OR_MARK

Span = tuple[int, int]

_PIECE = re.compile(rf"\s*(?:{WORD.pattern}|\S)|\s+")


@dataclass(frozen=True)
class Edit:
    """`text[start:end]` becomes `replacement`."""

    start: int
    end: int
    replacement: str


def find_edits(before: str, after: str, offset: int = 0) -> tuple[Edit, ...]:
    """Whole-word edits that turn `before`, which starts at `offset` of its text, into `after`."""
    old, new = _PIECE.findall(before), _PIECE.findall(after)
    starts = list(accumulate(map(len, old), initial=offset))
    return tuple(
        Edit(starts[i1], starts[i2], "".join(new[j1:j2]))
        for operation, i1, i2, j1, j2 in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if operation != "equal"
    )


Words = list[re.Match[str]]


def compare_words(before: str, after: str) -> tuple[Words, Words, list[tuple[int, int, int, int]]]:
    """Both texts' words and marks, and the ranges of each that differ in more than case or spacing."""
    old, new = (list(WORD_OR_MARK.finditer(text)) for text in (before, after))
    a, b = ([word.group().lower().replace(" ", "").replace("’", "'") for word in side] for side in (old, new))
    return (
        old,
        new,
        [code[1:] for code in SequenceMatcher(None, a, b, autojunk=False).get_opcodes() if code[0] != "equal"],
    )


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """`edits` must be in order and must not overlap."""
    pieces, position = [], 0
    for edit in edits:
        pieces += [text[position : edit.start], edit.replacement]
        position = edit.end
    return "".join(pieces) + text[position:]
