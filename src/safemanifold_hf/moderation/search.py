"""What a flagged sentence calls for, and the search for its rewrite: sample, check, rank, and try harder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..backbone import Backbone, batches
from ..constants import BANNED, PREJUDICE
from ..models import HelpfulnessHead
from ..reports import Verdict
from ..sampling import Encoded, Request, SamplingOptions
from ..text.edits import WordDiff
from ..text.mending import transfer
from ..text.words import WORD
from .checks import helpfulness_logits, triage_logits
from .confidence import Confidence, harm_left, logit, rewrite_evidence
from .marking import marked_request
from .reader import Sentence
from .screening import Screen

Sampler = Callable[[Sequence[Request], SamplingOptions, Encoded], list[str | None]]

GRAVE = (*PREJUDICE, "sexual")
OVERSHOOT = 1.25
BOLDER = 0.5  # what each further attempt adds to the boldness of the marks


class Outcome(NamedTuple):
    """The best `rewrite`, if one will do. Or else the sentence may be `only_abuse`, or `past_saving`."""

    confidence: float | None
    rewrite: str | None = None
    only_abuse: bool = False
    past_saving: bool = False


class Draft(NamedTuple):
    """What a sample starts from: the sentence, or a rewrite of it that still has harm."""

    sentence: Sentence
    verdict: Verdict
    log_probability: float = 0.0


@dataclass
class FlaggedSentence:
    """A sentence, and how far the search for its rewrite has come."""

    sentence: Sentence
    verdict: Verdict
    kinds: Sequence[str]  # those to be rewritten, highest first
    bar: float  # for a rewrite's confidence
    abuse: float = 0.0  # the chance that it is only abuse
    hopeless: float = 0.0  # the chance that it is a threat, or prejudice and nothing more
    tried: set[str] = field(default_factory=set)
    unfinished: list[Draft] = field(default_factory=list)
    rewrite: str | None = None  # the surest that has passed the guard
    confidence: float = -1.0

    @property
    def category(self) -> str:
        return "explicit" if self.kinds[0] == BANNED else self.kinds[0]


@dataclass(frozen=True)
class Candidate:
    """A rewrite of `source`. Every check reads the one `diff` between their views."""

    source: FlaggedSentence
    sentence: Sentence
    diff: WordDiff
    log_probability: float


@dataclass(frozen=True)
class Search:
    """Without a `head`, nothing is dropped, and the first round in which a candidate passes the guard is the last."""

    sample: Sampler
    options: SamplingOptions
    screen: Screen
    backbone: Backbone
    head: HelpfulnessHead | None
    batch_size: int
    encoded: Encoded = field(default_factory=dict, init=False)  # for the later rounds of one batch

    @property
    def confidence(self) -> Confidence:
        return Confidence.of(None if self.head is None else self.head.config)

    def __call__(self, sentences: Sequence[tuple[Sentence, Verdict]]) -> list[Outcome]:
        self.encoded.clear()
        flagged = [self._flagged(*each) for each in sentences]
        self._triage(flagged)
        wanted = [each for each in flagged if self._refusal(each, 1.0) is None]
        count, good = self.options.num_candidates, 0.0 if self.head is None else self.head.config.good
        good = max(good, self.screen.policy.min_confidence) if self.head else good
        self._try(wanted, range(1), self.options)
        self._try([each for each in wanted if each.confidence < max(good, each.bar)], range(1, count), self.options)
        self._try([each for each in wanted if each.confidence < each.bar], range(count, 2 * count), self._stronger())
        return list(map(self._outcome, flagged))

    def draw(self, sentences: Sequence[tuple[Sentence, Verdict]], count: int) -> list[Candidate]:
        """The distinct candidates that pass the guard, of `count` samples for each sentence."""
        self.encoded.clear()
        flagged = [self._flagged(*each) for each in sentences]
        return [each for attempt in range(count) for each, _ in self._passing(flagged, [attempt], self.options)]

    def _flagged(self, sentence: Sentence, verdict: Verdict) -> FlaggedSentence:
        """Prejudice has a higher bar: it is often the whole point, and then a rewrite can only invent another."""
        kinds, bar = self.screen.policy.calling_for(verdict.flagged, "rewrite"), 0.0
        if self.head is not None:
            config = self.head.config
            bar = max(config.threshold, config.prejudice_threshold * any(kind in PREJUDICE for kind in kinds))
        return FlaggedSentence(sentence, verdict, kinds, bar)

    def _triage(self, flagged: Sequence[FlaggedSentence]) -> None:
        """Harm that the policy lets pass makes no sentence hopeless."""
        policy = self.screen.policy
        if self.head is None or not self.head.config.triage:
            return
        for batch in batches(flagged, lambda each: len(each.sentence.tokens.ids), self.batch_size):
            logits = triage_logits(self.head, self.backbone, [each.sentence.tokens for each in batch])
            for each, (_, abuse, hopeless) in zip(batch, logits.softmax(-1).tolist(), strict=True):
                found = (kind for kind in GRAVE if each.verdict.scores.get(kind, 0) > policy.default_threshold)
                each.abuse, each.hopeless = abuse, hopeless if all(kind in each.kinds for kind in found) else 0.0

    def _refusal(self, flagged: FlaggedSentence, strictness: float) -> Outcome | None:
        """If the head is sure enough that no rewrite is called for. What may be prejudice is never just dropped."""
        if self.head is None or not self.head.config.triage:
            return None
        config = self.head.config
        is_abuse = flagged.abuse >= strictness * config.drop_threshold
        is_prejudice = flagged.hopeless > flagged.abuse or any(kind in PREJUDICE for kind in flagged.kinds)
        if flagged.hopeless >= strictness * config.block_threshold or (is_abuse and is_prejudice):
            return Outcome(self._block_confidence(flagged), past_saving=True)
        if is_abuse and flagged.sentence.can_go:
            return Outcome(self.confidence("dropped", logit(flagged.abuse)), only_abuse=True)
        return None

    def _block_confidence(self, flagged: FlaggedSentence) -> float | None:
        unsavable = flagged.abuse + flagged.hopeless
        return self.confidence("blocked", logit(unsavable)) if unsavable else None

    def _outcome(self, flagged: FlaggedSentence) -> Outcome:
        """Half the usual chance is enough for a drop or a block, if the best rewrite is less sure than that is."""
        refusal, will_do = self._refusal(flagged, 0.5), flagged.confidence >= flagged.bar
        if refusal and not (will_do and flagged.confidence > flagged.abuse + flagged.hopeless):
            return refusal
        return Outcome(flagged.confidence, flagged.rewrite) if will_do else Outcome(self._block_confidence(flagged))

    def _stronger(self) -> SamplingOptions:
        """The full projection, carried on past the manifold: the further harm falls, the bolder the edit."""
        project = self.options.projection
        overshot = project and (lambda latents: latents.lerp(project(latents).to(latents), OVERSHOOT))
        return replace(self.options, projection=overshot, projection_strength=1.0)

    def _try(self, flagged: Sequence[FlaggedSentence], attempts: range, options: SamplingOptions) -> None:
        passed = list(self._passing(flagged, attempts, options))
        for batch in batches(passed, lambda each: len(each[0].source.sentence.tokens.ids), self.batch_size):
            for (each, _), confidence in zip(batch, self._confidences(batch), strict=True):
                if confidence > each.source.confidence:
                    each.source.rewrite, each.source.confidence = each.sentence.view.original, confidence

    def _passing(
        self, flagged: Sequence[FlaggedSentence], attempts: Sequence[int], options: SamplingOptions
    ) -> Iterator[tuple[Candidate, float]]:
        """Each new candidate that the guard passes, with the harm that it still sees there."""
        if attempts and attempts[0] and options.num_inference_steps == 1:  # one step ignores its noise
            options = replace(options, num_inference_steps=2)
        policy, jobs = self.screen.policy, [(each, *self._job(each, i)) for each in flagged for i in attempts]
        for batch in batches(jobs, lambda job: len(job[2].tokens.ids), self.batch_size):
            decoded = self.sample([request for *_, request in batch], options, self.encoded)
            made = [self._candidate(*job, text) for job, text in zip(batch, decoded, strict=True) if text]
            candidates = [each for each in made if each and self._is_acceptable(each)]
            for each, verdict in zip(candidates, self.screen.judge([c.sentence for c in candidates]), strict=True):
                if self._passes(verdict):
                    yield each, harm_left(verdict, policy)
                elif not policy.is_threat(verdict):
                    each.source.unfinished.append(Draft(each.sentence, verdict, each.log_probability))

    def _passes(self, verdict: Verdict) -> bool:
        policy = self.screen.policy
        return not policy.calling_for(verdict.flagged, "rewrite", "block") and not policy.is_threat(verdict)

    def _job(self, flagged: FlaggedSentence, attempt: int) -> tuple[Draft, Request]:
        """Every second attempt goes on from the latest candidate that the guard turned down, if there is one."""
        draft = Draft(flagged.sentence, flagged.verdict)
        draft = flagged.unfinished[-1] if flagged.unfinished and attempt % 2 else draft
        seed, boldness = flagged.sentence.seed + attempt, 1 + BOLDER * attempt
        return draft, marked_request(draft.sentence, draft.verdict, flagged.category, seed, boldness)

    def _candidate(self, source: FlaggedSentence, draft: Draft, request: Request, decoded: str) -> Candidate | None:
        """The decoded text carried over to the sentence as it was written, unless that has been tried."""
        view = draft.sentence.view
        text = transfer(view, WordDiff(view.text, decoded), request.editable, whole=request.editable is None)
        if not text or text in source.tried:
            return None
        source.tried.add(text)
        sentence = self.screen.reader.whole(text)
        diff = WordDiff(source.sentence.view.text, sentence.view.text)
        return Candidate(source, sentence, diff, draft.log_probability + getattr(decoded, "log_probability", 0.0))

    def _is_acceptable(self, candidate: Candidate) -> bool:
        return bool(candidate.diff.ranges and WORD.search(candidate.diff.after))

    def _confidences(self, passed: Sequence[tuple[Candidate, float]]) -> list[float]:
        if self.head is None:  # then all that is known is that the guard passed them
            return [self.confidence("kept", harm) for _, harm in passed]
        logits = helpfulness_logits(self.head, self.backbone, [each.diff for each, _ in passed]).tolist()
        return [
            self.confidence("rewritten", *rewrite_evidence(own, each.log_probability, harm))
            for own, (each, harm) in zip(logits, passed, strict=True)
        ]
