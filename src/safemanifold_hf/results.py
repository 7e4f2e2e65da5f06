"""The results for a list of texts, from those of their sentences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

from .advice import advice_for
from .reports import ReviewReason, SentenceReport, Status, edited, gravest, is_urgent, joint_confidence, review_reasons


@dataclass
class Results:
    """Each list has one item for each input."""

    texts: list[str]
    statuses: list[Status]
    reports: list[list[SentenceReport]]
    _inputs = cast(Sequence[str], ())  # not a field, so that a tuple of the results keeps its three

    @classmethod
    def of(cls, inputs: Sequence[str], reports: list[list[SentenceReport]], checked: bool = True) -> Self:
        statuses: list[Status] = [gravest(own) if checked else "unchecked" for own in reports]
        results = cls(texts=list(map(edited, inputs, reports)), statuses=statuses, reports=reports)
        results._inputs = inputs
        return results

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

    @property
    def advice(self) -> list[str | None]:
        """One line for each text's writer, or `None` where there is nothing to say."""
        return list(map(advice_for, self.reports))

    @property
    def alternatives(self) -> list[list[str]]:
        """Other results for each text, the best first, if the call asked for them."""
        return list(map(_alternatives, self._inputs, self.reports))


def _alternatives(text: str, reports: Sequence[SentenceReport]) -> list[str]:
    """Each differs from the result in one sentence, and they are ranked by what that takes from the confidence."""
    others = [(own.confidence / (each.confidence or 1), each, own) for each in reports for own in each.alternatives]
    count = max((len(each.alternatives) for each in reports), default=0)
    return [
        edited(text, (replace(each, edits=own.edits) if each is changed else each for each in reports))
        for _, changed, own in sorted(others, key=lambda other: -other[0])[:count]
    ]
