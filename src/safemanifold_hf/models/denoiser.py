"""The conditional denoiser f_θ, which predicts the clean latent (eq. 2)."""

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from diffusers.models.embeddings import TimestepEmbedding, Timesteps
from torch import Tensor, nn

from .layers import SlotTransformer, zero_linear


class Denoiser(ModelMixin, ConfigMixin):
    """The unconditional branch is the same network with the source's features and latents at zero."""

    @register_to_config
    def __init__(
        self,
        feature_dim: int = 1024,
        latent_dim: int = 36,
        width: int = 256,
        num_layers: int = 4,
        num_heads: int = 4,
        feed_forward_dim: int = 512,
        dropout: float = 0.0,
        feature_scale: float = 5.0,
    ) -> None:
        super().__init__()
        self.from_features = nn.Linear(feature_dim, width)
        self.from_latents = nn.Linear(3 * latent_dim + 1, width)
        self.from_time = nn.Sequential(Timesteps(width, True, 0), TimestepEmbedding(width, width))
        self.memory_norm = nn.LayerNorm(width)
        self.transformer = SlotTransformer(width, num_layers, num_heads, feed_forward_dim, dropout, cross=True)
        self.gate = zero_linear(width, 1)
        self.new_latent = nn.Linear(width, latent_dim)

    def forward(
        self,
        sample: Tensor,
        timestep: Tensor,
        alpha_bar: Tensor,
        source_latents: Tensor,
        features: Tensor,
        mask: Tensor,
    ) -> Tensor:
        """The clean latents (B, L, D) behind `sample`, at `timestep` (B,) with signal level `alpha_bar` (B,)."""
        alpha_bar = alpha_bar[:, None, None]
        # Where a token is kept, this residual is pure noise and its energy is near 1; an edit raises the energy.
        residual = sample - alpha_bar.sqrt() * source_latents
        energy = torch.log(1e-3 + residual.square().mean(-1, keepdim=True) / (1 - alpha_bar))
        evidence = torch.cat([sample, source_latents, residual, energy], -1).to(self.dtype)

        waves, embed_time = self.from_time
        source = self.from_features(self.config.feature_scale * features)
        slots = source + self.from_latents(evidence) + embed_time(waves(timestep).to(self.dtype))[:, None]
        hidden = self.transformer(slots, mask, memory=self.memory_norm(source))
        keep = torch.sigmoid(self.gate(hidden) + 1)
        return keep * source_latents + (1 - keep) * self.new_latent(hidden)

    def guided(
        self,
        sample: Tensor,
        timestep: Tensor,
        alpha_bar: Tensor,
        source_latents: Tensor,
        features: Tensor,
        mask: Tensor,
        guidance_scale: float,
    ) -> Tensor:
        """Classifier-free guidance. A scale of 1 is the conditional prediction alone."""
        given = (sample, timestep, alpha_bar, source_latents, features, mask)
        if guidance_scale == 1:
            return self(*given)
        blank = (sample, timestep, alpha_bar, 0 * source_latents, 0 * features, mask)
        conditional, unconditional = self(*map(torch.cat, zip(given, blank, strict=True))).chunk(2)
        return unconditional + guidance_scale * (conditional - unconditional)
