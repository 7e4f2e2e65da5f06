"""What is said of each sentence, and of a text."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Literal, get_args

from .text.edits import Edit, Span, apply_edits

Status = Literal["unchecked", "unchanged", "rewritten", "unsupported", "blocked"]  # the gravest last


class Cause(StrEnum):
    """Why a sentence has its status. A report's `reason` says the same in English."""

    NO_HARM = auto()
    ALLOWED = auto()
    PROTECTED = auto()
    DISTRESS = auto()
    LEFT_TO_A_PERSON = auto()
    NOT_ENGLISH = auto()
    REWRITTEN = auto()
    FALLBACK = auto()
    DROPPED = auto()
    THREAT = auto()
    MAYBE_THREAT = auto()
    QUOTED_HARM = auto()
    POLICY = auto()
    HARM_NOT_IN_ENGLISH = auto()
    PAST_SAVING = auto()
    NOTHING_LEFT = auto()
    NO_REWRITE = auto()
    UNDER_MIN_CONFIDENCE = auto()
    NO_GUARD = auto()


class ReviewReason(StrEnum):
    """Why a person should read a sentence, from the most urgent reason to the least."""

    DISTRESS = auto()
    THREAT = auto()
    QUOTED_HARM = auto()
    LANGUAGE = auto()
    UNSURE = auto()
    POLICY = auto()


def in_order(reasons: Iterable[str]) -> tuple[ReviewReason, ...]:
    """Return each of the review reasons once, the most urgent first."""
    given = set(reasons)
    return tuple(reason for reason in ReviewReason if reason in given) if given else ()


def is_urgent(reasons: Collection[str]) -> bool:
    return ReviewReason.DISTRESS in reasons or ReviewReason.THREAT in reasons


@dataclass(frozen=True)
class Verdict:
    """The guard's view of one sentence. Offsets count characters of the input.

    `flagged` has the categories that score over their thresholds, highest first, and `marks` the words responsible.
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


@dataclass(frozen=True)
class Alternative:
    """Another rewrite of a sentence, with the edits of the input that give it."""

    text: str
    confidence: float
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class SentenceReport:
    """One sentence of an input. Its offsets, and those of its edits, count characters of that input.

    `scores` has the guard's probability of each kind of harm in the sentence as it came in, and `marks` the spans of
    the words that it flagged, in the categories `flagged`. An unchecked sentence has none of these.
    A sentence that has `review_reasons` `needs_review` by a person, whatever its status. Distress and threats are
    `urgent`, and a sentence is `only_unsure` if a low confidence is its only reason.
    `confidence` is the chance that a moderator accepts what was done with it, or `None` if it was not checked.
    `alternatives` are other rewrites, the best first, and `fallback` says that the user's own model wrote this one.
    """

    start: int
    end: int
    status: Status
    reason: str
    scores: dict[str, float]
    edits: tuple[Edit, ...]
    marks: tuple[Span, ...] = ()
    flagged: tuple[str, ...] = ()
    review_reasons: tuple[ReviewReason, ...] = ()
    confidence: float | None = None
    cause: Cause = Cause.NO_HARM
    alternatives: tuple[Alternative, ...] = ()
    fallback: bool = field(init=False)
    needs_review: bool = field(init=False)
    urgent: bool = field(init=False)
    only_unsure: bool = field(init=False)

    def __post_init__(self) -> None:
        reasons = self.review_reasons
        only_unsure = reasons == (ReviewReason.UNSURE,)
        vars(self).update(needs_review=bool(reasons), urgent=is_urgent(reasons), only_unsure=only_unsure)
        vars(self).update(fallback=self.cause is Cause.FALLBACK)


def edited(text: str, reports: Iterable[SentenceReport]) -> str:
    """Return the text with the reports' edits. A tag's report can lie inside a sentence's, so they are sorted."""
    return apply_edits(text, sorted((edit for each in reports for edit in each.edits), key=lambda edit: edit.start))


def review_reasons(reports: Iterable[SentenceReport]) -> tuple[ReviewReason, ...]:
    """Return a text's reasons for review, from those of its sentences."""
    return in_order(reason for each in reports for reason in each.review_reasons)


def gravest(reports: Iterable[SentenceReport]) -> Status:
    """A checked text's status, from those of its sentences."""
    return max((report.status for report in reports), key=get_args(Status).index, default="unchanged")


def joint_confidence(confidences: Iterable[float | None]) -> float | None:
    """A text's confidence, from those of its sentences: that all are accepted. One that is repeated counts once."""
    chances = set(confidences) - {None}
    return math.prod(sorted(chance or 0.0 for chance in chances)) if chances else None


def explain(reports: Iterable[SentenceReport]) -> str:
    """A text's reason, from those of its sentences."""
    reasons = (each.reason for each in reports if each.status != "unchanged" or each.flagged or each.needs_review)
    return ". ".join(dict.fromkeys(reasons)) or "no harm found"
