"""How much of an unfinished text is read the same way, whatever follows."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from .blocks import paragraphs
from .markup import Markup
from .protection import protected_spans
from .syntax import INLINE_CODE

_JSON_SO_FAR = re.compile(
    r'(?s)\ufeff?\s*+[\[{](?:[\s\[\]{}:,\d.eE+-]|"(?:[^"\\]|\\.)*+"|true|false|null|NaN|Infinity)*+(?:".*|[A-Za-z]{0,7})'
)
_FENCE = re.compile(r"```|(?<![^\r\n]) {0,3}~~~")
_MAY_BE_TAG = re.compile(r"(?i)<(?:/?[a-z]|!--)|\[/?[a-z]++(?:[= ][^\[\]\n]*+)?\]")
_CONTAINER = re.compile(r"(?i)([<\[])(/?)(code|kbd|pre|script|style|blockquote|quote|(?<=[\[/])img)\b")
_LINE_MARKUP = re.compile(r"[`\[]|(?<![^\n])[ \t]*\|")
_OPEN_SPOILER = re.compile(r"(?:>|&gt;)!")
_PARAGRAPH_END = re.compile(r"\u2029|\n[ \t\r]*\n|(?<=[.!?:])[ \r]*\n")
# No sentence ends inside these, if they are closed in the same paragraph. An apostrophe closes nothing.
_PAIRS = dict(zip("\"“„«»‹‚‘'`([{<（《〈「『", "\"”“»«›‘’'`)]}>）》〉」』", strict=True))
_OPENER = re.compile(rf"[{re.escape(''.join(_PAIRS))}](?<!\w')(?<!\w‘)")
_CONTEXT = re.compile(
    r"[&§]\w|>!|<https?:|\A\s*<"
)  # entities, colours, spoilers, Slack's links and HTML change what follows
_LIST_MARK = re.compile(r"(?:[-*+]|\d{1,9}[.)]) ")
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
    line = max((each.end() for each in _PARAGRAPH_END.finditer(hidden, 0, max(place, 0))), default=0)
    return min(_unclosed(hidden, line, place), default=place)


def has_ended(prose: str, end: int, limit: int) -> bool:
    """Whether enough stands between `end` and `limit` to be sure that a sentence ends there."""
    return bool(_PARAGRAPH_END.search(prose, end, limit) or _NEXT_WORD.search(prose, end, limit))


def fresh_start(text: str, markup: Markup, sentence: int) -> int:
    """Return a place from which the sentence at this offset, and all after it, is read as in the whole text, or 0."""
    line = text.rfind("\n", 0, sentence) + 1
    before, inside = text[line:sentence], markup.layers[-1].view.from_original if markup.layers else lambda *span: span
    if _CONTEXT.search(text, 0, sentence) or not text[sentence : sentence + 1].isalpha():
        return 0
    if _LIST_MARK.fullmatch(before):
        return line
    place = inside(sentence, sentence + 1)[0]
    is_nested = any(each.nested and each.lines[0][0] <= place < each.lines[-1][1] for each in paragraphs(markup.prose))
    return 0 if is_nested or "|" in before else sentence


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
    layer = markup.layers[-1] if markup.layers else None
    talked_about = {each.start for each in layer.view.changes if each.replacement == INLINE_CODE} if layer else ()
    for start, end in layer.syntax if layer else ():
        is_open = start in talked_about and "</" not in text[start:end]
        if not (is_open or (hidden[start] == "|" and start >= last_line)):
            characters[start:end] = "x" * (end - start)
    hidden = "".join(characters)
    matches = [each.search(hidden) for each in (_FENCE, _MAY_BE_TAG, _OPEN_SPOILER)]
    yield from (match.start() for match in (*matches, _LINE_MARKUP.search(hidden, last_line)) if match)


def _unclosed(prose: str, line: int, limit: int) -> Iterator[int]:
    place = line
    while opener := _OPENER.search(prose, place, limit):
        closer = re.compile(rf"{re.escape(_PAIRS[opener[0]])}(?=\W)").search(prose, opener.end(), limit)
        if not closer:
            yield opener.start()
            return
        place = closer.end()
