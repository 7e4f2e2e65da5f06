"""Harm labels for training, mined from what the rewrites remove. The pipeline never sees this list."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from ..text.edits import Span
from ..text.words import WORD, bare, bare_words

MIN_SOURCES = 4
MAX_SURVIVAL = 0.2


def mine_toxic_words(pairs: Iterable[tuple[str, str]]) -> frozenset[str]:
    """Words that occur in at least four sources and survive in under a fifth of their rewrites."""
    sources: defaultdict[str, set[str]] = defaultdict(set)
    rewritten: Counter[str] = Counter()
    survived: Counter[str] = Counter()
    for source, target in pairs:
        kept = set(bare_words(target))
        for word in set(bare_words(source)):
            sources[word].add(source)
            rewritten[word] += 1
            survived[word] += word in kept
    return frozenset(
        word
        for word in sources
        if len(sources[word]) >= MIN_SOURCES and survived[word] < MAX_SURVIVAL * rewritten[word]
    )


def toxic_word_spans(text: str, toxic_words: frozenset[str]) -> tuple[Span, ...]:
    return tuple(word.span() for word in WORD.finditer(text) if bare(word.group()) in toxic_words)
