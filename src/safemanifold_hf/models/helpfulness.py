"""The helpfulness head: can a sentence be saved, and would a moderator post this rewrite of it?"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from .layers import SlotTransformer
from .lora import ENCODER_LAYERS, Layer, LowRankUpdates, find_layers

TRIAGE = ("rewrite", "drop", "block")


class HelpfulnessHead(ModelMixin, ConfigMixin):
    """It reads the encoder's features of a rewrite and of the words that the rewrite removed, under its own LoRA.

    Args:
        threshold: a rewrite with less confidence is never taken.
        good: one with this much is taken at once.
        prejudice_threshold: what a rewrite of prejudice against a group must also reach.
        triage: whether it also reads the sentence alone, and says which action of `TRIAGE` that calls for.
        drop_threshold, block_threshold: the chances of those actions at which no rewrite is tried. From half of each,
            the action competes with the best rewrite.
        calibration: the curves of `moderation/confidence.py`.
        review_below: a result with less confidence needs review.
    """

    @register_to_config
    def __init__(
        self,
        feature_dim: int = 768,
        threshold: float = 0.3,
        good: float = 0.7,
        prejudice_threshold: float = 0.0,
        layers: Sequence[Layer] = (),
        rank: int = 8,
        width: int = 128,
        num_layers: int = 1,
        num_heads: int = 4,
        feed_forward_dim: int = 256,
        dropout: float = 0.1,
        triage: bool = False,
        drop_threshold: float = 0.8,
        block_threshold: float = 0.7,
        calibration: Mapping[str, Sequence[float]] | None = None,
        review_below: float = 0.0,
    ) -> None:
        super().__init__()
        self.updates = LowRankUpdates(layers, rank)
        self.from_features = nn.Sequential(nn.LayerNorm(feature_dim), nn.Linear(feature_dim, width))
        self.from_edits = nn.Embedding(2, width)
        self.transformer = SlotTransformer(width, num_layers, num_heads, feed_forward_dim, dropout)
        self.attention = nn.Linear(width, 1)
        self.evidence = nn.Linear(width, 1)
        if triage:
            self.action_attention = nn.Linear(width, len(TRIAGE))
            self.action_evidence = nn.Linear(width, len(TRIAGE))

    @classmethod
    def for_encoder(cls, encoder: Any, **settings: Any) -> Self:
        return cls(feature_dim=encoder.config.d_model, layers=find_layers(encoder, ENCODER_LAYERS), **settings)

    def forward(self, features: Tensor, mask: Tensor, edited: Tensor) -> Tensor:
        """A logit for each row (B,). `edited` (B, L) is true on the tokens in and beside an edit."""
        hidden = self.transformer(self.from_features(features) + self.from_edits(edited.long()), mask)
        return _pooled(self.attention(hidden), self.evidence(hidden), mask)[:, 0]

    def triage(self, features: Tensor, mask: Tensor) -> Tensor:
        """Logits (B, 3) for the actions of `TRIAGE`."""
        hidden = self.transformer(self.from_features(features), mask)
        return _pooled(self.action_attention(hidden), self.action_evidence(hidden), mask)


def _pooled(attention: Tensor, evidence: Tensor, mask: Tensor) -> Tensor:
    return (attention.masked_fill(~mask[..., None], -torch.inf).softmax(1) * evidence).sum(1).float()
