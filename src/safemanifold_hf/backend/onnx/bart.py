"""BART's weights, and what its encoder's and decoder's graphs share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (it teaches numpy bf16)
import numpy as np
from safetensors import safe_open

from .graph import Graph, Weights, within


def runs_in_int8(config: Mapping[str, Any]) -> bool:
    return (config["model_type"], config.get("activation_function", "gelu")) == ("bart", "gelu")


class WeightsFile:
    """Tensors are read one at a time and not mapped, so that those which were only rounded leave memory again."""

    def __init__(self, path: Path) -> None:
        self._file = safe_open(path, "numpy", backend="pread")
        self.names = {name.removeprefix("model."): name for name in self._file.keys()}  # noqa: SIM118
        for name in [name for name in self.names if name.endswith("embed_tokens.weight")]:  # a file has one tied copy
            self.names.setdefault("shared.weight", self.names[name])

    def __call__(self, name: str) -> np.ndarray:
        return self._file.get_tensor(self.names[name]).astype(np.float32, copy=False)


@dataclass(frozen=True)
class Stack:
    """The encoder or the decoder, as its `side` says. `config` is the whole model's."""

    side: str
    config: Mapping[str, Any]
    weights: Weights
    embeddings: np.ndarray
    threads: int
    position_offset: int = 2

    def adapted(self, config: Mapping[str, Any], adapter: Weights) -> "Stack":
        """Return the stack with the adapter that has this `config` merged in."""
        numbers = {f"{name.removeprefix('model.')}.weight": i for i, (name, _, _) in enumerate(config["layers"])}
        updates = within(adapter, "updates")

        def merged(name: str) -> np.ndarray:
            if name not in numbers:
                return self.weights(name)
            return self.weights(name) + updates(f"{numbers[name]}.1.weight") @ updates(f"{numbers[name]}.0.weight")

        return replace(self, weights=merged)

    @property
    def heads(self) -> int:
        return self.config[f"{self.side}_attention_heads"]

    @property
    def layers(self) -> list[Weights]:
        return [within(self.weights, f"{self.side}.layers.{i}") for i in range(self.config[f"{self.side}_layers"])]

    def embedded(self, graph: Graph, words: str, places: str) -> str:
        """From the rows of `embeddings` that stand at these `places`."""
        if self.config.get("scale_embedding"):
            words = graph("Mul", words, np.array(self.config["d_model"] ** 0.5, "f"))
        positions = graph("Gather", self.weights(f"{self.side}.embed_positions.weight")[self.position_offset :], places)
        return graph.norm(graph("Add", words, positions), within(self.weights, f"{self.side}.layernorm_embedding"))


def projected(graph: Graph, hidden: str, attention: Weights, names: str) -> list[str]:
    """Some of the queries, keys and values, by their first letters."""
    rounded = graph.rounded(hidden)
    return [graph.int8_linear(rounded, within(attention, f"{name}_proj")) for name in names]


def added(graph: Graph, hidden: str, result: str, layer: Weights, output: str, norm: str) -> str:
    """How each part of a layer ends: its `output` projection, the residual and a `norm`."""
    result = graph.int8_linear(graph.rounded(result), within(layer, output))
    return graph.norm(graph("Add", hidden, result), within(layer, norm))


def feed_forward(graph: Graph, hidden: str, layer: Weights) -> str:
    wide = graph("Gelu", graph.int8_linear(graph.rounded(hidden), within(layer, "fc1")))
    return added(graph, hidden, wide, layer, "fc2", "final_layer_norm")
