"""What one call to the pipeline samples from, and with: its sentences, their noise and its settings."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..backbone import Tokens, length_mask, pad
from ..constants import BROADER
from ..errors import require_count
from ..text.edits import Span
from .projections import Projection

StepCallback = Callable[[Any, int, Tensor, dict[str, Tensor]], dict[str, Tensor]]
Encoded = dict[str, tuple[Tensor, Tensor]]  # the features and latents of sentences, by their text


@dataclass(frozen=True)
class Source:
    """A batch of encoded sentences: `features` (B, L, F), `latents` (B, L, D), `mask` (B, L) and the `tokens`."""

    features: Tensor
    latents: Tensor
    mask: Tensor
    tokens: Sequence[Tokens]

    def rows(self, chosen: list[int]) -> "Source":
        return Source(self.features[chosen], self.latents[chosen], self.mask[chosen], [self.tokens[i] for i in chosen])

    def unpadded(self) -> Encoded:
        rows = zip(self.tokens, self.features, self.latents, self.mask, strict=True)
        return {tokens.text: (features[mask], latents[mask]) for tokens, features, latents, mask in rows}

    @classmethod
    def padded(cls, tokens: Sequence[Tokens], encoded: Encoded) -> "Source":
        features, latents = zip(*(encoded[each.text] for each in tokens), strict=True)
        return cls(pad(features), pad(latents), length_mask(features), tokens)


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
