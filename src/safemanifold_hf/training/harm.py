"""Supervising the harm coordinates, from pairs and from labelled text that has no rewrite."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..backbone import pad
from ..constants import BROAD_CATEGORIES
from ..models.gppnet import HARM_LEVEL
from .examples import Example
from .labels import label_tensors


def _labels(examples: Sequence[Example], device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Marks (B, L, 1), and `any_of` and `none_of` (B, 1, C)."""
    any_of, none_of, _ = label_tensors([each.pair.label for each in examples], BROAD_CATEGORIES)
    marks = pad([each.marks for each in examples]).to(device)
    return marks[..., None], any_of.to(device)[:, None], none_of.to(device)[:, None]


def harm_loss(harm: Tensor, mask: Tensor, examples: Sequence[Example]) -> Tensor:
    """Squared error a token. Of `any_of`, the highest coordinate answers: on each marked token, or else on any one."""
    marks, any_of, none_of = _labels(examples, harm.device)
    highest = harm.masked_fill(~any_of, -HARM_LEVEL).amax(-1)
    present = (highest - HARM_LEVEL).square() * (marks[..., 0] > 0)
    unplaced = (marks[:, 0, 0] < 0) & any_of[:, 0].any(-1)
    somewhere = (highest.masked_fill(~mask, -HARM_LEVEL).amax(1) - HARM_LEVEL).square() * unplaced
    absent = torch.where(marks < 0, none_of, ((marks == 0) | ~any_of).float()) * harm.square()
    return ((present + absent.sum(-1))[mask].sum() + somewhere.sum()) / mask.sum()


def known_harm(examples: Sequence[Example], device: torch.device) -> Tensor:
    """True (B, L, C) on each marked token's category."""
    marks, any_of, _ = _labels(examples, device)
    return (marks > 0) & any_of
