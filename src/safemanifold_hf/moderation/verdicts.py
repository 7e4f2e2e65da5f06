"""Screening whole texts, each distinct sentence once and in batches."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..batching import batches
from ..errors import require_count
from ..reports import Verdict
from .reader import Place, Placed, Sentence
from .screening import Screen

Result = TypeVar("Result")


@dataclass(frozen=True)
class Batcher:
    """Takes texts that have been read. `progress` wraps each step's batches."""

    batch_size: int
    progress: Callable[[list[Any]], Iterable[Any]] = iter

    def __post_init__(self) -> None:
        require_count("batch_size", self.batch_size)

    def screen(self, texts: Sequence[Placed], screen: Screen) -> list[list[Verdict]]:
        verdicts = self.each(distinct(texts), screen, self.batch_size)
        return [[placed_verdict(verdicts[each], place) for place, each in reported(text, verdicts)] for text in texts]

    def each(
        self, sentences: list[Sentence], work: Callable[[list[Sentence]], list[Result]], batch_size: int
    ) -> dict[Sentence, Result]:
        """Run `work` on batches of sentences of similar lengths."""
        return {
            sentence: result
            for batch in self.progress(list(batches(sentences, lambda each: len(each.tokens.ids), batch_size)))
            for sentence, result in zip(batch, work(batch), strict=True)
        }


def distinct(texts: Sequence[Placed]) -> list[Sentence]:
    return list(dict.fromkeys(sentence for text in texts for _, sentence in text))


def reported(text: Placed, verdicts: Mapping[Sentence, Verdict]) -> Placed:
    """A tag or a block of code is no sentence, and is mentioned only for the harm in it."""
    return [
        (place, each)
        for place, each in text
        if each.role != "syntax" or (each in verdicts and verdicts[each].protected_harm)
    ]


def placed_verdict(verdict: Verdict, place: Place) -> Verdict:
    """With offsets in the text, instead of in the sentence."""
    (start, end), marks = place.span(verdict.start, verdict.end), tuple(place.span(*mark) for mark in verdict.marks)
    return replace(verdict, start=start, end=end, scores=dict(verdict.scores), marks=marks)
