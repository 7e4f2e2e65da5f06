"""Edits: what differs between a text and its rewrite, as offsets into the text."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate

from .words import WORD, WORD_OR_MARK, spelling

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


class WordDiff:
    """Two texts' words and marks, `old` and `new`, and the `ranges` that differ in more than case or spacing."""

    def __init__(self, before: str, after: str) -> None:
        self.before, self.after = before, after
        self.old, self.new = (list(WORD_OR_MARK.finditer(text)) for text in (before, after))
        old, new = ([spelling(word.group()) for word in side] for side in (self.old, self.new))
        self.ranges = [
            code[1:] for code in SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if code[0] != "equal"
        ]
        self.old_counts, self.new_counts = Counter(old), Counter(new)


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """`edits` must be in order and must not overlap."""
    pieces, position = [], 0
    for edit in edits:
        pieces += [text[position : edit.start], edit.replacement]
        position = edit.end
    return "".join(pieces) + text[position:]
