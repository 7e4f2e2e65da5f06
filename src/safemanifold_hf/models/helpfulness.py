"""The helpfulness head: would a moderator post this rewrite of that sentence?"""

from collections.abc import Mapping, Sequence

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from ..text.tokens import Ids, edit_flags
from .layers import SlotTransformer
from .padding import pad

QUESTIONS = ("fit", "civil", "grammatical", "faithful", "invented")  # the last four are those of docs/labelling.md


class HelpfulnessHead(ModelMixin, ConfigMixin):
    """It reads the original's features beside the decoder's states for the rewrite.

    Args:
        threshold: a rewrite with less confidence is never taken.
        good: one with this much is taken at once.
        prejudice_threshold: what a rewrite of prejudice against a group must also reach.
        drop_threshold, block_threshold: the guard's chances of those actions at which no rewrite is tried. From half
            of each, the action competes with the best rewrite.
        calibration: the curves of `moderation/confidence.py`.
        review_below: a result with less confidence needs review.
    """

    @register_to_config
    def __init__(
        self,
        feature_dim: int = 1024,
        width: int = 256,
        num_layers: int = 2,
        num_heads: int = 4,
        feed_forward_dim: int = 512,
        threshold: float = 0.05,
        good: float = 0.85,
        prejudice_threshold: float = 0.0,
        drop_threshold: float = 0.8,
        block_threshold: float = 0.7,
        calibration: Mapping[str, Sequence[float]] | None = None,
        review_below: float = 0.0,
    ) -> None:
        super().__init__()
        self.from_features, self.from_states = (
            nn.Sequential(nn.LayerNorm(feature_dim), nn.Linear(feature_dim, width)) for _ in range(2)
        )
        self.from_edits = nn.Embedding(4, width)
        self.transformer = SlotTransformer(width, num_layers, num_heads, feed_forward_dim)
        self.attention = nn.Linear(width, len(QUESTIONS))
        self.evidence = nn.Linear(width, len(QUESTIONS))

    def forward(
        self, features: Tensor, states: Tensor, counts: Sequence[int], sources: Sequence[Ids], rewrites: Sequence[Ids]
    ) -> Tensor:
        """Return a logit for each of the `QUESTIONS` (B, 5).

        `features` (B, L, F) belong to the `sources`. Of the `states` (B, T, F), a row has `counts` that are not
        padding, and these predict the last tokens of its rewrite.
        """
        flags = zip(*map(edit_flags, sources, rewrites, counts), strict=True)
        old, new = (pad(list(map(torch.tensor, side)), -1).to(self.device) for side in flags)
        return self.logits(features[:, : old.shape[1]], states[:, : new.shape[1]], old, new)

    def logits(self, features: Tensor, states: Tensor, old: Tensor, new: Tensor) -> Tensor:
        """The same, from the `edit_flags` of both sides, which are -1 on padding."""
        gap = features.new_zeros(old.shape[0], 2, self.config.width)  # so that the convolution never joins the two
        slots = torch.cat(
            [
                self.from_features(features) + self.from_edits(old.clamp(min=0)),
                gap,
                self.from_states(states) + self.from_edits(new.clamp(min=0) + 2),
            ],
            1,
        )
        mask = torch.cat([old >= 0, gap[..., 0].bool(), new >= 0], 1)
        hidden = self.transformer(slots, mask)
        weights = self.attention(hidden).masked_fill(~mask[..., None], -torch.inf).softmax(1)
        return (weights * self.evidence(hidden)).sum(1).float()
