"""The guard: from a sentence's features to its kinds of harm, the action that it calls for, and the words to edit."""

from collections.abc import Sequence

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from ..constants import CATEGORIES, TRIAGE
from .layers import SlotTransformer, zero_linear


class Detector(ModelMixin):
    """The layers of a guard or a gate. Each output pools the tokens with its own attention."""

    feature_mean: Tensor
    feature_std: Tensor
    scale: Tensor
    shift: Tensor

    def add_layers(
        self, feature_dim: int, outputs: int, width: int, layers: int, heads: int, feed_forward: int, dropout: float
    ) -> None:
        self.from_features = nn.Linear(feature_dim, width)
        self.input_dropout = nn.Dropout(2 * dropout)
        self.transformer = SlotTransformer(width, layers, heads, feed_forward, dropout)
        self.attention = nn.Linear(width, outputs)
        self.evidence = nn.Linear(width, outputs)
        self.marker = nn.Linear(width, 1)
        self.direct = zero_linear(feature_dim, outputs)
        self.register_buffer("feature_mean", torch.zeros(feature_dim))
        self.register_buffer("feature_std", torch.ones(feature_dim))
        self.register_buffer("scale", torch.ones(outputs))
        self.register_buffer("shift", torch.zeros(outputs))

    def forward(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return raw logits for each output (B, C), and for each token's being edited (B, L)."""
        features = (features - self.feature_mean) / self.feature_std
        hidden = self.transformer(self.input_dropout(self.from_features(features)), mask)
        weights = self.attention(hidden).masked_fill(~mask[..., None], -torch.inf).softmax(1)
        mean = (features * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        logits = (weights * self.evidence(hidden)).sum(1) + self.direct(mean)
        return logits.float(), self.marker(hidden)[..., 0].float()

    def score(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the same as probabilities, with the outputs calibrated."""
        logits, marks = self(features, mask)
        return torch.sigmoid(self.scale * logits + self.shift), marks.sigmoid()


class Guard(Detector, ConfigMixin):
    """It reads the adapted encoder. Its outputs are the `categories`, then the actions of `TRIAGE`.

    `threshold` is the default strictness. It fits only the adapter with `adapter_fingerprint`, if that is given.
    """

    @register_to_config
    def __init__(
        self,
        feature_dim: int = 1024,
        categories: Sequence[str] = CATEGORIES,
        threshold: float = 0.5,
        width: int = 256,
        num_layers: int = 1,
        num_heads: int = 4,
        feed_forward_dim: int = 512,
        dropout: float = 0.05,
        adapter_fingerprint: str | None = None,
    ) -> None:
        super().__init__()
        outputs = len(categories) + len(TRIAGE)
        self.add_layers(feature_dim, outputs, width, num_layers, num_heads, feed_forward_dim, dropout)
