"""The frozen language model: text to features (E), and features to text (D)."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..models import DecoderAdapter
from ..models.lora import LowRankUpdates
from .batching import length_mask, pad
from .bf16 import bf16_copy
from .decoding import Draft, Row, greedy
from .int8 import Int8Copies, int8_copy
from .tokens import Tokens
from .vocabulary import Vocabulary, output_scale

BART_BASE = "facebook/bart-base"
BART_BASE_REVISION = "aadd2ab0ae0c8268c7c9693540e9904811f36177"


class Decoded(str):
    """A text that carries the decoder's log-probability of it."""

    log_probability = 0.0


@dataclass(frozen=True)
class Backbone:
    """With `int8_copies`, it runs in int8, for inference only."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    int8_copies: Int8Copies | None = None

    def for_int8_training(self) -> "Backbone":
        return Backbone(int8_copy(self.model, keep=[self.model.get_output_embeddings()]), self.tokenizer)

    def for_bf16_training(self) -> "Backbone":
        return Backbone(bf16_copy(self.model, keep=[self.model.get_output_embeddings()]), self.tokenizer)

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
        return output_scale(self.model) * hidden @ self.model.get_output_embeddings().weight[vocabulary].T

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

        If the adapter has words, a row chooses only among their tokens and its source's.
        """
        shortlists = None
        if sources is not None and adapter.config.words:
            common = _token_ids(self.tokenizer, tuple(adapter.config.words))
            cased = self.tokenize([f"{source.text.lower()} {source.text.title()}" for source in sources])
            shortlists = [torch.cat([common, torch.tensor(a.ids + b.ids)]) for a, b in zip(sources, cased, strict=True)]
        output = self.model.get_output_embeddings()
        rough = self.int8_copies.of(output, None) if self.int8_copies and shortlists is None else None
        with self.adapted(self.model.get_decoder(), adapter.updates) as decoder:
            rows = greedy(self.model, features, mask, drafts, Vocabulary(self.model, shortlists, rough), decoder)
        return [None if row is None else self._text(row, sources[i] if sources else None) for i, row in enumerate(rows)]

    def _text(self, row: Row, source: Tokens | None) -> Decoded:
        """T5 has no token for an emoji or a brace. An unknown token gets the characters of the one that it copies."""
        unknown, special = self.tokenizer.unk_token_id, set(self.tokenizer.all_special_ids)
        kept = [each for each in row.ids if each == unknown or each not in special]
        text = self.tokenizer.decode(kept, clean_up_tokenization_spaces=False)
        if unknown in kept:
            copied: dict[int, str] = {}
            if source is not None:
                for old, new, size in SequenceMatcher(None, source.ids, kept, autojunk=False).get_matching_blocks():
                    copied |= {new + i: source.text[slice(*source.offsets[old + i])] for i in range(size)}
            pieces = (copied.get(place, "") for place, each in enumerate(kept) if each == unknown)
            text = re.sub(re.escape(self.tokenizer.unk_token), lambda _: next(pieces, ""), text)
        decoded = Decoded(text.strip())
        decoded.log_probability = row.log_probability
        return decoded


@lru_cache(maxsize=4)
def _token_ids(tokenizer: PreTrainedTokenizerBase, words: tuple[str, ...]) -> Tensor:
    spellings = [" " + spelling for word in words for spelling in (word, word.capitalize())]
    marks = [before + mark for mark in ".,!?;:-" for before in ("", " ")]
    return torch.tensor(sorted({i for ids in tokenizer(spellings + marks)["input_ids"] for i in ids}))
