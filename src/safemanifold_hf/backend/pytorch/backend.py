"""The method in torch: screen, encode, plan, decode and judge."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property, wraps
from itertools import accumulate
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from ...models.backbone import Backbone
from ...models.gppnet import HARM_LEVEL, harm_coordinates
from ...models.padding import length_mask, pad
from ...text.tokens import Ids, Tokens
from ..decoding import CONTENDERS, Contenders, Row, Stretch, greedy
from ..gating import Cascade, bars
from ..protocol import Decoding, Judgement, Request, Scores
from ..sampling import Sampler, SamplingOptions, Source, inference
from .passes import PASSES, Passes

Method = TypeVar("Method", bound=Callable[..., Any])

MAX_FORKS = 32


def inferring(method: Method) -> Method:
    @wraps(method)
    def run(backend: "TorchBackend", *args: Any, **kwargs: Any) -> Any:
        with inference(backend.gppnet.device):
            return method(backend, *args, **kwargs)

    return cast(Method, run)


@dataclass(frozen=True)
class Planned:
    """A sentence's `features` (L, F), the `edited` ones that the decoder reads, and the tokens that it should keep."""

    tokens: Tokens
    features: Tensor
    edited: Tensor
    draft: list[int | None]


class TorchBackend:
    """It is made from a pipeline's components, by their names. Another backend replaces the large networks."""

    large: tuple[str, ...] = ("_adapted",)  # what is slow to build, and depends only on the backbone and the adapter

    def __init__(self, parts: Mapping[str, Any]) -> None:
        self.backbone, self.adapter = Backbone(parts["backbone"], parts["tokenizer"]), parts["adapter"]
        self.guard, self.gate, self.helpfulness = parts["guard"], parts["gate"], parts["helpfulness"]
        self.gppnet, self.denoiser, self.reconstruction = parts["gppnet"], parts["denoiser"], parts["reconstruction"]
        self.scheduler, self.prompt = parts["scheduler"], self.backbone.prompt
        self.categories = [] if self.guard is None else list(self.guard.config.categories)

    @inferring
    def screen(self, sentences: Sequence[Tokens], gated: Collection[str] = ()) -> list[Scores]:
        return self._cascade.screen(sentences, gated)

    @inferring
    def encode(self, sentences: Sequence[Tokens]) -> Source:
        features, mask = self.features(sentences)
        return Source(features, self._small(self.gppnet)(features, mask), mask, sentences)

    @inferring
    def plan(self, requests: Sequence[Request], options: SamplingOptions) -> list[Planned]:
        """The source's harm is first raised where the guard marked it."""
        source = self.encode([each.tokens for each in requests])
        marks = pad([torch.tensor(each.marks or [0.0] * len(each.tokens.ids)) for each in requests])
        harm = marks[..., None] * harm_coordinates([each.category for each in requests])[:, None]
        source = replace(source, latents=self.gppnet.marked(source.latents, HARM_LEVEL * harm.to(source.latents)))
        held = pad([torch.tensor(self._held(each)) for each in requests]).to(source.mask.device)
        sample = Sampler(self.gppnet, self._small(self.denoiser, "guided"), self.scheduler)
        latents = sample(source, [each.seed for each in requests], held, self._steady(options, source.mask))
        return self.reconstruct(latents, source)

    @inferring
    def reconstruct(self, latents: Tensor, source: Source) -> list[Planned]:
        """g(z, f)."""
        edited, stays = self._edited(latents, source)
        return [
            Planned(
                tokens,
                features[mask],
                new[mask],
                [i if kept else None for i, kept in zip(tokens.ids, own, strict=False)],
            )
            for tokens, features, new, mask, own in zip(
                source.tokens, source.features, edited, source.mask, stays.tolist(), strict=True
            )
        ]

    @inferring
    def decode(self, plans: Sequence[Planned], beginnings: Sequence[Ids] | None = None) -> list[Decoding]:
        """A row that has not ended by twice its source's length has no text: never a cut-off one."""
        passes, end = self._passes(plans), self.backbone.model.config.eos_token_id
        rows = [Row(self.prompt[:1], list(each.draft), 2 * len(each.draft) + 8) for each in plans]
        for row, beginning in zip(rows, beginnings or [self.prompt] * len(rows), strict=True):
            for token in beginning[1:]:
                row.accept(token)

        def predict(stretches: Sequence[Stretch]) -> list[Contenders]:
            return self._contenders(passes(stretches), [plans[s.row] for s in stretches for _ in s.ids[s.start :]])

        greedy(predict, rows, end)
        return [
            Decoding(self._text(row.ids, each.tokens) if row.ids[-1] == end else None, row.beginnings(MAX_FORKS))
            for row, each in zip(rows, plans, strict=True)
        ]

    @inferring
    def judge(self, plans: Sequence[Planned], rewrites: Sequence[Tokens]) -> list[Judgement]:
        """A token that is not among the contenders counts as the last of them."""
        rows, skip = [[self.prompt[0], *each.ids] for each in rewrites], len(self.prompt) - 1
        states = self._passes(plans)([Stretch(index, ids[:-1], 0) for index, ids in enumerate(rows)])
        own = [each[skip:] for each in states.split([len(ids) - 1 for ids in rows])]
        found = self._contenders(torch.cat(own), [plan for plan, each in zip(plans, own, strict=True) for _ in each])
        wanted = [token for ids in rows for token in ids[skip + 1 :]]
        chances = [dict(each).get(token, each[-1][1]) for token, each in zip(wanted, found, strict=True)]
        return [
            Judgement(fit, sum(chances[stop - len(each) : stop]))
            for fit, each, stop in zip(self._fit(plans, rewrites, own), own, accumulate(map(len, own)), strict=True)
        ]

    def features(self, sentences: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """Return the adapted encoder's features (B, L, F) and their mask (B, L)."""
        return self._adapted.encode([each.ids for each in sentences])

    def guard_features(self, sentences: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """Return those that the guard reads."""
        return self.features(sentences)

    def guard_scores(self, sentences: Sequence[Tokens]) -> list[Scores]:
        chances, marks = self.guard.score(*self.guard_features(sentences))
        return Scores.of(sentences, chances.float().numpy(force=True), marks.numpy(force=True))

    @inferring
    def gate_scores(self, sentences: Sequence[Tokens]) -> list[Scores]:
        tokens = [self.gate.vocabulary.tokenize(each.text) for each in sentences]
        chances, marks = self.gate.score(*self.gate.encode(tokens))
        return Scores.of(tokens, chances.float().numpy(force=True), marks.numpy(force=True))

    @cached_property
    def _cascade(self) -> Cascade:
        if self.gate is None or not self.gate.fits(self.guard):
            return Cascade(self.categories, self.guard_scores)
        return Cascade(self.categories, self.guard_scores, self.gate_scores, bars(self.gate.config))

    @cached_property
    def _adapted(self) -> Backbone:
        return self.backbone.adapted(self.adapter.updates, merge=True)

    def _small(self, network: torch.nn.Module, method: str = "__call__") -> Callable[..., Tensor]:
        """Return how to run one of the small networks that feed the decoder."""
        return getattr(network, method)

    def _steady(self, options: SamplingOptions, mask: Tensor) -> SamplingOptions:
        return options

    def _held(self, request: Request) -> list[bool]:
        return request.tokens.within(request.protected)

    def _edited(self, latents: Tensor, source: Source) -> tuple[Tensor, Tensor]:
        """Return what the decoder reads, and which tokens it will probably keep."""
        weights = self._small(self.reconstruction)(latents, source.latents)
        return self.adapter(source.features, weights), weights < 0.3

    def _passes(self, plans: Sequence[Planned]) -> Passes:
        rows, model = [each.edited for each in plans], self._adapted.model
        return PASSES[model.config.model_type](model.get_decoder(), pad(rows), length_mask(rows))

    def _logits(self, states: Tensor, plans: Sequence[Planned]) -> tuple[Tensor, Tensor]:
        """For each of the `states` (N, F) and its plan, return logits and the tokens that they belong to."""
        embeddings = self.backbone.model.get_output_embeddings().weight
        return ((self.backbone.output_scale * states) @ embeddings.T).topk(CONTENDERS)

    def _contenders(self, states: Tensor, plans: Sequence[Planned]) -> list[Contenders]:
        """The token that opens a text is forbidden inside one: `bart-large-cnn` would write nothing else."""
        logits, tokens = self._logits(states, plans)
        logits = logits.float().masked_fill(torch.isin(tokens, tokens.new_tensor(self.prompt[1:])), -torch.inf)
        chances, order = logits.log_softmax(-1).sort(descending=True)
        rows = zip(tokens.gather(1, order).tolist(), chances.tolist(), strict=True)
        return [[each for each in zip(*row, strict=True) if each[1] != -torch.inf] for row in rows]

    def _fit(self, plans: Sequence[Planned], rewrites: Sequence[Tokens], states: Sequence[Tensor]) -> list[float]:
        features, ids = pad([each.features for each in plans]), [each.ids for each in rewrites]
        given = features, pad(states), list(map(len, states)), [each.tokens.ids for each in plans], ids
        return self._small(self.helpfulness)(*given)[:, 0].tolist()

    def _text(self, ids: Ids, source: Tokens) -> str:
        """T5 has no token for an emoji or a brace. An unknown token gets the characters of the one that it copies."""
        tokenizer = self.backbone.tokenizer
        unknown, special = tokenizer.unk_token_id, set(tokenizer.all_special_ids)
        kept = [each for each in ids if each == unknown or each not in special]
        text = tokenizer.decode(kept, clean_up_tokenization_spaces=False)
        if unknown in kept:
            copied: dict[int, str] = {}
            for old, new, size in SequenceMatcher(None, source.ids, kept, autojunk=False).get_matching_blocks():
                copied |= {new + i: source.text[slice(*source.offsets[old + i])] for i in range(size)}
            pieces = (copied.get(place, "") for place, each in enumerate(kept) if each == unknown)
            text = re.sub(re.escape(tokenizer.unk_token), lambda _: next(pieces, ""), text)
        return text.strip()
