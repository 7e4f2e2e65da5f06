"""Leading a call's sentences through the steps, each distinct sentence once and in batches."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..backbone import batches
from ..outputs import SentenceReport, Verdict
from ..sampling import Request, SamplingOptions, require_count
from ..text.dropping import with_their_space
from ..text.edits import Span
from ..text.words import WORD
from .confidence import Confidence
from .policy import Policy
from .reader import Place, Placed, Sentence
from .reporting import Decision, checked_report, decide, placed_verdict, settle, unchecked_report, with_doubts
from .screening import Screen
from .search import Sampler, Search

Result = TypeVar("Result")
Decided = list[tuple[Place, Sentence, Decision]]


@dataclass(frozen=True)
class Moderator:
    """Takes texts that have been read. `progress` wraps each step's batches."""

    batch_size: int
    progress: Callable[[list[Any]], Iterable[Any]]

    def __post_init__(self) -> None:
        require_count("batch_size", self.batch_size)

    def screen(self, texts: Sequence[Placed], screen: Screen) -> list[list[Verdict]]:
        verdicts = self._each(_distinct(texts), screen, self.batch_size)
        return [[placed_verdict(verdicts[each], place) for place, each in _reported(text, verdicts)] for text in texts]

    def rewrite(self, texts: Sequence[Placed], search: Search, placeholder: str) -> list[list[SentenceReport]]:
        """Screen every sentence, then search for the rewrites that the policy asks for."""
        verdicts = self._each(_distinct(texts), search.screen, self.batch_size)
        policy, confidence = search.screen.policy, search.confidence
        decided = [_decided(text, verdicts, policy, confidence) for text in texts]
        wanted = dict.fromkeys(each for text in decided for _, each, decision in text if decision.status == "rewritten")
        outcomes = self._each(
            list(wanted), lambda batch: search([(s, verdicts[s]) for s in batch]), 4 * self.batch_size
        )
        settled = (
            [
                (place, each, settle(own, outcomes[each], policy.min_confidence) if own.status == "rewritten" else own)
                for place, each, own in text
            ]
            for text in decided
        )
        return [with_doubts(_reports(text, verdicts, placeholder), confidence.review_below) for text in settled]

    def rewrite_unchecked(
        self, texts: Sequence[Placed], sample: Sampler, options: SamplingOptions
    ) -> list[list[SentenceReport]]:
        def sample_once(batch: list[Sentence]) -> list[str | None]:
            return sample([Request(each.tokens, each.seed, each.view.held) for each in batch], options)

        decoded = self._each([each for each in _distinct(texts) if each.role == "prose"], sample_once, self.batch_size)
        return [
            [unchecked_report(each, place, decoded.get(each)) for place, each in _reported(text, {})] for text in texts
        ]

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


def _reported(text: Placed, verdicts: Mapping[Sentence, Verdict]) -> Placed:
    """A tag or a block of code is no sentence, and is mentioned only for the harm in it."""
    return [
        (place, each)
        for place, each in text
        if each.role != "syntax" or (each in verdicts and verdicts[each].protected_harm)
    ]


def _decided(text: Placed, verdicts: Mapping[Sentence, Verdict], policy: Policy, confidence: Confidence) -> Decided:
    """Distress in one piece of a long sentence holds for all of it."""
    distressed = {place.whole for place, each in text if policy.is_distress(verdicts[each])}
    return [
        (place, each, decide(verdicts[each], policy, place.whole in distressed, confidence))
        for place, each in _reported(text, verdicts)
    ]


def _reports(text: Decided, verdicts: Mapping[Sentence, Verdict], placeholder: str) -> list[SentenceReport]:
    gaps = _gaps(text)
    reports = []
    for place, each, decision in text:
        gap = gaps.get(place.offset) if decision.rewrite == "" else None
        if decision.rewrite == "" and gap is None:
            decision = decision._replace(status="blocked", why="it is only abuse, and nothing else is left")
        reports.append(checked_report(each, place, verdicts[each], decision, placeholder, gap))
    return reports


def _gaps(text: Decided) -> dict[int, Span]:
    """What goes with each sentence that is only abuse, by its offset. None goes unless the writer has words left."""
    if not (abusive := [(place, each) for place, each, decision in text if decision.rewrite == ""]):
        return {}
    markup = abusive[0][0].markup
    worded = {
        markup.value_at(place.offset)
        for place, each, decision in text
        if each.role == "prose"
        and decision.status != "blocked"
        and decision.rewrite != ""
        and WORD.search(each.view.prose)
    }
    spans = [(place.offset, place.offset + len(each.view.original)) for place, each in abusive]
    spans = [span for span in spans if markup.value_at(span[0]) in worded]
    return {span[0]: gap for span, gap in zip(spans, with_their_space(markup.prose, spans), strict=True)}
