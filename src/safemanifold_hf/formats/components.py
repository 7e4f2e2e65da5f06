"""The components of formats 1 and 2 that format 3 builds differently. Each head has a LoRA of its own there."""

from collections.abc import Mapping, Sequence

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn
from torch.nn import functional

from .. import models
from ..models.guard import Detector
from ..models.layers import SlotTransformer
from ..models.lora import Layer, LowRankUpdates


class DecoderAdapter(ModelMixin, ConfigMixin):
    """A LoRA for the decoder. Only a format 1 adapter has `words`, the few that it may add."""

    @register_to_config
    def __init__(self, layers: Sequence[Layer] = (), rank: int = 16, words: Sequence[str] = ()) -> None:
        super().__init__()
        self.updates = LowRankUpdates(layers, rank)


class Guard(Detector, ConfigMixin):
    @register_to_config
    def __init__(
        self,
        feature_dim: int,
        categories: Sequence[str],
        threshold: float,
        layers: Sequence[Layer],
        rank: int,
        width: int,
        num_layers: int,
        num_heads: int,
        feed_forward_dim: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.updates = LowRankUpdates(layers, rank)
        self.add_layers(feature_dim, len(categories), width, num_layers, num_heads, feed_forward_dim, dropout)


class GPPNet(models.GPPNet):
    """It also has an input for inserted words, which only training used."""

    @register_to_config
    def __init__(
        self, feature_dim: int, latent_dim: int, num_harm: int, width: int, num_blocks: int, attention_window: int
    ) -> None:
        sizes = latent_dim, num_harm, width, num_blocks, attention_window
        models.GPPNet.__init__.__wrapped__(self, 2 * feature_dim, *sizes)  # without registering that width

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        return super().forward(functional.pad(features, (0, features.shape[-1])), mask)

    def planned(self, features: Tensor, mask: Tensor, weights: Tensor) -> Tensor:
        """A gap is the latent of no feature."""
        return self(features * (1 - weights[..., None]), mask)


class HelpfulnessHead(ModelMixin, ConfigMixin):
    """It reads a rewrite and the words that it removed. With `triage`, it also says what a sentence calls for."""

    @register_to_config
    def __init__(
        self,
        feature_dim: int,
        threshold: float,
        good: float,
        layers: Sequence[Layer],
        rank: int,
        width: int,
        num_layers: int,
        num_heads: int,
        feed_forward_dim: int,
        dropout: float,
        prejudice_threshold: float = 0.0,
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
        self.attention, self.evidence = nn.Linear(width, 1), nn.Linear(width, 1)
        if triage:
            self.action_attention, self.action_evidence = nn.Linear(width, 3), nn.Linear(width, 3)

    def forward(self, features: Tensor, mask: Tensor, edited: Tensor) -> Tensor:
        """Return a logit for each row (B,). `edited` (B, L) is true on the tokens in and beside an edit."""
        hidden = self.transformer(self.from_features(features) + self.from_edits(edited.long()), mask)
        return _pooled(self.attention(hidden), self.evidence(hidden), mask)[:, 0]

    def triage(self, features: Tensor, mask: Tensor) -> Tensor:
        """Return the chances (B, 2) of the actions of `TRIAGE`."""
        hidden = self.transformer(self.from_features(features), mask)
        return _pooled(self.action_attention(hidden), self.action_evidence(hidden), mask).softmax(1)[:, 1:]


class ReconstructionNetwork(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(
        self,
        feature_dim: int,
        latent_dim: int,
        width: int,
        num_layers: int,
        num_heads: int,
        feed_forward_dim: int,
        feature_scale: float,
    ) -> None:
        super().__init__()
        self.from_features, self.from_latents = nn.Linear(feature_dim, width), nn.Linear(3 * latent_dim, width)
        self.transformer = SlotTransformer(width, num_layers, num_heads, feed_forward_dim)
        self.gate, self.residual = nn.Linear(width, 1), nn.Linear(width, feature_dim)

    def forward(self, latents: Tensor, source_latents: Tensor, features: Tensor, mask: Tensor) -> Tensor:
        """Return edited features (B, L, F)."""
        scale, change = self.config.feature_scale, latents - source_latents
        slots = self.from_features(scale * features) + self.from_latents(torch.cat([latents, change, change**2], -1))
        hidden = self.transformer(slots, mask)
        return features * torch.sigmoid(3 * self.gate(hidden) + 4) + self.residual(hidden) / scale


def _pooled(attention: Tensor, evidence: Tensor, mask: Tensor) -> Tensor:
    return (attention.masked_fill(~mask[..., None], -torch.inf).softmax(1) * evidence).sum(1).float()


# Their gate only saved time, and is not loaded.
COMPONENTS = {
    "adapter": DecoderAdapter,
    "guard": Guard,
    "gppnet": GPPNet,
    "helpfulness": HelpfulnessHead,
    "reconstruction": ReconstructionNetwork,
}
