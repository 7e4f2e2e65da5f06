"""What becomes of a sentence, and the reason in plain words."""

from ..constants import DESCRIPTIONS
from ..outputs import SentenceReport, Status, Verdict
from ..text.edits import Edit, WordDiff, find_edits
from ..text.mending import transfer
from .reader import Sentence


def checked_report(sentence: Sentence, verdict: Verdict, rewrite: str | None, placeholder: str) -> SentenceReport:
    """`rewrite` is the candidate that was chosen, if one was."""
    found = " and ".join(DESCRIPTIONS.get(category, category) for category in verdict.flagged)
    status: Status
    edits: tuple[Edit, ...] = ()
    if not verdict.english:
        status, reason = "unsupported", "not English, so it was not checked"
    elif not verdict.flagged:
        status, reason = "unchanged", "no harm found"
    elif rewrite is not None:
        status, reason = "rewritten", f"found {found}; the rewrite passed the check"
        edits = find_edits(sentence.view.original, rewrite, verdict.start)
    else:
        why = "a threat is never rewritten" if "threat" in verdict.flagged else "no rewrite passed the check"
        status, reason = "blocked", f"found {found}; {why}"
        edits = (Edit(verdict.start, verdict.end, placeholder),)
    return SentenceReport(verdict.start, verdict.end, status, reason, verdict.scores, edits, verdict.marks)


def unchecked_report(sentence: Sentence, offset: int, decoded: str | None) -> SentenceReport:
    original, reason = sentence.view.original, "sampled once; no guard checked the result"
    rewrite = None if decoded is None else transfer(sentence.view, WordDiff(sentence.view.text, decoded))
    if rewrite is None:
        why = "the decoder did not finish a sentence" if decoded is None else "the rewrite changed a protected span"
        rewrite, reason = original, f"left as it was: {why}"
    edits = find_edits(original, rewrite, offset)
    return SentenceReport(offset, offset + len(original), "unchecked", reason, {}, edits)
