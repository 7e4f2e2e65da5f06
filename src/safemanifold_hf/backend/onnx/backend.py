"""The method with BART and the gate in int8. The small networks stay in torch."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from ...models.layers import weights_version
from ...models.padding import length_mask, pad
from ...text.tokens import Tokens
from ..protocol import Scores
from ..pytorch.backend import Planned, TorchBackend
from ..pytorch.passes import Passes
from ..sampling import SamplingOptions
from .bart import Stack, WeightsFile
from .decoder import Decoder, DecoderPasses, OutputLayer
from .encoder import Encoder
from .graph import Weights
from .guard import Head, gate_scorer, guard_scorer

_files: WeakKeyDictionary[nn.Module, tuple[object, WeightsFile]] = WeakKeyDictionary()


def remember_file(model: nn.Module, path: Path) -> None:
    """The model's weights are mapped from this file. Read from it instead, they never have to be in memory."""
    _files[model] = weights_version(model), WeightsFile(path)


def _weights(module: nn.Module) -> Weights:
    tensors = module.state_dict()
    return lambda name: tensors[name].float().numpy()


class OnnxBackend(TorchBackend):
    """In fp32 a batch changes the last digits, which int8 rounding would magnify into another rewrite.

    So the small networks run in fp64 here, and each sentence is projected alone.
    """

    large = ("_stack", "_encoder", "_decoder")

    def __init__(self, parts: Mapping[str, Any]) -> None:
        super().__init__(parts)
        self._in_fp64 = cache(lambda network: nn.Module.double(copy.deepcopy(network)).eval())

    def features(self, sentences: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        rows = [each.ids for each in sentences]
        return torch.from_numpy(self._encoder(rows)), length_mask(list(map(torch.tensor, rows)))

    def guard_scores(self, sentences: Sequence[Tokens]) -> list[Scores]:
        return self._guard(sentences)

    def gate_scores(self, sentences: Sequence[Tokens]) -> list[Scores]:
        return self._gate(sentences)

    @cached_property
    def _guard(self) -> Callable[[Sequence[Tokens]], list[Scores]]:
        return guard_scorer(self._encoder, Head(self.guard.config, _weights(self.guard)))

    @cached_property
    def _gate(self) -> Callable[[Sequence[Tokens]], list[Scores]]:
        return gate_scorer(Head(self.gate.config, _weights(self.gate)), self.gate.vocabulary, torch.get_num_threads())

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._stack)

    @cached_property
    def _decoder(self) -> tuple[Decoder, OutputLayer]:
        stack = replace(self._stack, side="decoder")
        return Decoder(stack), OutputLayer(stack)

    @cached_property
    def _stack(self) -> Stack:
        model = self.backbone.model
        own, (version, file) = _weights(model.base_model), _files.get(model, (None, None))
        stored = file if version == weights_version(model) else None

        def weights(name: str) -> np.ndarray:
            return stored(name) if stored and name in stored.names else own(name)

        stack = Stack("encoder", model.config.to_dict(), weights, own("shared.weight"), torch.get_num_threads())
        return stack.adapted(self.adapter.config, _weights(self.adapter))

    def _small(self, network: nn.Module, method: str = "__call__") -> Callable[..., Tensor]:
        def widened(value: object) -> object:
            return value.double() if isinstance(value, Tensor) and value.is_floating_point() else value

        precise = getattr(self._in_fp64(network), method)
        return lambda *given: precise(*map(widened, given)).float()

    def _steady(self, options: SamplingOptions, mask: Tensor) -> SamplingOptions:
        if (project := options.projection) is None:
            return options

        def each_alone(latents: Tensor) -> Tensor:
            projected = latents.clone()
            for row, real in zip(projected, mask, strict=True):
                row[real] = project(row[real][None])[0].to(row)
            return projected

        return replace(options, projection=each_alone)

    def _passes(self, plans: Sequence[Planned]) -> Passes:
        rows = [each.edited for each in plans]
        passes = DecoderPasses(self._decoder[0], pad(rows).numpy(), length_mask(rows).numpy())
        return lambda stretches: torch.from_numpy(passes(stretches))

    def _logits(self, states: Tensor, plans: Sequence[Planned]) -> tuple[Tensor, Tensor]:
        logits, tokens = self._decoder[1](states.numpy())
        return torch.from_numpy(logits), torch.from_numpy(tokens)
