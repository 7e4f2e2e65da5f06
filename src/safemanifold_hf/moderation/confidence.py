"""The chance that a moderator accepts what was done: a logistic curve for each thing that can be done."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ..reports import Verdict, joint_confidence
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
class Standards:
    """The settings of a helpfulness head, which describes them. Without a head, any rewrite that passes will do."""

    calibration: Mapping[str, Sequence[float]] | None = None
    review_below: float = 0.0
    threshold: float = 0.0
    good: float = 0.0
    prejudice_threshold: float = 0.0
    drop_threshold: float = 0.8
    block_threshold: float = 0.7
    has_head: bool = False

    @classmethod
    def of(cls, head: Mapping[str, Any] | None) -> "Standards":
        """From the helpfulness head's config, if there is one."""
        if head is None:
            return cls()
        return cls(**{each.name: head[each.name] for each in fields(cls) if each.name in head}, has_head=True)

    def all_civil(self, verdicts: Iterable[Verdict], policy: Policy) -> float | None:
        """Return the confidence of leaving a text as it is."""
        return joint_confidence(self.confidence("kept", harm_left(each, policy)) for each in verdicts if each.scores)

    def confidence(self, action: str, *evidence: float) -> float:
        curve = (self.calibration or UNCALIBRATED)[action]
        total = sum(weight * each for weight, each in zip(curve, (1.0, *evidence), strict=True))
        return (1 + math.tanh(total / 2)) / 2
