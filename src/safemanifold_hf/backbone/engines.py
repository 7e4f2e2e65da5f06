"""From a backbone's torch modules to the engine's graphs, each built when it is first needed."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import nn
from transformers import PreTrainedModel

from ..engine.bart import Stack, WeightsFile
from ..engine.decoder import Decoder, OutputLayer
from ..engine.encoder import Encoder
from ..engine.graph import Weights
from ..engine.guard import GuardEngine, Head
from ..models import Gate, Guard
from ..models.lora import LowRankUpdates

Built = TypeVar("Built")

_files: WeakKeyDictionary[nn.Module, tuple[object, WeightsFile]] = WeakKeyDictionary()


def remember_file(model: PreTrainedModel, path: Path) -> None:
    """The model's weights are mapped from this file. Read from it instead, they never have to be in memory."""
    _files[model] = _state([model]), WeightsFile(path)


def _state(modules: Sequence[nn.Module]) -> object:
    """It changes with a weight or a gate's setting. One made under `torch.inference_mode()` has no version."""
    weights = (weight for module in modules for weight in (*module.parameters(), *module.buffers()))
    versions = [(weight.data_ptr(), weight.is_inference() or weight._version) for weight in weights]
    return versions, [dict(module.config) for module in modules if isinstance(module, Gate)]


def _weights(module: nn.Module) -> Weights:
    tensors = module.state_dict()
    return lambda name: tensors[name].float().numpy()


def _stack(model: PreTrainedModel, side: str, updates: LowRankUpdates | None = None) -> Stack:
    own, (state, file) = _weights(model.base_model), _files.get(model, (None, None))
    stored = file if state == _state([model]) else None

    def weights(name: str) -> Any:
        return stored(name) if stored and name in stored.names else own(name)

    stack = Stack(side, model.config.to_dict(), weights, own("shared.weight"), torch.get_num_threads())
    return stack if updates is None else stack.adapted(updates.names, _weights(updates))


class Engines:
    """A graph is built again if the weights of its LoRA, guard or gate change, or the backbone is replaced."""

    def __init__(self) -> None:
        self._built: WeakKeyDictionary[nn.Module, tuple[object, Any]] = WeakKeyDictionary()
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Engines, ()

    def encoder(self, model: PreTrainedModel, updates: LowRankUpdates | None) -> Encoder:
        key = updates or model.get_encoder().layernorm_embedding
        return self._of(model, [key], lambda: Encoder(_stack(model, "encoder", updates)))

    def decoder(self, model: PreTrainedModel, updates: LowRankUpdates) -> Decoder:
        return self._of(model, [updates], lambda: Decoder(_stack(model, "decoder", updates)))

    def output_layer(self, model: PreTrainedModel) -> OutputLayer:
        return self._of(model, [model.get_output_embeddings()], lambda: OutputLayer(_stack(model, "decoder")))

    def guard(self, model: PreTrainedModel, guard: Guard, gate: Gate | None) -> GuardEngine:
        def build() -> GuardEngine:
            fitting = Head(gate.config, _weights(gate)) if gate is not None and gate.fits(guard) else None
            return GuardEngine(_stack(model, "encoder"), Head(guard.config, _weights(guard)), fitting)

        return self._of(model, [guard] if gate is None else [guard, gate], build)

    def in_fp64(self, model: PreTrainedModel, network: nn.Module) -> nn.Module:
        return self._of(model, [network], lambda: nn.Module.double(copy.deepcopy(network)).eval())

    def _of(self, model: PreTrainedModel, parts: Sequence[nn.Module], build: Callable[[], Built]) -> Built:
        state, key = _state([model.get_output_embeddings(), *parts]), parts[0]
        if self._built.get(key, (None,))[0] != state:
            with self._lock:  # not around the look-up, or screening would wait while the decoder is built
                if self._built.get(key, (None,))[0] != state:
                    self._built[key] = state, build()
        return self._built[key][1]
