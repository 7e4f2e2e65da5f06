"""What the pipeline returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, Self, get_args

from diffusers.utils import BaseOutput

from .text.edits import Edit, Span

Status = Literal["unchecked", "unchanged", "rewritten", "unsupported", "blocked"]  # the gravest last


@dataclass(frozen=True)
class Verdict:
    """The guard's view of one sentence. Offsets count characters of the input.

    `flagged` has the categories that score over their thresholds, highest first, and `marks` the words responsible.
    If any is flagged, `word_chances` has each unprotected word's chance of being part of the harm.
    A sentence that is not `english` has no scores.
    """

    start: int
    end: int
    scores: dict[str, float]
    flagged: tuple[str, ...]
    marks: tuple[Span, ...]
    english: bool = True
    word_chances: tuple[float, ...] = field(default=(), repr=False, compare=False)

    def moved(self, offset: int) -> Self:
        """For the same sentence, `offset` characters further on."""
        marks = tuple((start + offset, end + offset) for start, end in self.marks)
        return replace(self, start=self.start + offset, end=self.end + offset, scores=dict(self.scores), marks=marks)


@dataclass(frozen=True)
class SentenceReport:
    """One sentence of an input. Its offsets, and those of its edits, count characters of that input.

    `scores` has the guard's probability of each kind of harm in the sentence as it came in, and `marks` the spans of
    the words that it flagged. An unchecked sentence has neither.
    """

    start: int
    end: int
    status: Status
    reason: str
    scores: dict[str, float]
    edits: tuple[Edit, ...]
    marks: tuple[Span, ...] = ()


def gravest(reports: Iterable[SentenceReport]) -> Status:
    """A checked text's status, from those of its sentences."""
    return max((report.status for report in reports), key=get_args(Status).index, default="unchanged")


def explain(reports: Iterable[SentenceReport]) -> str:
    """A text's reason, from those of its sentences."""
    return ". ".join(dict.fromkeys(each.reason for each in reports if each.status != "unchanged")) or "no harm found"


@dataclass
class SafeManifoldOutput(BaseOutput):
    """Each list has one item for each input, also when the input was a single string."""

    texts: list[str]
    statuses: list[Status]
    reports: list[list[SentenceReport]]
