"""What moderation asks of a model. No tensor crosses this boundary."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..constants import BROAD_CATEGORIES, BROADER, HARM_LEVEL
from ..text.edits import Span
from ..text.tokens import Ids, Tokens

# The settings that the int8 engine samples with.
USUAL: dict[str, Any] = {
    "num_inference_steps": 1,
    "guidance_scale": 1,
    "projection_strength": 1,
    "projection_interval": 1,
}

Plan = Any  # a backend's record of one sentence's features and of where to edit it


class Scores(NamedTuple):
    """The chance of each of the backend's `categories`, then of the actions of `TRIAGE` if it knows them.

    `marks` has the chance that each of the `tokens` should be edited.
    """

    chances: list[float]
    tokens: Tokens
    marks: list[float]

    @classmethod
    def of(cls, sentences: Sequence[Tokens], chances: np.ndarray, marks: np.ndarray) -> list["Scores"]:
        """Split a batch's `chances` (B, C) and `marks` (B, L) into rows."""
        if np.isnan(chances).any():  # NaN is under every threshold, and would pass as harmless
            raise FloatingPointError("The guard's scores are not numbers. Load the pipeline in fp32.")
        rows = zip(chances.tolist(), sentences, marks.tolist(), strict=True)
        return [cls(own, tokens, marked[: len(tokens.ids)]) for own, tokens, marked in rows]


@dataclass(frozen=True)
class Request:
    """One plan to sample. Tokens in the `protected` spans of their text stay as they are.

    `marks` has a level from 0 to 1 for each token, of the harm of this `category` that the guard found there.
    """

    tokens: Tokens
    seed: int
    protected: Sequence[Span] = ()
    marks: Sequence[float] = ()
    category: str | None = None

    @property
    def harm(self) -> np.ndarray:
        """What the marks raise each token's harm coordinates to (L, C)."""
        marks = np.array(self.marks or [0.0] * len(self.tokens.ids), np.float32)
        return HARM_LEVEL * marks[:, None] * harm_coordinates([self.category])


def harm_coordinates(categories: Sequence[str | None]) -> np.ndarray:
    """Return 1 (N, C) on each category's harm coordinate, or on that of the broader one that stands for it."""
    return np.array([[BROADER.get(each or "", each) == name for name in BROAD_CATEGORIES] for each in categories], "f")


class Decoding(NamedTuple):
    """`text` is `None` if the decoder did not finish. `forks` are other beginnings, the likeliest first."""

    text: str | None
    forks: Sequence[Ids] = ()


class Judgement(NamedTuple):
    """The helpfulness head's logit that a rewrite is fit to post, and the decoder's log-probability of it."""

    fit: float
    log_probability: float


class Scorer(Protocol):
    """The part of a backend that screening needs."""

    @property
    def categories(self) -> Sequence[str]: ...

    def screen(self, sentences: Sequence[Tokens], gated: Collection[str] = ()) -> list[Scores]:
        """Score each sentence. The gate's scores stand for those that are plainly in none of the `gated` categories."""


class Backend(Scorer, Protocol):
    def plan(self, requests: Sequence[Request], options: Any) -> list[Plan]:
        """Sample latents under the sampling `options`, and turn them into what the decoder reads."""

    def decode(self, plans: Sequence[Plan], beginnings: Sequence[Ids] | None = None) -> list[Decoding]:
        """Write each plan's sentence greedily, from its beginning if one is given."""

    def judge(self, plans: Sequence[Plan], rewrites: Sequence[Tokens]) -> list[Judgement]:
        """Judge each rewrite of its plan's sentence."""
