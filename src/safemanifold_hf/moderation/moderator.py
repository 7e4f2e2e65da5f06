"""Leading a call's sentences through the steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..reports import SentenceReport, Verdict
from ..sampling import Request, SamplingOptions, inference
from ..text.dropping import with_their_space
from ..text.edits import Span
from ..text.words import WORD
from .confidence import Confidence
from .policy import Policy
from .reader import Place, Placed, Reader, Sentence
from .reporting import Decision, checked_report, decide, settle, unchecked_report, with_doubts
from .search import Outcome, Sampler, Search
from .verdicts import Batcher, distinct, placed_verdict, reported

Decided = list[tuple[Place, Sentence, Decision]]

NOTHING_LEFT = "it is only abuse, and nothing else is left"


class Known(NamedTuple):
    """What need not be worked out again."""

    verdicts: dict[Sentence, Verdict]
    outcomes: dict[Sentence, Outcome]


class Plan(NamedTuple):
    """A text that has been screened."""

    decided: Decided
    verdicts: Mapping[Sentence, Verdict]

    @property
    def to_rewrite(self) -> list[Sentence]:
        return [each for _, each, decision in self.decided if decision.status == "rewritten"]

    @property
    def placed_verdicts(self) -> list[Verdict]:
        return [placed_verdict(self.verdicts[each], place) for place, each, _ in self.decided]


@dataclass(frozen=True)
class Moderator:
    """One set of rules and settings. To `plan` is quick, and so is to `finish` a text with nothing to rewrite."""

    batcher: Batcher
    search: Search
    placeholder: str

    @property
    def reader(self) -> Reader:
        return self.search.screen.reader

    def plan(self, texts: Sequence[Placed], known: Known | None = None) -> list[Plan]:
        """Screen every sentence."""
        screen, verdicts = self.search.screen, known.verdicts if known else {}
        new = [each for each in distinct(texts) if each not in verdicts]
        with inference(self.search.backbone.model.device):
            verdicts |= self.batcher.each(new, screen, self.batcher.batch_size)
        return [Plan(_decided(text, verdicts, screen.policy, self.search.confidence), verdicts) for text in texts]

    def finish(self, plans: Sequence[Plan], known: Known | None = None) -> list[list[SentenceReport]]:
        """Search for the rewrites that the policy asks for, and report."""
        outcomes, least = known.outcomes if known else {}, self.search.screen.policy.min_confidence
        wanted = {each: plan.verdicts[each] for plan in plans for each in plan.to_rewrite if each not in outcomes}
        with inference(self.search.backbone.model.device):
            outcomes |= self.batcher.each(
                list(wanted), lambda batch: self.search([(s, wanted[s]) for s in batch]), 4 * self.batcher.batch_size
            )

        def reports(plan: Plan) -> list[SentenceReport]:
            settled = [
                (place, each, settle(own, outcomes[each], least) if own.status == "rewritten" else own)
                for place, each, own in plan.decided
            ]
            return with_doubts(_reports(settled, plan.verdicts, self.placeholder), self.search.confidence.review_below)

        return list(map(reports, plans))


def rewrite_unchecked(
    texts: Sequence[Placed], batcher: Batcher, sample: Sampler, options: SamplingOptions
) -> list[list[SentenceReport]]:
    def sample_once(batch: list[Sentence]) -> list[str | None]:
        return sample([Request(each.tokens, each.seed, each.view.held) for each in batch], options, {})

    decoded = batcher.each([each for each in distinct(texts) if each.role == "prose"], sample_once, batcher.batch_size)
    return [[unchecked_report(each, place, decoded.get(each)) for place, each in reported(text, {})] for text in texts]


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
            decision = decision._replace(status="blocked", why=NOTHING_LEFT)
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
