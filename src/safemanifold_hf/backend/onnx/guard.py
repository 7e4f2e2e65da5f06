"""The guard and the gate, from tokens to scores: `models/guard.py` on an encoder."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...text.tokens import Tokens
from ..gating import Score, Vocabulary
from ..protocol import Scores
from .bart import Stack
from .encoder import Encoder
from .graph import Graph, Weights, within


class Head(NamedTuple):
    """A guard or a gate."""

    config: Mapping[str, Any]
    weights: Weights


def _slot_transformer(graph: Graph, slots: str, weights: Weights, config: Mapping[str, Any]) -> str:
    kernel = weights("conv.weight"), weights("conv.bias")
    near = graph("Conv", graph("Transpose", slots, perm=[0, 2, 1]), *kernel, group=config["width"], pads=[2, 2])
    slots = graph("Add", slots, graph("Transpose", near, perm=[0, 2, 1]))
    for block in (within(weights, f"blocks.{number}") for number in range(config.get("num_layers", 0))):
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


def guard_scorer(encoder: Encoder, guard: Head) -> Score:
    graph, outputs = Graph(), len(guard.weights("scale"))
    run = graph.build(_scored(graph, graph.input("features"), guard), encoder.stack.threads)

    def score(sentences: Sequence[Tokens]) -> list[Scores]:
        chances = np.zeros((len(sentences), outputs), np.float32)
        marks = np.zeros((len(sentences), max(len(each.ids) for each in sentences)), np.float32)
        for rows, features in encoder.each_length([each.ids for each in sentences]):
            chances[rows], own = run(features=features)
            marks[rows, : own.shape[1]] = own[..., 0]
        return Scores.of(sentences, chances, marks)

    return score


def gate_scorer(gate: Head, vocabulary: Vocabulary, threads: int) -> Score:
    stack = Stack("encoder", gate.config, gate.weights, vocabulary.embeddings, threads, position_offset=0)
    score = guard_scorer(Encoder(stack, gate.config["positions"]), gate)
    return lambda sentences: score([vocabulary.tokenize(each.text) for each in sentences])
