"""How much of an unfinished text is read the same way, whatever follows."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from .markup import Markup
from .protection import protected_spans

_JSON_SO_FAR = re.compile(
    r'(?s)\ufeff?\s*+[\[{](?:[\s\[\]{}:,\d.eE+-]|"(?:[^"\\]|\\.)*+"|true|false|null|NaN|Infinity)*+(?:".*|[A-Za-z]{0,7})'
)
_FENCE = re.compile(r"```|(?<![^\r\n]) {0,3}~~~")
_MAY_BE_TAG = re.compile(r"(?i)<(?:/?[a-z]|!--)|\[/?[a-z]++(?:[= ][^\[\]\n]*+)?\]")
_CONTAINER = re.compile(r"(?i)([<\[])(/?)(code|kbd|pre|script|style|blockquote|quote|(?<=[\[/])img)\b")
_LINE_MARKUP = re.compile(r"[`\[]|(?<![^\n])[ \t]*\|")
_BREAK = re.compile(r"[\n\r\v\f\x85\u2028\u2029]")
# No sentence ends inside these, if they are closed on the same line. An apostrophe closes nothing.
_PAIRS = dict(zip("\"“„«»‹‚‘'`([{<（《〈「『", "\"”“»«›‘’'`)]}>）》〉」』", strict=True))
_OPENER = re.compile(rf"[{re.escape(''.join(_PAIRS))}](?<!\w')(?<!\w‘)")
_NEXT_WORD = re.compile(r"[^\W_]{2}\S*+\s+\S")


def settled(text: str, markup: Markup, terms: Sequence[str]) -> int:
    """The place in the prose before which nothing that is still open begins."""
    if _JSON_SO_FAR.fullmatch(text):
        return 0
    first, prose = min(_open_markup(text, markup), default=len(text)), markup.prose
    place = bisect_right(range(len(prose)), first, key=lambda each: markup.span(each, each + 1)[1])
    hidden = _without_code(prose)
    fence = _FENCE.search(hidden)
    place = min(place, fence.start() if fence else place, len(prose) - max(map(len, terms), default=0))
    line = max((each.end() for each in _BREAK.finditer(hidden, 0, max(place, 0))), default=0)
    return min(_unclosed(hidden, line, place), default=place)


def has_ended(prose: str, end: int, limit: int) -> bool:
    """Whether enough stands between `end` and `limit` to be sure that a sentence ends there."""
    return bool(_BREAK.search(prose, end, limit) or _NEXT_WORD.search(prose, end, limit))


def _without_code(text: str) -> str:
    """Inline code on the last line may yet turn out to be the start of longer code."""
    hidden = list(text)
    for span in protected_spans(text):
        if span.kind in ("code", "fence") and span.end < len(text):
            hidden[span.start : span.end] = "x" * (span.end - span.start)
    return "".join(hidden)


def _open_markup(text: str, markup: Markup) -> Iterator[int]:
    """Where something begins that is no code, tag, link or table so far, or that still lacks its end."""
    hidden = _without_code(text)
    opened: dict[tuple[str, str], list[int]] = {}
    for found in _CONTAINER.finditer(hidden):
        starts = opened.setdefault((found[1], found[3].lower()), [])
        if not found[2]:
            starts.append(found.start())
        elif starts and re.match(r"[>\]]", hidden[found.end() : found.end() + 1]):
            starts.pop()
    yield from (start for starts in opened.values() for start in starts)
    last_line, characters = hidden.rfind("\n") + 1, list(hidden)
    for start, end in markup.layers[-1].syntax if markup.layers else ():
        if not (hidden[start] == "|" and start >= last_line):
            characters[start:end] = "x" * (end - start)
    hidden = "".join(characters)
    for match in (_FENCE.search(hidden), _MAY_BE_TAG.search(hidden), _LINE_MARKUP.search(hidden, last_line)):
        if match:
            yield match.start()


def _unclosed(prose: str, line: int, limit: int) -> Iterator[int]:
    place = line
    while opener := _OPENER.search(prose, place, limit):
        closer = re.compile(rf"{re.escape(_PAIRS[opener[0]])}(?=\W)").search(prose, opener.end(), limit)
        if not closer:
            yield opener.start()
            return
        place = closer.end()
