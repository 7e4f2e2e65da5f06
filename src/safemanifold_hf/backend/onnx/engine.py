"""The whole method in int8 on ONNX Runtime, with its usual sampling settings. It imports no torch."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain
from threading import Lock
from typing import Any

import numpy as np

from ...text.tokens import SentenceTokenizer, Tokens, edit_flags
from ..decoding import Contenders
from ..gating import Cascade, Vocabulary, bars
from ..protocol import Request, Scores
from ..writing import STAYS_BELOW, Passes, Planned, Writer
from .passes import HIDDEN, DecoderPasses, length_mask, pad
from .sessions import Run, mapped, session
from .weights import Part

# Each graph's network, and the components that it is made from.
GRAPHS = {
    "gate encoder": ("Encoder", ["gate"]),
    "gate": ("Detector", ["gate"]),
    "encoder": ("Encoder", ["backbone"]),
    "guard": ("Detector", ["guard"]),
    "planner": ("Planner", ["gppnet", "denoiser", "manifold", "reconstruction", "scheduler"]),
    "memory": ("Memory", ["backbone"]),
    "decoder": ("Decoder", ["backbone"]),
    "output": ("Output", ["backbone"]),
    "judge": ("Judge", ["helpfulness"]),
}
EDIT_LEVELS = 64  # an edit weight is rounded to so many, or int8 would magnify the last digits that a batch changes
OUTPUT_ROWS = 96  # each has 200 kB of logits
REMEMBERED_TOKENS = 8000  # of features that the guard has flagged, kept for the plans that will follow


class Engine(Writer):
    """A `Backend` whose graphs start when they are first needed. Without a backbone, only the gate runs.

    `sessions` may be those of another engine, which are shared where the weights are the same.
    """

    def __init__(
        self,
        parts: Mapping[str, Part],
        tokenizer: SentenceTokenizer,
        vocabulary: Vocabulary | None,
        threads: int,
        sessions: Mapping[str, tuple[object, Run]] | None = None,
    ) -> None:
        self.parts, self.tokenizer, self.vocabulary, self.threads = dict(parts), tokenizer, vocabulary, threads
        self.categories = list(parts["guard"].config["categories"]) if "guard" in parts else []
        self.sessions, self._started, self._lock = dict(sessions or {}), dict[str, Run](), Lock()
        self._starting = Lock()
        self._remembered: dict[str, np.ndarray] = {}
        if "backbone" in parts:
            config, self.parts["backbone"] = parts["backbone"].config, parts["backbone"].adapted(parts["adapter"])
            self.prompt = [config["decoder_start_token_id"], *tokenizer.backend.encode("").ids[:-1]]
            self.end, self._plain = config["eos_token_id"], parts["backbone"]

    def screen(self, sentences: Sequence[Tokens], gated: Collection[str] = ()) -> list[Scores]:
        return self._cascade.screen(sentences, gated)

    def gate_scores(self, sentences: Sequence[Tokens]) -> list[Scores]:
        assert self.vocabulary is not None
        tokens, positions = (
            self.vocabulary.tokenize_all([s.text for s in sentences]),
            self.parts["gate"].config["positions"],
        )
        features, mask = self._encoded("gate encoder", self.vocabulary.embeddings, tokens, positions)
        return Scores.of(tokens, *self._graph("gate")(features=features, mask=mask))

    def guard_scores(self, sentences: Sequence[Tokens]) -> list[Scores]:
        features, mask = self.features(sentences)
        chances, marks = self._graph("guard")(features=features, mask=mask)
        if "decoder" in self._started or len(self._remembered) < 32:  # a process that only screens keeps next to none
            for row in np.flatnonzero(chances.max(1) > self.parts["guard"].config["threshold"]).tolist():
                self._remember(sentences[row].text, features[row, mask[row]])
        return Scores.of(sentences, chances, marks)

    def features(self, sentences: Sequence[Tokens]) -> tuple[np.ndarray, np.ndarray]:
        """Return the adapted encoder's features (B, L, F) and their mask (B, L)."""
        return self._encoded("encoder", self._embeddings, sentences)

    def encode(self, sentences: Sequence[Tokens]) -> list[np.ndarray]:
        """Return each sentence's features (L, F)."""
        with self._lock:
            known = {each.text: self._remembered.pop(each.text) for each in sentences if each.text in self._remembered}
        if new := [each for each in sentences if each.text not in known]:
            known |= {each.text: row[real] for each, row, real in zip(new, *self.features(new), strict=True)}
        return [known[each.text] for each in sentences]

    def plan(self, requests: Sequence[Request], options: Any = None) -> list[Planned]:
        tokens, width = [each.tokens for each in requests], self.parts["gppnet"].config["latent_dim"]
        features, lengths = pad(self.encode(tokens)), [len(each.ids) for each in tokens]
        normals = [np.random.default_rng(each.seed).standard_normal for each in requests]
        (weights,) = self._graph("planner")(
            features=features,
            harm=pad([each.harm for each in requests]),
            noise=pad([draw((length, width), "f") for draw, length in zip(normals, lengths, strict=True)]),
            mask=length_mask(lengths),
            held=pad([np.array(each.tokens.within(each.protected)) for each in requests]),
        )
        return self.planned(tokens, features, weights)

    def planned(self, tokens: Sequence[Tokens], features: np.ndarray, weights: np.ndarray) -> list[Planned]:
        """Return the plans that these edit `weights` (B, L) make of the features."""
        edited = features + (np.rint(weights * EDIT_LEVELS) / EDIT_LEVELS)[..., None] * self._edit_vector
        return list(map(Planned.of, tokens, features, edited, (weights < STAYS_BELOW).tolist()))

    def _passes(self, plans: Sequence[Planned]) -> Passes:
        if new := list(dict.fromkeys(each for each in plans if each.memory is None)):
            read = self._graph("memory")(features=np.concatenate([each.edited for each in new]))
            heads = self.parts["backbone"].config["decoder_attention_heads"]
            for each, end in zip(new, accumulate(len(each.draft) for each in new), strict=True):
                own = np.stack([layer[end - len(each.draft) : end] for layer in read])
                each.memory = own.reshape(*own.shape[:2], heads, -1).swapaxes(1, 2)
        return DecoderPasses(self._graph("decoder"), self._embeddings, plans)

    def _contenders(self, states: np.ndarray, plans: Sequence[Planned]) -> list[Contenders]:
        """In int8 the output layer names a few, and the exact embeddings decide between them."""
        parts = np.array_split(states, -(-len(states) // OUTPUT_ROWS))
        tokens = np.concatenate([self._graph("output")(states=part)[0] for part in parts])
        logits = np.einsum("ncf,nf->nc", self._embeddings[tokens], states)
        logits[np.isin(tokens, self.prompt[1:])] = -np.inf
        order = np.argsort(-logits, 1, kind="stable")
        chances = np.take_along_axis(logits - np.logaddexp.reduce(logits, 1, keepdims=True), order, 1)
        rows = zip(np.take_along_axis(tokens, order, 1).tolist(), chances.tolist(), strict=True)
        return [[each for each in zip(*row, strict=True) if each[1] != -np.inf] for row in rows]

    def _fit(self, plans: Sequence[Planned], rewrites: Sequence[Tokens], states: list[list[Any]]) -> list[float]:
        flags = map(edit_flags, (each.tokens.ids for each in plans), (each.ids for each in rewrites), map(len, states))
        old, new = (pad([np.array(row, np.int64) for row in side], -1) for side in zip(*flags, strict=True))
        features, stacked = pad([each.features for each in plans]), pad(list(map(np.stack, states)))
        return self._graph("judge")(features=features, states=stacked, old=old, new=new)[0].tolist()

    def _encoded(
        self, graph: str, embeddings: np.ndarray, sentences: Sequence[Tokens], positions: int = 2**31
    ) -> tuple[np.ndarray, np.ndarray]:
        """Beyond so many `positions` they repeat. Padding holds some token's features, and must be masked."""
        mask = length_mask([len(each.ids) for each in sentences])
        slots, grid = np.flatnonzero(mask), np.zeros(mask.shape, np.int64)
        grid[mask] = np.arange(len(slots))
        words = embeddings[np.fromiter(chain.from_iterable(each.ids for each in sentences), np.int64)]
        places, real = slots % mask.shape[1] % positions, HIDDEN * ~mask[:, None, None]
        (line,) = self._graph(graph)(
            words=words.astype(np.float32, copy=False), places=places, grid=grid, slots=slots, real=real
        )
        return line[grid], mask

    def _remember(self, text: str, features: np.ndarray) -> None:
        with self._lock:
            self._remembered[text] = features
            while sum(map(len, self._remembered.values())) > REMEMBERED_TOKENS:
                del self._remembered[next(iter(self._remembered))]

    def _graph(self, name: str) -> Run:
        if name in self._started:
            return self._started[name]
        with self._starting:
            network, components = GRAPHS[name]
            parts = {each: self.parts[each] for each in components}
            state = [(part.digest, dict(part.config)) for part in parts.values()]
            if self.sessions.get(name, (None,))[0] != state:
                self.sessions[name] = state, session(network, parts, self.threads)
            self._started[name] = self.sessions[name][1]
        return self._started[name]

    @cached_property
    def _cascade(self) -> Cascade:
        gate = self.parts.get("gate")
        if gate is None or gate.config["guard_fingerprint"] != self.parts["guard"].fingerprint():
            return Cascade(self.categories, self.guard_scores)
        return Cascade(self.categories, self.guard_scores, self.gate_scores, bars(gate.config))

    @cached_property
    def _embeddings(self) -> np.ndarray:
        return mapped(self._plain, "shared.weight")

    @cached_property
    def _edit_vector(self) -> np.ndarray:
        return self.parts["adapter"].read("edit_vector")
