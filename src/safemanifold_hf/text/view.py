"""A sentence as the model sees it, and the way back to the sentence as it was written."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from .disguises import INVISIBLE, SPACED, Cost, look_alike, undisguised, unspaced
from .edits import Edit, Span, apply_edits
from .joins import JOINED, joiners, split_run
from .lines import GAP
from .protection import Protected
from .words import WORD_OR_MARK

STAND_INS = {"fence": "X", "code": "X", "link": "URL", "mention": "@user", "term": "X", "number": "100"}
LONGEST_NUMBER = 24
_LETTER = rf"(?:[^\W_]|[\u0300-\u036f\u1ab0-\u1aff\u20d0-\u20ff\u249c-\u24e9\U0001f130-\U0001f169{INVISIBLE}])"
_PART = re.compile(
    rf"(?P<spaced>{SPACED.pattern})"
    r"|(?<![\w&])#(?P<hashtag>[A-Za-z]{5,}+)(?![\w-])"
    rf"|(?P<word>(?:\$(?=[A-Za-z]))?{_LETTER}++(?:(?:[@!$|]++|['’._-]){_LETTER}++)*+\$*+)"
    r"|(?P<emphasis>[*_~])"
    rf"|(?P<space>{GAP.pattern})"
    r"|(?P<other>[^\x00-\x7f])"
)
_EMPHASIS = re.compile(r"(?<![\w*~])(\*{1,3}|_{1,3}|~~)(?=[^\W_]).{1,300}?(?<![\s*])(\1)(?![\w*~])")
_PUNCTUATION = re.compile(r"[^\w\x80-\U0010ffff]")
_QUOTES = {"’": "'", "‘": "'", "“": '"', "”": '"'}


@dataclass(frozen=True)
class View:
    """`changes` turn `original` into `text`. `protected` counts characters of `original`."""

    original: str
    changes: tuple[Edit, ...] = ()
    protected: tuple[Protected, ...] = ()

    @cached_property
    def text(self) -> str:
        return apply_edits(self.original, self.changes)

    @cached_property
    def _bounds(self) -> tuple[list[int], list[int]]:
        """For each character of `text`, the start and the end of what it stands for."""
        starts: list[int] = []
        ends: list[int] = []
        position = 0
        for change in (*self.changes, Edit(len(self.original), len(self.original), "")):
            starts += [*range(position, change.start), *[change.start] * len(change.replacement)]
            ends += [*range(position + 1, change.start + 1), *[change.end] * len(change.replacement)]
            position = change.end
        return starts, ends

    def to_original(self, start: int, end: int) -> Span:
        starts, ends = self._bounds
        if start == end:
            return (ends[start - 1],) * 2 if start else (0, 0)
        return starts[start], ends[end - 1]

    def from_original(self, start: int, end: int) -> Span:
        starts, ends = self._bounds
        return bisect_right(ends, start), bisect_left(starts, end)

    @property
    def prose(self) -> str:
        """The sentence as written, without its protected spans."""
        return apply_edits(self.original, [Edit(span.start, span.end, " ") for span in self.protected])

    @property
    def held(self) -> list[Span]:
        """The protected spans, in `text`."""
        return [self.from_original(span.start, span.end) for span in self.protected]

    @cached_property
    def words(self) -> list[Span]:
        """The words and emoji of `text` that are not protected."""
        held = self.held
        return [
            word.span()
            for word in WORD_OR_MARK.finditer(self.text)
            if not _PUNCTUATION.fullmatch(word.group()) and not any(a <= word.start() < b for a, b in held)
        ]


def make_view(sentence: str, protected: Sequence[Protected], cost: Cost) -> View:
    """With stand-ins for protected spans but short numbers, and without disguises, joiners or Markdown emphasis."""
    changes: list[Edit] = []
    position, shouted = 0, is_shouted(sentence)
    marks = {place for pair in _EMPHASIS.finditer(sentence) for side in (1, 2) for place in range(*pair.span(side))}
    for span in (*protected, Protected(len(sentence), len(sentence), "number")):
        for run in JOINED.finditer(sentence, position, span.start):
            for start, end in joiners(run, cost):
                changes += _plainer(sentence, position, start, shouted, marks, cost)
                changes.append(Edit(start, end, " "))
                position = end
        changes += _plainer(sentence, position, span.start, shouted, marks, cost)
        if span.kind != "number" or span.end - span.start > LONGEST_NUMBER:
            changes.append(Edit(span.start, span.end, STAND_INS[span.kind]))
        position = span.end
    return View(sentence, tuple(changes), tuple(protected))


def uncovered(sentence: str, span: Protected, cost: Cost) -> str:
    """The words in a protected span, which its stand-in hides."""
    text = sentence[span.start : span.end]
    if span.kind in ("code", "fence"):
        return text.strip("`~")
    if span.kind in ("number", "term"):
        return text if span.kind == "number" and len(text) <= LONGEST_NUMBER else STAND_INS[span.kind]
    words = re.findall(r"[^\W_]+(?:'[a-z]+)?", re.sub(r"(?i)\bhttps?://|\bwww\.", "", text))
    if span.kind == "mention":
        words = list(dict.fromkeys(each for word in words for each in (word, split_run(word, cost))))
    return " ".join(words)


def _plainer(sentence: str, start: int, end: int, shouted: bool, marks: set[int], cost: Cost) -> Iterator[Edit]:
    for part in _PART.finditer(sentence, start, end):
        text = plain = part.group()
        if part["spaced"]:
            plain = unspaced(text, cost)
        elif part["hashtag"]:
            words = split_run(part["hashtag"], cost)
            plain = words if " " in words else text
        elif part["word"] and not (text.isascii() and text.isalpha() and text.islower() and not _is_stretched(text)):
            plain = undisguised(text, cost)
        elif part["emphasis"] and part.start() in marks:
            plain = ""
        elif part["space"]:
            plain = " "
        elif part["other"]:
            twin = _QUOTES.get(text, look_alike(text))
            plain = "\ufffd" if "\ud800" <= text <= "\udfff" else text if twin is None else twin
        plain = plain.lower() if shouted else plain
        if plain != text:
            yield Edit(*part.span(), plain)


def _is_stretched(word: str) -> bool:
    return bool(re.search(r"(.)\1\1", word))


def is_shouted(text: str) -> bool:
    return sum(map(str.isupper, text)) > 2 * sum(map(str.islower, text)) + 2
