"""Train the helpfulness head to tell a rewrite worth sending from a failure."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..backbone import Backbone
from ..data.judged import Judged
from ..evaluation.bootstrap import auc
from ..models import HelpfulnessHead
from ..moderation.checks import helpfulness_logits
from ..moderation.reader import Reader
from ..text.edits import WordDiff
from .loop import Stage, Validation


class HelpfulnessStage(Stage):
    name = "helpfulness"

    def __init__(
        self, head: HelpfulnessHead, backbone: Backbone, rows: Sequence[Judged], tuning: Sequence[Judged]
    ) -> None:
        super().__init__()
        self.head, self.backbone, self.rows, self.tuning = head, backbone, rows, tuning
        reader = Reader(backbone, max_tokens=0)
        texts = {text for row in (*rows, *tuning) for text in (row.source, row.rewrite)}
        self.views = {text: reader.whole(text).tokens for text in texts}
        self.lengths = [len(self.views[row.source].ids) for row in rows]

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        chosen = [self.rows[row] for row in rows]
        good = torch.tensor([float(row.good) for row in chosen], device=self.head.device)
        return {"judgement": functional.binary_cross_entropy_with_logits(self._logits(chosen), good)}

    def _logits(self, rows: Sequence[Judged]) -> Tensor:
        diffs = [WordDiff(self.views[row.source].text, self.views[row.rewrite].text) for row in rows]
        return helpfulness_logits(self.head, self.backbone, diffs)

    def validate(self) -> Validation:
        rows = sorted(self.tuning, key=lambda row: len(row.source))
        scores = [
            score for first in range(0, len(rows), 64) for score in self._logits(rows[first : first + 64]).tolist()
        ]
        sides = [[s for s, row in zip(scores, rows, strict=True) if row.good == good] for good in (True, False)]
        return Validation({"auc": auc(*sides).value} if all(sides) else {})
