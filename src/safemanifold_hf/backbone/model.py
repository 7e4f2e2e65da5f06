"""The frozen language model: text to features (E), and features to text (D)."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..engine.decoder import DecoderPasses, Stretch
from ..engine.guard import GuardEngine
from ..models import DecoderAdapter, Gate, Guard
from ..models.lora import LowRankUpdates
from ..text.tokens import SentenceTokenizer, Tokens
from .bf16 import bf16_copy
from .decoder_passes import passes_for
from .decoding import Draft, Predict, Row, greedy
from .engines import Engines
from .int8_training import int8_copy
from .padding import length_mask, pad
from .vocabulary import Vocabulary, output_scale

BART_BASE = "facebook/bart-base"
BART_BASE_REVISION = "aadd2ab0ae0c8268c7c9693540e9904811f36177"


class Decoded(str):
    """A text that carries the decoder's log-probability of it."""

    log_probability = 0.0


@dataclass(frozen=True)
class Backbone:
    """With `engines`, it runs in int8, for inference only."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    engines: Engines | None = None

    def for_int8_training(self) -> "Backbone":
        return Backbone(int8_copy(self.model, keep=[self.model.get_output_embeddings()]), self.tokenizer)

    def for_bf16_training(self) -> "Backbone":
        return Backbone(bf16_copy(self.model, keep=[self.model.get_output_embeddings()]), self.tokenizer)

    @property
    def sentence_tokenizer(self) -> SentenceTokenizer:
        return SentenceTokenizer(self.tokenizer.backend_tokenizer)

    def tokenize(self, sentences: Sequence[str]) -> list[Tokens]:
        return self.sentence_tokenizer.tokenize(sentences)

    def cost(self, word: str) -> int:
        return self.sentence_tokenizer.cost(word)

    def encode(self, tokens: Sequence[Tokens], updates: LowRankUpdates | None = None) -> tuple[Tensor, Tensor]:
        """Features (B, L, F) and their mask (B, L)."""
        rows = [torch.tensor(row.ids, device=self.model.device) for row in tokens]
        mask, encoder = length_mask(rows), self.model.get_encoder()
        if self.engines is not None:
            return torch.from_numpy(self.engines.encoder(self.model, updates)([row.ids for row in tokens])), mask
        with updates.applied_to(encoder) if updates else nullcontext():
            return encoder(
                input_ids=pad(rows, self.tokenizer.pad_token_id), attention_mask=mask
            ).last_hidden_state, mask

    def steady(self, network: nn.Module, method: str = "__call__") -> Callable[..., Tensor]:
        """A network that feeds the decoder. Beside the engine it runs in fp64, and gives the same in any batch.

        In fp32 a batch changes the last digits, which int8 rounding would magnify into another rewrite.
        """
        if self.engines is None:
            return getattr(network, method)
        precise = getattr(self.engines.in_fp64(self.model, network), method)
        return lambda *given: precise(*map(_widened, given)).float()

    def scorer(self, guard: Guard, gate: Gate | None = None) -> "GuardEngine | _GuardInTorch":
        """The `gate` is used only on the engine."""
        return _GuardInTorch(self, guard) if self.engines is None else self.engines.guard(self.model, guard, gate)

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
        with self._predictor(features, mask, adapter, shortlists) as predict:
            rows = greedy(self.model.config, predict, mask.sum(1).tolist(), drafts)
        return [None if row is None else self._text(row, sources[i] if sources else None) for i, row in enumerate(rows)]

    @contextmanager
    def _predictor(
        self, features: Tensor, mask: Tensor, adapter: DecoderAdapter, shortlists: Sequence[Tensor] | None
    ) -> Iterator[Predict]:
        def from_torch(hidden: Tensor, stretches: Sequence[Stretch]) -> list[tuple[int, float]]:
            return vocabulary.likeliest(hidden, [each.row for each in stretches for _ in each.ids[each.start :]])

        vocabulary = Vocabulary(self.model, shortlists)
        if self.engines is None:
            with adapter.updates.applied_to(decoder := self.model.get_decoder()):
                passes = passes_for(self.model.config.model_type, decoder, features, mask)
                yield lambda stretches: from_torch(passes(stretches), stretches)
            return
        rounded = DecoderPasses(self.engines.decoder(self.model, adapter.updates), features.numpy(), mask.numpy())
        if shortlists is None:
            output = self.engines.output_layer(self.model)
            yield lambda stretches: output.likeliest(rounded(stretches))
        else:
            yield lambda stretches: from_torch(torch.from_numpy(rounded(stretches)), stretches)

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


def _widened(value: object) -> object:
    return value.double() if isinstance(value, Tensor) and value.is_floating_point() else value


class _GuardInTorch:
    def __init__(self, backbone: Backbone, guard: Guard) -> None:
        self.backbone, self.guard, self.categories = backbone, guard, guard.config.categories

    def __call__(self, tokens: Sequence[Tokens], strictest: float) -> tuple[np.ndarray, np.ndarray]:
        scores, marks = self.guard.score(*self.backbone.encode(tokens, self.guard.updates))
        return scores.numpy(force=True), marks.numpy(force=True)


@lru_cache(maxsize=4)
def _token_ids(tokenizer: PreTrainedTokenizerBase, words: tuple[str, ...]) -> Tensor:
    spellings = [" " + spelling for word in words for spelling in (word, word.capitalize())]
    marks = [before + mark for mark in ".,!?;:-" for before in ("", " ")]
    return torch.tensor(sorted({i for ids in tokenizer(spellings + marks)["input_ids"] for i in ids}))
