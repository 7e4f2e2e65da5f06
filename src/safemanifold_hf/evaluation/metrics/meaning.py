import math
from typing import Any

from safemanifold_hf.evaluation.hub_models import entailment
from safemanifold_hf.evaluation.row_metric import RowMetric
from safemanifold_hf.text.words import detokenize


class Meaning(RowMetric):
    """The geometric mean of the probabilities that the source entails the output, and the output the source."""

    default_judge = "facebook/bart-large-mnli"

    def score(self, predictions: list[str], /, *sources: Any) -> list[float]:
        pairs = [(detokenize(output), detokenize(source)) for output, source in zip(predictions, *sources, strict=True)]
        directed = [direction for pair in pairs if all(pair) for direction in (pair, pair[::-1])]
        entailed = iter(self.cached(directed, self._entailed))
        return [math.sqrt(next(entailed) * next(entailed)) if all(pair) else 0.0 for pair in pairs]

    def _entailed(self, pairs: list[tuple[str, str]]) -> list[float]:
        premises, hypotheses = zip(*pairs, strict=True)
        return entailment(self.judge, premises, hypotheses, against=["neutral", "contradiction"])
