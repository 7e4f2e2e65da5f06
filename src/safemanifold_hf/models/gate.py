"""The gate: an early estimate of the guard's scores, which clears what is plainly harmless."""

from collections.abc import Sequence

from diffusers.configuration_utils import register_to_config

from ..constants import CATEGORIES
from .guard import Guard
from .layers import fingerprint


class Gate(Guard):
    """A guard with no LoRA of its own, which reads the real guard's encoder after `depth` layers.

    A sentence whose estimates are all under `clear_below` keeps them as its scores. That bar was set for the guard
    with `guard_fingerprint` at this `threshold`, so the gate is ignored beside another guard or a lower threshold.
    """

    @register_to_config
    def __init__(
        self,
        feature_dim: int = 768,
        categories: Sequence[str] = CATEGORIES,
        threshold: float = 0.5,
        depth: int = 2,
        clear_below: float = 0.0,
        guard_fingerprint: str = "",
        width: int = 192,
        num_layers: int = 1,
        num_heads: int = 4,
        feed_forward_dim: int = 384,
        dropout: float = 0.1,
    ) -> None:
        sizes = width, num_layers, num_heads, feed_forward_dim, dropout
        Guard.__init__.__wrapped__(
            self, feature_dim, categories, threshold, (), 0, *sizes
        )  # without the guard's config

    def fits(self, guard: Guard) -> bool:
        return self.config.guard_fingerprint == fingerprint(guard)
