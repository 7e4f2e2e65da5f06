"""What is known about a text's harm, as tensors, and the loss on it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..constants import TRIAGE
from ..data.labels import Label, Marked
from ..models.padding import pad
from ..moderation.reader import Sentence


def label_tensors(labels: Sequence[Label], categories: Sequence[str]) -> tuple[Tensor, Tensor, Tensor]:
    """`any_of` as a mask, `none_of` as weights and `each_of` as a mask, all (N, C)."""
    any_of = torch.tensor([[name in label.any_of for name in categories] for label in labels])
    none_of = torch.tensor([[label.none_of.get(name, 0.0) for name in categories] for label in labels])
    each_of = torch.tensor([[name in label.each_of for name in categories] for label in labels])
    return any_of, none_of, each_of


def token_marks(marked: Marked, sentence: Sentence) -> Tensor:
    """1 on the harmful tokens of the text as the model reads it and 0 on the others, or -1 if that is not known."""
    spans = [sentence.view.from_original(*span) for span in marked.spans or ()]
    inside = torch.tensor(sentence.tokens.within(spans), dtype=torch.float32)
    return inside - 1 if marked.spans is None else inside


def detection_loss(logits: Tensor, any_of: Tensor, none_of: Tensor, each_of: Tensor) -> Tensor:
    """Cross-entropy on what is known. A category that a row does not label gets no gradient from it.

    Of `any_of` beyond `each_of`, the highest logit answers, as it does when a sentence is flagged.
    """
    unsure = any_of & ~each_of
    present = functional.softplus(-logits.masked_fill(~unsure, -1e4).amax(1)) * unsure.any(1)
    return (present + (each_of * functional.softplus(-logits) + none_of * functional.softplus(logits)).sum(1)).mean()


def known_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """The sum of the binary cross-entropies, except where `wanted` is negative, which means unknown."""
    wanted = wanted.to(logits)
    return functional.binary_cross_entropy_with_logits(logits, wanted.clamp(min=0), wanted >= 0, reduction="sum")


def guard_losses(
    outputs: tuple[Tensor, Tensor], labels: Sequence[Label], marks: Sequence[Tensor], categories: Sequence[str]
) -> dict[str, Tensor]:
    """For the `outputs` of a guard or a gate. A civil sentence is neither dropped nor blocked."""
    (logits, marking), count = outputs, len(categories)
    known = (each.to(logits.device) for each in label_tensors(labels, categories))
    losses = {
        "detection": detection_loss(logits[:, :count], *known),
        "marks": 3 * known_loss(marking, pad(marks, -1)) / sum(map(len, marks)),
    }
    if logits.shape[1] > count:
        actions = torch.tensor([[each.action == name if each.action else -1 for name in TRIAGE] for each in labels])
        losses["triage"] = known_loss(logits[:, count:], actions.float()) / len(labels)
    return losses
