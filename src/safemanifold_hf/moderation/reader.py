"""Checking the caller's texts, and cutting them into the sentences that the model takes."""

import hashlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Literal, cast

from ..errors import MAX_TEXT_CHARACTERS, TextTooLongError
from ..text.edits import Edit, Span, apply_edits
from ..text.lines import separable_lines
from ..text.markup import Markup
from ..text.protection import Protected, protected_spans
from ..text.segments import Segment, is_block, segment
from ..text.tokens import SentenceTokenizer, Tokens
from ..text.view import View, make_view, uncovered

if TYPE_CHECKING:
    from torch import Generator

Context = str | Iterable[str | None] | None
Role = Literal["prose", "quotation", "syntax"]


@dataclass(frozen=True)
class Sentence:
    """Equal sentences get equal results, wherever they stand.

    `tokens` are those of the view. If stand-ins hide protected terms there, `with_terms` are those with the terms.
    Only `prose` is ever edited: a `quotation` is someone else's words, and `syntax` is a block of code or a tag.
    """

    view: View
    seed: int
    tokens: Tokens = field(compare=False)
    with_terms: Tokens | None = field(compare=False, default=None)
    role: Role = "prose"
    is_piece: bool = False  # of a longer sentence

    @property
    def can_go(self) -> bool:
        """Whether it can be dropped without taking a protected span, or half of a sentence or of an emphasis."""
        opens_or_closes = any(self.view.original.count(mark) % 2 for mark in ("**", "__", "~~"))
        return not (self.view.protected or self.is_piece or opens_or_closes)


@dataclass(frozen=True)
class Place:
    """Where a sentence stands: at `offset` in the prose of a text, or for syntax at the text's span `fixed`.

    The pieces of a long sentence have the same `whole`.
    """

    offset: int
    markup: Markup
    whole: int | None = None
    fixed: Span | None = None

    def span(self, start: int, end: int) -> Span:
        """A span of the sentence, in the text."""
        return self.fixed or self.markup.span(self.offset + start, self.offset + end)

    def edits(self, edits: Iterable[Edit]) -> tuple[Edit, ...]:
        """Edits of the sentence, in the text."""
        return self.markup.edits(Edit(self.offset + e.start, self.offset + e.end, e.replacement) for e in edits)


Placed = list[tuple[Place, Sentence]]  # a text's sentences


def as_texts(value: str | Iterable[str], name: str) -> list[str]:
    """A string, or a list or column of strings, as a list."""
    if not isinstance(value, Iterable) or isinstance(value, bytes | Mapping | set):
        raise TypeError(f"{name} must be a string or a list of strings, not {type(value).__name__}.")
    texts = [value] if isinstance(value, str) else list(value)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"{name}[{index}] must be a string, not {type(text).__name__}.")
        if len(text) > MAX_TEXT_CHARACTERS:
            raise TextTooLongError(index, len(text))
    return texts


def as_contexts(value: Context, count: int) -> list[str]:
    """Return the text that each of `count` texts replies to, which is empty where there is none."""
    if isinstance(value, str | None):
        return as_texts(value or "", "context") * count
    if isinstance(value, Iterable) and not isinstance(value, bytes | Mapping | set):
        value = ["" if each is None else each for each in value]
    if len(contexts := as_texts(cast(list[str], value), "context")) != count:
        raise ValueError(f"There are {len(contexts)} contexts for {count} texts. Pass one, or one for each.")
    return contexts


def seed_for(sentence: str, generator: "Generator | None") -> int:
    """Drawn from `generator`; without one, fixed by the sentence."""
    if generator is None:
        return int.from_bytes(hashlib.sha256(sentence.encode()).digest()[:7])
    import torch

    return int(torch.randint(2**56, (), generator=generator, device=generator.device))


