"""BART's encoder. Rounding would magnify the last-digit differences that padding makes, so a pass has one length."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from onnx import TensorProto

from ...text.tokens import Ids
from .bart import Stack, added, feed_forward, projected
from .graph import Graph, within


class Encoder:
    """Beyond so many `positions` they repeat."""

    def __init__(self, stack: Stack, positions: int = 2**31) -> None:
        self.stack, self.positions, graph = stack, positions, Graph()
        hidden = stack.embedded(graph, graph.input("words"), graph.input("places", TensorProto.INT64))
        for layer in stack.layers:
            parts = projected(graph, hidden, within(layer, "self_attn"), "qkv")
            seen = graph("MultiHeadAttention", *parts, num_heads=stack.heads)
            hidden = added(graph, hidden, seen, layer, "self_attn.out_proj", "self_attn_layer_norm")
            hidden = feed_forward(graph, hidden, layer)
        self.run = graph.build([hidden], stack.threads)

    def each_length(self, rows: Sequence[Ids]) -> Iterator[tuple[list[int], np.ndarray]]:
        """Yield the numbers of the rows of one length, and their features (B, L, F)."""
        order = sorted(range(len(rows)), key=lambda number: len(rows[number]))
        for length, group in groupby(order, key=lambda number: len(rows[number])):
            numbers = list(group)
            words = self.stack.embeddings[np.array([rows[number] for number in numbers])]
            yield numbers, self.run(words=words, places=np.arange(length, dtype=np.int64) % self.positions)[0]

    def __call__(self, rows: Sequence[Ids]) -> np.ndarray:
        """Return features (B, L, F), with zeros after the end of each row."""
        features = np.zeros((len(rows), max(map(len, rows)), self.stack.embeddings.shape[1]), np.float32)
        for numbers, own in self.each_length(rows):
            features[numbers, : own.shape[1]] = own
        return features
