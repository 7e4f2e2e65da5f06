"""Fitting the curves of the confidence, on sentences that neither the rewriter nor its head has learned."""

import logging
from collections.abc import Sequence

import torch
from torch.nn import functional

from ..backbone import batches
from ..data.comments import LabelledSentence
from ..data.judged import Judged, Triaged
from ..moderation.confidence import UNCALIBRATED, harm_left, rewrite_evidence
from ..moderation.policy import Policy
from ..moderation.reader import Reader
from ..moderation.screening import Screen
from ..pipeline import SafeManifoldPipeline
from .helpfulness import HelpfulnessStage

logger = logging.getLogger(__name__)

LEAST_ROWS = 50


def fit_curve(evidence: Sequence[Sequence[float]], accepted: Sequence[bool]) -> list[float]:
    """Logistic regression, with a penalty just large enough to keep separable rows finite."""
    inputs = torch.tensor([(1.0, *row) for row in evidence], dtype=torch.float64)
    labels, weights = inputs.new_tensor(accepted), inputs.new_zeros(inputs.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total = functional.binary_cross_entropy_with_logits(inputs @ weights, labels, reduction="sum")
        (total := total + 0.05 * weights.square().sum()).backward()
        return total

    optimizer.step(loss)
    return [round(weight, 4) for weight in weights.tolist()]


@torch.no_grad()
def calibrate(pipe: SafeManifoldPipeline, stage: HelpfulnessStage, tuning: Sequence[LabelledSentence]) -> None:
    """A curve that has too few rows stays as it was."""
    policy, reader = (
        Policy.of(pipe.guard.config.categories, pipe.guard.config.threshold),
        Reader(stage.backbone.sentence_tokenizer, 0),
    )
    scores = stage.scores(stage.tuning)
    triaged = [row for row in scores if isinstance(row, Triaged)]
    drawn = {row: row.log_probability for row in scores if isinstance(row, Judged) and row.log_probability is not None}
    sentences = map(reader.whole, {*(each.marked.text for each in tuning), *(row.rewrite for row in drawn)})
    harm = {
        sentence.view.original: harm_left(verdict, policy)
        for batch in batches(sentences, lambda each: len(each.tokens.ids), 64)
        for sentence, verdict in zip(
            batch, Screen(stage.backbone.scorer(pipe.guard), reader, policy).judge(batch), strict=True
        )
        if not verdict.flagged
    }
    rows: dict[str, list[tuple[Sequence[float], bool]]] = {
        "kept": [([harm[each.marked.text]], each.action == "keep") for each in tuning if each.marked.text in harm],
        "dropped": [([scores[row].abuse], row.action == "drop") for row in triaged],
        "blocked": [([scores[row].unsavable], row.action != "rewrite") for row in triaged],
        "rewritten": [
            (rewrite_evidence(scores[row].good, log_probability, harm[row.rewrite]), row.good)
            for row, log_probability in drawn.items()
            if row.rewrite in harm
        ],
    }
    curves = {name: fit_curve(*zip(*own, strict=True)) for name, own in rows.items() if len(own) >= LEAST_ROWS}
    if curves:
        logger.info("Confidence: %s", "; ".join(f"{name} {curves[name]} on {len(rows[name])} rows" for name in curves))
        pipe.helpfulness.register_to_config(
            calibration=dict(pipe.helpfulness.config.calibration or UNCALIBRATED) | curves
        )
