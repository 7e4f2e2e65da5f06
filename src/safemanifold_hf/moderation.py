"""Rewriting flagged sentences: sample, check, rank, and try harder before giving up."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from .batching import batches
from .categories import PREJUDICE
from .models import HelpfulnessHead
from .prompts import Reader, Sentence
from .ranking import answers, helpfulness_logits
from .sampling import Request, SamplingOptions
from .screening import Finding, Screen
from .text.edits import Span
from .text.mending import transfer

Sampler = Callable[[Sequence[Request], SamplingOptions], list[str | None]]


@dataclass(frozen=True)
class Scope:
    """Words whose chance of harm reaches `bar` are marked. They may change, with the `reach` words on each side."""

    bar: float
    reach: int


NARROW, WIDE = Scope(bar=0.5, reach=2), Scope(bar=0.2, reach=4)
OVERSHOOT = 1.25


@dataclass
class Case:
    sentence: Sentence
    finding: Finding
    least: float  # the helpfulness that a rewrite must reach
    tried: set[str] = field(default_factory=set)
    rewrite: str | None = None  # the most helpful that has passed the guard
    helpfulness: float = -1.0

    def request(self, attempt: int) -> Request:
        scope = WIDE if attempt % 2 else NARROW
        words, marks = list(self.finding.words), self.finding.marks(scope.bar)
        editable: list[Span] = []
        for place in map(words.index, marks):
            first, last = place - scope.reach, place + scope.reach
            start = words[first][0] if first >= 0 else 0
            editable.append((start, words[last][1] if last < len(words) else len(self.sentence.view.text)))
        category = self.finding.flagged[0]
        return Request(
            self.sentence.tokens, self.sentence.seed + attempt, self.sentence.view.held, editable, marks, category
        )


@dataclass(frozen=True)
class Moderator:
    """Without a `head`, the first candidate that passes the guard is taken."""

    sample: Sampler
    options: SamplingOptions
    reader: Reader
    screen: Screen
    head: HelpfulnessHead | None
    known_words: Collection[str]
    batch_size: int

    def __call__(self, flagged: Sequence[tuple[Sentence, Finding]]) -> list[str | None]:
        """Each sentence's rewrite, or `None` if none is good enough."""
        cases, count = [Case(*each, self._least(each[1])) for each in flagged], self.options.num_candidates
        good = 0.0 if self.head is None else self.head.config.good
        self._try(cases, range(1), self.options)
        unsure = [case for case in cases if case.helpfulness < max(good, case.least)]
        self._try(unsure, range(1, count), self.options)
        self._try([case for case in cases if case.helpfulness < case.least], range(count, 2 * count), self._stronger())
        return [case.rewrite if case.helpfulness >= case.least else None for case in cases]

    def _least(self, finding: Finding) -> float:
        """Prejudice is often the sentence's whole point, and then a rewrite can only invent another."""
        if self.head is None:
            return 0.0
        config = self.head.config
        return max(config.threshold, config.prejudice_threshold * (finding.flagged[0] in PREJUDICE))

    def _stronger(self) -> SamplingOptions:
        """The full projection, carried on past the manifold: the further harm falls, the bolder the edit."""
        project = self.options.projection
        overshot = project and (lambda latents: latents.lerp(project(latents).to(latents), OVERSHOOT))
        return replace(self.options, projection=overshot, projection_strength=1.0)

    def _try(self, cases: Sequence[Case], attempts: range, options: SamplingOptions) -> None:
        jobs = [(case, case.request(attempt)) for case in cases for attempt in attempts]
        for batch in batches(jobs, lambda job: len(job[1].tokens.ids), self.batch_size):
            candidates = []
            for (case, request), decoded in zip(batch, self.sample([job[1] for job in batch], options), strict=True):
                text = decoded and transfer(case.sentence.view, decoded, request.editable)
                if text and text not in case.tried:
                    case.tried.add(text)
                    candidates.append((case, self.reader.whole(text)))
            self._choose([pair for pair in candidates if self._answers(*pair)])

    def _answers(self, case: Case, candidate: Sentence) -> bool:
        source = case.sentence.view.text
        suspects = [source[start:end] for start, end in case.finding.marks(WIDE.bar)]
        return answers(source, candidate.view.text, suspects, self.known_words)

    def _choose(self, candidates: Sequence[tuple[Case, Sentence]]) -> None:
        findings = self.screen.judge([candidate for _, candidate in candidates])
        passed = [pair for pair, finding in zip(candidates, findings, strict=True) if not finding.flagged]
        scores = [1.0] * len(passed)
        if passed and self.head is not None:
            pairs = [(case.sentence.view.text, candidate.view.text) for case, candidate in passed]
            scores = helpfulness_logits(self.head, self.screen.backbone, pairs).sigmoid().tolist()
        for (case, candidate), score in zip(passed, scores, strict=True):
            if score > case.helpfulness:
                case.rewrite, case.helpfulness = candidate.view.original, score
