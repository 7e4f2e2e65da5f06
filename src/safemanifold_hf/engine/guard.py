"""The guard, from token ids to scores: `models/guard.py` on its encoder, behind its gate."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..text.tokens import Tokens
from .bart import Stack
from .encoder import by_length, embedded, encoded, inputs
from .graph import Graph, Weights, within


class Head(NamedTuple):
    """A guard or a gate."""

    config: Mapping[str, Any]
    weights: Weights


def _slot_transformer(graph: Graph, slots: str, weights: Weights, config: Mapping[str, Any]) -> str:
    kernel = weights("conv.weight"), weights("conv.bias")
    near = graph("Conv", graph("Transpose", slots, perm=[0, 2, 1]), *kernel, group=config["width"], pads=[2, 2])
    slots = graph("Add", slots, graph("Transpose", near, perm=[0, 2, 1]))
    for block in (within(weights, f"blocks.{number}") for number in range(config["num_layers"])):
        normed = graph.norm(slots, within(block, "norm1"))
        parts = (graph.linear(normed, within(block, f"attn1.to_{name}"), bias=False) for name in "qkv")
        seen = graph("MultiHeadAttention", *parts, num_heads=config["num_heads"])
        slots = graph("Add", slots, graph.linear(seen, within(block, "attn1.to_out.0")))
        wide = graph("Gelu", graph.linear(graph.norm(slots, within(block, "norm3")), within(block, "ff.net.0.proj")))
        slots = graph("Add", slots, graph.linear(wide, within(block, "ff.net.2")))
    return graph.norm(slots, within(weights, "norm"))


def _scored(graph: Graph, features: str, head: Head) -> list[str]:
    def linear(rows: str, name: str) -> str:
        return graph.linear(rows, within(weights, name))

    config, weights = head
    features = graph("Div", graph("Sub", features, weights("feature_mean")), weights("feature_std"))
    hidden = _slot_transformer(graph, linear(features, "from_features"), within(weights, "transformer"), config)
    weighted = graph("Mul", graph("Softmax", linear(hidden, "attention"), axis=1), linear(hidden, "evidence"))
    direct = linear(graph("ReduceMean", features, [1], keepdims=0), "direct")
    logits = graph("Add", graph("ReduceSum", weighted, [1], keepdims=0), direct)
    calibrated = graph("Add", graph("Mul", logits, weights("scale")), weights("shift"))
    return [graph("Sigmoid", calibrated), graph("Sigmoid", linear(hidden, "marker"))]


class GuardEngine:
    """The encoder is cut in two at the `gate`, and only what that does not clear goes through the second part."""

    def __init__(self, encoder: Stack, guard: Head, gate: Head | None) -> None:
        self.categories = guard.config["categories"]
        self.stack = encoder.adapted([name for name, *_ in guard.config["layers"]], within(guard.weights, "updates"))
        self.gate, depth = (dict(gate.config), gate.config["depth"]) if gate else ({}, 0)
        first, rest = Graph(), Graph()
        hidden = encoded(first, embedded(first, self.stack), self.stack.layers[:depth], encoder.heads)
        self.first = first.build([hidden, *(_scored(first, hidden, gate)[:1] if gate else ())], encoder.threads)
        hidden = encoded(rest, rest.input("hidden"), self.stack.layers[depth:], encoder.heads)
        self.rest = rest.build(_scored(rest, hidden, guard), encoder.threads)

    def __call__(self, tokens: Sequence[Tokens], strictest: float) -> tuple[np.ndarray, np.ndarray]:
        scores = np.zeros((len(tokens), len(self.categories)), np.float32)
        marks = np.zeros((len(tokens), max(len(each.ids) for each in tokens)), np.float32)
        for numbers, ids in by_length([each.ids for each in tokens]):
            (hidden, *estimates), rows = self.first(**inputs(self.stack, ids)), np.array(numbers)
            if self.gate and strictest >= self.gate["threshold"]:
                scores[rows], is_clear = estimates[0], estimates[0].max(1) < self.gate["clear_below"]
                hidden, rows = hidden[~is_clear], rows[~is_clear]
            if len(rows):
                scores[rows], own = self.rest(hidden=hidden)
                marks[rows, : ids.shape[1]] = own[..., 0]
        return scores, marks
