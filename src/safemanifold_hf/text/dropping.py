"""Taking sentences out of a text without leaving their spaces, bullets and blank lines behind."""

import re
from collections.abc import Iterator, Sequence

from .blocks import EDGE
from .edits import Edit, Span, apply_edits

_BULLET = re.compile(r"\s*(?:(?:[-*+•]|#{1,6}|\d{1,9}[.)]|\[[ xX]\])\s+)*")
_KEPT = re.compile(r"[^\s\0]")
_SPACE, _BREAKS, _REST_OF_LINE = re.compile(r"[^\S\r\n]*"), re.compile(r"[\r\n]*"), re.compile(r"[^\r\n]*")


def with_their_space(text: str, sentences: Sequence[Span]) -> Iterator[Span]:
    """What to delete for each of the `sentences`, which are in order. The spans do not overlap."""
    masked = apply_edits(
        text.replace("\0", "x").replace(EDGE, "\n"), [Edit(a, b, "\0" * (b - a)) for a, b in sentences]
    )
    done = 0

    def past(pattern: re.Pattern[str], place: int, limit: int = len(text)) -> int:
        found = pattern.match(masked, place, limit)
        return found.end() if found else place

    for start, end in sentences:
        line = max(masked.rfind(each, 0, start) for each in "\r\n") + 1
        first, line_end = past(_BULLET, line, start), past(_REST_OF_LINE, end)
        if _KEPT.search(masked, first, start):
            start = done + len(masked[done:start].rstrip())
        elif _KEPT.search(masked, end, line_end):
            end = past(_SPACE, end)
        else:  # the whole line goes, with the smaller of the breaks around it
            end, above = past(_SPACE, end), done + len(masked[done:line].rstrip("\r\n"))
            below = past(_BREAKS, end)
            upwards = not _KEPT.search(masked, line_end) or 0 < line - above < below - end
            if start == first:
                start = above if upwards else max(line, done)
            end = end if upwards else below
        yield start, (done := end)
