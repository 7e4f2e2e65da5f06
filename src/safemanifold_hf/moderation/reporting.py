"""From a decision to a report, with the reason in plain words."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..constants import BANNED, DESCRIPTIONS
from ..reports import Alternative, Cause, ReviewReason, SentenceReport, in_order, joint_confidence
from ..text.dropping import with_their_space
from ..text.edits import Edit, Span, WordDiff, find_edits
from ..text.mending import transfer
from ..text.words import WORD
from .decisions import STATUSES, Step
from .reader import Place, Sentence

WORDING = {
    Cause.NO_HARM: "no harm found",
    Cause.ALLOWED: "the policy allows it",
    Cause.PROTECTED: "quotations, links, mentions, tags and code are never edited",
    Cause.DISTRESS: "the words of a writer who may be in distress are never edited",
    Cause.LEFT_TO_A_PERSON: "the policy leaves it to a person",
    Cause.NOT_ENGLISH: "not English, so it was not checked",
    Cause.REWRITTEN: "the rewrite passed the check",
    Cause.FALLBACK: "the fallback's rewrite passed the check",
    Cause.DROPPED: "it is only abuse, so it was dropped",
    Cause.THREAT: "a threat is never rewritten",
    Cause.MAYBE_THREAT: "it may be a threat, so it was not reworded",
    Cause.QUOTED_HARM: "a quotation, a link, a mention, a tag or code cannot be reworded",
    Cause.POLICY: "the policy blocks it",
    Cause.HARM_NOT_IN_ENGLISH: "only English is rewritten",
    Cause.PAST_SAVING: "prejudice and intimidation are not reworded",
    Cause.NOTHING_LEFT: "it is only abuse, and nothing else is left",
    Cause.NO_REWRITE: "no rewrite passed the check",
    Cause.UNDER_MIN_CONFIDENCE: "no rewrite reached min_confidence",
}


def found(kinds: Iterable[str], has_insults: bool = True) -> str:
    """Name the kinds of harm. To a guard with no category for insults, they are `explicit`."""
    names = DESCRIPTIONS | {BANNED: "a banned term"} | ({} if has_insults else {"explicit": "swearing or abuse"})
    return f"found {' and '.join(names.get(kind, kind) for kind in kinds)}"


def checked_reports(steps: Sequence[Step], placeholder: str) -> list[SentenceReport]:
    """Return a text's reports, once every sentence has been decided."""
    gaps, reports = _gaps(steps), []
    for step in steps:
        gap = gaps.get(step.place.offset) if step.decision.cause is Cause.DROPPED else None
        if step.decision.cause is Cause.DROPPED and gap is None:
            step = step._replace(decision=step.decision.because(Cause.NOTHING_LEFT))
        reports.append(_report(step, placeholder, gap))
    return reports


def _gaps(steps: Sequence[Step]) -> dict[int, Span]:
    """What goes with each sentence that is only abuse, by its offset. None goes unless the writer has words left."""
    if not (abusive := [step for step in steps if step.decision.cause is Cause.DROPPED]):
        return {}
    markup = abusive[0].place.markup
    worded = {
        markup.value_at(place.offset)
        for place, each, _, decision, _ in steps
        if each.role == "prose"
        and decision.status != "blocked"
        and decision.cause is not Cause.DROPPED
        and WORD.search(each.view.prose)
    }
    spans = [(place.offset, place.offset + len(each.view.original)) for place, each, *_ in abusive]
    spans = [span for span in spans if markup.value_at(span[0]) in worded]
    return {span[0]: gap for span, gap in zip(spans, with_their_space(markup.prose, spans), strict=True)}


def _report(step: Step, placeholder: str, gap: Span | None) -> SentenceReport:
    """A dropped sentence's report spans the `gap` that it leaves in the prose."""
    place, verdict, original = step.place, step.verdict, step.sentence.view.original
    cause, reasons, confidence, rewrite, others = step.decision
    assert cause is not None
    status, reason = STATUSES[cause], WORDING[cause]
    edits: tuple[Edit, ...] = ()
    if gap is not None:
        edits = place.markup.edits([Edit(*gap, "")])
    elif status == "blocked" and place.fixed:
        edits = place.markup.blocking(place.fixed, placeholder)
    elif status == "blocked":
        edits = place.edits([Edit(0, len(original), placeholder)])
    elif rewrite is not None:
        edits = place.edits(find_edits(original, rewrite))
    if verdict.flagged:
        reason = f"{found(verdict.flagged, 'insult' in verdict.scores)}; {reason}"
    if verdict.protected_harm and verdict.editable and cause is not Cause.QUOTED_HARM:
        reason += "; a link, a mention or code may be harmful too"
    if step.answers_distress:
        reason += "; it replies to someone in distress"
    if reasons and status != "unsupported":
        reason += "; needs review"
    start, end = (verdict.start, verdict.end) if gap is None else place.markup.span(*gap)
    same = verdict.marks, verdict.flagged, in_order(reasons), confidence, cause
    alternatives = tuple(Alternative(text, chance, place.edits(find_edits(original, text))) for chance, text in others)
    return SentenceReport(start, end, status, reason, verdict.scores, edits, *same, alternatives)


def with_doubts(reports: Sequence[SentenceReport], review_below: float) -> list[SentenceReport]:
    """A sentence that is unsure needs review. So does the least sure one, if an edited text is unsure as a whole."""
    chances = [report.confidence for report in reports if report.confidence is not None]
    is_unsure = any(report.edits for report in reports) and (joint_confidence(chances) or 0) < review_below

    def is_doubtful(chance: float | None) -> bool:
        return chance is not None and (chance < review_below or chance == lowest)

    lowest = min(chances) if is_unsure else None
    return [
        replace(report, review_reasons=(ReviewReason.UNSURE,), reason=f"{report.reason}; unsure, so it needs review")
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