@dataclass(frozen=True)
class Reader:
    """Turns text into sentences. One of more than `max_tokens` is cut into pieces."""

    tokenizer: SentenceTokenizer
    max_tokens: int
    terms: Sequence[str] = ()

    def read(self, texts: Sequence[str], generator: "Generator | list[Generator] | None" = None) -> list[Placed]:
        generators = generator if isinstance(generator, list) else [generator] * len(texts)
        if len(generators) != len(texts):
            raise ValueError(
                f"There are {len(generators)} generators for {len(texts)} texts. Pass one, or one for each."
            )
        return [self._placed(text, own) for text, own in zip(texts, generators, strict=True)]

    def whole(self, text: str) -> Sentence:
        """The text as one sentence."""
        return self._sentence(*self._look(text, protected_spans(text, self.terms)), None)

    def as_read(self, text: str) -> Sentence:
        """Return text that is already normalised as one sentence."""
        return Sentence(View(text), 0, self.tokenizer.tokenize([text])[0])

    def uncover(self, sentence: Sentence, alone: bool = False) -> list[Sentence]:
        """The sentence with the words that its links, mentions and code hide, or those words `alone`, in pieces."""
        view = sentence.view
        if all(span.kind in ("number", "term") for span in view.protected):
            return []
        edits = [
            Edit(span.start, span.end, uncovered(view.original, span, self.tokenizer.cost)) for span in view.protected
        ]
        text = " ".join(edit.replacement for edit in edits) if alone else apply_edits(view.original, edits)
        terms = [span for span in protected_spans(text, self.terms) if span.kind == "term"] if self.terms else []
        return [piece for _, piece in self._sentences(text, terms, None)]

    def lines(self, sentence: Sentence) -> list[tuple[int, Sentence]]:
        """Return the lines of a sentence that could each stand alone, with their offsets. They keep its seed."""
        view, lines = sentence.view, []
        for start, end in spans if len(spans := separable_lines(view.original)) > 1 else ():
            own = self._sentence(*self._look(view.original[start:end], _inside(view.protected, start, end)), None)
            lines.append((start, replace(own, seed=sentence.seed, role=sentence.role)))
        return lines

    def _placed(self, text: str, generator: "Generator | None") -> Placed:
        markup = Markup.of(text)
        protected = protected_spans(markup.prose, self.terms)
        placed, pieces = [], list(self._sentences(markup.prose, protected, generator))
        counts = Counter(piece.sentence for piece, _ in pieces)
        for piece, sentence in pieces:
            role: Role = "quotation" if piece.quoted or markup.is_quoted(piece.start) else "prose"
            own = replace(sentence, role=role, is_piece=counts[piece.sentence] > 1)
            placed.append((Place(piece.start, markup, piece.sentence), own))
        blocks = [(span.start, span.end) for span in protected if is_block(markup.prose, span)]
        syntax = [*markup.worded_syntax(), *((markup.span(a, b), markup.prose[a:b]) for a, b in blocks)]
        for span, words in syntax:
            sentence = self._sentence(*self._look(words, [Protected(0, len(words), "code")]), None)
            placed.append((Place(0, markup, fixed=span), replace(sentence, role="syntax")))
        return sorted(placed, key=lambda each: each[0].span(0, 1)) if syntax else placed

    def _sentences(
        self, text: str, protected: Sequence[Protected], generator: "Generator | None"
    ) -> Iterator[tuple[Segment, Sentence]]:
        @cache
        def look(start: int, end: int) -> tuple[View, Tokens]:
            return self._look(text[start:end], _inside(protected, start, end))

        def too_long(start: int, end: int) -> bool:
            return end - start > 40 * self.max_tokens or len(look(start, end)[1].ids) > self.max_tokens

        for piece in segment(text, protected, too_long):
            yield piece, self._sentence(*look(piece.start, piece.end), generator)

    def _look(self, text: str, protected: Sequence[Protected]) -> tuple[View, Tokens]:
        view = make_view(text, protected, self.tokenizer.cost)
        return view, self.tokenizer.tokenize([view.text])[0]

    def _sentence(self, view: View, tokens: Tokens, generator: "Generator | None") -> Sentence:
        with_terms = None
        if any(span.kind == "term" for span in view.protected):
            shown = make_view(view.original, [s for s in view.protected if s.kind != "term"], self.tokenizer.cost)
            with_terms = self.tokenizer.tokenize([shown.text])[0]
            if len(with_terms.ids) > 2 * self.max_tokens:  # a term that long is a quotation, not a name
                with_terms = None
        return Sentence(view, seed_for(view.text, generator), tokens, with_terms)


def _inside(protected: Sequence[Protected], start: int, end: int) -> list[Protected]:
    """Return the spans within a part of their text, counted from its start."""
    first = bisect_left(protected, start + 1, key=lambda span: span.end)
    last = bisect_left(protected, end, key=lambda span: span.start)
    return [Protected(max(s.start, start) - start, min(s.end, end) - start, s.kind) for s in protected[first:last]]
