"""Leading texts through the steps: read, screen, rewrite and report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

from ..backend.protocol import Backend, Request, Scorer
from ..batching import map_batches
from ..constants import PLACEHOLDER
from ..errors import require_count
from ..reports import Cause, SentenceReport, Verdict
from ..text.dropping import with_their_space
from ..text.edits import Span
from ..text.tokens import SentenceTokenizer
from ..text.words import WORD
from .confidence import Standards
from .policy import Policy
from .reader import Place, Placed, Reader, Sentence, as_texts
from .reporting import Decision, checked_report, decide, unchecked_report, with_doubts
from .screening import Finding, Screen
from .search import Outcome, Search

Decided = list[tuple[Place, Sentence, Decision]]
Result = TypeVar("Result")


class Known(NamedTuple):
    """What need not be worked out again."""

    findings: dict[Sentence, Finding]
    outcomes: dict[Sentence, Outcome]


class Plan(NamedTuple):
    """A text that has been screened."""

    decided: Decided
    findings: Mapping[Sentence, Finding]

    @property
    def to_rewrite(self) -> list[Sentence]:
        return [each for _, each, decision in self.decided if decision.cause is None]

    @property
    def placed_verdicts(self) -> list[Verdict]:
        return [self.findings[each].placed(place) for place, each, _ in self.decided]


@dataclass(frozen=True)
class Moderator:
    """A model under one set of rules. To `screen` and to `plan`, the `backend` need only be a `Scorer`.

    `sampling` has the backend's options, and `progress` wraps each step's batches.
    """

    backend: Scorer
    policy: Policy
    tokenizer: SentenceTokenizer
    max_tokens: int
    standards: Standards = field(default_factory=Standards)
    batch_size: int = 64
    sampling: Any = None
    num_candidates: int = 1
    placeholder: str = PLACEHOLDER
    progress: Callable[[list[Any]], Iterable[Any]] = iter

    def __post_init__(self) -> None:
        require_count("batch_size", self.batch_size)
        require_count("num_candidates", self.num_candidates)
        if not isinstance(self.placeholder, str):
            raise TypeError(f"placeholder must be a string, not {type(self.placeholder).__name__}.")

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.tokenizer, self.max_tokens, self.policy.protect)

    @cached_property
    def search(self) -> Search:
        backend, screen = cast(Backend, self.backend), Screen(self.backend, self.reader, self.policy)
        return Search(backend, screen, self.standards, self.sampling, self.num_candidates, self._decoding_size)

    @property
    def _decoding_size(self) -> int:
        """The decoder keeps keys and values for each of its layers, so it takes half as many sentences."""
        return max(self.batch_size // 2, 1)

    def screen(self, prompt: str | Iterable[str]) -> list[list[Verdict]]:
        """Return the verdict on each sentence of each text."""
        return [plan.placed_verdicts for plan in self.plan(self.reader.read(as_texts(prompt, "prompt")))]

    def plan(self, texts: Sequence[Placed], known: Known | None = None) -> list[Plan]:
        """Screen every sentence, and decide what the policy asks for."""
        findings = known.findings if known else {}
        new = [each for text in texts for _, each in text if each not in findings]
        findings |= self._each(new, self.search.screen, self.batch_size)
        return [Plan(self._decided(text, findings), findings) for text in texts]

    def finish(self, plans: Sequence[Plan], known: Known | None = None) -> list[list[SentenceReport]]:
        """Search for the rewrites that the plans ask for, and report."""
        outcomes = known.outcomes if known else {}
        wanted = {each: plan.findings[each] for plan in plans for each in plan.to_rewrite if each not in outcomes}
        outcomes |= self._each(wanted, lambda batch: self.search([(s, wanted[s]) for s in batch]), 4 * self.batch_size)
        return [self._reports(plan, outcomes) for plan in plans]

    def rewrite_unchecked(self, texts: Sequence[Placed]) -> list[list[SentenceReport]]:
        """Sample and decode every sentence once, with no guard."""
        backend = cast(Backend, self.backend)

        def rewrite(batch: list[Sentence]) -> list[str | None]:
            plans = backend.plan([Request(each.tokens, each.seed, each.view.held) for each in batch], self.sampling)
            return [each.text for each in backend.decode(plans)]

        prose = (each for text in texts for _, each in text if each.role == "prose")
        decoded = self._each(prose, rewrite, self._decoding_size)
        return [
            [unchecked_report(each, place, decoded.get(each)) for place, each in text if each.role != "syntax"]
            for text in texts
        ]

    def _each(
        self, sentences: Iterable[Sentence], work: Callable[[list[Sentence]], list[Result]], batch_size: int
    ) -> dict[Sentence, Result]:
        """Run `work` on each distinct sentence once, in batches of similar lengths."""
        return map_batches(work, sentences, lambda each: len(each.tokens.ids), batch_size, self.progress)

    def _decided(self, text: Placed, findings: Mapping[Sentence, Finding]) -> Decided:
        """Distress in a piece of a long sentence holds for all of it. A tag or code counts only if it has harm."""
        distressed = {place.whole for place, each in text if self.policy.is_distress(findings[each])}
        return [
            (place, each, decide(findings[each], self.policy, place.whole in distressed, self.standards))
            for place, each in text
            if each.role != "syntax" or findings[each].protected_harm
        ]

    def _reports(self, plan: Plan, outcomes: Mapping[Sentence, Outcome]) -> list[SentenceReport]:
        settled = [
            (place, each, own if own.cause else own.settled(outcomes[each], self.policy.min_confidence))
            for place, each, own in plan.decided
        ]
        gaps, reports = _gaps(settled), []
        for (place, each, decision), verdict in zip(settled, plan.placed_verdicts, strict=True):
            gap = gaps.get(place.offset) if decision.cause is Cause.DROPPED else None
            if decision.cause is Cause.DROPPED and gap is None:
                decision = decision._replace(cause=Cause.NOTHING_LEFT)
            reports.append(checked_report(each, place, verdict, decision, self.placeholder, gap))
        return with_doubts(reports, self.standards.review_below)


def _gaps(text: Decided) -> dict[int, Span]:
    """What goes with each sentence that is only abuse, by its offset. None goes unless the writer has words left."""
    if not (abusive := [(place, each) for place, each, decision in text if decision.cause is Cause.DROPPED]):
        return {}
    markup = abusive[0][0].markup
    worded = {
        markup.value_at(place.offset)
        for place, each, decision in text
        if each.role == "prose"
        and decision.status != "blocked"
        and decision.cause is not Cause.DROPPED
        and WORD.search(each.view.prose)
    }
    spans = [(place.offset, place.offset + len(each.view.original)) for place, each in abusive]
    spans = [span for span in spans if markup.value_at(span[0]) in worded]
    return {span[0]: gap for span, gap in zip(spans, with_their_space(markup.prose, spans), strict=True)}
