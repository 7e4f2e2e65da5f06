"""The prose inside JSON, HTML, BBCode and Markdown, and the way back that leaves their syntax whole."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .blocks import EDGE
from .edits import Edit, Span
from .syntax import find_syntax, without_words, words_of
from .view import View

_CELL_EDGE = re.compile(r"(?i)\||[<\[]/?t[dh]\b")
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"(?P<key>\s*:)?')
_JSON_ESCAPE = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.")
_JSON_SPELLINGS = {code: json.dumps(chr(code))[1:-1] for code in (*range(32), *b'"\\')}


@dataclass(frozen=True)
class Layer:
    """One syntax taken off. No edit touches a span of `syntax`, and `spellings` escape what an edit brings."""

    view: View
    syntax: Sequence[Span]
    spellings: Mapping[int, str]
    quotations: Sequence[int] = ()  # where each starts and ends, in turn
    spelled_from: Mapping[int, int] = field(default_factory=dict)  # where a spelling that is not needed first appears

    def restore(self, edit: Edit) -> Iterator[Edit]:
        """An edit of the prose, as edits of the text between the syntax. One of them has the new words."""
        first, last, new = edit.start, edit.end, edit.replacement
        text, to_original = self.view.text, self.view.to_original
        if text[first:last].startswith(" ") and self._inside(
            *to_original(first, min(first + 2, last))
        ):  # the space stays outside
            if new.startswith(" "):
                first, new = first + 1, new[1:]
            elif not new and re.match(r" \S", text[last : last + 2]):
                first, last = first + 1, last + 1
        start, end = to_original(first, last)
        bounds = [start, *(place for span in self._inside(start, end) for place in span), end]
        gaps = [(a, b) for a, b in zip(bounds[::2], bounds[1::2], strict=True) if a < b] or [(start, start)]
        same = (gap for gap in gaps if self.view.original[slice(*gap)].strip().lower() == new.strip().lower())
        home = next(same, gaps[0])  # a word that only gains a capital stays in its own tags
        spellings = {code: own for code, own in self.spellings.items() if self.spelled_from.get(code, 0) <= end}
        yield from (Edit(*gap, new.translate(spellings) if gap == home else "") for gap in gaps)

    def _inside(self, start: int, end: int) -> Sequence[Span]:
        return self.syntax[bisect_left(self.syntax, (start,)) : bisect_left(self.syntax, (end,))]


@dataclass(frozen=True)
class Markup:
    """A text's `prose`: without inline tags, with its escapes read, and with `EDGE` at the edges of blocks."""

    prose: str
    layers: Sequence[Layer] = field(default=(), repr=False)  # from the outermost

    @classmethod
    def of(cls, text: str) -> "Markup":
        layers = []
        for take_off in (_json_layer, _tag_layer):
            if (layer := take_off(text)) and layer.view.changes:
                layers.append(layer)
                text = layer.view.text
        return cls(text, layers)

    def span(self, start: int, end: int) -> Span:
        """A span of the prose, in the text."""
        return _outwards((start, end), self.layers)

    def edits(self, edits: Iterable[Edit]) -> tuple[Edit, ...]:
        """Edits of the prose, in the text."""
        for layer in reversed(self.layers):
            edits = [each for edit in edits for each in layer.restore(edit)]
        return tuple(edits)

    def is_quoted(self, place: int) -> bool:
        """Whether this character of the prose is in a quotation's tags."""
        if not self.layers:
            return False
        layer = self.layers[-1]
        start, _ = layer.view.to_original(place, place + 1)
        return bisect_left(layer.quotations, start) % 2 == 1

    def value_at(self, place: int) -> int:
        """Which string of a JSON text, or cell of a table, this character of the prose is in."""
        return bisect_left(self._value_starts, self.span(place, place + 1)[1])

    @cached_property
    def _value_starts(self) -> list[int]:
        return sorted(
            _outwards(span, self.layers[:depth])[0]
            for depth, layer in enumerate(self.layers)
            for span in layer.syntax
            if layer.spellings is _JSON_SPELLINGS or _CELL_EDGE.match(layer.view.original, span[0])
        )

    def worded_syntax(self) -> Iterator[tuple[Span, str]]:
        """The text's spans of syntax that hold words of the writer's, with those: attributes, addresses, keys, code."""
        for depth, layer in enumerate(self.layers):
            for span in layer.syntax:
                if re.search(r"[^\W\d]", words := words_of(layer.view.original, span)):
                    yield _outwards(span, self.layers[:depth]), words

    def blocking(self, span: Span, placeholder: str) -> tuple[Edit, ...]:
        """Return the edits that take the words out of one of those spans. JSON stays valid."""
        outer = self.layers[0] if self.layers else None
        if outer is None or outer.spellings is not _JSON_SPELLINGS:
            return (Edit(*span, without_words(self.text[slice(*span)], placeholder)),)
        if span not in outer.syntax:
            start, end = outer.view.from_original(*span)
            return (Edit(*span, without_words(outer.view.text[start:end], placeholder).translate(_JSON_SPELLINGS)),)
        keys = [key.span(1) for key in _JSON_STRING.finditer(self.text, span[0] + (span[0] > 0), span[1]) if key["key"]]
        names = (placeholder + f" {number + 1}" * (number > 0) for number in range(len(keys)))
        return tuple(Edit(*key, name.translate(_JSON_SPELLINGS)) for key, name in zip(keys, names, strict=True))

    @property
    def text(self) -> str:
        return self.layers[0].view.original if self.layers else self.prose


def _outwards(span: Span, layers: Sequence[Layer]) -> Span:
    for layer in reversed(layers):
        span = layer.view.to_original(*span)
    return span


def _json_layer(text: str) -> Layer | None:
    """Each string that is a value gets its own lines."""
    try:
        if not isinstance(json.loads(text.removeprefix("\ufeff"), strict=False), dict | list):
            return None
    except (ValueError, RecursionError):
        return None
    values = [string.span(1) for string in _JSON_STRING.finditer(text) if not string["key"]]
    bounds = [0, *(place for span in values for place in span), len(text)]
    syntax = list(zip(bounds[::2], bounds[1::2], strict=True))
    changes = [Edit(*span, EDGE) for span in syntax]
    for span in values:
        changes += [Edit(*each.span(), json.loads(f'"{each[0]}"')) for each in _JSON_ESCAPE.finditer(text, *span)]
    return Layer(View(text, tuple(sorted(changes, key=lambda edit: edit.start))), syntax, _JSON_SPELLINGS)


def _tag_layer(text: str) -> Layer:
    changes: list[Edit] = []
    syntax: list[Span] = []
    spellings: dict[int, str] = {}
    spelled_from: dict[int, int] = {}
    opened: list[int] = []
    quotations: list[int] = []
    for start, end, shown, name, is_entity in find_syntax(text):
        changes.append(Edit(start, end, shown))
        if not is_entity:
            syntax.append((start, end))
        elif len(shown) == 1 and not re.match(r"[\sA-Za-z\d]", shown):
            spellings.setdefault(ord(shown), text[start:end])
            spelled_from.setdefault(ord(shown), 0 if shown in '<>&"' else start)
        if name in ("blockquote", "quote"):
            if text[start + 1] != "/":
                opened.append(start)
            elif opened:
                first = opened.pop()
                quotations[bisect_left(quotations, first) :] = first, start  # it holds any that began later
    return Layer(View(text, tuple(changes)), syntax, spellings, quotations, spelled_from)
