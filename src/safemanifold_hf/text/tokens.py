"""A sentence as token ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache, partial
from typing import Self

from tokenizers import Tokenizer

from .edits import Span

Ids = Sequence[int]


@dataclass(frozen=True)
class Tokens:
    """A sentence, its token ids, and each token's offsets in it. A special token spans nothing."""

    text: str
    ids: list[int]
    offsets: list[Span]

    def within(self, spans: Sequence[Span]) -> list[bool]:
        """For each token, whether it overlaps one of the character spans."""
        return [any(max(start, a) < min(end, b) for a, b in spans) for start, end in self.offsets]


class SentenceTokenizer:
    """`<s>` in a text is plain text, and nothing is cut off. `cost` gives a word's number of tokens."""

    def __init__(self, backend: Tokenizer) -> None:
        self.backend, self.cost = backend, lru_cache(maxsize=20_000)(partial(_cost, backend))
        self.checked()

    def checked(self) -> Self:
        """Return it with these settings in force. A call of the tokenizer that it shares may have set others."""
        backend = self.backend
        if not backend.encode_special_tokens or backend.truncation or backend.padding:
            backend.encode_special_tokens = True
            backend.no_truncation()
            backend.no_padding()
        return self

    def tokenize(self, sentences: Sequence[str]) -> list[Tokens]:
        """A leading space gives a word the same tokens first in a sentence as later."""
        encodings = (self.backend.encode(" " + sentence) for sentence in sentences)
        return [
            Tokens(sentence, own.ids, [(max(start - 1, 0), max(end - 1, 0)) for start, end in own.offsets])
            for sentence, own in zip(sentences, encodings, strict=True)
        ]

    def __reduce__(self) -> tuple[type, tuple[Tokenizer]]:
        return SentenceTokenizer, (self.backend,)


def _cost(tokenizer: Tokenizer, word: str) -> int:
    word = word.encode(errors="replace").decode()  # the tokenizer refuses half a surrogate pair
    return len(tokenizer.encode(" " + word, add_special_tokens=False))


def edit_flags(source: Ids, rewrite: Ids, count: int) -> tuple[list[int], list[int]]:
    """Return 1 on the source's tokens that go, and on the rewrite's last `count` that are or follow a change."""
    old, new = [0] * len(source), [0] * (len(rewrite) + 1)
    for kind, i1, i2, j1, j2 in SequenceMatcher(None, source, rewrite, autojunk=False).get_opcodes():
        if kind != "equal":
            old[i1:i2], new[j1 : j2 + 1] = [1] * (i2 - i1), [1] * (j2 + 1 - j1)
    return old, new[-count - 1 : -1]
