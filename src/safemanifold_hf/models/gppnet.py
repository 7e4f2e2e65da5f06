"""The geometry-preserving projection network h, from features to latents (eq. 3)."""

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn
from torch.nn import functional

from ..constants import BROAD_CATEGORIES
from .layers import fingerprint


class CosineLocalAttention(nn.Module):
    """Each token attends to those within `window` places, weighted by cosine similarity."""

    def __init__(self, width: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.norm = nn.LayerNorm(width)
        self.sharpness = nn.Parameter(torch.tensor([5.0]))
        self.out = nn.Linear(width, width)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        values = self.norm(hidden)
        unit = functional.normalize(values, dim=-1)
        places = torch.arange(hidden.shape[1], device=hidden.device)
        apart = (places[:, None] - places).abs()
        visible = ((apart <= self.window) & mask[:, None]) | (apart == 0)
        scores = (self.sharpness * (unit @ unit.mT)).masked_fill(~visible, -torch.inf)
        return self.out(scores.softmax(-1).to(values.dtype) @ values)


class GPPNet(ModelMixin, ConfigMixin):
    """A latent is a harm coordinate for each category, then content coordinates of mean 0 and variance 1.

    The gap that an edit leaves has no harm and a content of all ones, which is at a right angle to every word's.
    """

    @register_to_config
    def __init__(
        self,
        feature_dim: int = 1024,
        latent_dim: int = 36,
        num_harm: int = len(BROAD_CATEGORIES),
        width: int = 256,
        num_blocks: int = 2,
        attention_window: int = 2,
    ) -> None:
        super().__init__()
        self.project = nn.Linear(feature_dim, width)
        self.norm = nn.LayerNorm(width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
            for _ in range(num_blocks)
        )
        self.attention = CosineLocalAttention(width, attention_window)
        self.out = nn.Linear(width, latent_dim)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        """Return the latents (B, L, D) of the features (B, L, F)."""
        hidden = self.norm(self.project(features))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        harm, content = self.split(self.out(hidden + self.attention(hidden, mask)))
        return torch.cat([harm, functional.layer_norm(content, content.shape[-1:]).to(harm.dtype)], -1)

    def planned(self, features: Tensor, mask: Tensor, weights: Tensor) -> Tensor:
        """Return the latents of the features once the plan with these edit `weights` (B, L) is carried out."""
        return self.towards_gap(self(features, mask), weights)

    def towards_gap(self, latents: Tensor, weights: Tensor) -> Tensor:
        gap = (torch.arange(latents.shape[-1], device=latents.device) >= self.config.num_harm).to(latents)
        return latents.lerp(gap, weights[..., None].to(latents))

    def split(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """The harm coordinates and the content coordinates."""
        return latents[..., : self.config.num_harm], latents[..., self.config.num_harm :]

    def marked(self, latents: Tensor, harm: Tensor) -> Tensor:
        """The latents, with their harm coordinates raised to at least `harm` wherever that is above 0."""
        own, content = self.split(latents)
        return torch.cat([torch.where(harm > 0, own.maximum(harm.to(own)), own), content], -1)

    def clamp(self, latents: Tensor) -> Tensor:
        """Shorten content that guidance pushed beyond the length that `forward` gives it."""
        harm, content = self.split(latents)
        excess = content.norm(dim=-1, keepdim=True) / content.shape[-1] ** 0.5
        return torch.cat([harm, content / excess.clamp(min=1)], -1)

    def fingerprint(self) -> str:
        return fingerprint(self)
