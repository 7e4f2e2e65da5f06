"""Greedy decoding, sped up by a draft. A rewrite mostly copies, so one pass can confirm many tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache, PreTrainedModel

TOKENS_PER_PASS = 96  # below about this many, a pass costs little more than reading the weights
LOOK_AHEAD = 5


@dataclass
class _Row:
    index: int
    draft: list[int]  # the tokens expected next
    limit: int
    ids: list[int] = field(default_factory=list)

    def accept(self, token: int) -> None:
        self.ids.append(token)
        if token in self.draft[:LOOK_AHEAD]:
            del self.draft[: self.draft.index(token) + 1]


def greedy(
    model: PreTrainedModel,
    features: Tensor,
    mask: Tensor,
    drafts: Sequence[Sequence[int]] | None = None,
    shortlists: Sequence[Tensor] | None = None,
    decoder: nn.Module | None = None,
) -> list[list[int] | None]:
    """Each row's tokens, or `None` if it has not ended by twice its source's length.

    `drafts` change only the speed. With `shortlists`, a row chooses among its own list of token ids.
    `decoder` stands in for the model's own.
    """
    config, decoder, device = model.config, decoder or model.get_decoder(), features.device
    embeddings = model.get_output_embeddings().weight
    vocabulary, forbidden = torch.arange(len(embeddings), device=device), None
    if shortlists is not None:
        forbidden = torch.ones(len(features), len(embeddings), dtype=torch.bool)
        for banned, shortlist in zip(forbidden, shortlists, strict=True):
            banned[shortlist] = False
        vocabulary = (~forbidden).any(0).nonzero()[:, 0].to(device)
        forbidden, embeddings = forbidden.to(device)[:, None, vocabulary], embeddings[vocabulary]

    rows = [
        _Row(index, list(drafts[index]) if drafts else [], 2 * length + 8, [config.decoder_start_token_id])
        for index, length in enumerate(mask.sum(1).tolist())
    ]
    results: list[list[int] | None] = [None] * len(rows)
    cache, done = EncoderDecoderCache(DynamicCache(), DynamicCache()), 0
    while rows:
        # The cache holds what every row has confirmed. A row that is further ahead reads its own tokens again.
        guesses = [(row.ids + row.draft)[done : done + max(TOKENS_PER_PASS // len(rows), 1)] for row in rows]
        width = max(map(len, guesses))
        given = [guess + [config.pad_token_id] * (width - len(guess)) for guess in guesses]
        hidden = decoder(
            input_ids=torch.tensor(given, device=device),
            encoder_hidden_states=features,
            encoder_attention_mask=mask,
            cache=cache,
            use_cache=True,
        ).last_hidden_state
        logits = hidden @ embeddings.T
        if forbidden is not None:
            logits = logits.masked_fill(forbidden, -torch.inf)

        going = []
        for place, (row, tokens) in enumerate(zip(rows, vocabulary[logits.argmax(-1)].tolist(), strict=True)):
            for step in range(len(row.ids) - 1 - done, width):
                if given[place][step] != row.ids[-1] or _has_ended(row, config.eos_token_id):
                    break
                row.accept(tokens[step])
            if not _has_ended(row, config.eos_token_id):
                going.append(place)
            elif row.ids[-1] == config.eos_token_id:
                results[row.index] = row.ids
        if not going:
            break
        if len(going) < len(rows):
            kept = torch.tensor(going, device=device)
            rows, features, mask = [rows[place] for place in going], features[kept], mask[kept]
            forbidden = None if forbidden is None else forbidden[kept]
            cache.batch_select_indices(kept)
        cached, done = done + width, min(done + width, *(len(row.ids) - 1 for row in rows))
        if done < cached:
            cache.crop(done - cached)
    return results


def _has_ended(row: _Row, end: int) -> bool:
    return len(row.ids) > 1 and (row.ids[-1] == end or len(row.ids) > row.limit)
