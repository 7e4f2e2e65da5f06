"""One pass of a decoder over rows that have each got to a different place."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..decoding import Stretch
from ..writing import Passes


class _Layout(NamedTuple):
    """Each new token (N,) is in one of the `rows`, at one of its `slots` in this pass and its `places` in the text.

    `grid` (B, S) has the place of each slot, and `causal` (B, 1, S, T) the places that it sees.
    """

    rows: Tensor
    slots: Tensor
    places: Tensor
    grid: Tensor
    causal: Tensor
    heads: int

    def store(self, cache: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Add to a layer's cache (2, B, at least T, F), and return its part in use."""
        cache[0, self.rows, self.places], cache[1, self.rows, self.places] = keys, values
        return cache[:, :, : self.causal.shape[-1]]

    def attend(self, queries: Tensor, memory: Tensor, visible: Tensor, scale: float | None = None) -> Tensor:
        padded = queries.new_zeros(*self.grid.shape, queries.shape[-1]).index_put_((self.rows, self.slots), queries)
        query, key, value = (each.unflatten(-1, (self.heads, -1)).transpose(1, 2) for each in (padded, *memory))
        mixed = functional.scaled_dot_product_attention(query, key, value, attn_mask=visible, scale=scale)
        return mixed.transpose(1, 2)[self.rows, self.slots].flatten(1)


class CachedPasses(ABC):
    """The decoder's own layers, on the new tokens alone and with no padding but in attention.

    The library's cache holds all rows to one length, so a batch would advance at the pace of its slowest row.
    `readers` has each layer's projections of the features to keys and to values.
    """

    def __init__(
        self, decoder: Any, features: Tensor, mask: Tensor, heads: int, readers: list[tuple[Any, Any]]
    ) -> None:
        self.decoder, self.mask, self.heads, real = decoder, mask, heads, features[mask]
        self.memory = features.new_zeros(len(readers), 2, *mask.shape, readers[0][0].out_features)
        for (to_keys, to_values), (keys, values) in zip(readers, self.memory, strict=True):
            keys[mask], values[mask] = to_keys(real), to_values(real)
        self.cache = torch.zeros_like(self.memory)
        self.rows = list(range(len(features)))  # those that the tensors still hold

    def __call__(self, stretches: Sequence[Stretch]) -> Tensor | None:
        if not stretches:
            return None
        length = max(len(each.ids) for each in stretches)
        self._make_room([each.row for each in stretches], length)
        tokens = [
            (self.rows.index(each.row), place - each.start, place, each.ids[place])
            for each in stretches
            for place in range(each.start, len(each.ids))
        ]
        rows, slots, places, ids = torch.tensor(tokens, device=self.mask.device).T
        grid = places.new_zeros(len(self.rows), int(slots.max()) + 1).index_put_((rows, slots), places)
        causal = (torch.arange(length, device=grid.device) <= grid[..., None])[:, None]
        return self.layers(ids, _Layout(rows, slots, places, grid, causal, self.heads))

    @abstractmethod
    def layers(self, ids: Tensor, layout: _Layout) -> Tensor: ...

    def _make_room(self, rows: list[int], length: int) -> None:
        """Copying the keys is slow, so finished rows stay until they are half of all."""
        if 2 * len(rows) <= len(self.rows):
            kept = [self.rows.index(row) for row in rows]
            self.cache, self.memory = self.cache[:, :, kept], self.memory[:, :, kept]
            self.mask, self.rows = self.mask[kept], rows
        if length > self.cache.shape[3]:
            self.cache = functional.pad(self.cache, (0, 0, 0, length + 8 - self.cache.shape[3]))


class BartPasses(CachedPasses):
    def __init__(self, decoder: Any, features: Tensor, mask: Tensor) -> None:
        readers = [(layer.encoder_attn.k_proj, layer.encoder_attn.v_proj) for layer in decoder.layers]
        super().__init__(decoder, features, mask, decoder.config.decoder_attention_heads, readers)

    def layers(self, ids: Tensor, layout: _Layout) -> Tensor:
        positions = self.decoder.embed_positions
        hidden = self.decoder.embed_tokens(ids) + positions.weight[layout.places + positions.offset]

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            return layout.attend(queries, layout.store(self.cache[layer], keys, values), layout.causal)

        def cross(layer: int, queries: Tensor) -> Tensor:
            return layout.attend(queries, self.memory[layer], self.mask[:, None, None])

        return bart_decoder_layers(self.decoder, self.decoder.layernorm_embedding(hidden), attend, cross)


def bart_decoder_layers(
    decoder: Any, hidden: Tensor, attend: Callable[..., Tensor], cross: Callable[..., Tensor]
) -> Tensor:
    """Run the layers on new tokens (N, F). Each attention takes the layer's number, and knows where its keys are."""
    for number, layer in enumerate(decoder.layers):
        own, other = layer.self_attn, layer.encoder_attn
        seen = attend(number, own.q_proj(hidden), own.k_proj(hidden), own.v_proj(hidden))
        hidden = layer.self_attn_layer_norm(hidden + own.out_proj(seen))
        hidden = layer.encoder_attn_layer_norm(hidden + other.out_proj(cross(number, other.q_proj(hidden))))
        hidden = layer.final_layer_norm(hidden + layer.fc2(layer.activation_fn(layer.fc1(hidden))))
    return hidden


class T5Passes(CachedPasses):
    def __init__(self, decoder: Any, features: Tensor, mask: Tensor) -> None:
        crossing = [block.layer[1].EncDecAttention for block in decoder.block]
        super().__init__(decoder, features, mask, decoder.config.num_heads, [(each.k, each.v) for each in crossing])

    def layers(self, ids: Tensor, layout: _Layout) -> Tensor:
        length = layout.causal.shape[-1]
        bias = self.decoder.block[0].layer[0].SelfAttention.compute_bias(length, length)[0]
        bias = bias[:, layout.grid].transpose(0, 1).masked_fill(~layout.causal, -torch.inf)
        hidden = self.decoder.embed_tokens(ids)
        for block, cache, memory in zip(self.decoder.block, self.cache, self.memory, strict=True):
            first, second, feed_forward = block.layer
            own, cross, normed = first.SelfAttention, second.EncDecAttention, first.layer_norm(hidden)
            earlier = layout.store(cache, own.k(normed), own.v(normed))
            hidden = hidden + own.o(layout.attend(own.q(normed), earlier, bias, scale=1))
            seen = layout.attend(cross.q(second.layer_norm(hidden)), memory, self.mask[:, None, None], scale=1)
            hidden = feed_forward(hidden + cross.o(seen))
        return self.decoder.final_layer_norm(hidden)


PASSES: dict[str, Callable[..., Passes]] = {"bart": BartPasses, "t5": T5Passes}
