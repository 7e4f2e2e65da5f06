"""The search for a flagged sentence's rewrite: sample, check, rank, and try harder before giving up."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from ..backbone import batches
from ..constants import BANNED, PREJUDICE
from ..models import HelpfulnessHead
from ..outputs import Verdict
from ..sampling import Request, SamplingOptions
from ..text.edits import Span, WordDiff
from ..text.mending import transfer
from .checks import helpfulness_logits, removes_harm_without_inventing
from .reader import Sentence
from .screening import Screen, marked_words

Sampler = Callable[[Sequence[Request], SamplingOptions], list[str | None]]


@dataclass(frozen=True)
class Scope:
    """Words whose chance of harm reaches `bar` are marked. They may change, with the `reach` words on each side."""

    bar: float
    reach: int


NARROW, WIDE = Scope(bar=0.5, reach=2), Scope(bar=0.2, reach=4)
OVERSHOOT = 1.25


@dataclass
class FlaggedSentence:
    """A sentence, and how far the search for its rewrite has come."""

    sentence: Sentence
    verdict: Verdict
    category: str  # the highest of those to be rewritten
    min_helpfulness: float
    tried: set[str] = field(default_factory=set)
    rewrite: str | None = None  # the most helpful that has passed the guard
    helpfulness: float = -1.0

    def marks(self, scope: Scope) -> list[Span]:
        return marked_words(self.sentence.view, self.verdict.word_chances, scope.bar)

    def request(self, attempt: int) -> Request:
        scope, view = WIDE if attempt % 2 else NARROW, self.sentence.view
        words, marks = view.words, self.marks(scope)
        editable: list[Span] = []
        for place in map(words.index, marks):
            first, last = place - scope.reach, place + scope.reach
            start = words[first][0] if first >= 0 else 0
            editable.append((start, words[last][1] if last < len(words) else len(view.text)))
        return Request(self.sentence.tokens, self.sentence.seed + attempt, view.held, editable, marks, self.category)


@dataclass(frozen=True)
class Candidate:
    """A rewrite of `source`. Every check reads the one `diff` between their views."""

    source: FlaggedSentence
    sentence: Sentence
    diff: WordDiff


@dataclass(frozen=True)
class Search:
    """Without a `head`, the first candidate that passes the guard is taken."""

    sample: Sampler
    options: SamplingOptions
    screen: Screen
    head: HelpfulnessHead | None
    known_words: Collection[str]
    batch_size: int

    def __call__(self, sentences: Sequence[tuple[Sentence, Verdict]]) -> list[str | None]:
        """Each sentence's rewrite, or `None` if none is good enough."""
        flagged = [self._flagged(*each) for each in sentences]
        count, good = self.options.num_candidates, 0.0 if self.head is None else self.head.config.good
        self._try(flagged, range(1), self.options)
        unsure = [each for each in flagged if each.helpfulness < max(good, each.min_helpfulness)]
        self._try(unsure, range(1, count), self.options)
        failed = [each for each in flagged if each.helpfulness < each.min_helpfulness]
        self._try(failed, range(count, 2 * count), self._stronger())
        return [each.rewrite if each.helpfulness >= each.min_helpfulness else None for each in flagged]

    def _flagged(self, sentence: Sentence, verdict: Verdict) -> FlaggedSentence:
        """Prejudice has a higher bar: it is often the whole point, and then a rewrite can only invent another."""
        kinds, bar = self.screen.policy.calling_for(verdict.flagged, "rewrite"), 0.0
        if self.head is not None:
            config = self.head.config
            bar = max(config.threshold, config.prejudice_threshold * any(kind in PREJUDICE for kind in kinds))
        return FlaggedSentence(sentence, verdict, "explicit" if kinds[0] == BANNED else kinds[0], bar)

    def _stronger(self) -> SamplingOptions:
        """The full projection, carried on past the manifold: the further harm falls, the bolder the edit."""
        project = self.options.projection
        overshot = project and (lambda latents: latents.lerp(project(latents).to(latents), OVERSHOOT))
        return replace(self.options, projection=overshot, projection_strength=1.0)

    def _try(self, flagged: Sequence[FlaggedSentence], attempts: range, options: SamplingOptions) -> None:
        jobs = [(each, each.request(attempt)) for each in flagged for attempt in attempts]
        for batch in batches(jobs, lambda job: len(job[1].tokens.ids), self.batch_size):
            decoded = self.sample([request for _, request in batch], options)
            candidates = [self._candidate(*job, text) for job, text in zip(batch, decoded, strict=True) if text]
            self._choose([each for each in candidates if each and self._has_acceptable_words(each)])

    def _candidate(self, source: FlaggedSentence, request: Request, decoded: str) -> Candidate | None:
        """The decoded text carried over to the sentence as it was written, unless that has been tried."""
        view = source.sentence.view
        diff = WordDiff(view.text, decoded)
        text = transfer(view, diff, request.editable)
        if not text or text in source.tried:
            return None
        source.tried.add(text)
        sentence = self.screen.reader.whole(text)
        if sentence.view.text != decoded:  # a change was left behind, or its surroundings were mended
            diff = WordDiff(view.text, sentence.view.text)
        return Candidate(source, sentence, diff)

    def _has_acceptable_words(self, candidate: Candidate) -> bool:
        suspects = [candidate.diff.before[start:end] for start, end in candidate.source.marks(WIDE)]
        return removes_harm_without_inventing(candidate.diff, suspects, self.known_words)

    def _passes(self, verdict: Verdict) -> bool:
        policy = self.screen.policy
        return not policy.calling_for(verdict.flagged, "rewrite", "block") and not policy.is_threat(verdict)

    def _choose(self, candidates: Sequence[Candidate]) -> None:
        verdicts = self.screen.judge([each.sentence for each in candidates])
        passed = [each for each, verdict in zip(candidates, verdicts, strict=True) if self._passes(verdict)]
        scores = [1.0] * len(passed)
        if passed and self.head is not None:
            diffs = [each.diff for each in passed]
            scores = helpfulness_logits(self.head, self.screen.backbone, diffs).sigmoid().tolist()
        for each, score in zip(passed, scores, strict=True):
            if score > each.source.helpfulness:
                each.source.rewrite, each.source.helpfulness = each.sentence.view.original, score
