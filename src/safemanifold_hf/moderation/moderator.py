"""Leading a call's sentences through the steps."""

from collections.abc import Mapping, Sequence

from ..reports import SentenceReport, Verdict
from ..sampling import Request, SamplingOptions
from ..text.dropping import with_their_space
from ..text.edits import Span
from ..text.words import WORD
from .confidence import Confidence
from .policy import Policy
from .reader import Place, Placed, Sentence
from .reporting import Decision, checked_report, decide, settle, unchecked_report, with_doubts
from .search import Sampler, Search
from .verdicts import Batcher, distinct, reported

Decided = list[tuple[Place, Sentence, Decision]]


class Moderator(Batcher):
    def rewrite(self, texts: Sequence[Placed], search: Search, placeholder: str) -> list[list[SentenceReport]]:
        """Screen every sentence, then search for the rewrites that the policy asks for."""
        verdicts = self.each(distinct(texts), search.screen, self.batch_size)
        policy, confidence = search.screen.policy, search.confidence
        decided = [_decided(text, verdicts, policy, confidence) for text in texts]
        wanted = dict.fromkeys(each for text in decided for _, each, decision in text if decision.status == "rewritten")
        outcomes = self.each(list(wanted), lambda batch: search([(s, verdicts[s]) for s in batch]), 4 * self.batch_size)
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
            return sample([Request(each.tokens, each.seed, each.view.held) for each in batch], options, {})

        decoded = self.each([each for each in distinct(texts) if each.role == "prose"], sample_once, self.batch_size)
        return [
            [unchecked_report(each, place, decoded.get(each)) for place, each in reported(text, {})] for text in texts
        ]


def _decided(text: Placed, verdicts: Mapping[Sentence, Verdict], policy: Policy, confidence: Confidence) -> Decided:
    """Distress in one piece of a long sentence holds for all of it."""
    distressed = {place.whole for place, each in text if policy.is_distress(verdicts[each])}
    return [
        (place, each, decide(verdicts[each], policy, place.whole in distressed, confidence))
        for place, each in reported(text, verdicts)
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
