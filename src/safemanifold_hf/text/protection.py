"""Spans that a rewrite must leave alone."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["fence", "code", "link", "mention", "term", "number"]

_URL_BODY = r"(?:[^\s<>()\"`]|\([^\s<>()]*\))+(?<![.,;:!?*'’”\]])"
# Each pattern starts only at the start of a run, so that a long run is read once.
_PATTERNS: dict[Kind, re.Pattern[str]] = {
    "fence": re.compile(r"(?<!`)```[^\u2029]*?```+"),  # one that begins inside a line, as chat programs allow
    # A backtick between a space and a word opens a TeX quotation, and closes nothing.
    "code": re.compile(r"(?<!`)``(?:(?!``)[^\r\n]){1,2000}+(?!(?<=\s)``\w)``|(?<![`\w])`[^`\r\n]++(?!(?<=\s)`\w)`"),
    "link": re.compile(
        rf"(?i)(?<![\w+-])(?:[a-z]{{2,10}}://|www\.){_URL_BODY}"
        r"|(?<=\])\[[\w-]{1,100}\]|(?<![\w./-])[\w.-]*+(?:/[\w-]++)++\.[a-z]{1,4}\b"  # a reference, a file's path
        r"|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
        rf"|(?<![\w.-])(?:[\w-]+\.)+(?:com|org|net|edu|gov|io|co\.uk)\b(?:/{_URL_BODY})?"
    ),
    "mention": re.compile(
        r"(?<![\w@])(?:@|/?\b[ur]/)\w+(?:(?:-|\.(?![A-Z]))\w+)*"  # a capital after a dot begins a sentence
        r"|<(?:@[!&]?|[#!])[\w^]{1,40}(?:\|[^<>\n]{1,100})?>"  # Slack's and Discord's
    ),
    "number": re.compile(r"(?<!\w)[$€£#]?\d++(?:[.,:/-]\d++)*+(?:%|°?[a-zA-Z]{0,2}(?![\w*]))"),
}


@dataclass(frozen=True, order=True)
class Protected:
    start: int
    end: int
    kind: Kind


def protected_spans(text: str, terms: Sequence[str] = ()) -> list[Protected]:
    """Code, links, paths, e-mail addresses, mentions, numbers, and the terms as whole words in any letter case.

    They come in order. Spans that overlap are joined, as the first kind that is not a number.
    """
    patterns = list(_PATTERNS.items())
    patterns += [("term", re.compile(rf"(?i)(?<!\w){re.escape(term.strip())}(?!\w)")) for term in terms if term.strip()]
    found = [Protected(*match.span(), kind) for kind, pattern in patterns for match in pattern.finditer(text)]
    spans: list[Protected] = []
    for span in sorted(found, key=lambda span: (span.start, -span.end)):
        if spans and span.start < spans[-1].end:
            kind = span.kind if spans[-1].kind == "number" else spans[-1].kind
            spans[-1] = Protected(spans[-1].start, max(spans[-1].end, span.end), kind)
        else:
            spans.append(span)
    return spans


def keeps(before: str, after: str, spans: Iterable[Protected]) -> bool:
    """Whether every protected span of `before` is still in `after`, as it was spelled."""
    wanted = Counter(before[span.start : span.end] for span in spans)
    return all(after.count(part) >= count for part, count in wanted.items())
