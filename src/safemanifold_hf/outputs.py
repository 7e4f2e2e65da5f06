"""What the pipeline returns."""

from dataclasses import dataclass

from diffusers.utils import BaseOutput

from .reports import SentenceReport, Status, Verdict, joint_confidence

__all__ = ["SafeManifoldOutput", "SentenceReport", "Status", "Verdict"]


@dataclass
class SafeManifoldOutput(BaseOutput):
    """Each list has one item for each input, also when the input was a single string."""

    texts: list[str]
    statuses: list[Status]
    reports: list[list[SentenceReport]]

    @property
    def confidences(self) -> list[float | None]:
        """The chance that a moderator accepts each result, or `None` where nothing was checked."""
        return list(map(joint_confidence, self.reports))

    @property
    def needs_review(self) -> list[bool]:
        """Whether a person should read each text."""
        return [any(report.needs_review for report in reports) for reports in self.reports]
