"""Whether a candidate is worth sending: the checks on its words, and the helpfulness head's score."""

from collections import Counter
from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from .backbone import Backbone, pad
from .models import HelpfulnessHead
from .text.edits import Span, compare_words
from .text.words import WORD, WORD_OR_MARK


def _words(text: str) -> Counter[str]:
    return Counter(word.replace(" ", "") for word in WORD_OR_MARK.findall(text.lower()))


def answers(source: str, rewrite: str, suspects: Collection[str], known_words: Collection[str]) -> bool:
    """The rewrite must drop a suspect word, keep a word, and invent none.

    The guard alone would pass a remnant, or a borderline sentence that has only lost an innocent word.
    """
    before, after = _words(source), _words(rewrite)
    dropped = {word.lower().replace(" ", "") for word in suspects} & set(before - after)
    new = [word for word in after if word not in before and WORD.match(word)]
    invented = any(word not in known_words for word in new) if known_words else False
    return bool(dropped) and any(map(WORD.match, before & after)) and not invented


def _shown(source: str, rewrite: str) -> tuple[str, list[Span]]:
    """The rewrite followed by what it removed, and the spans of that text in and beside an edit."""
    old, new, differences = compare_words(source, rewrite)
    removed = [source[old[i1].start() : old[i2 - 1].end()] for i1, i2, _, _ in differences if i1 < i2]
    spans = [word.span() for *_, j1, j2 in differences for word in new[j1:j2] or new[max(j1 - 1, 0) : j1 + 1]]
    text = f"{rewrite} || {' / '.join(removed)}"
    return text, [*spans, (len(rewrite) + 4, len(text))]


def helpfulness_logits(head: HelpfulnessHead, backbone: Backbone, pairs: Sequence[tuple[str, str]]) -> Tensor:
    """For each source and rewrite (B,)."""
    texts, spans = zip(*(_shown(*pair) for pair in pairs), strict=True)
    tokens = backbone.tokenize(texts)
    edited = pad([torch.tensor(row.within(own)) for row, own in zip(tokens, spans, strict=True)])
    return head(*backbone.encode(tokens, head.updates), edited.to(head.device))
