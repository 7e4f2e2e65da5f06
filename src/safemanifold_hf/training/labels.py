"""What is known about a text's harm, as tensors."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..backbone import Tokens
from ..data.labels import Label, Marked


def label_tensors(labels: Sequence[Label], categories: Sequence[str]) -> tuple[Tensor, Tensor, Tensor]:
    """`any_of` as a mask, `none_of` as weights and `each_of` as a mask, all (N, C)."""
    labels = [label.among(categories) for label in labels]
    any_of = torch.tensor([[name in label.any_of for name in categories] for label in labels])
    none_of = torch.tensor([[label.none_of.get(name, 0.0) for name in categories] for label in labels])
    each_of = torch.tensor([[name in label.each_of for name in categories] for label in labels])
    return any_of, none_of, each_of


def token_marks(marked: Marked, tokens: Tokens) -> Tensor:
    """1 on harmful tokens and 0 on the others, or -1 throughout if that is not known."""
    inside = torch.tensor(tokens.within(marked.spans or ()), dtype=torch.float32)
    return inside - 1 if marked.spans is None else inside
