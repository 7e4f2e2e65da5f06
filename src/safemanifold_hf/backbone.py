"""The frozen language model: text to features (E), and features to text (D)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .models import DecoderAdapter

BART_BASE = "facebook/bart-base"
BART_BASE_REVISION = "aadd2ab0ae0c8268c7c9693540e9904811f36177"


@dataclass(frozen=True)
class Tokens:
    """A sentence's token ids, and each token's offsets in it. A special token spans nothing."""

    ids: list[int]
    offsets: list[tuple[int, int]]

    def within(self, spans: Sequence[tuple[int, int]]) -> list[bool]:
        """For each token, whether it overlaps one of the character spans."""
        return [any(max(start, a) < min(end, b) for a, b in spans) for start, end in self.offsets]


def pad(rows: Sequence[Tensor], value: float = 0) -> Tensor:
    return pad_sequence(list(rows), batch_first=True, padding_value=value)


def length_mask(rows: Sequence[Tensor]) -> Tensor:
    """True where `pad(rows)` holds real tokens."""
    return pad([torch.ones(len(row), dtype=torch.bool, device=row.device) for row in rows])


@dataclass(frozen=True)
class Backbone:
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase

    def tokenize(self, sentences: Sequence[str]) -> list[Tokens]:
        """A leading space gives a word the same tokens first in a sentence as later. `<s>` in a text is plain text."""
        if not sentences:
            return []
        batch = self.tokenizer(
            [" " + sentence for sentence in sentences],
            return_offsets_mapping=True,
            split_special_tokens=True,
            verbose=False,
        )
        return [
            Tokens(ids, [(max(start - 1, 0), max(end - 1, 0)) for start, end in offsets])
            for ids, offsets in zip(batch["input_ids"], batch["offset_mapping"], strict=True)
        ]

    @torch.no_grad()
    def encode(self, tokens: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """Features (B, L, F) and their mask (B, L)."""
        rows = [torch.tensor(row.ids, device=self.model.device) for row in tokens]
        mask = length_mask(rows)
        encoded = self.model.get_encoder()(input_ids=pad(rows, self.tokenizer.pad_token_id), attention_mask=mask)
        return encoded.last_hidden_state, mask

    def logits(
        self, features: Tensor, mask: Tensor, labels: Tensor, adapter: DecoderAdapter, vocabulary: Tensor
    ) -> Tensor:
        """Teacher-forced logits over the token ids in `vocabulary`, a row for each of the `labels` that is not -100."""
        decoder = self.model.get_decoder()
        with adapter.applied_to(decoder):
            hidden = decoder(
                input_ids=self.model.prepare_decoder_input_ids_from_labels(labels),
                encoder_hidden_states=features,
                encoder_attention_mask=mask,
                use_cache=False,
            ).last_hidden_state[labels != -100]
        if getattr(self.model.config, "scale_decoder_outputs", False):  # T5
            hidden = hidden * hidden.shape[-1] ** -0.5
        return hidden @ self.model.get_output_embeddings().weight[vocabulary].T

    @torch.no_grad()
    def decode(self, features: Tensor, mask: Tensor, adapter: DecoderAdapter) -> list[str | None]:
        """Greedy decoding. A row that has not ended by twice its source's length is `None`, never a cut-off text."""
        config = self.model.config
        limits = 2 * mask.sum(1) + 8
        rows = torch.arange(len(features), device=features.device)
        ids = torch.full((len(features), 1), config.decoder_start_token_id, device=features.device)
        texts: list[str | None] = [None] * len(features)
        cache = None
        with adapter.applied_to(self.model.get_decoder()):
            while len(rows):
                output = self.model(
                    encoder_outputs=(features[rows],),
                    attention_mask=mask[rows],
                    decoder_input_ids=ids[:, -1:],
                    cache=cache,
                    use_cache=True,
                )
                cache = output.cache
                ids = torch.cat([ids, output.logits[:, -1].argmax(-1, keepdim=True)], 1)
                ended = ids[:, -1] == config.eos_token_id
                for row, tokens in zip(rows[ended].tolist(), ids[ended].tolist(), strict=True):
                    text = self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
                    texts[row] = text.strip()
                going = ~ended & (ids.shape[1] <= limits[rows])
                if not going.all():
                    rows, ids = rows[going], ids[going]
                    cache.batch_select_indices(going.nonzero()[:, 0])
        return texts
