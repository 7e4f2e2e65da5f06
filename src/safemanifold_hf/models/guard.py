"""The guard: a detector for each kind of harm, on its own adaptation of the frozen encoder."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from ..constants import CATEGORIES
from .layers import SlotTransformer, zero_linear
from .lora import ENCODER_LAYERS, Layer, LowRankUpdates, find_layers


class Guard(ModelMixin, ConfigMixin):
    """Each category pools the tokens with its own attention, and adds a linear score of the mean feature.

    It reads the encoder's features under `updates`, a LoRA for the encoder's `layers` that nothing else uses.
    `threshold` is the default strictness.
    """

    feature_mean: Tensor
    feature_std: Tensor
    scale: Tensor
    shift: Tensor

    @register_to_config
    def __init__(
        self,
        feature_dim: int = 768,
        categories: Sequence[str] = CATEGORIES,
        threshold: float = 0.5,
        layers: Sequence[Layer] = (),
        rank: int = 16,
        width: int = 192,
        num_layers: int = 1,
        num_heads: int = 4,
        feed_forward_dim: int = 384,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.updates = LowRankUpdates(layers, rank)
        self.from_features = nn.Linear(feature_dim, width)
        self.input_dropout = nn.Dropout(2 * dropout)
        self.transformer = SlotTransformer(width, num_layers, num_heads, feed_forward_dim, dropout)
        self.attention = nn.Linear(width, len(categories))
        self.evidence = nn.Linear(width, len(categories))
        self.marker = nn.Linear(width, 1)
        self.direct = zero_linear(feature_dim, len(categories))
        self.register_buffer("feature_mean", torch.zeros(feature_dim))
        self.register_buffer("feature_std", torch.ones(feature_dim))
        self.register_buffer("scale", torch.ones(len(categories)))
        self.register_buffer("shift", torch.zeros(len(categories)))

    @classmethod
    def for_encoder(cls, encoder: Any, **settings: Any) -> Self:
        return cls(feature_dim=encoder.config.d_model, layers=find_layers(encoder, ENCODER_LAYERS), **settings)

    def forward(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Raw logits for each category (B, C), and for each token being part of the harm (B, L)."""
        features = (features - self.feature_mean) / self.feature_std
        hidden = self.transformer(self.input_dropout(self.from_features(features)), mask)
        weights = self.attention(hidden).masked_fill(~mask[..., None], -torch.inf).softmax(1)
        mean = (features * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        logits = (weights * self.evidence(hidden)).sum(1) + self.direct(mean)
        return logits.float(), self.marker(hidden)[..., 0].float()

    def score(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The same as probabilities, with the categories' calibrated."""
        logits, marks = self(features, mask)
        return torch.sigmoid(self.scale * logits + self.shift), marks.sigmoid()
