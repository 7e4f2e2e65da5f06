"""A pair as the model reads it: token ids, the words to edit, and the candidates that were judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.judged import Judged
from ..data.labels import Label, Pair
from ..moderation.reader import Reader
from ..text.edits import Span, WordDiff
from ..text.tokens import Tokens
from ..text.view import is_shouted

UNKNOWN = -1.0
GOOD = (1.0, 1.0, 1.0, 1.0, 0.0)  # the answers to the helpfulness head's questions


@dataclass(frozen=True)
class Example:
    """`edits` are ranges of the source's `words`. The `candidates` have the token ids and answers of other rewrites."""

    source: Tokens
    target: list[int]
    label: Label
    words: list[Span]
    edits: list[tuple[int, int]]
    candidates: list[tuple[list[int], tuple[float, ...]]]

    def marks(self, before: int = 0, after: int = 0) -> Tensor:
        """1 on the tokens to edit, and on so many words `before` and `after` each edit."""
        spans = [word for start, end in self.edits for word in self.words[max(start - before, 0) : end + after]]
        return torch.tensor(self.source.within(spans), dtype=torch.float32)


def edited_words(diff: WordDiff) -> list[tuple[int, int]]:
    """An insertion marks the next word, and edits that are one word apart merge."""
    edits: list[tuple[int, int]] = []
    for start, end, _, _ in diff.ranges:
        start = max(min(start, len(diff.old) - 1), 0)
        if edits and start <= edits[-1][1] + 1:
            start = edits.pop()[0]
        edits.append((start, max(end, start + 1)))
    return edits


def make_example(pair: Pair, judged: Sequence[Judged], reader: Reader) -> Example:
    """As the pipeline would show it to the model: with stand-ins, and without disguises or shouting."""

    def normalised(rewrite: str) -> Tokens:
        lowered = is_shouted(pair.source.text) and not is_shouted(rewrite)
        text = reader.whole(rewrite).view.text
        return reader.tokenizer.tokenize([text.lower() if lowered else text])[0]

    source, target = reader.whole(pair.source.text).tokens, normalised(pair.target)
    diff = WordDiff(source.text, target.text)
    others = {tuple(normalised(each.rewrite).ids): _answers(each) for each in judged}
    candidates = [(list(ids), answers) for ids, answers in others.items() if list(ids) != target.ids]
    return Example(source, target.ids, pair.label, [word.span() for word in diff.old], edited_words(diff), candidates)


def _answers(judged: Judged) -> tuple[float, ...]:
    if judged.digits:
        return float(judged.good), *map(float, judged.digits)
    return GOOD if judged.good else (0.0, *[UNKNOWN] * 4)
