"""Cutting a document that is over the limit for one text."""

import re
from collections.abc import Iterator

from ..errors import MAX_TEXT_CHARACTERS
from .blocks import code_blocks
from .protection import protected_spans

PIECE = MAX_TEXT_CHARACTERS // 4
# From the best place to cut to the worst. The cut comes at the end of the match.
_CUTS = [re.compile(cut) for cut in (r"\n\s*\n", r"\n", r"[.!?]\s+", r"\s+")]
_TAG = re.compile(r"(?is)<(code|pre|script|style|blockquote)\b.*?</\1>|<[^<>]*+>")


def pieces(text: str) -> Iterator[str]:
    """They join to the text. A cut avoids code, links and tags, unless one of those is itself over the limit."""
    start = 0
    while len(text) - start > MAX_TEXT_CHARACTERS:
        window = text[start : start + MAX_TEXT_CHARACTERS]
        hidden = list(window)
        whole = [(span.start, span.end) for span in protected_spans(window)]
        for first, last in (*whole, *code_blocks(window), *(tag.span() for tag in _TAG.finditer(window))):
            hidden[first:last] = "x" * (last - first)
        free = "".join(hidden)
        places = (found.end() for cut in _CUTS if (found := cut.search(free, PIECE)))
        end = next(places, MAX_TEXT_CHARACTERS)
        yield window[:end]
        start += end
    yield text[start:]
