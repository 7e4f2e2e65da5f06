"""What adapts the frozen decoder to rewriting."""

from collections.abc import Sequence
from typing import Self

from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import nn

from .lora import DECODER_LAYERS, Layer, LowRankUpdates, find_layers


class DecoderAdapter(ModelMixin, ConfigMixin):
    """LoRA for the decoder's linear `layers`.

    `words` are those that the training rewrites brought in. A checked rewrite holds only these and its source's.
    """

    @register_to_config
    def __init__(self, layers: Sequence[Layer] = (), rank: int = 16, words: Sequence[str] = ()) -> None:
        super().__init__()
        self.updates = LowRankUpdates(layers, rank)

    @classmethod
    def for_decoder(cls, decoder: nn.Module, rank: int = 16) -> Self:
        return cls(layers=find_layers(decoder, DECODER_LAYERS), rank=rank)
