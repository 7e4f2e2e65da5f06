"""BLEU and chrF, blind to letter case and to a tokenizer's spaces."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from ..text.words import detokenize
from .bootstrap import Measurement


def normalize(text: str) -> str:
    return detokenize(text.lower())


def _measure(scorer: BLEU | CHRF, outputs: Sequence[str], references: Sequence[Sequence[str]]) -> Measurement:
    """These two private methods are the ones that sacrebleu's own bootstrap is built on."""
    streams = list(zip_longest(*([normalize(text) for text in row] for row in references)))
    counts = scorer._extract_corpus_statistics([normalize(text) for text in outputs], streams)
    return Measurement(np.array(counts, dtype=float), lambda sums: scorer._compute_score_from_stats(list(sums)).score)


def measure_bleu(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> Measurement:
    return _measure(BLEU(), outputs, references)


def measure_chrf(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> Measurement:
    return _measure(CHRF(), outputs, references)


def bleu(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """Corpus BLEU from 0 to 100. Each output has one or more references."""
    return measure_bleu(outputs, references).value
