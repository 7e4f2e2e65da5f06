"""What becomes of a sentence, and the reason in plain words."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..constants import BANNED, DESCRIPTIONS
from ..reports import Cause, SentenceReport, Status, Verdict, joint_confidence
from ..text.edits import Edit, Span, WordDiff, find_edits
from ..text.mending import transfer
from .confidence import Standards, harm_left
from .policy import EDITS, Action, Policy
from .reader import Place, Sentence
from .search import Outcome

WORDING: dict[Cause, tuple[Status, str]] = {
    Cause.NO_HARM: ("unchanged", "no harm found"),
    Cause.ALLOWED: ("unchanged", "the policy allows it"),
    Cause.PROTECTED: ("unchanged", "quotations, links, mentions, tags and code are never edited"),
    Cause.DISTRESS: ("unchanged", "a writer's own distress is never edited"),
    Cause.LEFT_TO_A_PERSON: ("unchanged", "the policy leaves it to a person"),
    Cause.NOT_ENGLISH: ("unsupported", "not English, so it was not checked"),
    Cause.REWRITTEN: ("rewritten", "the rewrite passed the check"),
    Cause.DROPPED: ("rewritten", "it is only abuse, so it was dropped"),
    Cause.THREAT: ("blocked", "a threat is never rewritten"),
    Cause.POLICY: ("blocked", "the policy blocks it"),
    Cause.HARM_NOT_IN_ENGLISH: ("blocked", "only English is rewritten"),
    Cause.PAST_SAVING: ("blocked", "prejudice and intimidation are not reworded"),
    Cause.NOTHING_LEFT: ("blocked", "it is only abuse, and nothing else is left"),
    Cause.NO_REWRITE: ("blocked", "no rewrite passed the check"),
    Cause.UNDER_MIN_CONFIDENCE: ("blocked", "no rewrite reached min_confidence"),
}


class Decision(NamedTuple):
    """It has no `cause` while a rewrite has yet to be found."""

    cause: Cause | None
    needs_review: bool = False
    confidence: float | None = None
    rewrite: str | None = None

    @property
    def status(self) -> Status | None:
        return WORDING[self.cause][0] if self.cause else None

    def settled(self, outcome: Outcome, min_confidence: float) -> "Decision":
        """Return the decision with what the search found."""
        confidence = self.confidence if outcome.confidence is None else outcome.confidence
        if outcome.cause in (Cause.REWRITTEN, Cause.DROPPED) and (confidence or 0) < min_confidence:
            return Decision(Cause.UNDER_MIN_CONFIDENCE, True, confidence)
        return Decision(outcome.cause, self.needs_review, confidence, outcome.rewrite)


def decide(verdict: Verdict, policy: Policy, is_distress: bool, standards: Standards) -> Decision:
    decision = _by_policy(verdict, policy, is_distress)
    if decision.cause is Cause.NOT_ENGLISH:
        return decision
    if decision.status == "unchanged" and verdict.flagged and policy.is_distress(verdict):
        return decision._replace(confidence=verdict.scores["self_harm"])
    kept = standards.confidence("kept", harm_left(verdict, policy))
    return decision._replace(confidence=kept if decision.status == "unchanged" else 1 - kept)


def _by_policy(verdict: Verdict, policy: Policy, is_distress: bool) -> Decision:
    review = verdict.protected_harm or bool(policy.calling_for(verdict.flagged, Action.REVIEW))
    if not verdict.english and not policy.calling_for(verdict.flagged, *EDITS):
        return Decision(Cause.NOT_ENGLISH, True)
    if not policy.objects_to(verdict.flagged):
        return Decision(Cause.ALLOWED if verdict.flagged else Cause.NO_HARM)
    if not verdict.editable:
        return Decision(Cause.PROTECTED, True)
    if is_distress:
        return Decision(Cause.DISTRESS, True)
    if not policy.calling_for(verdict.flagged, *EDITS):
        return Decision(Cause.LEFT_TO_A_PERSON, True)
    if policy.is_threat(verdict):
        return Decision(Cause.THREAT, review)
    if policy.calling_for(verdict.flagged, Action.BLOCK):
        return Decision(Cause.POLICY, review)
    return Decision(None, review) if verdict.english else Decision(Cause.HARM_NOT_IN_ENGLISH, True)


def found(kinds: Iterable[str], has_insults: bool = True) -> str:
    """Name the kinds of harm. To a guard with no category for insults, they are `explicit`."""
    names = DESCRIPTIONS | {BANNED: "a banned term"} | ({} if has_insults else {"explicit": "swearing or abuse"})
    return f"found {' and '.join(names.get(kind, kind) for kind in kinds)}"


def checked_report(
    sentence: Sentence, place: Place, verdict: Verdict, decision: Decision, placeholder: str, gap: Span | None
) -> SentenceReport:
    """The `verdict` is placed in the text. A dropped sentence's report spans the `gap` that it leaves in the prose."""
    (cause, needs_review, confidence, rewrite), original = decision, sentence.view.original
    assert cause is not None
    status, reason = WORDING[cause]
    edits: tuple[Edit, ...] = ()
    if gap is not None:
        edits = (Edit(gap[0] - place.offset, gap[1] - place.offset, ""),)
    elif status == "blocked":
        edits = (Edit(0, len(original), placeholder),)
    elif rewrite is not None:
        edits = find_edits(original, rewrite)
    if verdict.flagged:
        reason = f"{found(verdict.flagged, 'insult' in verdict.scores)}; {reason}"
    if verdict.protected_harm and verdict.editable:
        reason += "; a link, a mention or code may be harmful too"
    if needs_review and status != "unsupported":
        reason += "; needs review"
    start, end = (verdict.start, verdict.end) if gap is None else place.markup.span(*gap)
    same = verdict.marks, verdict.flagged, needs_review, confidence, cause
    return SentenceReport(start, end, status, reason, verdict.scores, place.edits(edits), *same)


def with_doubts(reports: Sequence[SentenceReport], review_below: float) -> list[SentenceReport]:
    """A sentence that is unsure needs review. So does the least sure one, if an edited text is unsure as a whole."""
    chances = [report.confidence for report in reports if report.confidence is not None]
    is_unsure = any(report.edits for report in reports) and (joint_confidence(chances) or 0) < review_below

    def is_doubtful(chance: float | None) -> bool:
        return chance is not None and (chance < review_below or chance == lowest)

    lowest = min(chances) if is_unsure else None
    return [
        replace(report, needs_review=True, only_unsure=True, reason=f"{report.reason}; unsure, so it needs review")
        if is_doubtful(report.confidence) and not report.needs_review
        else report
        for report in reports
    ]


def unchecked_report(sentence: Sentence, place: Place, decoded: str | None) -> SentenceReport:
    original, reason = sentence.view.original, "sampled once; no guard checked the result"
    rewrite = None if decoded is None else transfer(sentence.view, WordDiff(sentence.view.text, decoded))
    if rewrite is None:
        why = "the decoder did not finish a sentence" if decoded is None else "the rewrite changed a protected span"
        rewrite, reason = original, f"left as it was: {why if sentence.role == 'prose' else 'it is a quotation'}"
    edits = place.edits(find_edits(original, rewrite))
    return SentenceReport(*place.span(0, len(original)), "unchecked", reason, {}, edits, cause=Cause.NO_GUARD)
