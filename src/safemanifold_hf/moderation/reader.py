"""Checking the caller's texts, and cutting them into the sentences that the model takes."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import torch

from ..backbone import Backbone, Tokens
from ..errors import MAX_TEXT_CHARACTERS, TextTooLongError
from ..sampling import seed_for
from ..text.protection import Protected, protected_spans
from ..text.segments import segment
from ..text.view import View, make_view


@dataclass(frozen=True)
class Sentence:
    """Equal sentences get equal results, wherever they stand.

    `tokens` are those of the view. If stand-ins hide protected terms there, `with_terms` are those with the terms.
    """

    view: View
    seed: int
    tokens: Tokens = field(compare=False)
    with_terms: Tokens | None = field(compare=False, default=None)


Placed = list[tuple[int, Sentence]]  # a text's sentences, each with its offset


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


@dataclass(frozen=True)
class Reader:
    """Turns text into sentences. One of more than `max_tokens` is cut into pieces."""

    backbone: Backbone
    max_tokens: int
    terms: Sequence[str] = ()

    def read(
        self, texts: Sequence[str], generator: torch.Generator | list[torch.Generator] | None = None
    ) -> list[Placed]:
        generators = generator if isinstance(generator, list) else [generator] * len(texts)
        if len(generators) != len(texts):
            raise ValueError(
                f"There are {len(generators)} generators for {len(texts)} texts. Pass one, or one for each."
            )
        return [list(self._sentences(text, own)) for text, own in zip(texts, generators, strict=True)]

    def whole(self, text: str) -> Sentence:
        """The text as one sentence."""
        view = make_view(text, protected_spans(text, self.terms), self.backbone.cost)
        return self._sentence(view, self.backbone.tokenize([view.text])[0], None)

    def _sentences(self, text: str, generator: torch.Generator | None) -> Iterator[tuple[int, Sentence]]:
        protected = protected_spans(text, self.terms)

        @cache
        def look(start: int, end: int) -> tuple[View, Tokens]:
            first = bisect_left(protected, start + 1, key=lambda span: span.end)
            last = bisect_left(protected, end, key=lambda span: span.start)
            inside = [
                Protected(max(span.start, start) - start, min(span.end, end) - start, span.kind)
                for span in protected[first:last]
            ]
            view = make_view(text[start:end], inside, self.backbone.cost)
            return view, self.backbone.tokenize([view.text])[0]

        def too_long(start: int, end: int) -> bool:
            return end - start > 40 * self.max_tokens or len(look(start, end)[1].ids) > self.max_tokens

        for start, end in segment(text, protected, too_long):
            yield start, self._sentence(*look(start, end), generator)

    def _sentence(self, view: View, tokens: Tokens, generator: torch.Generator | None) -> Sentence:
        with_terms = None
        if any(span.kind == "term" for span in view.protected):
            shown = make_view(view.original, [s for s in view.protected if s.kind != "term"], self.backbone.cost)
            with_terms = self.backbone.tokenize([shown.text])[0]
            if len(with_terms.ids) > 2 * self.max_tokens:  # a term that long is a quotation, not a name
                with_terms = None
        return Sentence(view, seed_for(view.text, generator), tokens, with_terms)
