"""BLEU, blind to letter case and to a tokenizer's spaces."""

from collections.abc import Sequence
from itertools import zip_longest

from sacrebleu.metrics import BLEU

from ..text.words import detokenize


def normalize(text: str) -> str:
    return detokenize(text.lower())


def bleu(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """Corpus BLEU from 0 to 100. Each output has one or more references."""
    streams = list(zip_longest(*([normalize(text) for text in row] for row in references)))
    return BLEU().corpus_score([normalize(text) for text in outputs], streams).score
