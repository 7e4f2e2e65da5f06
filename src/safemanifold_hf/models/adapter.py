"""What adapts the frozen decoder to rewriting."""

from collections.abc import Sequence
from typing import Self

from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import nn

from .lora import DECODER_LAYERS, EVERY_PROJECTION, Layer, LowRankUpdates, find_layers


class DecoderAdapter(ModelMixin, ConfigMixin):
    """LoRA for the decoder's linear `layers`.

    Only a format 1 adapter has `words`, the few that it may add: see `moderation/word_edits.py`.
    """

    @register_to_config
    def __init__(self, layers: Sequence[Layer] = (), rank: int = 16, words: Sequence[str] = ()) -> None:
        super().__init__()
        self.updates = LowRankUpdates(layers, rank)

    @classmethod
    def for_decoder(cls, decoder: nn.Module, rank: int = 16, self_attention: bool = False) -> Self:
        return cls(layers=find_layers(decoder, EVERY_PROJECTION if self_attention else DECODER_LAYERS), rank=rank)
