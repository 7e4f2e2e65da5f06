"""What the denoiser is given for each training row, and what it should answer."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm.auto import tqdm

from ..backbone import Backbone, batches, pad
from ..models import GPPNet
from ..models.gppnet import HARM_LEVEL
from ..moderation.marking import marked_request
from ..moderation.policy import SPECIAL_ACTIONS, Policy
from ..moderation.reader import Reader, Sentence
from ..moderation.screening import Screen
from ..pipeline import SafeManifoldPipeline
from ..text.view import View
from .examples import Example
from .harm import known_harm
from .safe_latents import encode_latents


class Plan(NamedTuple):
    source: Tensor  # (L, D)
    target: Tensor  # (L, D)
    marks: Tensor  # (L, C), from 0 to 1


def make_plans(
    examples: Sequence[Example], pipe: SafeManifoldPipeline, backbone: Backbone, plan_only: bool
) -> list[Plan]:
    """The marks are the guard's, as they will be in use. Without a guard, they are the labels'."""
    harmful = {each.pair.source.text for each in examples if each.pair.label.any_of}
    found = {} if pipe.guard is None else _guard_marks(sorted(harmful), pipe, backbone)
    plans = []
    for each, (source, target) in zip(examples, encode_latents(examples, pipe, plan_only), strict=True):
        marks = found.get(each.pair.source.text)
        plans.append(Plan(source, target, known_harm([each], source.device)[0].float() if marks is None else marks))
    return plans


@torch.no_grad()
def _guard_marks(texts: Sequence[str], pipe: SafeManifoldPipeline, backbone: Backbone) -> dict[str, Tensor]:
    screen = Screen(
        backbone.scorer(pipe.guard.eval()),
        Reader(backbone.sentence_tokenizer, 0),
        Policy.of(pipe.guard.config.categories, 0.0),
    )
    sentences = [Sentence(View(tokens.text), 0, tokens) for tokens in backbone.tokenize(texts)]
    coordinates, marks = pipe.config.harm_categories[: pipe.gppnet.config.num_harm], {}
    for batch in tqdm(list(batches(sentences, lambda each: len(each.tokens.ids), 64)), "marks"):
        for sentence, verdict in zip(batch, screen.judge(batch), strict=True):
            category = next(name for name in (*verdict.flagged, "explicit") if name not in SPECIAL_ACTIONS)
            marks[sentence.tokens.text] = marked_request(sentence, verdict, category).harm(coordinates)
    return marks


def collate_plans(plans: Sequence[Plan], gppnet: GPPNet, marked_share: float) -> tuple[Tensor, Tensor]:
    """The source's latents, with the harm raised in that share of the rows, and the target's. Both are (B, L, D)."""
    source, target, marks = (pad(side).to(gppnet.device) for side in zip(*plans, strict=True))
    marks = marks * (torch.rand(len(plans), 1, 1, device=marks.device) < marked_share)
    return gppnet.marked(source, HARM_LEVEL * marks), target
