"""Cutting a text into the pieces that the model takes: sentences of a length that it knows."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .blocks import EDGE, paragraphs
from .disguises import SPACED
from .edits import Span
from .lines import passages
from .protection import Protected
from .sentences import sentence_spans

_JOINING_WORDS = "and|but|so|because|then|or|which|while|when|if|anyway|also"
# From the best place to cut to the worst. The cut comes at the end of the match.
_CUTS = [
    re.compile(cut) for cut in (r"\n|[;:.!?—–]\s", r",\s", rf"(?i)\s(?=(?:{_JOINING_WORDS})\s)", r"\s", r"\W", r".")
]


class Segment(NamedTuple):
    start: int
    end: int
    quoted: bool  # it stands in a Markdown quotation
    sentence: int  # the start of the sentence that it is, or was cut from


def is_block(text: str, span: Protected) -> bool:
    return span.kind == "fence" and "\n" in text[span.start : span.end]


def segment(text: str, protected: Sequence[Protected], too_long: Callable[[int, int], bool]) -> Iterator[Segment]:
    """Fenced code, list marks and the space between sentences are in no piece. No cut falls in a protected span."""
    hidden = list(re.sub("[\ud800-\udfff\0]", "\ufffd", text))
    for span in (span for span in protected if span.kind != "number"):
        length = span.end - span.start
        hidden[span.start : span.end] = EDGE * length if is_block(text, span) else "X" + "x" * (length - 1)
    masked = SPACED.sub(lambda match: "x" * len(match.group()), "".join(hidden))
    for paragraph in paragraphs(masked):
        for lines in passages(masked, paragraph.lines):
            first, ends = lines[0][0], [end for _, end in lines]
            joined = "".join(masked[a:b].rjust(b - last) for (a, b), last in zip(lines, [first, *ends], strict=False))
            for start, end in sentence_spans(joined):
                pieces = _pieces(masked, first + start, first + end, protected, too_long)
                yield from (Segment(*piece, paragraph.quoted, first + start) for piece in pieces)


def _pieces(
    text: str, start: int, end: int, protected: Sequence[Protected], too_long: Callable[[int, int], bool]
) -> Iterator[Span]:
    cut = _best_cut(text, start, end, protected) if too_long(start, end) else None
    if cut is None:
        yield start, end
        return
    yield from _pieces(text, start, start + len(text[start:cut].rstrip()), protected, too_long)
    yield from _pieces(text, end - len(text[cut:end].lstrip()), end, protected, too_long)


def _best_cut(text: str, start: int, end: int, protected: Sequence[Protected]) -> int | None:
    def is_free(place: int) -> bool:
        before = bisect_right(protected, place - 1, key=lambda span: span.start)
        return start < place < end and (not before or protected[before - 1].end <= place)

    for margin in ((end - start) // 4, 0):
        for pattern in _CUTS:
            places = filter(is_free, (match.end() for match in pattern.finditer(text, start + margin, end - margin)))
            if (place := min(places, key=lambda place: abs(2 * place - start - end), default=None)) is not None:
                return place
    return None
