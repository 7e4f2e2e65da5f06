"""Asking the helpfulness head: what a sentence calls for, and whether a rewrite of it is worth sending."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..backbone import Backbone, Tokens, pad
from ..models import HelpfulnessHead
from ..text.edits import WordDiff


def triage_logits(head: HelpfulnessHead, backbone: Backbone, sentences: Sequence[Tokens]) -> Tensor:
    """For each sentence and each action of `TRIAGE` (B, 3)."""
    return head.triage(*backbone.encode(sentences, head.updates))


def shown(backbone: Backbone, diff: WordDiff) -> tuple[Tokens, Tensor]:
    """The rewrite followed by what it removed, and which of those tokens are in or beside an edit."""
    old, new = diff.old, diff.new
    removed = [diff.before[old[i1].start() : old[i2 - 1].end()] for i1, i2, _, _ in diff.ranges if i1 < i2]
    spans = [word.span() for *_, j1, j2 in diff.ranges for word in new[j1:j2] or new[max(j1 - 1, 0) : j1 + 1]]
    (tokens,) = backbone.tokenize([f"{diff.after} || {' / '.join(removed)}"])
    return tokens, torch.tensor(tokens.within([*spans, (len(diff.after) + 4, len(tokens.text))]))


def helpfulness_logits(head: HelpfulnessHead, backbone: Backbone, diffs: Sequence[WordDiff]) -> Tensor:
    """For each rewrite (B,)."""
    tokens, edited = zip(*(shown(backbone, diff) for diff in diffs), strict=True)
    return head(*backbone.encode(tokens, head.updates), pad(edited).to(head.device))
