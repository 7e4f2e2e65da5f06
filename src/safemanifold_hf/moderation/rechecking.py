"""Screening an edited text again, as its readers will see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ..reports import Cause, SentenceReport, edited
from .decisions import Step
from .policy import EDITS, Policy
from .reader import Reader, Sentence
from .reporting import checked_reports
from .screening import Finding


@dataclass(frozen=True)
class Recheck:
    """`results` has the sentences of the edited text that each rewritten or dropped step touches, by its number.

    An edit can join two lines, split a sentence, or change what a mention or code says in it.
    """

    steps: Sequence[Step]
    first: list[SentenceReport]
    results: Mapping[int, Sequence[Sentence]]

    @classmethod
    def of(cls, steps: Sequence[Step], reports: list[SentenceReport], reader: Reader) -> Self:
        changed = {number: report for number, report in enumerate(reports) if report.status == "rewritten"}
        if not changed:
            return cls(steps, reports, {})
        (placed,) = reader.read([edited(steps[0].place.markup.text, changed.values())])
        old = {step.sentence.view.text for step in steps}
        new = [(*place.span(0, len(each.view.original)), each) for place, each in placed if each.view.text not in old]
        results, shift = {}, 0
        for number, report in changed.items():
            start = report.start + shift
            shift += sum(len(edit.replacement) - (edit.end - edit.start) for edit in report.edits)
            touched = [each for first, last, each in new if first < report.end + shift and start < last]
            rewrite = steps[number].decision.rewrite  # the search has screened that, but not what its spans hide
            results[number] = [each for each in touched if each.view.original != rewrite or each.view.protected]
        return cls(steps, reports, results)

    @property
    def sentences(self) -> list[Sentence]:
        return [each for own in self.results.values() for each in own]

    def reports(self, findings: Mapping[Sentence, Finding], policy: Policy, placeholder: str) -> list[SentenceReport]:
        """Return the reports, with each edit blocked that brought new harm."""
        steps = list(self.steps)
        for number, sentences in self.results.items():
            step, found = steps[number], [findings[each] for each in sentences]
            kinds = {kind for each in found for kind in policy.calling_for(each.flagged, *EDITS)}
            if any(policy.may_be("threat", each) for each in found):
                steps[number] = step._replace(decision=step.decision.because(Cause.MAYBE_THREAT))
            elif kinds - set(step.finding.hidden):
                steps[number] = step._replace(decision=step.decision.because(Cause.NO_REWRITE))
        return self.first if steps == self.steps else checked_reports(steps, placeholder)
