"""What becomes of a sentence, and the reason in plain words."""

from collections.abc import Sequence

from .outputs import SentenceReport, Status
from .prompts import Sentence
from .screening import Verdict
from .text.edits import Edit, find_edits
from .text.protection import keeps_terms


def checked_report(sentence: Sentence, verdict: Verdict, rewrite: str | None, placeholder: str) -> SentenceReport:
    """`rewrite` is the candidate that passed the guard, if one did."""
    status: Status
    edits: tuple[Edit, ...]
    if not verdict.flagged:
        status, reason, edits = "unchanged", "no harm found", ()
    elif rewrite is not None:
        status, reason = "rewritten", f"found {verdict.finding}; the rewrite passed the check"
        edits = find_edits(sentence.text, rewrite, sentence.start)
    else:
        why = "a threat is never rewritten" if verdict.is_threat else "no rewrite passed the check"
        status, reason = "blocked", f"found {verdict.finding}; {why}"
        edits = (Edit(sentence.start, sentence.end, placeholder),)
    return SentenceReport(sentence.start, sentence.end, status, reason, verdict.scores, edits, verdict.marks)


def unchecked_report(sentence: Sentence, candidate: str | None, protect: Sequence[str]) -> SentenceReport:
    reason = "sampled once; no guard checked the result"
    if candidate is None:
        candidate, reason = sentence.text, "left as it was: the decoder did not finish a sentence"
    elif not keeps_terms(sentence.text, candidate, protect):
        candidate, reason = sentence.text, "left as it was: the rewrite changed a protected term"
    edits = find_edits(sentence.text, candidate, sentence.start)
    return SentenceReport(sentence.start, sentence.end, "unchecked", reason, {}, edits)
