"""The frozen language model: text to features (E), and features to text (D)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..models import DecoderAdapter
from ..models.lora import LowRankUpdates
from .batching import length_mask, pad
from .decoding import Draft, greedy
from .int8 import Int8Copies, int8_copy
from .tokens import Tokens

BART_BASE = "facebook/bart-base"
BART_BASE_REVISION = "aadd2ab0ae0c8268c7c9693540e9904811f36177"


@dataclass(frozen=True)
class Backbone:
    """With `int8_copies`, it runs in int8, for inference only."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    int8_copies: Int8Copies | None = None

    def for_int8_training(self) -> "Backbone":
        return Backbone(int8_copy(self.model, keep=[self.model.get_output_embeddings()]), self.tokenizer)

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
            Tokens(sentence, ids, [(max(start - 1, 0), max(end - 1, 0)) for start, end in offsets])
            for sentence, ids, offsets in zip(sentences, batch["input_ids"], batch["offset_mapping"], strict=True)
        ]

    def cost(self, word: str) -> int:
        """The word's number of tokens."""
        word = word.encode(errors="replace").decode()  # the tokenizer refuses half a surrogate pair
        return len(self.tokenizer.backend_tokenizer.encode(" " + word, add_special_tokens=False))

    @contextmanager
    def adapted(self, network: nn.Module, updates: LowRankUpdates | None = None) -> Iterator[Any]:
        """`network` under a LoRA, or its int8 copy with that LoRA merged in."""
        if self.int8_copies is not None:
            yield self.int8_copies.of(network, updates)
        else:
            with updates.applied_to(network) if updates else nullcontext():
                yield network

    def encode(self, tokens: Sequence[Tokens], updates: LowRankUpdates | None = None) -> tuple[Tensor, Tensor]:
        """Features (B, L, F) and their mask (B, L)."""
        rows = [torch.tensor(row.ids, device=self.model.device) for row in tokens]
        mask = length_mask(rows)
        with self.adapted(self.model.get_encoder(), updates) as encoder:
            if self.int8_copies is None:
                ids = pad(rows, self.tokenizer.pad_token_id)
                return encoder(input_ids=ids, attention_mask=mask).last_hidden_state, mask

            # Rounding would magnify the last-digit differences that padding makes, so each length has its own pass.
            features, lengths = torch.zeros(*mask.shape, self.model.config.d_model), mask.sum(1)
            for length in lengths.unique().tolist():
                ids = torch.stack([row for row in rows if len(row) == length])
                features[lengths == length, :length] = encoder(input_ids=ids).last_hidden_state
            return features, mask

    def logits(
        self, features: Tensor, mask: Tensor, labels: Tensor, adapter: DecoderAdapter, vocabulary: Tensor
    ) -> Tensor:
        """Teacher-forced logits over the token ids in `vocabulary`, a row for each of the `labels` that is not -100."""
        decoder = self.model.get_decoder()
        with adapter.updates.applied_to(decoder):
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
    def decode(
        self,
        features: Tensor,
        mask: Tensor,
        adapter: DecoderAdapter,
        drafts: Sequence[Draft] | None = None,
        sources: Sequence[Tokens] | None = None,
    ) -> list[str | None]:
        """Greedy decoding, with `None` for a row that does not end: never a cut-off text.

        Given its source, a row chooses only among the tokens of that and of the adapter's words.
        """
        shortlists = None
        if sources is not None and adapter.config.words:
            common = _token_ids(self.tokenizer, tuple(adapter.config.words))
            cased = self.tokenize([f"{source.text.lower()} {source.text.title()}" for source in sources])
            shortlists = [torch.cat([common, torch.tensor(a.ids + b.ids)]) for a, b in zip(sources, cased, strict=True)]
        with self.adapted(self.model.get_decoder(), adapter.updates) as decoder:
            rows = greedy(self.model, features, mask, drafts, shortlists, decoder)
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return [None if ids is None else self.tokenizer.decode(ids, **options).strip() for ids in rows]


@lru_cache(maxsize=4)
def _token_ids(tokenizer: PreTrainedTokenizerBase, words: tuple[str, ...]) -> Tensor:
    spellings = [" " + spelling for word in words for spelling in (word, word.capitalize())]
    marks = [before + mark for mark in ".,!?;:-" for before in ("", " ")]
    return torch.tensor(sorted({i for ids in tokenizer(spellings + marks)["input_ids"] for i in ids}))
