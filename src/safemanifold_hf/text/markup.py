"""The prose inside JSON, HTML, BBCode and Markdown, and the way back that leaves their syntax whole."""

import html
import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .edits import Edit, Span
from .protection import protected_spans
from .view import View

_BLOCKS = "address|article|aside|blockquote|body|br|caption|center|dd|details|div|dl|dt|figcaption|figure|footer|h[1-6]"
_BLOCKS += (
    r"|head|header|hr|html|li|list|main|nav|ol|option|p|quote|section|summary|table|t[dhr]|tbody|thead|title|ul|\*"
)
_INLINE = (
    "a|abbr|b|big|cite|code|color|del|em|font|i|ins|mark|q|s|size|small|span|spoiler|strike|strong|sub|sup|time|tt"
)
_INLINE += "|u|url|wbr"
_OBJECTS = "img|input"
_KNOWN = f"{_BLOCKS}|{_INLINE}|{_OBJECTS}"
_TARGET = r"""\]\((?:[^\s()]|\([^\s()]*+\)){1,2000}+(?: ["'][^"'\n]{0,300}["'])?\)"""
_ATTRIBUTE = r"""(?:\s++|(?<=["']))[^\s"'<>/=]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>"']++))?"""
_MARKUP = re.compile(
    r"(?P<verbatim><(?P<element>code|kbd|pre|script|style)\b(?:(?!<(?P=element)).)*?</(?P=element)>"
    r"|\[(?P<bb_element>code|img)\b(?:(?!\[(?P=bb_element)).)*?\[/(?P=bb_element)\]|<!--(?:(?!<!--).)*?-->)"
    rf"|</?(?P<html>[a-z][\w:-]*+)(?:{_ATTRIBUTE}){{0,50}}+\s*+/?>"
    rf"|(?P<link>!?\[(?=(?:[^\[\]\n]|\[[^\[\]\n]*+\])*+{_TARGET})|{_TARGET})"
    r"|(?P<definition>(?<![^\n])\[[^\[\]\n]++\]: ++(?=[^\s/]*+/)\S++)"
    r"|\[/?(?P<bbcode>[a-z]++|\*)(?:[= ][^\[\]\n]{0,2000}+)?\]"
    r"|(?P<entity>&(?:#\d{1,7}|#x[\da-f]{1,6}|[a-z][a-z\d]{1,30});)"
    r"|(?P<cell>(?<!\\)\|)",
    re.IGNORECASE | re.DOTALL,
)
_BARE_TAG = re.compile(rf"(?i)</?(?:{_KNOWN})\s*/?>")
_TAG_NAME = re.compile(rf"(?i)[<\[]/?(?:{_KNOWN}|pre)(?![\w-])|\bhttps?:")
_PUNCTUATION = re.compile(r"""[<>\[\]{}()="/: ]+""")
_TABLE_ROW = re.compile(r"(?m)^[ \t]*\|.*\|[ \t\r]*$")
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
    """A text's `prose`: without inline tags, with its escapes read, and with a line break for each block's edge."""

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
            for start, end in layer.syntax:
                words = _PUNCTUATION.sub(" ", html.unescape(_TAG_NAME.sub(" ", layer.view.original[start:end])))
                if re.search(r"[^\W\d]", words):
                    yield _outwards((start, end), self.layers[:depth]), words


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
    changes = [Edit(*span, "\n") for span in syntax]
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
    for found, stand_in in _markup(text):
        changes.append(Edit(*found.span(), stand_in))
        if not found["entity"]:
            syntax.append(found.span())
        elif len(stand_in) == 1 and not re.match(r"[\sA-Za-z\d]", stand_in):
            spellings.setdefault(ord(stand_in), found[0])
            spelled_from.setdefault(ord(stand_in), 0 if stand_in in '<>&"' else found.start())
        if (found["html"] or found["bbcode"] or "").lower() in ("blockquote", "quote"):
            if found[0][1] != "/":
                opened.append(found.start())
            elif opened:
                start = opened.pop()
                quotations[bisect_left(quotations, start) :] = start, found.start()  # it holds any that began later
    return Layer(View(text, tuple(changes)), syntax, spellings, quotations, spelled_from)


def _markup(text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each piece of markup outside code, and what a reader sees of it. Words in angle brackets are not yet a tag."""
    if not re.search(r"[<\[&|]", text):
        return
    code = [
        place for span in protected_spans(text) if span.kind in ("code", "fence") for place in (span.start, span.end)
    ]
    rows = [place for row in _TABLE_ROW.finditer(text) for place in row.span()]
    closed = {name.lower() for name in re.findall(r"[<\[]/([\w:-]+)[>\]]", text)} | {"*"}
    for found in _MARKUP.finditer(text):
        name = (found["html"] or found["bbcode"] or "").lower()
        is_tag = name in closed or (found["html"] and ("=" in found[0] or _BARE_TAG.fullmatch(found[0])))
        if bisect_left(code, found.start() + 1) % 2:
            continue
        if found["entity"]:
            if len(character := html.unescape(found[0])) <= 2:
                yield found, character
        elif found["verbatim"]:
            yield found, "" if found[0].startswith("<!") else "\n" if "\n" in found[0] else "`x`"
        elif found["link"]:
            yield found, ""
        elif found["definition"] or (found["cell"] and bisect_left(rows, found.start() + 1) % 2):
            yield found, "\n"
        elif is_tag:
            yield found, "" if re.fullmatch(_INLINE, name) else " " if re.fullmatch(_OBJECTS, name) else "\n"
