"""The gate in front of the guard: its own tokens and word embeddings, and the rule by which it clears a sentence."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from anyascii import anyascii
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from tokenizers import Tokenizer

from ..text.edits import Edit
from ..text.tokens import SentenceTokenizer, Tokens
from ..text.view import View
from .protocol import Scores

Score = Callable[[Sequence[Tokens]], list[Scores]]

GRAVE = ("threat", "self_harm")
EMBEDDINGS = "embeddings.word_embeddings.weight"
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


class Vocabulary:
    """The tokenizer and the frozen word embeddings of a BERT model's folder."""

    def __init__(self, folder: Path) -> None:
        try:
            with safe_open(folder / "model.safetensors", "numpy") as file:
                self.embeddings: np.ndarray = file.get_tensor(next(n for n in file.keys() if n.endswith(EMBEDDINGS)))  # noqa: SIM118
            self.tokenizer = SentenceTokenizer(Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes()))
        except (OSError, ValueError, SafetensorError, StopIteration) as error:
            raise OSError(f"Cannot load the gate's word embeddings from {folder}: {error!r}") from error

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        save_file({EMBEDDINGS: self.embeddings}, folder / "model.safetensors")
        self.tokenizer.backend.save(str(folder / "tokenizer.json"))

    def tokenize_all(self, texts: Sequence[str]) -> list[Tokens]:
        return list(map(self.tokenize, texts))

    def tokenize(self, text: str) -> Tokens:
        """BERT has no token for an emoji, so it reads the emoji's name."""
        view = View(text, tuple(Edit(*each.span(), anyascii(each.group())) for each in _NOT_ASCII.finditer(text)))
        (tokens,) = self.tokenizer.tokenize([view.text])
        return Tokens(
            text, tokens.ids, [view.to_original(*span) for span in tokens.offsets] if view.changes else tokens.offsets
        )


@dataclass(frozen=True)
class Cascade:
    """A `Scorer` from a guard, a gate or both. `clear_below` has the gate's bar for each category."""

    categories: Sequence[str]
    guard: Score | None
    gate: Score | None = None
    clear_below: Sequence[float] = ()

    def screen(self, sentences: Sequence[Tokens], gated: Collection[str] = ()) -> list[Scores]:
        if not (self.guard and self.gate and gated):
            score = self.guard or self.gate
            assert score is not None
            return score(sentences)
        scores = self.gate(sentences)
        bars = [bar if name in gated else 2.0 for name, bar in zip(self.categories, self.clear_below, strict=True)]
        doubts = [i for i, each in enumerate(scores) if any(map(float.__ge__, each.chances, bars))]
        for index, own in zip(doubts, self.guard([sentences[i] for i in doubts]) if doubts else (), strict=True):
            scores[index] = own
        return scores


def bars(gate: Mapping[str, Any]) -> list[float]:
    """From a gate's config. On threats and distress, less doubt is enough for a sentence to go on to the guard."""
    return [float(gate["grave_below" if name in GRAVE else "clear_below"]) for name in gate["categories"]]
