"""Leading texts through the steps: read, screen, rewrite and report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

from ..backend.protocol import Backend, Request, Scorer
from ..batching import batches, map_batches
from ..constants import PLACEHOLDER
from ..errors import require_count
from ..reports import Cause, ReviewReason, SentenceReport, Verdict, in_order
from ..text.tokens import SentenceTokenizer
from .confidence import Standards
from .decisions import Outcome, Situation, Step, decide
from .fallback import Fallback, second_opinions, unsure_steps
from .lines import line_by_line
from .passages import Found, passages, with_threats
from .policy import Policy
from .reader import Placed, Reader, Sentence, as_texts
from .rechecking import Recheck
from .reporting import checked_reports, unchecked_report, with_doubts
from .screening import Finding, Screen
from .search import Search

Result = TypeVar("Result")

MAX_ALTERNATIVES = 3
UNATTENDED_CONFIDENCE = 0.5  # where nobody reviews, a rewrite must be more likely right than wrong


@dataclass(frozen=True)
class Known:
    """What need not be worked out again."""

    findings: dict[Sentence, Finding] = field(default_factory=dict)
    threats: dict[Sentence, float] = field(default_factory=dict)
    outcomes: dict[Sentence, Outcome] = field(default_factory=dict)
    second_opinions: dict[Sentence, Outcome | None] = field(default_factory=dict)


class Plan(NamedTuple):
    """A text that has been screened."""

    steps: list[Step]
    has_distress: bool

    @property
    def to_rewrite(self) -> list[Step]:
        return [step for step in self.steps if step.decision.cause is None]

    @property
    def placed_verdicts(self) -> list[Verdict]:
        return [step.verdict for step in self.steps]

    @property
    def review_reasons(self) -> tuple[ReviewReason, ...]:
        """Those that screening alone gives."""
        return in_order(reason for step in self.steps for reason in step.decision.review_reasons)


@dataclass(frozen=True)
class Moderator:
    """A model under one set of rules. To `screen` and to `plan`, the `backend` need only be a `Scorer`.

    `sampling` has the backend's options, and `progress` wraps each step's batches. If it is `unattended`, nobody
    reviews its results, so it blocks quoted insults and unsure rewrites.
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
    unattended: bool = False
    alternatives: int = 0
    fallback: Fallback | None = None
    detects_language: bool = True
    progress: Callable[[list[Any]], Iterable[Any]] = iter

    def __post_init__(self) -> None:
        require_count("batch_size", self.batch_size)
        require_count("num_candidates", self.num_candidates)
        if self.alternatives not in range(MAX_ALTERNATIVES + 1) or isinstance(self.alternatives, bool):
            raise ValueError(f"alternatives must be a number from 0 to {MAX_ALTERNATIVES}, not {self.alternatives!r}.")
        if not (self.fallback is None or callable(self.fallback)):
            raise TypeError("fallback must be a function from a sentence to a rewrite or None.")
        if not isinstance(self.placeholder, str):
            raise TypeError(f"placeholder must be a string, not {type(self.placeholder).__name__}.")

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.tokenizer, self.max_tokens, self.policy.protect)

    @cached_property
    def search(self) -> Search:
        backend, screen = (
            cast(Backend, self.backend),
            Screen(self.backend, self.reader, self.policy, self.detects_language),
        )
        sizes = self.num_candidates, self._decoding_size
        return Search(backend, screen, self.standards, self.sampling, *sizes, self.alternatives > 0, self.alternatives)

    @property
    def _decoding_size(self) -> int:
        """The decoder keeps keys and values for each of its layers, so it takes half as many sentences."""
        return max(self.batch_size // 2, 1)

    def screen(self, prompt: str | Iterable[str]) -> list[list[Verdict]]:
        """Return the verdict on each sentence of each text."""
        return [plan.placed_verdicts for plan in self.plan(self.reader.read(as_texts(prompt, "prompt")))]

    def plan(
        self,
        texts: Sequence[Placed],
        contexts: Sequence[str] = (),
        known: Known | None = None,
        in_distress: bool = False,
    ) -> list[Plan]:
        """Screen every sentence, and decide what the policy asks for.

        `contexts` are the texts that they reply to. `in_distress` says that an earlier part of them had distress.
        """
        known = known or Known()
        findings, threats, given = known.findings, known.threats, list(dict.fromkeys(filter(None, contexts)))
        parents = dict(zip(given, self.reader.read(given), strict=True))
        self._find((each for text in (*texts, *parents.values()) for _, each in text), findings)
        texts = line_by_line(texts, lambda lines: self._find(lines, findings), self.search)
        distressed = {text for text, own in parents.items() if any(self._is_distress(findings[s]) for _, s in own)}
        found = [_found(text, findings) for text in texts]
        situations = [
            Situation(in_distress or self._may_have_distress(text), context in distressed, self.unattended)
            for text, context in zip(found, contexts or [""] * len(texts), strict=True)
        ]
        return [
            Plan([decide(each, self.policy, situation, self.standards) for each in text], situation.has_distress)
            for text, situation in zip(self._read_together(found, situations, threats), situations, strict=True)
        ]

    def finish(self, plans: Sequence[Plan], known: Known | None = None) -> list[list[SentenceReport]]:
        """Search for the rewrites that the plans ask for, screen the edited texts again, and report."""
        known = known or Known()
        findings, outcomes = known.findings, known.outcomes
        wanted = {s.sentence: s.finding for plan in plans for s in plan.to_rewrite if s.sentence not in outcomes}
        outcomes |= self._each(wanted, lambda batch: self.search([(s, wanted[s]) for s in batch]), self._decoding_size)
        texts = [[self._settled(step, outcomes) for step in plan.steps] for plan in plans]
        if self.fallback:
            texts = self._with_second_opinions(plans, texts, self.fallback, known.second_opinions)
        rechecks = [Recheck.of(steps, checked_reports(steps, self.placeholder), self.reader) for steps in texts]
        self._find((each for recheck in rechecks for each in recheck.sentences), findings)
        reports = (each.reports(findings, self.policy, self.placeholder) for each in rechecks)
        return [with_doubts(own, self.standards.review_below) for own in reports]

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

    def _find(self, sentences: Iterable[Sentence], findings: dict[Sentence, Finding]) -> dict[Sentence, Finding]:
        """Add the findings that are missing."""
        findings |= self._each((s for s in sentences if s not in findings), self.search.screen, self.batch_size)
        return findings

    def _is_distress(self, finding: Finding) -> bool:
        return "self_harm" in self.policy.objects_to(finding.flagged)

    def _may_have_distress(self, text: Found) -> bool:
        own = (finding for _, each, finding in text if each.role == "prose")
        return any(self.policy.may_be("self_harm", each) or self.policy.is_distress(each) for each in own)

    def _read_together(
        self, texts: list[Found], situations: list[Situation], threats: dict[Sentence, float]
    ) -> Iterator[Found]:
        """A farewell in distress can read like a veiled threat, so there each sentence stands alone."""
        policy, pairs = self.policy, zip(texts, situations, strict=True)
        groups = [[] if own.has_distress else list(passages(text, self.reader, policy)) for text, own in pairs]
        new = (each for own in groups for _, each in own if each not in threats)
        threats |= self._each(new, self.search.screen.threats, self.batch_size)
        bar = max(policy.thresholds["threat"], policy.default_threshold)
        for text, own in zip(texts, groups, strict=True):
            scores = {number: threats[each] for numbers, each in own for number in numbers if threats[each] > bar}
            yield with_threats(text, scores, policy)

    def _with_second_opinions(
        self, plans: Sequence[Plan], texts: list[list[Step]], fallback: Fallback, known: dict[Sentence, Outcome | None]
    ) -> list[list[Step]]:
        """The fallback's rewrite is one more candidate, and is taken where it is the surest."""
        unsure = [{step.sentence: step for step in unsure_steps(steps, self.standards.review_below)} for steps in texts]
        sent = {each: step for own in unsure for each, step in own.items() if each not in known}
        for batch in batches(sent.values(), lambda step: len(step.sentence.tokens.ids), self._decoding_size):
            known |= zip((step.sentence for step in batch), second_opinions(batch, fallback, self.search), strict=True)

        def better(planned: Step, step: Step) -> Step:
            if (outcome := known[step.sentence]) is None:
                return step
            second, has_rewrite = self._settled(planned, {step.sentence: outcome}), step.decision.status == "rewritten"
            is_surer = not has_rewrite or (outcome.confidence or 0) > (step.decision.confidence or 0)
            return second if is_surer and second.decision.cause is Cause.FALLBACK else step

        return [
            [better(old, step) if step.sentence in own else step for old, step in zip(plan.steps, steps, strict=True)]
            for plan, steps, own in zip(plans, texts, unsure, strict=True)
        ]

    def _settled(self, step: Step, outcomes: dict[Sentence, Outcome]) -> Step:
        if step.decision.cause:
            return step
        least = max(self.policy.min_confidence, UNATTENDED_CONFIDENCE * self.unattended)
        return step._replace(decision=step.decision.settled(outcomes[step.sentence], least))


def _found(text: Placed, findings: dict[Sentence, Finding]) -> Found:
    """A tag or code counts only if it has harm, and a borrowed phrase is English only beside English."""
    found = [(*each, findings[each[1]]) for each in text if each[1].role != "syntax" or findings[each[1]].hidden]
    if any(finding.english and not finding.borrowed for *_, finding in found):
        return found
    return [(place, each, own.unread() if own.borrowed else own) for place, each, own in found]
