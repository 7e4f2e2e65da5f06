"""Cross-entropy through the frozen decoder."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..backbone import Backbone, pad
from ..models import DecoderAdapter
from .examples import Example


class DecodingLoss:
    """The softmax covers the `shortlist` commonest tokens of the `examples`, and a batch's own."""

    def __init__(self, backbone: Backbone, examples: Sequence[Example], shortlist: int) -> None:
        counts = torch.bincount(_tokens(examples))
        self.backbone, self.common = backbone, counts.argsort(descending=True, stable=True)[:shortlist]

    def __call__(
        self, features: Tensor, mask: Tensor, adapter: DecoderAdapter, examples: Sequence[Example], copies: Tensor
    ) -> Tensor:
        """Each row must give its target, or its source where `copies` says so."""
        wanted = [each.source_ids if copy else each.target_ids for each, copy in zip(examples, copies, strict=True)]
        labels = pad(wanted, -100).to(mask.device)
        vocabulary = torch.cat([self.common, _tokens(examples)]).unique().to(mask.device)
        logits = self.backbone.logits(features, mask, labels, adapter, vocabulary)
        return functional.cross_entropy(logits.float(), torch.searchsorted(vocabulary, labels[labels != -100]))


def _tokens(examples: Sequence[Example]) -> Tensor:
    return torch.cat([ids for each in examples for ids in (each.source_ids, each.target_ids)])
