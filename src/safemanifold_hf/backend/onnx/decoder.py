"""BART's decoder, on rows that have each got to a different place, and its output layer."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from ..decoding import CONTENDERS, Stretch
from .bart import Stack, added, feed_forward, projected
from .graph import Graph, within

OUTPUT_ROWS = 96  # each has 200 kB of logits
HIDDEN = np.float32(-1e9)  # added to the attention for what may not be seen


class Decoder:
    """`read` gives each layer's keys and values of the features, and `step` runs the layers on new tokens (N, F).

    Only attention sees rows: `grid` (B, S) has the token in each slot, and `slots` (N,) the slot of each token.
    The caller adds the new keys and values to the cache.

    Rounding magnifies last-digit differences, so attention must not notice how a batch is padded or a text is cut
    into passes. Its sums are all matrix products, which add in order, where a softmax would add in lanes.
    """

    def __init__(self, stack: Stack) -> None:
        self.stack, self.head_width = stack, stack.config["d_model"] // stack.heads
        graph = Graph()
        features = graph.input("features")
        crossing = [within(layer, "encoder_attn") for layer in stack.layers]
        self.read = graph.build(
            [out for own in crossing for out in projected(graph, features, own, "kv")], stack.threads
        )
        graph = Graph()
        self.step = graph.build(self._step(graph), stack.threads)

    def _step(self, graph: Graph) -> list[str]:
        def in_rows(tokens: str) -> str:
            split = graph("Reshape", graph("Gather", tokens, grid), [0, 0, self.stack.heads, self.head_width])
            return graph("Transpose", split, perm=[0, 2, 1, 3])

        def in_line(rows: str) -> str:
            joined = graph("Reshape", graph("Transpose", rows, perm=[0, 2, 1, 3]), [-1, self.stack.config["d_model"]])
            return graph("Gather", joined, slots)

        def attended(queries: str, keys: str, values: str, bias: str) -> str:
            logits = graph("Add", graph("FusedMatMul", queries, keys, transB=1, alpha=self.head_width**-0.5), bias)
            weights = graph("Exp", graph("Sub", logits, graph("ReduceMax", logits, [-1])))
            ones = graph("Expand", np.ones(1, "f"), graph("Concat", graph("Shape", bias, start=-1), [2], axis=0))
            total = graph("Gather", graph("MatMul", weights, ones), [0], axis=-1)
            return in_line(graph("Div", graph("MatMul", weights, values), total))

        grid, slots, places = (graph.input(name, TensorProto.INT64) for name in ("grid", "slots", "places"))
        causal, real = map(graph.input, ("causal", "real"))
        hidden, new = self.stack.embedded(graph, graph.input("words"), places), []
        for number, layer in enumerate(self.stack.layers):
            cache, memory = ([graph.input(f"{kind}_{2 * number + i}") for i in (0, 1)] for kind in ("cache", "memory"))
            parts = projected(graph, hidden, within(layer, "self_attn"), "qkv")
            keys, values = (graph("Concat", cache[i], in_rows(parts[i + 1]), axis=2) for i in (0, 1))
            seen = attended(in_rows(parts[0]), keys, values, causal)
            hidden = added(graph, hidden, seen, layer, "self_attn.out_proj", "self_attn_layer_norm")
            (queries,) = map(in_rows, projected(graph, hidden, within(layer, "encoder_attn"), "q"))
            seen = attended(queries, memory[0], memory[1], real)
            hidden = added(graph, hidden, seen, layer, "encoder_attn.out_proj", "encoder_attn_layer_norm")
            hidden = feed_forward(graph, hidden, layer)
            new += parts[1:]
        return [hidden, *new]


class DecoderPasses:
    """The passes over one batch of `features` (B, L, F).

    `memory` and `cache` have each layer's keys and values (B, heads, ·, width) apart, so that no copy is ever large.
    """

    def __init__(self, decoder: Decoder, features: np.ndarray, mask: np.ndarray) -> None:
        self.decoder, self.mask, self.split = decoder, mask, (-1, decoder.stack.heads, decoder.head_width)
        read, (rows, places) = decoder.read(features=features[mask]), mask.nonzero()
        self.memory = [np.zeros((len(mask), self.split[1], mask.shape[1], self.split[2]), np.float32) for _ in read]
        for own, tokens in zip(self.memory, read, strict=True):
            own[rows, :, places] = tokens.reshape(self.split)
        self.cache = [np.zeros_like(own[..., :1, :]) for own in self.memory]
        self.rows = list(range(len(mask)))  # those that the arrays still hold

    def __call__(self, stretches: Sequence[Stretch]) -> np.ndarray:
        """The hidden states (N, F) of the stretches' new tokens, one after the other."""
        self._make_room([each.row for each in stretches], max(len(each.ids) for each in stretches))
        tokens = [
            (self.rows.index(each.row), place - each.start, place, each.ids[place])
            for each in stretches
            for place in range(each.start, len(each.ids))
        ]
        rows, slots, places, ids = np.array(tokens, np.int64).T
        width = max(slots.max() + 1, 2)  # a product with one row adds in another order
        grid, starts = np.zeros((len(self.rows), width), np.int64), np.zeros(len(self.rows), np.int64)
        grid[rows, slots], starts[rows] = np.arange(len(rows)), places - slots
        unwritten = np.arange(self.cache[0].shape[2]) >= starts[:, None, None, None]
        later = np.broadcast_to(~np.tri(width, dtype=bool), (len(grid), 1, width, width))
        hidden, *new = self.decoder.step(
            words=self.decoder.stack.embeddings[ids],
            places=places,
            grid=grid,
            slots=rows * width + slots,
            causal=HIDDEN * np.concatenate([np.repeat(unwritten, width, 2), later], -1),
            real=HIDDEN * ~self.mask[:, None, None],
            **{f"cache_{number}": own for number, own in enumerate(self.cache)},
            **{f"memory_{number}": own for number, own in enumerate(self.memory)},
        )
        for own, part in zip(self.cache, new, strict=True):
            own[rows, :, places] = part.reshape(self.split)
        return hidden

    def _make_room(self, rows: list[int], length: int) -> None:
        """Copying the keys is slow, so finished rows stay until they are half of all."""
        if 2 * len(rows) <= len(self.rows):
            kept = [self.rows.index(row) for row in rows]
            for i in range(len(self.cache)):
                self.cache[i], self.memory[i] = self.cache[i][kept], self.memory[i][kept]
            self.mask, self.rows = self.mask[kept], rows
        if length > (held := self.cache[0].shape[2]):
            for i, own in enumerate(self.cache):
                self.cache[i] = np.pad(own, [(0, 0), (0, 0), (0, length + 6 - held), (0, 0)])


class OutputLayer:
    """In int8 it names a few contenders, and the exact embeddings decide between them."""

    def __init__(self, stack: Stack) -> None:
        self.embeddings, graph = stack.embeddings, Graph()
        levels, _ = graph.rounded(graph.input("hidden"))  # a row's scale does not change its order
        logits = graph.int8_product(levels, stack.weights("shared.weight"))
        self.run = graph.build(graph.several("TopK", 2, logits, [CONTENDERS])[1:], stack.threads)

    def __call__(self, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each `hidden` state (N, F), return the contenders' logits and their tokens."""
        parts = np.array_split(hidden, -(-len(hidden) // OUTPUT_ROWS))
        contenders = np.concatenate([self.run(hidden=part)[0] for part in parts])
        return np.einsum("ncf,nf->nc", self.embeddings[contenders], hidden), contenders
