"""Leading a call's sentences through the steps, each distinct sentence once and in batches."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..backbone import batches
from ..outputs import SentenceReport, Verdict
from ..sampling import Request, SamplingOptions, require_count
from .reader import Placed, Sentence
from .reporting import checked_report, unchecked_report
from .screening import Screen
from .search import Sampler, Search

Result = TypeVar("Result")


@dataclass(frozen=True)
class Moderator:
    """Takes texts that have been read. `progress` wraps each step's batches."""

    batch_size: int
    progress: Callable[[list[Any]], Iterable[Any]]

    def __post_init__(self) -> None:
        require_count("batch_size", self.batch_size)

    def screen(self, texts: Sequence[Placed], screen: Screen) -> list[list[Verdict]]:
        verdicts = self._each(_distinct(texts), screen, self.batch_size)
        return [[verdicts[sentence].moved(offset) for offset, sentence in text] for text in texts]

    def rewrite(self, texts: Sequence[Placed], search: Search, placeholder: str) -> list[list[SentenceReport]]:
        """Screen every sentence, then rewrite the flagged ones. A threat is never sampled."""
        verdicts = self._each(_distinct(texts), search.screen, self.batch_size)
        flagged = [each for each, verdict in verdicts.items() if verdict.flagged and "threat" not in verdict.flagged]
        rewrites = self._each(flagged, lambda batch: search([(s, verdicts[s]) for s in batch]), 4 * self.batch_size)
        return [
            [
                checked_report(each, verdicts[each].moved(offset), rewrites.get(each), placeholder)
                for offset, each in text
            ]
            for text in texts
        ]

    def rewrite_unchecked(
        self, texts: Sequence[Placed], sample: Sampler, options: SamplingOptions
    ) -> list[list[SentenceReport]]:
        def sample_once(batch: list[Sentence]) -> list[str | None]:
            return sample([Request(each.tokens, each.seed, each.view.held) for each in batch], options)

        decoded = self._each(_distinct(texts), sample_once, self.batch_size)
        return [[unchecked_report(each, offset, decoded[each]) for offset, each in text] for text in texts]

    def _each(
        self, sentences: list[Sentence], work: Callable[[list[Sentence]], list[Result]], batch_size: int
    ) -> dict[Sentence, Result]:
        """Run `work` on batches of sentences of similar lengths."""
        return {
            sentence: result
            for batch in self.progress(list(batches(sentences, lambda each: len(each.tokens.ids), batch_size)))
            for sentence, result in zip(batch, work(batch), strict=True)
        }


def _distinct(texts: Sequence[Placed]) -> list[Sentence]:
    return list(dict.fromkeys(sentence for text in texts for _, sentence in text))
