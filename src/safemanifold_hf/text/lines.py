"""Line breaks inside a paragraph: which of them end a sentence, and how a rewrite keeps the others."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from .blocks import BREAK
from .edits import Span
from .words import bare

GAP = re.compile(r"\s*?[\n\r\v\f\x85\u2028][\s>]*+|\s++")  # between two words; a quotation's next line has its marks
_ENDED = re.compile(r"""[.!?…:;。！？][)"'”’*_]*\s*$""")
# A line of a chat or a log begins with a speaker, a time or a level.
_RECORD = re.compile(
    r"[\[<][^\]>]{1,40}[\]>]|[\w*.-]{1,30}(?: \w+)?:\**\s|\(?\d{1,4}[-/:]\d|(?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b"
)
_UNFINISHED = re.compile(
    r"(?i)(?:,|\b(?:an?|the|and|or|but|to|of|for|with|from|my|your|our|their|is|are|will|would|if|because))\s*$"
)


def passages(text: str, lines: Sequence[Span]) -> Iterator[list[Span]]:
    """Group a paragraph's lines into those that are read as one, with a space for each break."""
    group = [lines[0]]
    for above, line in pairwise(lines):
        if _ENDED.search(text, max(above[0], above[1] - 20), above[1]) or _RECORD.match(text, *line):
            yield group
            group = []
        group.append(line)
    yield group


def separable_lines(sentence: str) -> list[Span]:
    """Return the sentence's lines, with each one that stops in the middle of a clause joined to the next."""
    gaps = [gap for gap in GAP.finditer(sentence) if BREAK.search(gap[0])]
    cuts = [gap.span() for gap in gaps if not _UNFINISHED.search(sentence, max(gap.start() - 10, 0), gap.start())]
    bounds = [0, *(place for cut in cuts for place in cut), len(sentence)]
    return [(start, end) for start, end in zip(bounds[::2], bounds[1::2], strict=True) if start < end]


def with_breaks(original: str, rewrite: str) -> str:
    """Return the rewrite with a line break where the original had one, unless a whole line has gone."""
    if len(BREAK.findall(rewrite)) >= len(BREAK.findall(original)):
        return rewrite
    old, new = (re.split(r"(\s+)", text) for text in (original, rewrite))
    matcher = SequenceMatcher(None, list(map(bare, old[::2])), list(map(bare, new[::2])), autojunk=False)
    places = {i: min(j1 + i - i1, j2) for _, i1, i2, j1, j2 in matcher.get_opcodes() for i in range(i1, i2)}
    new[1::2] = [" " if BREAK.search(gap) else gap for gap in new[1::2]]
    for word, gap in enumerate(old[1::2], 1):
        if BREAK.search(gap) and 0 < 2 * places[word] < len(new):
            new[2 * places[word] - 1] = gap
    return "".join(new)
