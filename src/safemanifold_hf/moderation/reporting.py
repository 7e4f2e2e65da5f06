"""What becomes of a sentence, and the reason in plain words."""

from dataclasses import replace
from typing import NamedTuple

from ..constants import BANNED, DESCRIPTIONS
from ..outputs import SentenceReport, Status, Verdict
from ..text.edits import Edit, WordDiff, find_edits
from ..text.mending import transfer
from .policy import Policy
from .reader import Place, Sentence


class Decision(NamedTuple):
    status: Status
    why: str = ""
    needs_review: bool = False


def decide(verdict: Verdict, policy: Policy, is_distress: bool) -> Decision:
    """Where the status is `rewritten`, a rewrite has yet to be found."""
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


def placed_verdict(verdict: Verdict, place: Place) -> Verdict:
    """With offsets in the text, instead of in the sentence."""
    (start, end), marks = place.span(verdict.start, verdict.end), tuple(place.span(*mark) for mark in verdict.marks)
    return replace(verdict, start=start, end=end, scores=dict(verdict.scores), marks=marks)


def checked_report(
    sentence: Sentence, place: Place, verdict: Verdict, decision: Decision, rewrite: str | None, placeholder: str
) -> SentenceReport:
    """`rewrite` is the candidate that was chosen, if one was."""
    (status, reason, needs_review), original = decision, sentence.view.original
    if status == "rewritten" and rewrite is None:
        status, reason = "blocked", "no rewrite passed the check"
    edits: tuple[Edit, ...] = ()
    if status == "blocked":
        edits = (Edit(0, len(original), placeholder),)
    elif status == "rewritten" and rewrite is not None:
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
        found.start,
        found.end,
        status,
        reason,
        found.scores,
        place.edits(edits),
        found.marks,
        found.flagged,
        needs_review,
    )


def unchecked_report(sentence: Sentence, place: Place, decoded: str | None) -> SentenceReport:
    original, reason = sentence.view.original, "sampled once; no guard checked the result"
    rewrite = None if decoded is None else transfer(sentence.view, WordDiff(sentence.view.text, decoded))
    if rewrite is None:
        why = "the decoder did not finish a sentence" if decoded is None else "the rewrite changed a protected span"
        rewrite, reason = original, f"left as it was: {why if sentence.role == 'prose' else 'it is a quotation'}"
    edits = place.edits(find_edits(original, rewrite))
    return SentenceReport(*place.span(0, len(original)), "unchecked", reason, {}, edits)
