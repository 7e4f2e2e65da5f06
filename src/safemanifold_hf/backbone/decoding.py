"""Greedy decoding, sped up by a draft. A rewrite mostly copies, so one pass can confirm many tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from .decoder_passes import BartPasses, Passes, Stretch, WholePasses

Draft = Sequence[int | None]  # the tokens expected, with `None` where an edit is

TOKENS_PER_PASS = 8  # below about this many, a pass costs little more than reading the weights
LOOK_AHEAD = 5


@dataclass
class _Row:
    index: int
    ids: list[int]
    draft: list[int | None]  # what is left of it
    limit: int
    on_track: bool = True  # the last token was the draft's

    def guess(self, free: int) -> list[int]:
        """The draft up to its next edit, or at least the `free` tokens that cost nothing."""
        sure = [*self.draft, None].index(None) if self.on_track else 0
        return [token for token in self.draft if token is not None][: max(sure, free)]

    def accept(self, token: int) -> None:
        self.ids.append(token)
        self.on_track = token in [each for each in self.draft if each is not None][:LOOK_AHEAD]
        if self.on_track:
            del self.draft[: self.draft.index(token) + 1]

    def has_ended(self, end: int) -> bool:
        return len(self.ids) > 1 and (self.ids[-1] == end or len(self.ids) > self.limit)


def greedy(
    model: PreTrainedModel,
    features: Tensor,
    mask: Tensor,
    drafts: Sequence[Draft] | None = None,
    shortlists: Sequence[Tensor] | None = None,
    decoder: nn.Module | None = None,
) -> list[list[int] | None]:
    """Each row's tokens, or `None` if it has not ended by twice its source's length.

    `drafts` change only the speed. With `shortlists`, a row chooses among its own list of token ids.
    `decoder` stands in for the model's own.
    """
    config, device, end = model.config, features.device, model.config.eos_token_id
    embeddings = model.get_output_embeddings().weight
    vocabulary, forbidden = torch.arange(len(embeddings), device=device), None
    if shortlists is not None:
        forbidden = torch.ones(len(features), len(embeddings), dtype=torch.bool)
        for banned, shortlist in zip(forbidden, shortlists, strict=True):
            banned[shortlist] = False
        vocabulary = torch.cat(list(shortlists)).unique().to(device)
        forbidden, embeddings = forbidden.to(device)[:, vocabulary], embeddings[vocabulary]

    kind = BartPasses if config.model_type == "bart" else WholePasses
    passes: Passes = kind(decoder or model.get_decoder(), features, mask)
    rows = going = [
        _Row(index, [config.decoder_start_token_id], list(drafts[index]) if drafts else [], 2 * length + 8)
        for index, length in enumerate(mask.sum(1).tolist())
    ]
    while going:
        free = TOKENS_PER_PASS // len(going)
        guesses = [[token for token in row.guess(free) if token != end] for row in going]
        pairs = list(zip(going, guesses, strict=True))
        logits = passes([Stretch(row.index, row.ids + guess, len(row.ids) - 1) for row, guess in pairs]) @ embeddings.T
        if forbidden is not None:
            logits.masked_fill_(
                forbidden[[row.index for row, guess in pairs for _ in range(len(guess) + 1)]], -torch.inf
            )
        tokens = iter(vocabulary[logits.argmax(-1)].tolist())
        for row, guess in pairs:
            for token, guessed in zip(list(islice(tokens, len(guess) + 1)), [*guess, None], strict=True):
                row.accept(token)
                if token != guessed or row.has_ended(end):
                    break
        going = [row for row in going if not row.has_ended(end)]
    return [row.ids if row.ids[-1] == end else None for row in rows]
