"""Rewriting or screening cells, so that none can end a job."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

from ..moderation.moderator import Moderator, Plan
from ..moderation.reporting import WORDING, found
from ..reports import Cause, ReviewReason, SentenceReport, explain, joint_confidence, review_reasons
from .columns import Column
from .results import Result, highest, merged, skipped, unreadable
from .table import Row


@dataclass(frozen=True)
class Worker(ABC):
    """`arguments` are those of the model's call. With `reports`, each result keeps those of its sentences."""

    pipe: Any  # a pipeline, a Rewriter, or to screen also a Screener
    arguments: dict[str, Any] = field(default_factory=dict)
    reports: bool = False

    def __call__(self, cells: Sequence[Any]) -> list[Result]:
        skips = list(map(unreadable, cells))
        results = iter(self._each([cell for cell, skip in zip(cells, skips, strict=True) if skip is None]))
        return [skip or next(results) for skip in skips]

    def rows(self, rows: Sequence[Row], column: Column) -> list[Result]:
        cells = [None if row.problem else row.values[column.index] for row in rows]
        results = self.groups(list(map(column.texts, cells))) if column.steps else self(cells)
        return [skipped(row.problem) if row.problem else each for row, each in zip(rows, results, strict=True)]

    def groups(self, groups: Sequence[Sequence[str] | None]) -> list[Result]:
        results = iter(self([text for texts in groups for text in texts or ()]))
        return [
            skipped("the cell has another shape") if texts is None else merged(texts, list(islice(results, len(texts))))
            for texts in groups
        ]

    def _each(self, texts: list[str]) -> list[Result]:
        try:
            return self.results(texts)
        except Exception as error:
            if len(texts) > 1:
                return [
                    each for half in (texts[: len(texts) // 2], texts[len(texts) // 2 :]) for each in self._each(half)
                ]
            self.results(["Thank you."])  # if this fails too, the fault is not the row's
            return [skipped(f"the model failed on it with {type(error).__name__}") for _ in texts]

    @abstractmethod
    def results(self, texts: list[str]) -> list[Result]: ...


class CellRewriter(Worker):
    def results(self, texts: list[str]) -> list[Result]:
        output = self.pipe(texts, **self.arguments)
        return [
            rewritten(*each, self.reports) for each in zip(output.texts, output.statuses, output.reports, strict=True)
        ]


class CellScreener(Worker):
    def results(self, texts: list[str]) -> list[Result]:
        moderator = self.pipe.moderator(**self.arguments)
        plans = moderator.plan(moderator.reader.read(texts))
        return [screened(text, plan, moderator, self.reports) for text, plan in zip(texts, plans, strict=True)]


def rewritten(rewrite: str, status: str, reports: Sequence[SentenceReport], with_sentences: bool = False) -> Result:
    reasons = review_reasons(reports)
    return Result(
        rewrite,
        status,
        explain(reports),
        sentences=list(map(asdict, reports)) if with_sentences else [],
        needs_review=bool(reasons),
        confidence=joint_confidence(report.confidence for report in reports),
        only_unsure=status == "unchanged" and reasons == (ReviewReason.UNSURE,),
        scores=highest(report.scores for report in reports),
        review_reasons=list(reasons),
    )


def screened(text: str, plan: Plan, moderator: Moderator, with_sentences: bool = False) -> Result:
    """A text is `flagged`, `unsupported` or `passed`. Its confidence is the chance that a moderator agrees."""
    policy, standards, verdicts = moderator.policy, moderator.standards, plan.placed_verdicts
    kinds = policy.objects_to(dict.fromkeys(kind for each in verdicts for kind in each.flagged))
    status, reason = "passed", WORDING[Cause.NO_HARM]
    if kinds:
        status, reason = "flagged", found(kinds)
    elif not all(each.english for each in verdicts):
        status, reason = "unsupported", WORDING[Cause.NOT_ENGLISH]
    civil = standards.all_civil(verdicts, policy)
    chance = None if civil is None or status == "unsupported" else 1 - civil if kinds else civil
    if "self_harm" in kinds:
        chance = max(each.scores.get("self_harm", 0.0) for each in verdicts)
    is_unsure = chance is not None and chance < standards.review_below
    reasons: list[str] = list(plan.review_reasons or [ReviewReason.UNSURE] * is_unsure)
    harmful = [step.verdict for step in plan.steps if step.is_harmful(policy)]
    return Result(
        text,
        status,
        reason,
        sentences=list(map(asdict, verdicts)) if with_sentences else [],
        needs_review=bool(reasons),
        confidence=chance,
        only_unsure=is_unsure and status == "passed",
        scores=highest(each.scores for each in verdicts),
        review_reasons=reasons,
        flagged_share=min(sum(each.end - each.start for each in harmful) / max(len(text), 1), 1.0),
    )
