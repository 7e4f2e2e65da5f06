"""Fitting a curve of the confidence, and moving it to a guard that has learned a new standard."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from ..moderation.confidence import UNCALIBRATED, logit
from .adapting import Encode
from .lessons import Lesson

PRIOR_WEIGHT = 1.0  # how firmly a few corrections leave the curve where it was


def fit_curve(
    evidence: Sequence[Sequence[float]], accepted: Sequence[bool], prior: Sequence[float] | None = None
) -> list[float]:
    """Logistic regression, drawn towards a `prior` curve, or else just enough towards 0 to keep it finite."""
    inputs = torch.tensor([(1.0, *row) for row in evidence], dtype=torch.float64)
    labels, weights = inputs.new_tensor(accepted), inputs.new_zeros(inputs.shape[1], requires_grad=True)
    centre, penalty = (0.0, 0.05) if prior is None else (inputs.new_tensor(prior), PRIOR_WEIGHT)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total = functional.binary_cross_entropy_with_logits(inputs @ weights, labels, reduction="sum")
        (total := total + penalty * (weights - centre).square().sum()).backward()
        return total

    optimizer.step(loss)
    return [round(weight, 4) for weight in weights.tolist()]


def recalibrated(head: Any, lessons: Sequence[Lesson], train: Callable[[Sequence[Lesson]], Any], encode: Encode) -> Any:
    """Return the helpfulness head with a new curve for sentences that are kept.

    A guard is sure of what it has just been taught. So each half of the lessons is scored by one that has learned
    only the other half, which `train` gives.
    """
    evidence, accepted, middle = [], [], len(lessons) // 2
    for taught, asked in ((lessons[:middle], lessons[middle:]), (lessons[middle:], lessons[:middle])):
        guard = train(taught)
        harms = [place for place, name in enumerate(guard.config.categories) if name != "self_harm"]
        for each in asked:
            evidence.append([logit(float(guard.score(*encode([each.tokens]))[0][0, harms].max()))])
            accepted.append(bool(each.scores[harms].max() < 0.5))
    curves, head = dict(head.config.calibration or UNCALIBRATED), copy.copy(head)
    head.register_to_config(calibration=curves | {"kept": fit_curve(evidence, accepted, curves["kept"])})
    return head
