"""What becomes of a sentence under a policy, and why a person should read it."""

from typing import NamedTuple

from ..constants import PREJUDICE
from ..reports import Cause, ReviewReason, Status, Verdict
from ..text.targets import is_about_others, mentions_others
from .confidence import Standards, harm_left
from .policy import EDITS, Action, Policy
from .reader import Place, Sentence
from .screening import NEVER_QUOTED, Finding

Others = tuple[tuple[float, str], ...]  # further rewrites with their confidences, the best first

_UNCHANGED = Cause.NO_HARM, Cause.ALLOWED, Cause.PROTECTED, Cause.DISTRESS, Cause.LEFT_TO_A_PERSON
STATUSES: dict[Cause, Status] = {cause: "unchanged" if cause in _UNCHANGED else "blocked" for cause in Cause}
STATUSES |= {Cause.NOT_ENGLISH: "unsupported", Cause.REWRITTEN: "rewritten", Cause.DROPPED: "rewritten"}
STATUSES |= {Cause.FALLBACK: "rewritten", Cause.NO_GUARD: "unchecked"}
_ALWAYS_REVIEWED = {
    Cause.DISTRESS: ReviewReason.DISTRESS,
    Cause.THREAT: ReviewReason.THREAT,
    Cause.MAYBE_THREAT: ReviewReason.THREAT,
    Cause.NOT_ENGLISH: ReviewReason.LANGUAGE,
    Cause.UNDER_MIN_CONFIDENCE: ReviewReason.UNSURE,
}


class Outcome(NamedTuple):
    """What the search for a rewrite found."""

    cause: Cause
    confidence: float | None
    rewrite: str | None = None
    others: Others = ()


class Decision(NamedTuple):
    """It has no `cause` while a rewrite has yet to be found."""

    cause: Cause | None
    review_reasons: frozenset[ReviewReason] = frozenset()
    confidence: float | None = None
    rewrite: str | None = None
    others: Others = ()

    @property
    def status(self) -> Status | None:
        return STATUSES[self.cause] if self.cause else None

    def because(self, cause: Cause | None) -> "Decision":
        """Return the decision with this cause, the review that it calls for, and no rewrite."""
        reasons = self.review_reasons | {_ALWAYS_REVIEWED[cause]} if cause in _ALWAYS_REVIEWED else self.review_reasons
        return Decision(cause, reasons, self.confidence)

    def settled(self, outcome: Outcome, min_confidence: float) -> "Decision":
        """Return the decision with what the search found."""
        decision = self if outcome.confidence is None else self._replace(confidence=outcome.confidence)
        if STATUSES[outcome.cause] == "rewritten" and (decision.confidence or 0) < min_confidence:
            return decision.because(Cause.UNDER_MIN_CONFIDENCE)
        others = tuple(each for each in outcome.others if each[0] >= min_confidence)
        return decision.because(outcome.cause)._replace(rewrite=outcome.rewrite, others=others)


class Step(NamedTuple):
    """A sentence in its place, with what was found in it and what becomes of it."""

    place: Place
    sentence: Sentence
    finding: Finding
    decision: Decision
    answers_distress: bool = False

    @property
    def verdict(self) -> Verdict:
        """The finding, with offsets in the text."""
        return self.finding.placed(self.place)

    def is_harmful(self, policy: Policy) -> bool:
        """Whether the policy objects to it, other than as the words of a writer in distress."""
        kinds = set(policy.objects_to(self.finding.flagged)) - {"self_harm"}
        return bool(kinds) and self.decision.cause is not Cause.DISTRESS


class Situation(NamedTuple):
    """What a sentence's decision depends on, besides the sentence and the policy."""

    has_distress: bool  # the writer of its text may be in distress
    answers_distress: bool
    unattended: bool  # nobody will review the result


def decide(step: tuple[Place, Sentence, Finding], policy: Policy, situation: Situation, standards: Standards) -> Step:
    place, sentence, finding = step
    reasons = _review_reasons(finding, policy)
    cause = _cause(sentence, finding, policy, situation)
    if situation.answers_distress or (situation.has_distress and policy.calling_for(finding.flagged, *EDITS)):
        reasons.add(ReviewReason.DISTRESS)
    if cause is Cause.DISTRESS:
        reasons.discard(ReviewReason.THREAT)
    decision = Decision(None, frozenset(reasons)).because(cause)
    if decision.status == "unchanged" and finding.flagged and policy.is_distress(finding):
        decision = decision._replace(confidence=finding.scores["self_harm"])
    elif cause is not Cause.NOT_ENGLISH:
        kept = standards.confidence("kept", harm_left(finding, policy))
        decision = decision._replace(confidence=kept if decision.status == "unchanged" else 1 - kept)
    return Step(place, sentence, finding, decision, situation.answers_distress)


def harms_others(sentence: Sentence, finding: Finding, policy: Policy) -> bool:
    """Whether its harm falls on someone else. Swearing, and what writers say of themselves, does not."""
    text, scores = sentence.view.text, finding.scores
    kinds = set(policy.calling_for(finding.flagged, *EDITS))
    if policy.is_distress(finding):  # a strict threshold would find every kind in it
        kinds = {kind for kind in kinds if scores[kind] > policy.default_threshold}
    if "threat" in kinds and (mentions_others(text) or scores["threat"] > scores.get("self_harm", 0.0)):
        return True
    is_insult = bool(kinds & {"insult", "insinuation"})
    return bool(kinds & {*PREJUDICE, "sexual"}) or (is_insult and is_about_others(text, finding.words))


def _review_reasons(finding: Finding, policy: Policy) -> set[ReviewReason]:
    objected, reviewed = policy.objects_to(finding.flagged), policy.calling_for(finding.flagged, Action.REVIEW)
    holds = {
        ReviewReason.DISTRESS: "self_harm" in (*objected, *finding.hidden),
        ReviewReason.THREAT: "threat" in objected,
        ReviewReason.QUOTED_HARM: any(kind != "self_harm" for kind in finding.hidden),
        ReviewReason.LANGUAGE: not finding.english,
        ReviewReason.POLICY: any(kind not in ("self_harm", "threat") for kind in reviewed),
    }
    return {reason for reason, is_so in holds.items() if is_so}


def _cause(sentence: Sentence, finding: Finding, policy: Policy, situation: Situation) -> Cause | None:
    edits, hidden = (policy.calling_for(kinds, *EDITS) for kinds in (finding.flagged, finding.hidden))
    if not finding.english and not edits:
        return Cause.NOT_ENGLISH
    if not policy.objects_to(finding.flagged):
        return Cause.ALLOWED if finding.flagged else Cause.NO_HARM
    if sentence.role == "quotation" and policy.keep_quotations:
        return Cause.PROTECTED
    is_distress = situation.has_distress or policy.is_distress(finding)
    if is_distress and (edits or policy.is_distress(finding)) and not harms_others(sentence, finding, policy):
        return Cause.DISTRESS
    if hidden and (situation.unattended or set(hidden) & set(NEVER_QUOTED)):
        return Cause.THREAT if "threat" in hidden else Cause.QUOTED_HARM
    if not finding.editable:
        return Cause.PROTECTED
    if not edits:
        return Cause.LEFT_TO_A_PERSON
    if policy.is_threat(finding):
        return Cause.THREAT
    if policy.may_be("threat", finding):
        return Cause.MAYBE_THREAT
    if policy.calling_for(edits, Action.BLOCK):
        return Cause.POLICY
    return None if finding.english else Cause.HARM_NOT_IN_ENGLISH
