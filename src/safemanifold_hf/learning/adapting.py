"""A few steps of training for the guard, and new landmarks for the manifold."""

import copy
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ..backbone import Backbone, Tokens, batches, pad
from ..models import GPPNet, Guard, SafeManifold
from .lessons import Lesson

MAX_NEW_LANDMARKS = 512


@dataclass(frozen=True)
class Settings:
    """They were chosen on `benchmarks/standards/tuning`. A step takes `lessons` sentences and `anchors` others."""

    steps: int = 48
    lessons: int = 12
    anchors: int = 12
    learning_rate: float = 4e-4
    anchor_weight: float = 2.0
    new_weight: float = 3.0  # how much more often a sentence is shown if the guard disagrees with the moderator


def adapted_guard(
    guard: Guard,
    backbone: Backbone,
    lessons: Sequence[Lesson],
    anchors: Sequence[Lesson],
    settings: Settings,
    progress: Callable[[range], Iterable[int]] = iter,
) -> Guard:
    """Steps grow with the root of the number of lessons beyond a hundred."""
    guard, rng = copy.deepcopy(guard).eval().requires_grad_(), random.Random(0)
    steps = round(settings.steps * max(1.0, len(lessons) / 100) ** 0.5)
    optimizer = torch.optim.AdamW(guard.parameters(), settings.learning_rate, weight_decay=0.0)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 4, 2 - 2 * step / steps, 1))
    weights = [settings.new_weight if each.is_new else 1.0 for each in lessons]
    for _ in progress(range(steps)):
        shown = [(each, 1.0) for each in rng.choices(lessons, weights, k=settings.lessons)]
        shown += [(each, settings.anchor_weight) for each in rng.sample(anchors, settings.anchors)]
        for batch in batches(shown, lambda each: len(each[0].tokens.ids), 14):
            own, factors = zip(*batch, strict=True)
            (_losses(guard, backbone, own) @ torch.tensor(factors, device=guard.device)).backward()
        torch.nn.utils.clip_grad_norm_(guard.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    for weight in guard.requires_grad_(False).parameters():
        weight.copy_(weight.half())  # so that it is stored in half the space
    return guard


def _losses(guard: Guard, backbone: Backbone, lessons: Sequence[Lesson]) -> Tensor:
    def summed(logits: Tensor, targets: Tensor) -> Tensor:
        targets = targets.to(logits)
        losses = functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
        return (losses * ~targets.isnan()).sum(1)

    features, mask = backbone.encode([each.tokens for each in lessons], guard.updates)
    logits, marks = guard(features, mask)
    scores = summed(guard.scale * logits + guard.shift, torch.stack([each.scores for each in lessons]))
    return scores + summed(marks, pad([each.marks for each in lessons], torch.nan)) / mask.sum(1)


@torch.no_grad()
def grown_manifold(
    manifold: SafeManifold, gppnet: GPPNet, backbone: Backbone, safe: Sequence[Tokens], anchors: Sequence[Tokens]
) -> SafeManifold:
    """With some of the `safe` sentences' tokens as further landmarks. The `anchors` are projected as before."""

    def latents(sentences: Sequence[Tokens]) -> Tensor:
        encoded = map(backbone.encode, batches(sentences[:MAX_NEW_LANDMARKS], lambda each: len(each.ids), 64))
        return torch.cat([gppnet(features, mask)[mask] for features, mask in encoded]).float()

    if not safe:
        return manifold
    generator, new = torch.Generator().manual_seed(0), latents(safe)
    new = new[torch.randperm(len(new), generator=generator)[:MAX_NEW_LANDMARKS]]
    return manifold.with_landmarks(new, latents(anchors), generator)
