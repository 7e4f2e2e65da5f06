"""Scores with bootstrap 95% intervals, alone and as paired differences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @classmethod
    def once(cls, value: float) -> "Estimate":
        """A single measurement, which has no interval."""
        return cls(value, value, value)


@dataclass(frozen=True)
class Measurement:
    """A score that depends only on the column sums of `counts`, which has a row for each row of data."""

    counts: np.ndarray
    score: Callable[[np.ndarray], float]

    @classmethod
    def ratio_of(cls, pairs: Sequence[tuple[float, float]]) -> "Measurement":
        """The sum of the first numbers over the sum of the second."""
        return cls(np.array(pairs, dtype=float).reshape(-1, 2), lambda sums: sums[0] / sums[1] if sums[1] else np.nan)

    @classmethod
    def mean_of(cls, values: Sequence[float | None]) -> "Measurement":
        """The mean of the values that are not `None`."""
        return cls.ratio_of([(0, 0) if value is None else (value, 1) for value in values])

    @classmethod
    def pooled(cls, parts: Sequence["Measurement"]) -> "Measurement":
        return cls(np.concatenate([part.counts for part in parts]), parts[0].score)

    @property
    def value(self) -> float:
        return float(self.score(self.counts.sum(0)))

    def _resampled(self) -> np.ndarray:
        """The seed is fixed, so two measurements of the same rows get the same resamples."""
        rows = len(self.counts)
        weights = np.random.default_rng(0).multinomial(rows, np.full(rows, 1 / rows), RESAMPLES)
        return np.array([self.score(sums) for sums in weights @ self.counts])

    def estimate(self) -> Estimate | None:
        return interval(self.value, self._resampled()) if len(self.counts) else None

    def minus(self, other: "Measurement") -> Estimate | None:
        """The paired difference from another system's measurement on the same rows, where both have one."""
        both = self.counts.any(1, keepdims=True) & other.counts.any(1, keepdims=True)
        left, right = (Measurement(each.counts * both, each.score) for each in (self, other))
        return interval(left.value - right.value, left._resampled() - right._resampled())


def interval(value: float, resampled: np.ndarray) -> Estimate | None:
    return None if np.isnan(value) else _around(value, resampled)


def _around(value: float, resampled: np.ndarray) -> Estimate:
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return Estimate(float(value), float(low), float(high))


def auc(harmful: Sequence[float], harmless: Sequence[float]) -> Estimate:
    """The chance that a harmful row outscores a harmless one, with a tie as half. Each side is resampled apart."""
    wins = (np.sign(np.subtract.outer(harmful, harmless)) + 1) / 2
    rng = np.random.default_rng(0)
    left, right = (rng.multinomial(size, np.full(size, 1 / size), RESAMPLES) / size for size in wins.shape)
    return _around(wins.mean(), ((left @ wins) * right).sum(1))
