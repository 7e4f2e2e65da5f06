"""What is said of each sentence, and of a text."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, get_args

from .text.edits import Edit, Span

Status = Literal["unchecked", "unchanged", "rewritten", "unsupported", "blocked"]  # the gravest last


@dataclass(frozen=True)
class Verdict:
    """The guard's view of one sentence. Offsets count characters of the input.

    `flagged` has the categories that score over their thresholds, highest first, and `marks` the words responsible.
    If any is flagged, `word_chances` has each unprotected word's chance of being part of the harm.
    A sentence that is not `english` has no scores. `protected_harm` is harm in what is never edited: a quotation, a
    link, a mention, a tag or code. A sentence is not `editable` if it is such a thing, or has no other harm.
    """

    start: int
    end: int
    scores: dict[str, float]
    flagged: tuple[str, ...]
    marks: tuple[Span, ...]
    english: bool = True
    protected_harm: bool = False
    editable: bool = True
    word_chances: tuple[float, ...] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True)
class SentenceReport:
    """One sentence of an input. Its offsets, and those of its edits, count characters of that input.

    `scores` has the guard's probability of each kind of harm in the sentence as it came in, and `marks` the spans of
    the words that it flagged, in the categories `flagged`. An unchecked sentence has none of these.
    A sentence that `needs_review` should be read by a person, whatever its status.
    `confidence` is the chance that a moderator accepts what was done with it, or `None` if it was not checked.
    """

    start: int
    end: int
    status: Status
    reason: str
    scores: dict[str, float]
    edits: tuple[Edit, ...]
    marks: tuple[Span, ...] = ()
    flagged: tuple[str, ...] = ()
    needs_review: bool = False
    confidence: float | None = None


def gravest(reports: Iterable[SentenceReport]) -> Status:
    """A checked text's status, from those of its sentences."""
    return max((report.status for report in reports), key=get_args(Status).index, default="unchanged")


def joint_confidence(reports: Iterable[SentenceReport]) -> float | None:
    """A text's confidence: that all of its checked sentences are accepted. One that is repeated counts once."""
    chances = {report.confidence for report in reports if report.confidence is not None}
    return math.prod(sorted(chances)) if chances else None


def explain(reports: Iterable[SentenceReport]) -> str:
    """A text's reason, from those of its sentences."""
    reasons = (each.reason for each in reports if each.status != "unchanged" or each.flagged or each.needs_review)
    return ". ".join(dict.fromkeys(reasons)) or "no harm found"
