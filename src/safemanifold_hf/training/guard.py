"""Train the guard's detectors, then calibrate them and choose the default threshold."""

import logging
import math
from collections.abc import Mapping, Sequence
from itertools import groupby

import torch
from torch import Tensor
from torch.nn import functional

from ..backbone import Backbone, pad
from ..data.guard_corpus import GuardCorpus
from ..data.labels import GuardRow, Marked
from ..evaluation.bootstrap import auc
from ..models import Guard
from ..moderation.reader import Reader
from .config import GuardConfig
from .labels import label_tensors, token_marks
from .loop import Stage, Validation

logger = logging.getLogger(__name__)

MAX_THRESHOLD = 0.9
VALIDATION_ROWS = 600  # of each tuning set


def detection_loss(logits: Tensor, any_of: Tensor, none_of: Tensor, each_of: Tensor) -> Tensor:
    """Cross-entropy on what is known. A category that a row does not label gets no gradient from it.

    Of `any_of` beyond `each_of`, the highest logit answers, as it does when a sentence is flagged.
    """
    unsure = any_of & ~each_of
    present = functional.softplus(-logits.masked_fill(~unsure, -1e4).amax(1)) * unsure.any(1)
    return (present + (each_of * functional.softplus(-logits) + none_of * functional.softplus(logits)).sum(1)).mean()


def choose_threshold(harmless: Tensor, max_false_alarms: float) -> float:
    """The strictest threshold, in hundredths, that flags at most that share of the harmless scores."""
    threshold = math.ceil(100 * harmless.quantile(1 - max_false_alarms, interpolation="higher")) / 100
    if threshold > MAX_THRESHOLD:
        logger.warning(
            "The guard cannot keep false alarms under %s without passing nearly everything", max_false_alarms
        )
    return min(threshold, MAX_THRESHOLD)


class GuardStage(Stage):
    name = "guard"

    def __init__(self, guard: Guard, corpus: GuardCorpus, backbone: Backbone, config: GuardConfig) -> None:
        super().__init__()
        self.guard, self.corpus, self.backbone, self.config = guard, corpus, backbone, config
        texts = sorted({form.text for row in (*corpus.train, *corpus.tuning) for form in row.forms})
        self.read = dict(zip(texts, map(Reader(backbone.sentence_tokenizer, max_tokens=0).whole, texts), strict=True))
        self.lengths = [len(self.read[row.forms[0].text].tokens.ids) for row in corpus.train]

    @torch.no_grad()
    def standardise(self) -> None:
        """Set a new guard's feature statistics, from a sample of the training rows."""
        features, mask = self._encode([row.forms[0] for row in self.corpus.train[:: len(self.lengths) // 200 + 1]])
        self.guard.feature_mean.copy_(features[mask].float().mean(0))
        self.guard.feature_std.copy_(features[mask].float().std(0).clamp(min=1e-3))

    @torch.no_grad()
    def blend(self, start: Sequence[Tensor], share: float) -> None:
        """Move each weight that share of the way back to where it started, rounded as storage will round it."""
        for weight, old in zip(self.guard.parameters(), start, strict=True):
            weight.copy_(weight.lerp(old, share).half())

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        chosen, device = [self.corpus.train[row] for row in rows], self.guard.device
        shuffled = [[row.forms[i] for i in torch.randperm(len(row.forms))] for row in chosen]
        swapped = [i for i, forms in enumerate(shuffled) if len(forms) > 1]
        forms = [forms[0] for forms in shuffled] + [shuffled[i][1] for i in swapped]
        logits, marks = self.guard(*self._encode(forms))
        labels = label_tensors(
            [row.label for row in (*chosen, *(chosen[i] for i in swapped))], self.guard.config.categories
        )

        wanted = pad(list(map(self._marks, forms)), -1).to(device)
        known = wanted >= 0
        marking = functional.binary_cross_entropy_with_logits(marks[known], wanted[known], reduction="sum")
        differences = logits[swapped] - logits[len(chosen) :]
        return {
            "detection": detection_loss(logits, *(each.to(device) for each in labels)),
            "marks": self.config.mark_weight * marking / known.sum().clamp(min=1),
            "swaps": self.config.swap_weight * differences.square().mean(1).sum() / len(chosen),
        }

    def _marks(self, form: Marked) -> Tensor:
        """The guard trains on what it will be shown: a sentence's view."""
        sentence = self.read[form.text]
        spans = form.spans and tuple(sentence.view.from_original(*span) for span in form.spans)
        return token_marks(Marked(sentence.view.text, spans), sentence.tokens)

    def _encode(self, forms: Sequence[Marked]) -> tuple[Tensor, Tensor]:
        return self.backbone.encode([self.read[form.text].tokens for form in forms], self.guard.updates)

    @torch.no_grad()
    def logits(self, tuning: Sequence[GuardRow]) -> Tensor:
        forms = [row.forms[0] for row in tuning]
        order = torch.tensor([len(self.read[form.text].tokens.ids) for form in forms]).argsort()
        logits = [self.guard(*self._encode([forms[i] for i in rows]))[0].cpu() for rows in order.split(64)]
        return torch.cat(logits)[order.argsort()]

    def validate(self) -> Validation:
        sides: dict[str, tuple[list[float], list[float]]] = {}
        sets = [list(rows) for _, rows in groupby(self.corpus.tuning, lambda row: row.source)]
        sample = [row for rows in sets for row in rows[:: len(rows) // VALIDATION_ROWS + 1]]
        for row, score in zip(sample, self.logits(sample).amax(1).tolist(), strict=True):
            sides.setdefault(row.source, ([], []))[not row.label.any_of].append(score)
        return Validation({f"auc_{name}": auc(*scores).value for name, scores in sides.items() if all(scores)})

    def calibrate(self, limits: Mapping[str, float]) -> None:
        """Platt scaling for each category, then the threshold, on the tuning sets that `limits` names."""
        logits, tuning = self.logits(self.corpus.tuning), self.corpus.tuning
        any_of, none_of, each_of = label_tensors([row.label for row in tuning], self.guard.config.categories)
        sets = {name: torch.tensor([row.source == name for row in tuning]) for name in limits}
        sets = {name: rows for name, rows in sets.items() if rows.any()}
        log_scale, shift = (torch.zeros(logits.shape[1], requires_grad=True) for _ in range(2))
        optimizer = torch.optim.LBFGS([log_scale, shift], max_iter=100, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            prior = (log_scale.square() + shift.square()).sum() / len(logits)  # for categories with few rows
            scaled = log_scale.exp() * logits + shift
            value = prior + sum(
                detection_loss(scaled[rows], any_of[rows], none_of[rows], each_of[rows]) for rows in sets.values()
            )
            value.backward()
            return value

        optimizer.step(loss)
        self.guard.scale.copy_(log_scale.detach().exp())
        self.guard.shift.copy_(shift.detach())
        scores = torch.sigmoid(log_scale.exp() * logits + shift).detach().amax(1)
        threshold = max(choose_threshold(scores[rows & ~any_of.any(1)], limits[name]) for name, rows in sets.items())
        self.guard.register_to_config(threshold=threshold)
