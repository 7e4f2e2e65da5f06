"""Train the helpfulness head: what a sentence calls for, and whether a rewrite of it is worth sending."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..backbone import Backbone, Tokens, batches, pad
from ..data.judged import Judged, Triaged
from ..evaluation.bootstrap import auc
from ..models import HelpfulnessHead
from ..models.helpfulness import TRIAGE
from ..moderation.checks import shown
from ..moderation.confidence import logit
from ..moderation.reader import Reader
from ..text.edits import WordDiff
from .loop import Stage, Validation

Row = Judged | Triaged


class Scores(NamedTuple):
    """Logits: that a rewrite is `good`, that a sentence is only `abuse`, and that it is `unsavable` for any reason."""

    good: float
    abuse: float
    unsavable: float


class HelpfulnessStage(Stage):
    name = "helpfulness"

    def __init__(self, head: HelpfulnessHead, backbone: Backbone, rows: Sequence[Row], tuning: Sequence[Row]) -> None:
        super().__init__()
        self.head, self.backbone, self.rows, self.tuning = head, backbone, rows, tuning
        reader = Reader(backbone.sentence_tokenizer, max_tokens=0)
        self.inputs: dict[Row, tuple[Tokens, Tensor]] = {}
        for row in {*rows, *tuning}:
            source = reader.whole(row.source).tokens
            if isinstance(row, Judged):
                self.inputs[row] = shown(backbone, WordDiff(source.text, reader.whole(row.rewrite).view.text))
            else:
                self.inputs[row] = source, torch.zeros(len(source.ids), dtype=torch.bool)
        self.lengths = [len(self.inputs[row][1]) for row in rows]

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        """Both kinds of row share a pass, and each answers for its own output."""
        chosen, device = [self.rows[row] for row in rows], self.head.device
        fit, actions = self._logits(chosen)
        judged = torch.tensor([isinstance(row, Judged) for row in chosen], device=device)
        good = torch.tensor([float(isinstance(row, Judged) and row.good) for row in chosen], device=device)
        losses = {"judgement": functional.binary_cross_entropy_with_logits(fit, good, judged.float())}
        if actions is not None:
            wanted = [TRIAGE.index(row.action) if isinstance(row, Triaged) else -100 for row in chosen]
            losses["triage"] = functional.cross_entropy(
                actions, torch.tensor(wanted, device=device), reduction="sum"
            ) / len(rows)
        return losses

    def _logits(self, rows: Sequence[Row]) -> tuple[Tensor, Tensor | None]:
        tokens, edited = zip(*(self.inputs[row] for row in rows), strict=True)
        features, mask = self.backbone.encode(tokens, self.head.updates)
        fit = self.head(features, mask, pad(edited).to(mask.device))
        return fit, self.head.triage(features, mask) if self.head.config.triage else None

    @torch.no_grad()
    def scores(self, rows: Sequence[Row]) -> dict[Row, Scores]:
        found = {}
        for batch in batches(rows, lambda row: len(self.inputs[row][1]), 64):
            fit, actions = self._logits(batch)
            rewrite, drop, _ = (fit.new_zeros(len(fit), len(TRIAGE)) if actions is None else actions).softmax(1).T
            for row, *each in zip(batch, fit.tolist(), drop.tolist(), (1 - rewrite).tolist(), strict=True):
                found[row] = Scores(each[0], logit(each[1]), logit(each[2]))
        return found

    def validate(self) -> Validation:
        scores = self.scores(self.tuning).items()
        labelled = {
            "auc": [(row.good, own.good) for row, own in scores if isinstance(row, Judged)],
            "drop_auc": [(row.action == "drop", own.abuse) for row, own in scores if isinstance(row, Triaged)],
        }
        sides = {name: [[s for y, s in own if y == side] for side in (True, False)] for name, own in labelled.items()}
        return Validation({name: auc(*both).value for name, both in sides.items() if all(both)})
