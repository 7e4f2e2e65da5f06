from typing import Any

import torch

from safemanifold_hf.evaluation.hub_models import classify, load_config
from safemanifold_hf.evaluation.row_metric import RowMetric

PROFANITY_CHECK = "alt-profanity-check"
TOXIC_LABELS = ("toxic", "toxicity", "offensive", "hate")


class Toxicity(RowMetric):
    """The probability of explicit toxicity, from a Hub classifier or from `alt-profanity-check`."""

    default_judge = "s-nlp/roberta_toxicity_classifier"
    inputs = ("predictions",)

    def __init__(self, label: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.label = label

    def score(self, predictions: list[str], /, *_: Any) -> list[float]:
        if self.judge == PROFANITY_CHECK:
            from profanity_check import predict_prob

            return predict_prob(predictions).tolist()
        return self.cached(predictions, self._classify, self.label)

    def _classify(self, texts: list[str]) -> list[float]:
        logits = classify(self.judge, texts)
        label = next((name for name in ([self.label.lower()] if self.label else TOXIC_LABELS) if name in logits), None)
        if label is None:
            raise ValueError(f"Name the toxic label of {self.judge} (--toxic-label). It has: {', '.join(logits)}.")
        if len(logits) == 1 or load_config(self.judge).problem_type == "multi_label_classification":
            return logits[label].sigmoid().tolist()
        return torch.stack(list(logits.values())).softmax(0)[list(logits).index(label)].tolist()
