"""A few steps of training for the guard and the gate, and new landmarks for the manifold."""

import copy
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..batching import batches
from ..models import SafeManifold
from ..models.padding import length_mask, pad
from ..text.tokens import Tokens
from .lessons import Lesson

Encode = Callable[[Sequence[Tokens]], tuple[Tensor, Tensor]]

MAX_NEW_LANDMARKS = 512


@dataclass(frozen=True)
class Settings:
    """A step takes `lessons` sentences and `anchors` others. Tune these on `benchmarks/standards/tuning`."""

    steps: int = 150
    lessons: int = 16
    anchors: int = 16
    learning_rate: float = 5e-4
    gate_learning_rate: float = 5e-5
    anchor_weight: float = 2.0
    new_weight: float = 3.0  # how much more often a sentence is shown if the guard disagrees with the moderator


def cached(encode: Encode, sentences: Iterable[Tokens]) -> Encode:
    """Return an encoder that has encoded these `sentences` already."""
    known: dict[str, Tensor] = {}
    with torch.no_grad():
        for batch in batches({each.text: each for each in sentences}.values(), lambda each: len(each.ids), 64):
            known |= {each.text: row[real] for each, row, real in zip(batch, *encode(batch), strict=True)}

    def recall(batch: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        if not all(each.text in known for each in batch):
            return encode(batch)
        rows = [known[each.text] for each in batch]
        return pad(rows), length_mask(rows)

    return recall


def adapted(
    detector: Any,
    encode: Encode | None,
    lessons: Sequence[Lesson],
    anchors: Sequence[Lesson],
    settings: Settings,
    progress: Callable[[range], Iterable[int]] = iter,
) -> Any:
    """Return a trained copy of a guard, or with no `encode` of a gate, which has its own encoder.

    Steps grow with the root of the number of lessons beyond a hundred.
    """
    guard, rng = copy.deepcopy(detector).eval().requires_grad_(), random.Random(0)
    rate, encode = (settings.learning_rate, encode) if encode else (settings.gate_learning_rate, guard.encode)
    steps = round(settings.steps * max(1.0, len(lessons) / 100) ** 0.5)
    optimizer = torch.optim.AdamW(guard.parameters(), rate, weight_decay=0.0)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 4, 2 - 2 * step / steps, 1))
    weights = [settings.new_weight if each.is_new else 1.0 for each in lessons]
    for _ in progress(range(steps)):
        shown = [(each, 1.0) for each in rng.choices(lessons, weights, k=settings.lessons)]
        shown += [(each, settings.anchor_weight) for each in rng.sample(anchors, settings.anchors)]
        for batch in batches(shown, lambda each: len(each[0].tokens.ids), 24):
            own, factors = zip(*batch, strict=True)
            (_losses(guard, encode, own) @ torch.tensor(factors, device=guard.device)).backward()
        torch.nn.utils.clip_grad_norm_(guard.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    for weight in guard.requires_grad_(False).parameters():
        weight.copy_(weight.half())  # so that it is stored in half the space
    return guard


def _losses(guard: Any, encode: Encode, lessons: Sequence[Lesson]) -> Tensor:
    def summed(logits: Tensor, targets: Tensor) -> Tensor:
        targets = targets.to(logits)
        losses = functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
        return (losses * ~targets.isnan()).sum(1)

    features, mask = encode([each.tokens for each in lessons])
    logits, marks = guard(features, mask)
    scores = summed(guard.scale * logits + guard.shift, torch.stack([each.scores for each in lessons]))
    return scores + summed(marks, pad([each.marks for each in lessons], torch.nan)) / mask.sum(1)


@torch.no_grad()
def grown_manifold(pipe: Any, safe: Sequence[Tokens], anchors: Sequence[Tokens]) -> SafeManifold:
    """With some of the `safe` sentences' tokens as further landmarks. The `anchors` are projected as before."""

    def latents(sentences: Sequence[Tokens]) -> Tensor:
        sources = map(pipe.encode, batches(sentences[:MAX_NEW_LANDMARKS], lambda each: len(each.ids), 64))
        return torch.cat([each.latents[each.mask] for each in sources]).float()

    if not safe:
        return pipe.manifold
    generator, new = torch.Generator().manual_seed(0), latents(safe)
    new = new[torch.randperm(len(new), generator=generator)[:MAX_NEW_LANDMARKS]]
    return pipe.manifold.with_landmarks(new, latents(anchors), generator)
