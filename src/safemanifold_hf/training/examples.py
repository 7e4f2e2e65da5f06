"""Training rows as tensors, and the batches that they form."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import torch
from torch import Tensor

from ..backbone import Backbone, length_mask, pad
from ..data.labels import Marked, Pair
from ..models import GPPNet
from ..moderation.reader import Reader
from ..text.view import is_shouted
from .alignment import align, edited_slots, gather_slots
from .features import cached_features
from .labels import token_marks


@dataclass(frozen=True)
class Example:
    """A source of L tokens and its target of T."""

    pair: Pair
    source_ids: Tensor  # (L,)
    source_features: Tensor  # (L, F)
    marks: Tensor  # (L,), see `token_marks`
    kept: Tensor  # (L,): the slots that hold the same token in the target
    edited: Tensor  # (L,): the others, and those with an insertion after them
    target_ids: Tensor  # (T,)
    target_features: Tensor  # (T, F)
    places: Tensor  # (T,), see `align`


@dataclass(frozen=True)
class Batch:
    features: Tensor  # (B, L, F)
    mask: Tensor  # (B, L)
    filled: Tensor  # (B, L, F): the target's features in the source's slots
    inserted: Tensor  # (B, L, F): and those inserted after each slot
    kept: Tensor  # (B, L, 1)
    edited: Tensor  # (B, L, 1)

    def latents(self, gppnet: GPPNet) -> tuple[Tensor, Tensor]:
        """The source's and the target's. A slot that is not edited keeps its latent, with any harm in it."""
        source = gppnet(self.features, self.mask)
        return source, torch.where(self.edited, gppnet(self.filled, self.mask, self.inserted), source)

    def vague(self, rows: Tensor) -> "Batch":
        """The `rows` (B, 1, 1) say which words go, but not what comes instead."""
        return replace(
            self,
            filled=self.filled * (self.kept | ~rows),
            inserted=self.inserted * ~rows,
            edited=self.edited & ~(rows & self.kept),
        )


def as_viewed(pair: Pair, reader: Reader) -> Pair:
    """As the pipeline would show it to the model: with stand-ins, and without disguises or shouting."""
    source, target = (reader.whole(text).view for text in pair.texts)
    spans = pair.source.spans and tuple(source.from_original(*span) for span in pair.source.spans)
    lowered = is_shouted(source.original) and not is_shouted(target.original)
    return Pair(Marked(source.text, spans), target.text.lower() if lowered else target.text, pair.label)


def make_examples(pairs: Sequence[Pair], backbone: Backbone, cache: Path) -> list[Example]:
    texts = sorted({text for pair in pairs for text in pair.texts})
    tokens = dict(zip(texts, backbone.tokenize(texts), strict=True))
    features = cached_features(texts, backbone, cache)
    spelling = [
        each.strip().lower() for each in backbone.tokenizer.decode([[i] for i in range(len(backbone.tokenizer))])
    ]
    examples = []
    for pair in pairs:
        before, after = (tokens[text] for text in pair.texts)
        old, new = ([spelling[i] for i in side.ids] for side in (before, after))
        places = align(old, new)
        kept, edited = map(torch.tensor, edited_slots(old, new, places))
        marks = token_marks(pair.source, before)
        examples.append(
            Example(
                pair=pair,
                source_ids=torch.tensor(before.ids),
                source_features=features[pair.source.text],
                marks=marks.masked_fill(kept & (marks > 0), 0) if old != new else marks,
                kept=kept,
                edited=edited,
                target_ids=torch.tensor(after.ids),
                target_features=features[pair.target],
                places=torch.tensor(places),
            )
        )
    return examples


def collate_features(rows: Sequence[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    """Cached features as one batch (B, L, F) in fp32, and its mask (B, L)."""
    return pad(rows).to(device, torch.float32), length_mask(rows).to(device)


def collate(examples: Sequence[Example], device: torch.device) -> Batch:
    slots = pad([gather_slots(each.target_features.float(), each.places, len(each.source_ids)) for each in examples])
    features, mask = collate_features([each.source_features for each in examples], device)
    filled, inserted = slots.to(device).unbind(2)
    kept, edited = pad([each.kept for each in examples]), pad([each.edited for each in examples])
    return Batch(features, mask, filled, inserted, kept.to(device)[..., None], edited.to(device)[..., None])


def batch_stream(lengths: Sequence[int], batch_size: int, seed: int) -> Iterator[list[int]]:
    """Epoch after epoch of full batches of similar lengths. A short last batch is filled with repeats."""
    for epoch in count():
        rng = random.Random(f"{seed} {epoch}")
        batches = math.ceil(len(lengths) / batch_size)
        rows = [*range(len(lengths)), *rng.choices(range(len(lengths)), k=batches * batch_size - len(lengths))]
        rows.sort(key=lambda row: lengths[row] + 2 * rng.random())
        for batch in rng.sample(range(batches), batches):
            yield rows[batch * batch_size : (batch + 1) * batch_size]
