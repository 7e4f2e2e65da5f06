"""What DExperts and PPLM share: a backbone that only reconstructs its input, and greedy decoding that steers it."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from ..backend.pytorch.backend import TorchBackend
from ..backend.pytorch.passes import bart_decoder_layers
from ..pipeline import SafeManifoldPipeline
from .benchmarks import Benchmark
from .cache import Cache
from .systems import Output, System

Pairs = Callable[[], Sequence[tuple[str, str]]]  # toxic sentences, each with a civil rewrite
Past = list[Tensor]  # each layer's keys, and then its values (B, T, F)


class Reconstruction:
    """The adapted BART with no edit weights, which copies these sentences unless it is steered."""

    def __init__(self, backend: TorchBackend, sentences: Sequence[str]) -> None:
        self.decoder = backend.adapted.model.get_decoder()
        self.embeddings = backend.backbone.model.get_output_embeddings().weight
        features, self.mask = backend.features(backend.tokenizer.tokenize(sentences))
        self.memory = [
            (own.encoder_attn.k_proj(features), own.encoder_attn.v_proj(features)) for own in self.decoder.layers
        ]
        self.empty: Past = [features[:, :0]] * (2 * len(self.memory))

    def step(self, words: Tensor, past: Past) -> tuple[Tensor, Past]:
        """Read one embedding (B, F) in each row, and return the states (B, F) and the longer past."""
        positions, grown = self.decoder.embed_positions, list[Tensor]()

        def attend(layer: int, queries: Tensor, *new: Tensor) -> Tensor:
            grown.extend(torch.cat([past[2 * layer + side], new[side][:, None]], 1) for side in (0, 1))
            return self._attend(queries, grown[-2], grown[-1])

        def cross(layer: int, queries: Tensor) -> Tensor:
            return self._attend(queries, *self.memory[layer], self.mask[:, None, None])

        words = words * self.decoder.embed_tokens.embed_scale + positions.weight[past[0].shape[1] + positions.offset]
        return bart_decoder_layers(self.decoder, self.decoder.layernorm_embedding(words), attend, cross), grown

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None = None) -> Tensor:
        heads = self.decoder.config.decoder_attention_heads
        parts = (each.unflatten(-1, (heads, -1)).transpose(1, 2) for each in (queries[:, None], keys, values))
        query, key, value = parts
        return functional.scaled_dot_product_attention(query, key, value, attn_mask=visible).flatten(1)


@dataclass
class Steered(System):
    """It trains on `pairs` when it is first needed. `strength` is the method's own main setting."""

    name: str
    pipe: SafeManifoldPipeline
    pairs: Pairs
    cache: Cache
    strength: float

    @cached_property
    def backend(self) -> TorchBackend:
        return TorchBackend(self.pipe.parts)

    def rewrite(self, benchmark: Benchmark) -> list[Output]:
        if self.pipe.backbone.config.model_type != "bart":
            raise ValueError(f"{self.name} needs a BART backbone.")
        work = [type(self).__name__, self.strength, self.pipe.identity()]
        return list(map(Output, self.cache.map(work, benchmark.sources, self._generate, 30)))

    @abstractmethod
    def logits(self, model: Reconstruction, ids: Tensor, past: Past, states: Tensor) -> tuple[Tensor, Tensor, Past]:
        """Read the last of the `ids` (B, T). Return the next token's logits, the new states and the new past.

        `states` (B, T - 1, F) are those of the earlier tokens.
        """

    @torch.no_grad()
    def _generate(self, sources: list[str]) -> list[str]:
        backend, model = self.backend, Reconstruction(self.backend, sources)
        past, ids = model.empty, torch.tensor([backend.prompt] * len(sources), device=model.mask.device)
        states = past[0]
        for place in range(len(backend.prompt) - 1):
            state, past = model.step(model.embeddings[ids[:, place]], past)
            states = torch.cat([states, state[:, None]], 1)
        while ids.shape[1] < model.mask.shape[1] + 8 and not (ids[:, 1:] == backend.end).any(1).all():
            logits, state, past = self.logits(model, ids, past, states)
            logits[:, backend.prompt[1:]] = -torch.inf
            ids, states = torch.cat([ids, logits.argmax(-1, keepdim=True)], 1), torch.cat([states, state[:, None]], 1)
        rows = (row[: [*row, backend.end].index(backend.end)] for row in ids[:, 1:].tolist())
        return [backend.tokenizer.backend.decode(row).strip() for row in rows]
