"""Train a guard's head or a gate on the guard's rows, then calibrate it and choose its default threshold."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..data.guard_corpus import GuardCorpus
from ..data.labels import GuardRow
from ..moderation.reader import Sentence
from ..text.tokens import SentenceTokenizer, Tokens
from .detection import Detection
from .labels import detection_loss, label_tensors
from .loop import Stage, Validation

logger = logging.getLogger(__name__)

MAX_THRESHOLD = 0.9


def choose_threshold(harmless: Tensor, max_false_alarms: float) -> float:
    """The strictest threshold, in hundredths, that flags at most that share of the harmless scores."""
    threshold = math.ceil(100 * harmless.quantile(1 - max_false_alarms, interpolation="higher")) / 100
    if threshold > MAX_THRESHOLD:
        logger.warning("False alarms cannot be kept under %s without passing nearly everything", max_false_alarms)
    return min(threshold, MAX_THRESHOLD)


class DetectorStage(Stage):
    """`read` gives a text's tokens, and `encode` the features of those. It trains only if it is part of `detector`."""

    def __init__(
        self,
        name: str,
        detector: Any,
        corpus: GuardCorpus,
        tokenizer: SentenceTokenizer,
        read: Callable[[str], Sentence],
        encode: Callable[[Sequence[Tokens]], tuple[Tensor, Tensor]],
    ) -> None:
        super().__init__()
        self.name, self.detector, self.tuning = name, detector, corpus.tuning
        self.lengths = [len(each.ids) for each in tokenizer.tokenize([row.forms[0].text for row in corpus.train])]
        self.known: dict[str, Tensor] = {}
        categories = detector.config.categories
        self.detection = Detection(corpus.train, read, categories, lambda tokens: detector(*encode(tokens)))

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        return self.detection.losses(rows)

    def validate(self) -> Validation:
        return self.detection.aucs(self.tuning)

    def scores(self, rows: Sequence[GuardRow]) -> Tensor:
        """Return each row's calibrated chance of each category (N, C)."""
        count = len(self.detection.categories)
        scale, shift = (each[:count].cpu() for each in (self.detector.scale, self.detector.shift))
        return torch.sigmoid(scale * self._logits(rows) + shift)

    def _logits(self, rows: Sequence[GuardRow]) -> Tensor:
        """Those of the trained detector, each worked out once."""
        if new := [row for row in rows if row.forms[0].text not in self.known]:
            self.known |= dict(zip((row.forms[0].text for row in new), self.detection.logits(new), strict=True))
        return torch.stack([self.known[row.forms[0].text] for row in rows])

    def calibrate(self, limits: Mapping[str, float]) -> None:
        """Platt scaling for each category, then the threshold, on the tuning sets that `limits` names."""
        tuning = [row for row in self.tuning if row.source in limits]
        logits = self._logits(tuning)
        any_of, none_of, each_of = label_tensors([row.label for row in tuning], self.detection.categories)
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
        self.detector.scale[: len(shift)] = log_scale.detach().exp().half()
        self.detector.shift[: len(shift)] = shift.detach().half()
        scores = self.scores(tuning).amax(1)
        threshold = max(choose_threshold(scores[rows & ~any_of.any(1)], limits[name]) for name, rows in sets.items())
        self.detector.register_to_config(threshold=threshold)
        for name, rows in sets.items():
            shares = [100 * (scores[rows & (any_of.any(1) == side)] > threshold).float().mean() for side in (1, 0)]
            logger.info("%s at %.2f catches %.1f%% and wrongly flags %.1f%% of %s", self.name, threshold, *shares, name)
