"""What becomes of each cell."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from ..errors import MAX_TEXT_CHARACTERS, over_limit

if TYPE_CHECKING:
    from ..pipeline import SafeManifoldPipeline


@dataclass(frozen=True)
class Result:
    """A `skipped` cell has no rewrite: nothing unchecked stands in that column."""

    rewrite: str
    status: str
    reason: str
    sentences: list[dict[str, Any]] = field(default_factory=list)
    needs_review: bool = False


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
        from ..outputs import explain  # which imports diffusers

        skipped = list(map(_skipped, cells))
        output = self.pipe([cell for cell, skip in zip(cells, skipped, strict=True) if skip is None], **self.arguments)
        results = (
            Result(text, status, explain(found), list(map(asdict, found)) if self.reports else [], review)
            for text, status, found, review in zip(*output.to_tuple(), output.needs_review, strict=True)
        )
        return [skip or next(results) for skip in skipped]
