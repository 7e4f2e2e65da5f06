"""A pipeline's components on the int8 engine. Only sampling with unusual settings stays in torch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from ...models.layers import weights_version
from ...text.tokens import Ids, Tokens
from ..protocol import USUAL, Decoding, Judgement, Request, Scores
from ..pytorch.backend import TorchBackend, inferring
from ..sampling import SamplingOptions, Source
from ..writing import Planned
from .engine import Engine
from .sessions import available_threads
from .weights import COMPONENTS, Part

_files: WeakKeyDictionary[nn.Module, tuple[object, Part]] = WeakKeyDictionary()


def remember_file(model: nn.Module, path: Path) -> None:
    """The model's weights are mapped from this file. Read from it instead, they never have to be in memory."""
    _files[model] = weights_version(model), Part.of_file({}, path, is_large=True)


def _part(config: Mapping[str, Any], module: nn.Module) -> Part:
    tensors = module.state_dict()
    return Part(dict(config), tensors, lambda name: tensors[name].float().numpy())


class OnnxBackend(TorchBackend):
    large = ("sessions",)

    def __init__(self, parts: Mapping[str, Any]) -> None:
        super().__init__(parts)
        self.parts, self.sessions = parts, dict[str, Any]()

    @cached_property
    def engine(self) -> Engine:
        parts = {name: _part(part.config, part) for name in COMPONENTS if (part := self.parts[name]) is not None}
        model = self.backbone.model
        config, (version, file) = model.config.to_dict(), _files.get(model, (None, None))
        is_stored = file is not None and version == weights_version(model)
        parts["backbone"] = replace(file, config=config) if file and is_stored else _part(config, model.base_model)
        parts["scheduler"] = Part(dict(self.scheduler.config))
        vocabulary, threads = self.gate and self.gate.vocabulary, min(torch.get_num_threads(), available_threads())
        engine = Engine(parts, self.tokenizer, vocabulary, threads, self.sessions)
        self.sessions = engine.sessions
        return engine

    def screen(self, sentences: Sequence[Tokens], gated: Collection[str] = ()) -> list[Scores]:
        return self.engine.screen(sentences, gated)

    def guard_scores(self, sentences: Sequence[Tokens]) -> list[Scores]:
        return self.engine.guard_scores(sentences)

    def gate_scores(self, sentences: Sequence[Tokens]) -> list[Scores]:
        return self.engine.gate_scores(sentences)

    def features(self, sentences: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        features, mask = map(torch.from_numpy, self.engine.features(sentences))
        return features * mask[..., None], mask

    def plan(self, requests: Sequence[Request], options: SamplingOptions) -> list[Planned]:
        is_usual = options == SamplingOptions(
            **USUAL, projection=self.parts["manifold"], callback_inputs=options.callback_inputs
        )
        return self.engine.plan(requests) if is_usual else super().plan(requests, options)

    @inferring
    def reconstruct(self, latents: Tensor, source: Source) -> list[Planned]:
        weights = self.reconstruction(latents, source.latents)
        return self.engine.planned(source.tokens, source.features.numpy(), weights.numpy())

    def decode(self, plans: Sequence[Planned], beginnings: Sequence[Ids] | None = None) -> list[Decoding]:
        return self.engine.decode(plans, beginnings)

    def judge(self, plans: Sequence[Planned], rewrites: Sequence[Tokens]) -> list[Judgement]:
        return self.engine.judge(plans, rewrites)
