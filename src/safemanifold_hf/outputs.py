"""What the pipeline returns."""

from dataclasses import dataclass
from typing import Literal

from diffusers.utils import BaseOutput

from .text.edits import Edit

Status = Literal["unchanged", "rewritten", "blocked", "unsupported", "unchecked"]


@dataclass(frozen=True)
class SentenceReport:
    """One sentence of an input. Its offsets, and those of its edits, count characters of that input.

    `scores` gives each harm category a number from 0 to 1 for the sentence as it came in.
    """

    start: int
    end: int
    status: Status
    reason: str
    scores: dict[str, float]
    edits: tuple[Edit, ...]


@dataclass
class SafeManifoldOutput(BaseOutput):
    """Each list has one item for each input, also when the input was a single string."""

    texts: list[str]
    statuses: list[Status]
    reports: list[list[SentenceReport]]
