"""BART's encoder. Rounding would magnify the last-digit differences that padding makes, so a pass has one length."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
from onnx import TensorProto

from .bart import Stack, added, feed_forward, projected
from .graph import Graph, Weights, within


def by_length(rows: Sequence[Sequence[int]]) -> Iterator[tuple[list[int], np.ndarray]]:
    """The numbers of the rows of each length, and their ids (B, L)."""
    order = sorted(range(len(rows)), key=lambda number: len(rows[number]))
    for _, group in groupby(order, key=lambda number: len(rows[number])):
        numbers = list(group)
        yield numbers, np.array([rows[number] for number in numbers])


def embedded(graph: Graph, stack: Stack) -> str:
    return stack.embedded(graph, graph.input("words"), graph.input("places", TensorProto.INT64))


def inputs(stack: Stack, ids: np.ndarray) -> dict[str, np.ndarray]:
    return {"words": stack.embeddings[ids], "places": np.arange(ids.shape[1], dtype=np.int64)}


def encoded(graph: Graph, hidden: str, layers: Iterable[Weights], heads: int) -> str:
    for layer in layers:
        seen = graph(
            "MultiHeadAttention", *projected(graph, hidden, within(layer, "self_attn"), "qkv"), num_heads=heads
        )
        hidden = added(graph, hidden, seen, layer, "self_attn.out_proj", "self_attn_layer_norm")
        hidden = feed_forward(graph, hidden, layer)
    return hidden


class Encoder:
    """`depth` stops it after that many layers."""

    def __init__(self, stack: Stack, depth: int | None = None) -> None:
        self.stack, graph = stack, Graph()
        hidden = encoded(graph, embedded(graph, stack), stack.layers[:depth], stack.heads)
        self.run = graph.build([hidden], stack.threads)

    def __call__(self, rows: Sequence[Sequence[int]]) -> np.ndarray:
        """Features (B, L, F), with zeros after the end of each row of token ids."""
        features = np.zeros((len(rows), max(map(len, rows)), self.stack.config["d_model"]), np.float32)
        for numbers, ids in by_length(rows):
            (features[numbers, : ids.shape[1]],) = self.run(**inputs(self.stack, ids))
        return features
