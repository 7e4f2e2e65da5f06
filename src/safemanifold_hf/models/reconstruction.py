"""The reconstruction network g, from latents to how much the decoder should edit each token."""

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn


class ReconstructionNetwork(ModelMixin, ConfigMixin):
    """It sees latents only, and a latent that is still its source's calls for no edit at all."""

    @register_to_config
    def __init__(self, latent_dim: int = 36, width: int = 128) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(3 * latent_dim, width), nn.GELU(), nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1)
        )

    def forward(self, latents: Tensor, source_latents: Tensor) -> Tensor:
        """Return the edit weights (B, L), from 0 to 1."""
        change = latents - source_latents
        weights = self.layers(torch.cat([latents, change, change.abs()], -1))[..., 0].to(change.dtype).sigmoid()
        return weights * torch.tanh(4 * change.norm(dim=-1))
