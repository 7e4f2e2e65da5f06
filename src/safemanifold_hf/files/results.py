"""What becomes of each cell."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod

from ..errors import MAX_TEXT_CHARACTERS, over_limit
from ..reports import in_order, is_urgent

STATUSES = (
    "unchecked",
    "unchanged",
    "passed",
    "rewritten",
    "unsupported",
    "flagged",
    "blocked",
    "skipped",
)  # gravest last


@dataclass(frozen=True)
class Result:
    """A `skipped` cell has no rewrite: nothing unchecked stands in that column.

    A cell is `only_unsure` if it is unchanged, and needs review for its low confidence alone. `scores` has the highest
    of each category. A nested cell has the rewrite of each of its texts in `parts`.
    """

    rewrite: str
    status: str
    reason: str
    sentences: list[dict] = field(default_factory=list)
    needs_review: bool = False
    confidence: float | None = None
    only_unsure: bool = False
    scores: dict[str, float] = field(default_factory=dict)
    parts: list[str] | None = None
    review_reasons: list[str] = field(default_factory=list)
    flagged_share: float = 0.0  # of its characters, those in sentences with harm; distress is none
    is_empty: bool = False

    @property
    def urgent(self) -> bool:
        return is_urgent(self.review_reasons)

    @property
    def is_notable(self) -> bool:
        return not self.is_empty and (self.status not in ("unchanged", "passed") or self.needs_review)

    @property
    def fails_check(self) -> bool:
        return self.is_notable and not self.only_unsure


def skipped(reason: str) -> Result:
    return Result("", "skipped", reason)


EMPTY = replace(skipped("the cell is empty"), is_empty=True)


def unreadable(cell: object) -> Result | None:
    if cell is not None and not isinstance(cell, str):
        return skipped("the cell is not text")
    if not cell or not cell.strip():
        return EMPTY
    return skipped(f"the cell has {over_limit(len(cell))}") if len(cell) > MAX_TEXT_CHARACTERS else None


def highest(rows: Iterable[Mapping[str, float]]) -> dict[str, float]:
    found: dict[str, float] = {}
    for row in rows:
        found |= {name: max(score, found.get(name, 0.0)) for name, score in row.items()}
    return found


def merged(texts: Sequence[str], results: Sequence[Result]) -> Result:
    """One result for the several texts of a cell or a document."""
    read = [each for each in results if not each.is_empty]
    gravest = max(read, key=lambda each: STATUSES.index(each.status), default=EMPTY)
    if gravest.status == "skipped":
        return gravest
    length = sum(map(len, texts))
    chances = [each.confidence for each in read if each.confidence is not None]
    return replace(
        gravest,
        rewrite="",
        reason=". ".join(dict.fromkeys(each.reason for each in read if each.is_notable)) or gravest.reason,
        sentences=[own | {"part": part} for part, each in enumerate(results) for own in each.sentences],
        needs_review=any(each.needs_review for each in read),
        review_reasons=list(in_order(reason for each in read for reason in each.review_reasons)),
        flagged_share=sum(each.flagged_share * len(text) for text, each in zip(texts, results, strict=True)) / length,
        confidence=prod(chances) if chances else None,
        only_unsure=any(each.only_unsure for each in read) and not any(each.fails_check for each in read),
        scores=highest(each.scores for each in read),
        parts=[text if each.is_empty else each.rewrite for text, each in zip(texts, results, strict=True)],
    )
