"""Low-rank updates to a frozen network, stored apart from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

Layer = tuple[str, int, int]  # a linear layer's name, input width and output width
# As BART and T5 name them: the feed-forward layers, with the encoder's queries and values, or the cross-attention.
_FEED_FORWARD = (".fc1", ".fc2", ".wi", ".wo")
ENCODER_LAYERS = (".q_proj", ".v_proj", "Attention.q", "Attention.v", *_FEED_FORWARD)
DECODER_LAYERS = (".encoder_attn.", ".EncDecAttention.", *_FEED_FORWARD)
EVERY_PROJECTION = (".self_attn.", ".SelfAttention.", *DECODER_LAYERS)

_updates: ContextVar[dict[nn.Module, Any] | None] = ContextVar("updates", default=None)


def _add_update(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    updates = _updates.get()
    if not updates or layer not in updates:
        return output
    down, up = updates[layer]
    if output.dtype == torch.float32 != up.weight.dtype:  # a T5 in fp16 keeps some of its layers in fp32
        return output + inputs[0] @ down.weight.float().T @ up.weight.float().T
    return output.flatten(0, -2).addmm(down(inputs[0]).flatten(0, -2), up.weight.T).view_as(output)


def find_layers(network: nn.Module, parts: Sequence[str]) -> list[Layer]:
    """The linear layers whose names hold one of `parts`."""
    layers = [
        (name, layer.in_features, layer.out_features)
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear) and any(part in name for part in parts)
    ]
    if not layers:
        raise ValueError(f"{type(network).__name__} has no layer to adapt. The backbone must be a BART or a T5.")
    return layers


class LowRankUpdates(nn.ModuleList):
    def __init__(self, layers: Sequence[Layer], rank: int) -> None:
        super().__init__()
        self.names = [name for name, _, _ in layers]
        for _, inputs, outputs in layers:
            up = nn.Linear(rank, outputs, bias=False)
            nn.init.zeros_(up.weight)
            self.append(nn.Sequential(nn.Linear(inputs, rank, bias=False), up))

    def take_over(self, other: "LowRankUpdates") -> None:
        """Make these untrained updates do what the `other` ones do, which may have fewer layers and a lower rank."""
        own = dict(zip(self.names, self, strict=True))
        for name, update in zip(other.names, other, strict=True):
            if name not in own or len(next(own[name].parameters())) < len(next(update.parameters())):
                raise ValueError(f"The new LoRA must have the old one's layers and at least its rank, also in {name}.")
            for new, old in zip(own[name].parameters(), update.parameters(), strict=True):
                new.data[tuple(map(slice, old.shape))] = old.data

    def _by_layer(self, network: nn.Module) -> dict[nn.Module, Any]:
        return dict(zip(map(network.get_submodule, self.names), self, strict=True))

    @contextmanager
    def applied_to(self, network: nn.Module) -> Iterator[None]:
        """Adapt `network` in this thread only. Its weights stay as they are, so pipelines can share a backbone."""
        updates = self._by_layer(network)
        for layer in updates:
            layer._forward_hooks.setdefault(-1, _add_update)  # under one key, so that racing threads add it once
        token = _updates.set(updates)
        try:
            yield
        finally:
            _updates.reset(token)
