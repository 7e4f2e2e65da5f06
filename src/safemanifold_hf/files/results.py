"""What becomes of each cell."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from ..constants import UNSURE
from ..errors import MAX_TEXT_CHARACTERS, over_limit

if TYPE_CHECKING:
    from ..pipeline import SafeManifoldPipeline
    from ..reports import SentenceReport


@dataclass(frozen=True)
class Result:
    """A `skipped` cell has no rewrite: nothing unchecked stands in that column.

    A cell is `only_unsure` if it is unchanged, and needs review for its low confidence alone.
    """

    rewrite: str
    status: str
    reason: str
    sentences: list[dict[str, Any]] = field(default_factory=list)
    needs_review: bool = False
    confidence: float | None = None
    only_unsure: bool = False


def is_text(cell: object) -> bool:
    return isinstance(cell, str) and bool(cell.strip())


def _skipped(cell: object) -> Result | None:
    if cell is not None and not isinstance(cell, str):
        return Result("", "skipped", "the cell is not text")
    if not cell or not cell.strip():
        return Result("", "skipped", "the cell is empty")
    return Result("", "skipped", f"the cell has {over_limit(len(cell))}") if len(cell) > MAX_TEXT_CHARACTERS else None


@dataclass(frozen=True)
class CellRewriter:
    """`arguments` are those of the pipeline's call. With `reports`, each result keeps those of its sentences."""

    pipe: "SafeManifoldPipeline"
    arguments: dict[str, Any] = field(default_factory=dict)
    reports: bool = False

    def __call__(self, cells: Sequence[Any]) -> list[Result]:
        skipped = list(map(_skipped, cells))
        output = self.pipe([cell for cell, skip in zip(cells, skipped, strict=True) if skip is None], **self.arguments)
        results = map(self._result, *output.to_tuple())
        return [skip or next(results) for skip in skipped]

    def _result(self, text: str, status: str, reports: "Sequence[SentenceReport]") -> Result:
        from ..outputs import explain, joint_confidence  # which imports diffusers

        doubts = [report for report in reports if report.needs_review]
        only_unsure = (
            bool(doubts) and status == "unchanged" and all(report.reason.endswith(UNSURE) for report in doubts)
        )
        sentences = list(map(asdict, reports)) if self.reports else []
        return Result(text, status, explain(reports), sentences, bool(doubts), joint_confidence(reports), only_unsure)
