"""What adapts the frozen backbone to every task at once."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from ..fingerprints import fingerprint_of
from .lora import Layer, LowRankUpdates


class Adapter(ModelMixin, ConfigMixin):
    """A LoRA for the backbone's linear `layers`, and the vector that tells its decoder where to edit."""

    @register_to_config
    def __init__(self, feature_dim: int = 1024, layers: Sequence[Layer] = (), rank: int = 32) -> None:
        super().__init__()
        self.updates = LowRankUpdates(layers, rank)
        self.edit_vector = nn.Parameter(0.1 * torch.randn(feature_dim))

    @classmethod
    def for_backbone(cls, model: Any, rank: int = 32) -> Self:
        """For every linear layer but the output layer."""
        layers = [
            (name, layer.in_features, layer.out_features)
            for name, layer in model.named_modules()
            if isinstance(layer, nn.Linear) and layer is not model.get_output_embeddings()
        ]
        return cls(feature_dim=model.config.d_model, layers=layers, rank=rank)

    def fingerprint(self) -> str:
        """The edit vector changes whenever the adapter trains, and is quick to hash."""
        return fingerprint_of({"": self.edit_vector.detach().cpu().half().numpy()})

    def forward(self, features: Tensor, weights: Tensor) -> Tensor:
        """What the decoder reads: the `features` (B, L, F), each moved by its edit weight (B, L) from 0 to 1."""
        return features + (weights[..., None] * self.edit_vector).to(features.dtype)
