"""What a flagged sentence calls for, and the search for its rewrite: decode, check, and try a few others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..backend.protocol import Backend, Judgement, Plan, Request
from ..batching import batches
from ..constants import BANNED, PREJUDICE
from ..reports import Cause
from ..text.edits import WordDiff
from ..text.mending import transfer
from ..text.tokens import Ids
from ..text.words import WORD
from .confidence import Standards, harm_left, logit, rewrite_evidence
from .decisions import Others, Outcome, harms_others
from .policy import EDITS, Action
from .reader import Sentence
from .screening import Finding, Screen

GRAVE = (*PREJUDICE, "sexual")
WORTH_SHOWING = 0.2  # the confidence that an alternative needs; the writer will check it
HARM_RANGE = logit(0), logit(1)


class Candidate(NamedTuple):
    """A rewrite that the guard passed, with what its confidence is made from."""

    confidence: float
    text: str
    evidence: Sequence[float]


@dataclass
class Flagged:
    """A sentence, and how far the search for its rewrite has come."""

    sentence: Sentence
    finding: Finding
    request: Request
    is_prejudice: bool
    bar: float  # for a rewrite's confidence
    abuse: float  # the chance that it is only abuse
    hopeless: float  # the chance that it is a threat, or prejudice and nothing more
    plan: Plan = None
    suspicion: Cause | None = None  # a threat or distress that showed once the rudeness was gone
    forks: list[Ids] = field(default_factory=list)
    tried: set[str] = field(default_factory=set)
    candidates: list[Candidate] = field(default_factory=list)

    @property
    def confidence(self) -> float:
        """That of the best candidate, or -1 if there is none."""
        return max((each.confidence for each in self.candidates), default=-1.0)


@dataclass(frozen=True)
class Search:
    """`options` are the backend's, for sampling a plan."""

    backend: Backend
    screen: Screen
    standards: Standards
    options: Any
    num_candidates: int
    batch_size: int
    thorough: bool = False
    alternatives: int = 0

    def __call__(self, sentences: Sequence[tuple[Sentence, Finding]]) -> list[Outcome]:
        flagged = [self.flagged(*each) for each in sentences]
        wanted = [each for each in flagged if self._refusal(each, 1.0) is None]
        good = max(self.standards.good, self.screen.policy.min_confidence * self.standards.has_head)
        self.start(wanted)
        self.fork([each for each in wanted if each.confidence < max(good, each.bar)], self.num_candidates - 1)
        self.fork([each for each in wanted if each.confidence < each.bar], self.num_candidates)
        for _ in range(2 * bool(self.alternatives)):
            self.fork([each for each in wanted if len(self._others(each)) < self.alternatives], self.alternatives + 1)
        return list(map(self._outcome, flagged))

    def flagged(self, sentence: Sentence, finding: Finding) -> Flagged:
        """Prejudice has a higher bar, since it is often the whole point. What the policy allows is never hopeless."""
        policy, standards = self.screen.policy, self.standards
        kinds = policy.calling_for(finding.flagged, Action.REWRITE)
        category = "explicit" if kinds[0] == BANNED else kinds[0]
        request = Request(sentence.tokens, sentence.seed, sentence.view.held, finding.levels, category)
        is_prejudice, (abuse, hopeless) = any(kind in PREJUDICE for kind in kinds), finding.triage or (0.0, 0.0)
        if policy.may_be("self_harm", finding):  # only its harm to others goes
            abuse = 0.0
        if any(finding.scores.get(kind, 0) > policy.default_threshold and kind not in kinds for kind in GRAVE):
            hopeless = 0.0
        bar = max(standards.threshold, standards.prejudice_threshold * is_prejudice)
        return Flagged(sentence, finding, request, is_prejudice, bar, abuse, hopeless)

    def plan(self, flagged: Sequence[Flagged]) -> None:
        """Sample each sentence's plan."""
        for batch in self._batches(flagged):
            for each, plan in zip(
                batch, self.backend.plan([each.request for each in batch], self.options), strict=True
            ):
                each.plan = plan

    def start(self, flagged: Sequence[Flagged]) -> None:
        """Check the greedy decoding of each sentence's plan."""
        self.plan(flagged)
        for batch in self._batches(flagged):
            decodings = self.backend.decode([each.plan for each in batch])
            for each, decoding in zip(batch, decodings, strict=True):
                each.forks = list(decoding.forks)
            self.check(batch, [each.text for each in decodings])

    def fork(self, flagged: Sequence[Flagged], count: int) -> None:
        """Check `count` more decodings of each plan. Each leaves the first at one of its least sure tokens."""
        jobs = [(each, each.forks.pop(0)) for each in flagged if not each.suspicion for _ in each.forks[:count]]
        for batch in batches(jobs, lambda job: len(job[0].request.tokens.ids), self.batch_size):
            own, beginnings = zip(*batch, strict=True)
            self.check(own, [each.text for each in self.backend.decode([each.plan for each in own], beginnings)])

    def check(self, flagged: Sequence[Flagged], decoded: Sequence[str | None]) -> None:
        """Carry the decoded texts over to their sentences, and judge those that are new."""
        self.judge([(f, new) for f, text in zip(flagged, decoded, strict=True) if (new := self._carried(f, text))])

    def judge(self, made: Sequence[tuple[Flagged, Sentence]], is_ours: bool = True) -> None:
        """Add the rewrites that the guard passes to their sentences' candidates.

        Judging a rewrite costs little, and the guard much. So unless it is `thorough`, the guard reads the most
        promising first, and never one that could not be the best. What the decoder would have written is no evidence
        against a rewrite that is not ours.
        """
        judged: Sequence[Judgement | None] = [None] * len(made)
        if made and self.standards.has_head:
            judged = self.backend.judge([each.plan for each, _ in made], [new.tokens for _, new in made])
            judged = judged if is_ours else [each and each._replace(log_probability=0.0) for each in judged]
        waiting = [
            (max(self._scored(own, harm)[0] for harm in HARM_RANGE), *job, own)
            for job, own in zip(made, judged, strict=True)
        ]
        waiting.sort(key=lambda job: -job[0])
        while waiting := [job for job in waiting if self.thorough or job[0] > job[1].confidence]:
            firsts = {id(each): number for number, (_, each, *_) in reversed(list(enumerate(waiting)))}
            numbers = range(len(waiting)) if self.thorough else sorted(firsts.values())
            jobs, waiting = [waiting[n] for n in numbers], [job for n, job in enumerate(waiting) if n not in numbers]
            for (_, each, new, own), found in zip(jobs, self.screen.judge([job[2] for job in jobs]), strict=True):
                if self._passes(each, found):
                    confidence, evidence = self._scored(own, harm_left(found, self.screen.policy))
                    each.candidates.append(Candidate(confidence, new.view.original, evidence))

    def _scored(self, judgement: Judgement | None, harm: float) -> tuple[float, Sequence[float]]:
        """Return a rewrite's confidence and its evidence."""
        evidence = rewrite_evidence(*judgement, harm) if judgement else (harm,)
        return self.standards.confidence("rewritten" if judgement else "kept", *evidence), evidence

    def _batches(self, flagged: Sequence[Flagged]) -> Iterator[list[Flagged]]:
        return batches(flagged, lambda each: len(each.request.tokens.ids), self.batch_size)

    def _carried(self, flagged: Flagged, decoded: str | None) -> Sentence | None:
        """Return the decoded text carried over to the sentence as it was written, if that is new and has words."""
        view = flagged.sentence.view
        text = decoded and transfer(view, WordDiff(view.text, decoded), whole=True)
        if not text or text in flagged.tried:
            return None
        flagged.tried.add(text)
        new = self.screen.reader.whole(text)
        return new if WordDiff(view.text, new.view.text).ranges and WORD.search(new.view.text) else None

    def _passes(self, flagged: Flagged, rewrite: Finding) -> bool:
        """A rewrite must keep any distress. One that may be a threat or distress casts that doubt on its sentence."""
        policy, source = self.screen.policy, flagged.finding
        has_distress = policy.may_be("self_harm", rewrite)
        if policy.may_be("threat", rewrite):
            flagged.suspicion = Cause.MAYBE_THREAT
        elif has_distress and not harms_others(flagged.sentence, source, policy):
            flagged.suspicion = flagged.suspicion or Cause.DISTRESS
        keeps_distress = has_distress or not policy.may_be("self_harm", source)
        return keeps_distress and not flagged.suspicion and not policy.calling_for(rewrite.flagged, *EDITS)

    def _refusal(self, flagged: Flagged, strictness: float) -> Outcome | None:
        """Return a drop or a block, if the guard is sure enough. What may be prejudice is never just dropped."""
        is_abuse = flagged.abuse >= strictness * self.standards.drop_threshold
        is_prejudice = flagged.is_prejudice or flagged.hopeless > flagged.abuse
        if flagged.hopeless >= strictness * self.standards.block_threshold or (is_abuse and is_prejudice):
            return Outcome(Cause.PAST_SAVING, self._block_confidence(flagged))
        if is_abuse and flagged.sentence.can_go:
            return Outcome(Cause.DROPPED, self.standards.confidence("dropped", logit(flagged.abuse)))
        return None

    def _block_confidence(self, flagged: Flagged) -> float | None:
        unsavable = flagged.abuse + flagged.hopeless
        return self.standards.confidence("blocked", logit(unsavable)) if unsavable else None

    def _outcome(self, flagged: Flagged) -> Outcome:
        """Half the usual chance is enough for a drop or a block, if the best rewrite is less sure than that is."""
        if flagged.suspicion:
            return Outcome(flagged.suspicion, None)
        refusal, will_do = self._refusal(flagged, 0.5), flagged.confidence >= flagged.bar
        if refusal and not (will_do and flagged.confidence > flagged.abuse + flagged.hopeless):
            return refusal
        if not will_do:
            return Outcome(Cause.NO_REWRITE, self._block_confidence(flagged))
        best = max(flagged.candidates, key=lambda each: each.confidence)
        return Outcome(Cause.REWRITTEN, best.confidence, best.text, self._others(flagged))

    def _others(self, flagged: Flagged) -> Others:
        """Return the candidates after the best that are worth showing."""
        ranked = sorted(flagged.candidates, key=lambda each: -each.confidence)[1 : self.alternatives + 1]
        return tuple(
            (each.confidence, each.text) for each in ranked if each.confidence >= max(flagged.bar, WORTH_SHOWING)
        )
