"""The results for a list of texts, from those of their sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from .reports import ReviewReason, SentenceReport, Status, edited, gravest, is_urgent, joint_confidence, review_reasons


@dataclass
class Results:
    """Each list has one item for each input."""

    texts: list[str]
    statuses: list[Status]
    reports: list[list[SentenceReport]]

    @classmethod
    def of(cls, inputs: Sequence[str], reports: list[list[SentenceReport]], checked: bool = True) -> Self:
        statuses: list[Status] = [gravest(own) if checked else "unchecked" for own in reports]
        return cls(texts=list(map(edited, inputs, reports)), statuses=statuses, reports=reports)

    @property
    def confidences(self) -> list[float | None]:
        """The chance that a moderator accepts each result, or `None` where nothing was checked."""
        return [joint_confidence(report.confidence for report in reports) for reports in self.reports]

    @property
    def needs_review(self) -> list[bool]:
        """Whether a person should read each text."""
        return [any(report.needs_review for report in reports) for reports in self.reports]

    @property
    def review_reasons(self) -> list[tuple[ReviewReason, ...]]:
        """Why a person should read each text, the most urgent reason first."""
        return list(map(review_reasons, self.reports))

    @property
    def urgent(self) -> list[bool]:
        """Whether each text has distress or a threat."""
        return list(map(is_urgent, self.review_reasons))
