"""One pass of a decoder over rows that have each got to a different place."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional


class Stretch(NamedTuple):
    """A row's `ids`, of which those before `start` went through an earlier pass."""

    row: int
    ids: list[int]
    start: int


class Passes(Protocol):
    def __call__(self, stretches: Sequence[Stretch]) -> Tensor:
        """The hidden states (N, F) of the stretches' new tokens, one after the other."""


class WholePasses:
    """For any decoder: each pass reads its rows from their start."""

    def __init__(self, decoder: Any, features: Tensor, mask: Tensor) -> None:
        self.decoder, self.features, self.mask = decoder, features, mask

    def __call__(self, stretches: Sequence[Stretch]) -> Tensor:
        rows, width = [each.row for each in stretches], max(len(each.ids) for each in stretches)
        ids = torch.tensor([each.ids + [0] * (width - len(each.ids)) for each in stretches], device=self.mask.device)
        hidden = self.decoder(
            input_ids=ids,
            encoder_hidden_states=self.features[rows],
            encoder_attention_mask=self.mask[rows],
            use_cache=False,
        ).last_hidden_state
        return torch.cat([row[each.start : len(each.ids)] for row, each in zip(hidden, stretches, strict=True)])


class BartPasses:
    """BART's own layers, on the new tokens alone and with no padding but in attention.

    The library's cache holds all rows to one length, so a batch would advance at the pace of its slowest row.
    """

    def __init__(self, decoder: Any, features: Tensor, mask: Tensor) -> None:
        self.decoder, self.mask, self.heads = decoder, mask, decoder.config.decoder_attention_heads
        real = features[mask]
        self.memory = features.new_zeros(len(decoder.layers), 2, *features.shape)  # keys and values
        for layer, (keys, values) in zip(decoder.layers, self.memory, strict=True):
            keys[mask], values[mask] = layer.encoder_attn.k_proj(real), layer.encoder_attn.v_proj(real)
        self.cache = torch.zeros_like(self.memory)
        self.rows = list(range(len(features)))  # those that the tensors still hold

    def __call__(self, stretches: Sequence[Stretch]) -> Tensor:
        length = max(len(each.ids) for each in stretches)
        self._make_room([each.row for each in stretches], length)
        tokens = [
            (self.rows.index(each.row), place - each.start, place, each.ids[place])
            for each in stretches
            for place in range(each.start, len(each.ids))
        ]
        rows, slots, places, ids = torch.tensor(tokens, device=self.mask.device).T
        grid = places.new_zeros(len(self.rows), int(slots.max()) + 1).index_put_((rows, slots), places)
        causal = torch.arange(length, device=grid.device) <= grid[..., None]

        def attend(attention: Any, hidden: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
            queries = hidden.new_zeros(*grid.shape, hidden.shape[-1])
            queries[rows, slots] = attention.q_proj(hidden)
            split = (each.unflatten(-1, (self.heads, -1)).transpose(1, 2) for each in (queries, keys, values))
            mixed = functional.scaled_dot_product_attention(*split, attn_mask=visible[:, None])  # type: ignore[misc]
            return attention.out_proj(mixed.transpose(1, 2)[rows, slots].flatten(1))

        positions = self.decoder.embed_positions
        hidden = self.decoder.embed_tokens(ids) + positions.weight[places + positions.offset]
        hidden = self.decoder.layernorm_embedding(hidden)
        for layer, (keys, values), memory in zip(self.decoder.layers, self.cache, self.memory, strict=True):
            keys[rows, places], values[rows, places] = layer.self_attn.k_proj(hidden), layer.self_attn.v_proj(hidden)
            seen = attend(layer.self_attn, hidden, keys[:, :length], values[:, :length], causal)
            hidden = layer.self_attn_layer_norm(hidden + seen)
            seen = attend(layer.encoder_attn, hidden, memory[0], memory[1], self.mask[:, None])
            hidden = layer.encoder_attn_layer_norm(hidden + seen)
            hidden = layer.final_layer_norm(hidden + layer.fc2(layer.activation_fn(layer.fc1(hidden))))
        return hidden

    def _make_room(self, rows: list[int], length: int) -> None:
        """Copying the keys is slow, so finished rows stay until they are half of all."""
        if 2 * len(rows) <= len(self.rows):
            kept = [self.rows.index(row) for row in rows]
            self.cache, self.memory = self.cache[:, :, kept], self.memory[:, :, kept]
            self.mask, self.rows = self.mask[kept], rows
        if length > self.cache.shape[3]:
            self.cache = functional.pad(self.cache, (0, 0, 0, length + 8 - self.cache.shape[3]))
