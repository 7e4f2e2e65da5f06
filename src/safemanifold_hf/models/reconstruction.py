"""The reconstruction network g, from latents back to features that the decoder reads."""

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from .layers import SlotTransformer, zero_linear


class ReconstructionNetwork(ModelMixin, ConfigMixin):
    """The words come from the source's features; the latents say what becomes of each. Untrained, it copies."""

    @register_to_config
    def __init__(
        self,
        feature_dim: int = 768,
        latent_dim: int = 32,
        width: int = 320,
        num_layers: int = 2,
        num_heads: int = 5,
        feed_forward_dim: int = 960,
        feature_scale: float = 5.0,
    ) -> None:
        super().__init__()
        self.from_features = nn.Linear(feature_dim, width)
        self.from_latents = nn.Linear(3 * latent_dim, width)
        self.transformer = SlotTransformer(width, num_layers, num_heads, feed_forward_dim)
        self.gate = zero_linear(width, 1)
        self.residual = zero_linear(width, feature_dim)

    def forward(self, latents: Tensor, source_latents: Tensor, features: Tensor, mask: Tensor) -> Tensor:
        """Edited features (B, L, F)."""
        scale = self.config.feature_scale
        change = latents - source_latents
        slots = self.from_features(scale * features) + self.from_latents(torch.cat([latents, change, change**2], -1))
        hidden = self.transformer(slots, mask)
        return features * torch.sigmoid(3 * self.gate(hidden) + 4) + self.residual(hidden) / scale
