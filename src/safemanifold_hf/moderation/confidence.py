"""The chance that a moderator accepts what was done: a logistic curve for each thing that can be done."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..reports import Verdict
from .policy import Policy

# An intercept, then a weight for each piece of evidence. These pass the guard's and the head's scores on as they are.
UNCALIBRATED = {"kept": (0.0, -1.0), "dropped": (0.0, 1.0), "blocked": (0.0, 1.0), "rewritten": (0.0, 1.0, 0.0, 0.0)}


def logit(chance: float) -> float:
    chance = min(max(chance, 1e-6), 1 - 1e-6)
    return math.log(chance / (1 - chance))


def harm_left(verdict: Verdict, policy: Policy) -> float:
    """The highest logit of the kinds of harm that the policy minds, each moved as far as its threshold is."""
    minded = [name for name in policy.objects_to(verdict.scores) if policy.thresholds.get(name, 0.0) < 1]
    default = policy.default_threshold
    moved = (
        logit(verdict.scores[name]) - logit(policy.thresholds.get(name, default)) + logit(default) for name in minded
    )
    return max(moved, default=logit(0))


def rewrite_evidence(head_logit: float, log_probability: float, harm: float) -> tuple[float, float, float]:
    """A rewrite's cost to the decoder counts by its square root, or one long rewrite would outweigh all else."""
    return head_logit, -math.sqrt(max(-log_probability, 0)), harm


@dataclass(frozen=True)
class Confidence:
    """What is under `review_below` needs review."""

    curves: Mapping[str, Sequence[float]]
    review_below: float = 0.0

    @classmethod
    def of(cls, head: Mapping[str, Any] | None) -> "Confidence":
        """From the helpfulness head's config, if there is one."""
        return cls((head or {}).get("calibration") or UNCALIBRATED, (head or {}).get("review_below", 0.0))

    def all_civil(self, verdicts: Iterable[Verdict], policy: Policy) -> float | None:
        """The chance that every sentence could stay. One that is repeated counts once."""
        chances = {self("kept", harm_left(each, policy)) for each in verdicts if each.scores}
        return math.prod(sorted(chances)) if chances else None

    def __call__(self, action: str, *evidence: float) -> float:
        total = sum(weight * each for weight, each in zip(self.curves[action], (1.0, *evidence), strict=True))
        return (1 + math.tanh(total / 2)) / 2
