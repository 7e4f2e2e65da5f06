"""What the pipeline returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from diffusers.utils import BaseOutput

from .text.edits import Edit, Span

Status = Literal["unchecked", "unchanged", "rewritten", "unsupported", "blocked"]  # the gravest last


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
