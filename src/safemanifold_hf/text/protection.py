"""Spans that a rewrite must leave alone."""

import re
from collections import Counter
from collections.abc import Sequence


def protected_spans(text: str, terms: Sequence[str]) -> list[tuple[int, int]]:
    """Where the terms stand in the text as whole words, in any letter case."""
    patterns = [rf"(?<!\w){re.escape(term)}(?!\w)" for term in terms if term]
    return [match.span() for pattern in patterns for match in re.finditer(pattern, text, re.IGNORECASE)]


def keeps_terms(before: str, after: str, terms: Sequence[str]) -> bool:
    """Whether every protected span of `before` is still in `after`, as it was spelled."""
    old, new = (Counter(text[start:end] for start, end in protected_spans(text, terms)) for text in (before, after))
    return old <= new
