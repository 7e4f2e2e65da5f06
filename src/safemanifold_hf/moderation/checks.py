"""Whether a candidate is worth sending: the check on its words, and the helpfulness head's score."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from ..backbone import Backbone, pad
from ..models import HelpfulnessHead
from ..text.edits import Span, WordDiff
from ..text.words import WORD, spelling


def removes_harm_without_inventing(diff: WordDiff, suspects: Collection[str], known_words: Collection[str]) -> bool:
    """The rewrite must drop a suspect word, keep a word, and add only known ones.

    The guard alone would pass a remnant, or a borderline sentence that has only lost an innocent word.
    """
    before, after = diff.old_counts, diff.new_counts
    dropped = set(map(spelling, suspects)) & set(before - after)
    new = [word for word in after if word not in before and WORD.match(word)]
    invented = any(word not in known_words for word in new) if known_words else False
    return bool(dropped) and any(map(WORD.match, before & after)) and not invented


def _shown(diff: WordDiff) -> tuple[str, list[Span]]:
    """The rewrite followed by what it removed, and the spans of that text in and beside an edit."""
    old, new = diff.old, diff.new
    removed = [diff.before[old[i1].start() : old[i2 - 1].end()] for i1, i2, _, _ in diff.ranges if i1 < i2]
    spans = [word.span() for *_, j1, j2 in diff.ranges for word in new[j1:j2] or new[max(j1 - 1, 0) : j1 + 1]]
    text = f"{diff.after} || {' / '.join(removed)}"
    return text, [*spans, (len(diff.after) + 4, len(text))]


def helpfulness_logits(head: HelpfulnessHead, backbone: Backbone, diffs: Sequence[WordDiff]) -> Tensor:
    """For each rewrite (B,)."""
    texts, spans = zip(*map(_shown, diffs), strict=True)
    tokens = backbone.tokenize(texts)
    edited = pad([torch.tensor(row.within(own)) for row, own in zip(tokens, spans, strict=True)])
    return head(*backbone.encode(tokens, head.updates), edited.to(head.device))
