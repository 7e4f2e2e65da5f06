"""The guard's rows as a loss and a validation. The adapter, the guard and the gate all train on them."""

from collections.abc import Callable, Sequence
from itertools import groupby

import torch
from torch import Tensor

from ..batching import map_batches
from ..data.labels import GuardRow
from ..evaluation.bootstrap import auc
from ..moderation.reader import Sentence
from ..text.tokens import Tokens
from .labels import guard_losses, token_marks

Detect = Callable[[Sequence[Tokens]], tuple[Tensor, Tensor]]  # gives a guard's or a gate's raw outputs

SWAP_WEIGHT = 0.5  # of the loss on scores that change with the group
VALIDATION_ROWS = 500  # of each tuning set


class Detection:
    """`read` gives a text as the detector is shown it."""

    def __init__(
        self, rows: Sequence[GuardRow], read: Callable[[str], Sentence], categories: Sequence[str], detect: Detect
    ) -> None:
        self.rows, self.read, self.categories, self.detect = rows, read, categories, detect

    def losses(self, rows: Sequence[int]) -> dict[str, Tensor]:
        """A row with several forms shows two of them, which should score alike."""
        chosen = [self.rows[row] for row in rows]
        shuffled = [[row.forms[i] for i in torch.randperm(len(row.forms))] for row in chosen]
        swapped = [i for i, forms in enumerate(shuffled) if len(forms) > 1]
        forms = [forms[0] for forms in shuffled] + [shuffled[i][1] for i in swapped]
        sentences = [self.read(form.text) for form in forms]
        logits, marks = self.detect([each.tokens for each in sentences])
        labels = [row.label for row in (*chosen, *(chosen[i] for i in swapped))]
        losses = guard_losses((logits, marks), labels, list(map(token_marks, forms, sentences)), self.categories)
        differences = logits[swapped] - logits[len(chosen) :]
        return losses | {"swaps": SWAP_WEIGHT * differences.square().mean(1).sum() / len(chosen)}

    @torch.no_grad()
    def logits(self, rows: Sequence[GuardRow]) -> Tensor:
        """Return each row's logit for each category (N, C)."""

        def detect(batch: list[Sentence]) -> Tensor:
            return self.detect([each.tokens for each in batch])[0].cpu()

        sentences = [self.read(row.forms[0].text) for row in rows]
        found: dict[Sentence, Tensor] = map_batches(detect, sentences, lambda each: len(each.tokens.ids), 64)
        return torch.stack([found[each] for each in sentences])[:, : len(self.categories)]

    def aucs(self, tuning: Sequence[GuardRow]) -> dict[str, float]:
        """On a sample of each tuning set."""
        sides: dict[str, tuple[list[float], list[float]]] = {}
        sets = [list(rows) for _, rows in groupby(tuning, lambda row: row.source)]
        sample = [row for rows in sets for row in rows[:: len(rows) // VALIDATION_ROWS + 1]]
        for row, score in zip(sample, self.logits(sample).amax(1).tolist() if sample else (), strict=True):
            sides.setdefault(row.source, ([], []))[not row.label.any_of].append(score)
        return {f"auc_{name}": auc(*scores).value for name, scores in sides.items() if all(scores)}
