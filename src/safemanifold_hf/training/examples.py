"""Training rows as tensors, and the batches that they form."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import torch
from torch import Tensor

from ..backbone import Backbone, length_mask, pad
from ..data.lexicon import toxic_word_spans
from .alignment import align, gather_slots
from .features import cached_features


@dataclass(frozen=True)
class Example:
    """A source of L tokens and its target of T. A safe sentence is its own target."""

    source_ids: Tensor  # (L,)
    source_features: Tensor  # (L, F)
    toxic: Tensor  # (L,)
    target_ids: Tensor  # (T,)
    target_features: Tensor  # (T, F)
    places: Tensor  # (T,), see `align`


@dataclass(frozen=True)
class Batch:
    features: Tensor  # (B, L, F)
    mask: Tensor  # (B, L)
    filled: Tensor  # (B, L, F): the target's features in the source's slots
    inserted: Tensor  # (B, L, F): and those inserted after each slot


def make_examples(
    pairs: Sequence[tuple[str, str]], toxic_words: frozenset[str], backbone: Backbone, cache: Path
) -> list[Example]:
    texts = sorted({text for pair in pairs for text in pair})
    tokens = dict(zip(texts, backbone.tokenize(texts), strict=True))
    features = cached_features(texts, backbone, cache)
    spelling = [
        token.lstrip("Ġ▁").lower() for token in backbone.tokenizer.convert_ids_to_tokens(range(len(backbone.tokenizer)))
    ]
    examples = []
    for source, target in pairs:
        toxic = toxic_word_spans(source, toxic_words)
        before, after = tokens[source], tokens[target]
        examples.append(
            Example(
                source_ids=torch.tensor(before.ids),
                source_features=features[source],
                toxic=torch.tensor(before.within(toxic)),
                target_ids=torch.tensor(after.ids),
                target_features=features[target],
                places=torch.tensor(align([spelling[i] for i in before.ids], [spelling[i] for i in after.ids])),
            )
        )
    return examples


def collate_features(rows: Sequence[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    """Cached features as one batch (B, L, F) in fp32, and its mask (B, L)."""
    return pad(rows).to(device, torch.float32), length_mask(rows).to(device)


def collate(examples: Sequence[Example], device: torch.device) -> Batch:
    slots = pad([gather_slots(each.target_features.float(), each.places, len(each.source_ids)) for each in examples])
    return Batch(*collate_features([each.source_features for each in examples], device), *slots.to(device).unbind(2))


def batch_stream(lengths: Sequence[int], batch_size: int, seed: int) -> Iterator[list[int]]:
    """Epoch after epoch of full batches of similar lengths. A short last batch is filled with repeats."""
    for epoch in count():
        rng = random.Random(f"{seed} {epoch}")
        batches = math.ceil(len(lengths) / batch_size)
        rows = [*range(len(lengths)), *rng.choices(range(len(lengths)), k=batches * batch_size - len(lengths))]
        rows.sort(key=lambda row: lengths[row] + 2 * rng.random())
        for batch in rng.sample(range(batches), batches):
            yield rows[batch * batch_size : (batch + 1) * batch_size]
