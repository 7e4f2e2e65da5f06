"""What one call to the pipeline samples from, and with: its sentences, their noise and its settings."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..backbone import Tokens
from ..constants import BROADER
from ..text.edits import Span
from .projections import Projection

StepCallback = Callable[[Any, int, Tensor, dict[str, Tensor]], dict[str, Tensor]]


@dataclass(frozen=True)
class Source:
    """A batch of encoded sentences: `features` (B, L, F), `latents` (B, L, D), `mask` (B, L) and the `tokens`."""

    features: Tensor
    latents: Tensor
    mask: Tensor
    tokens: Sequence[Tokens]

    def rows(self, chosen: list[int]) -> "Source":
        return Source(self.features[chosen], self.latents[chosen], self.mask[chosen], [self.tokens[i] for i in chosen])


@dataclass(frozen=True)
class Request:
    """One sample to draw. Spans count characters of the tokens' text.

    Tokens that are `protected`, or outside `editable` if that is given, stay at their source latents.
    `marks` are the words in which the guard found harm of this `category`, each with one of the `levels` from 0 to 1,
    or else with 1.
    """

    tokens: Tokens
    seed: int
    protected: Sequence[Span] = ()
    editable: Sequence[Span] | None = None
    marks: Sequence[Span] = ()
    category: str | None = None
    levels: Sequence[float] = ()

    def held(self) -> Tensor:
        held = torch.tensor(self.tokens.within(self.protected))
        return held if self.editable is None else held | ~torch.tensor(self.tokens.within(self.editable))

    def harm(self, categories: Sequence[str]) -> Tensor:
        """(L, C), each marked token's level in its category, or in the broader one that stands for it."""
        category = BROADER.get(self.category or "", self.category)
        marked = torch.zeros(len(self.tokens.ids))
        for mark, level in zip(self.marks, self.levels or [1.0] * len(self.marks), strict=True):
            marked[self.tokens.within([mark])] = level
        return marked[:, None] * torch.tensor([name == category for name in categories])


@dataclass(frozen=True)
class SamplingOptions:
    num_inference_steps: int
    guidance_scale: float
    projection: Projection | None
    projection_strength: float
    projection_interval: int
    num_candidates: int = 1
    callback: StepCallback | None = None
    callback_inputs: Sequence[str] = ("latents",)

    def __post_init__(self) -> None:
        require_count("num_inference_steps", self.num_inference_steps)
        require_count("num_candidates", self.num_candidates)
        require_count("projection_interval", self.projection_interval)
        if not isinstance(self.guidance_scale, int | float) or not 0 <= self.guidance_scale < math.inf:
            raise ValueError(f"guidance_scale must be a number from 0 up, not {self.guidance_scale!r}.")
        if not isinstance(self.projection_strength, int | float) or not 0 <= self.projection_strength <= 1:
            raise ValueError(f"projection_strength must be a number from 0 to 1, not {self.projection_strength!r}.")


def require_count(name: str, value: object) -> None:
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}.")


def seed_for(sentence: str, generator: torch.Generator | None) -> int:
    """Drawn from `generator`; without one, fixed by the sentence."""
    if generator is None:
        return int.from_bytes(hashlib.sha256(sentence.encode()).digest()[:7])
    return int(torch.randint(2**56, (), generator=generator, device=generator.device))


class Noise:
    """A separate stream for each sentence, drawn on the CPU, so that neither batch nor device changes it."""

    def __init__(self, seeds: Sequence[int], source: Source) -> None:
        self.generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        self.lengths = source.mask.sum(1).tolist()
        self.like = source.latents

    def draw(self) -> Tensor:
        noise = torch.zeros(self.like.shape)
        for row, length, generator in zip(noise, self.lengths, self.generators, strict=True):
            row[:length] = torch.randn(length, row.shape[-1], generator=generator)
        return noise.to(self.like)
