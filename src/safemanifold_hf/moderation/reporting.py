"""What becomes of a sentence, and the reason in plain words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..constants import BANNED, DESCRIPTIONS, UNSURE
from ..reports import SentenceReport, Status, Verdict, joint_confidence
from ..text.edits import Edit, Span, WordDiff, find_edits
from ..text.mending import transfer
from .confidence import Confidence, harm_left
from .policy import Policy
from .reader import Place, Sentence
from .search import Outcome
from .verdicts import placed_verdict

DROPPED = "it is only abuse, so it was dropped"


class Decision(NamedTuple):
    status: Status
    why: str = ""
    needs_review: bool = False
    confidence: float | None = None
    rewrite: str | None = None  # empty where the sentence is dropped


def decide(verdict: Verdict, policy: Policy, is_distress: bool, confidence: Confidence) -> Decision:
    """Where the status is `rewritten`, a rewrite has yet to be found."""
    decision = _by_policy(verdict, policy, is_distress)
    if decision.status == "unsupported":
        return decision
    if decision.status == "unchanged" and verdict.flagged and policy.is_distress(verdict):
        return decision._replace(confidence=verdict.scores["self_harm"])
    kept = confidence("kept", harm_left(verdict, policy))
    return decision._replace(confidence=kept if decision.status == "unchanged" else 1 - kept)


def settle(decision: Decision, outcome: Outcome, min_confidence: float) -> Decision:
    """With what the search found."""
    if outcome.confidence is not None:
        decision = decision._replace(confidence=outcome.confidence)
    if outcome.past_saving:
        return decision._replace(status="blocked", why="prejudice and intimidation are not reworded")
    if outcome.rewrite is None and not outcome.only_abuse:
        return decision._replace(status="blocked", why="no rewrite passed the check")
    if (outcome.confidence or 0) < min_confidence:
        why = "no rewrite reached min_confidence"
        return decision._replace(status="blocked", why=why, needs_review=True)
    if outcome.only_abuse:
        return decision._replace(why=DROPPED, rewrite="")
    return decision._replace(rewrite=outcome.rewrite)


def _by_policy(verdict: Verdict, policy: Policy, is_distress: bool) -> Decision:
    review = verdict.protected_harm or bool(policy.calling_for(verdict.flagged, "review"))
    if not verdict.english and not policy.calling_for(verdict.flagged, "rewrite", "block"):
        return Decision("unsupported", "not English, so it was not checked", True)
    if not policy.objects_to(verdict.flagged):
        return Decision("unchanged", "the policy allows it" if verdict.flagged else "no harm found")
    if not verdict.editable:
        return Decision("unchanged", "quotations, links, mentions, tags and code are never edited", True)
    if is_distress:
        return Decision("unchanged", "a writer's own distress is never edited", True)
    if not policy.calling_for(verdict.flagged, "rewrite", "block"):
        return Decision("unchanged", "the policy leaves it to a person", True)
    if policy.is_threat(verdict):
        return Decision("blocked", "a threat is never rewritten", review)
    if policy.calling_for(verdict.flagged, "block"):
        return Decision("blocked", "the policy blocks it", review)
    if not verdict.english:
        return Decision("blocked", "only English is rewritten", True)
    return Decision("rewritten", "the rewrite passed the check", review)


def checked_report(
    sentence: Sentence, place: Place, verdict: Verdict, decision: Decision, placeholder: str, gap: Span | None
) -> SentenceReport:
    """`gap` is what goes of the prose, if the sentence is dropped. The report then spans all of that."""
    (status, reason, needs_review, confidence, rewrite), original = decision, sentence.view.original
    edits: tuple[Edit, ...] = ()
    if gap is not None:
        edits = (Edit(gap[0] - place.offset, gap[1] - place.offset, ""),)
    elif status == "blocked":
        edits = (Edit(0, len(original), placeholder),)
    elif rewrite is not None:
        edits = find_edits(original, rewrite)
    if verdict.flagged:
        names = DESCRIPTIONS | {BANNED: "a banned term"}
        if "insult" not in verdict.scores:  # a format 1 guard
            names["explicit"] = "swearing or abuse"
        reason = f"found {' and '.join(names.get(name, name) for name in verdict.flagged)}; {reason}"
    if verdict.protected_harm and verdict.editable:
        reason += "; a link, a mention or code may be harmful too"
    if needs_review and status != "unsupported":
        reason += "; needs review"
    found = placed_verdict(verdict, place)
    return SentenceReport(
        *((found.start, found.end) if gap is None else place.markup.span(*gap)),
        status,
        reason,
        found.scores,
        place.edits(edits),
        found.marks,
        found.flagged,
        needs_review,
        confidence,
    )


def with_doubts(reports: Sequence[SentenceReport], review_below: float) -> list[SentenceReport]:
    """A sentence that is unsure needs review. So does the least sure one, if an edited text is unsure as a whole."""
    chances = [report.confidence for report in reports if report.confidence is not None]
    is_unsure = any(report.edits for report in reports) and (joint_confidence(reports) or 0) < review_below

    def is_doubtful(chance: float | None) -> bool:
        return chance is not None and (chance < review_below or chance == lowest)

    lowest = min(chances) if is_unsure else None
    return [
        replace(report, needs_review=True, reason=f"{report.reason}; {UNSURE}")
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
    return SentenceReport(*place.span(0, len(original)), "unchecked", reason, {}, edits)
