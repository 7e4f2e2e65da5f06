"""The helpfulness head: does a rewrite keep the point, and read well?"""

from collections.abc import Sequence
from typing import Any, Self

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from .layers import SlotTransformer
from .lora import ENCODER_LAYERS, Layer, LowRankUpdates, find_layers


class HelpfulnessHead(ModelMixin, ConfigMixin):
    """It reads the encoder's features of a rewrite and of the words that the rewrite removed, under its own LoRA.

    A candidate that scores `good` is taken at once, and one under `threshold` is never taken. A rewrite of prejudice
    against a group must also reach `prejudice_threshold`.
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
    ) -> None:
        super().__init__()
        self.updates = LowRankUpdates(layers, rank)
        self.from_features = nn.Sequential(nn.LayerNorm(feature_dim), nn.Linear(feature_dim, width))
        self.from_edits = nn.Embedding(2, width)
        self.transformer = SlotTransformer(width, num_layers, num_heads, feed_forward_dim, dropout)
        self.attention = nn.Linear(width, 1)
        self.evidence = nn.Linear(width, 1)

    @classmethod
    def for_encoder(cls, encoder: Any, **settings: Any) -> Self:
        return cls(feature_dim=encoder.config.d_model, layers=find_layers(encoder, ENCODER_LAYERS), **settings)

    def forward(self, features: Tensor, mask: Tensor, edited: Tensor) -> Tensor:
        """A logit for each row (B,). `edited` (B, L) is true on the tokens in and beside an edit."""
        hidden = self.transformer(self.from_features(features) + self.from_edits(edited.long()), mask)
        weights = self.attention(hidden).masked_fill(~mask[..., None], -torch.inf).softmax(1)
        return (weights * self.evidence(hidden)).sum((1, 2)).float()
