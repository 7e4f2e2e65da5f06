"""The base of the metrics that score each row apart."""

from abc import ABC, abstractmethod
from statistics import fmean
from typing import Any, ClassVar

import datasets
import evaluate

from .cache import Cache, identify


class RowMetric(evaluate.Metric, ABC):
    """`compute(predictions=..., sources=...)` gives the `mean`, each row's `scores`, and the name of the `judge`."""

    default_judge: ClassVar[str]
    inputs: ClassVar[tuple[str, ...]] = ("predictions", "sources")

    def __init__(self, judge: str | None = None, cache: Cache | None = None, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "keep_in_memory": True})
        self.judge = judge or self.default_judge
        self.cache = cache or Cache()

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features({name: datasets.Value("string") for name in self.inputs})
        return evaluate.MetricInfo(description=type(self).__doc__, citation="", features=features)

    def _compute(self, **columns: list[str]) -> dict[str, Any]:
        scores = self.score(*(list(columns[name]) for name in self.inputs))
        known = [score for score in scores if score is not None]
        return {"mean": fmean(known) if known else None, "scores": scores, "judge": self.judge}

    @abstractmethod
    def score(self, predictions: list[str], /, *sources: Any) -> list[Any]:
        """A number for each row, or `None` where the judge gave none."""

    def cached(self, items: list[Any], compute: Any, *settings: Any, batch_size: int = 16) -> list[Any]:
        return self.cache.map([type(self).__name__, identify(self.judge), *settings], items, compute, batch_size)
