"""The method in torch: screen, encode, plan, decode and judge."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from ...models.backbone import Backbone
from ...models.padding import length_mask, pad
from ...text.tokens import Tokens
from ..decoding import CONTENDERS, Contenders
from ..gating import Cascade, bars
from ..protocol import Request, Scores
from ..sampling import Sampler, SamplingOptions, Source, inference, seeded_noise
from ..writing import STAYS_BELOW, Passes, Planned, Writer
from .passes import PASSES

Method = TypeVar("Method", bound=Callable[..., Any])


def inferring(method: Method) -> Method:
    @wraps(method)
    def run(backend: "TorchBackend", *args: Any, **kwargs: Any) -> Any:
        with inference(backend.gppnet.device):
            return method(backend, *args, **kwargs)

    return cast(Method, run)


class TorchBackend(Writer):
    """It is made from a pipeline's components, by their names. Another backend replaces the large networks."""

    large: tuple[str, ...] = ("adapted",)  # slow to build; kept while the backbone and the adapter stay

    def __init__(self, parts: Mapping[str, Any]) -> None:
        self.backbone, self.adapter = Backbone(parts["backbone"], parts["tokenizer"]), parts["adapter"]
        self.guard, self.gate, self.helpfulness = parts["guard"], parts["gate"], parts["helpfulness"]
        self.gppnet, self.denoiser, self.reconstruction = parts["gppnet"], parts["denoiser"], parts["reconstruction"]
        self.scheduler, self.prompt = parts["scheduler"], self.backbone.prompt
        self.tokenizer = self.backbone.sentence_tokenizer
        self.categories = [] if self.guard is None else list(self.guard.config.categories)

    @inferring
    def screen(self, sentences: Sequence[Tokens], gated: Collection[str] = ()) -> list[Scores]:
        return self._cascade.screen(sentences, gated)

    @inferring
    def encode(self, sentences: Sequence[Tokens]) -> Source:
        features, mask = self.features(sentences)
        return Source(features, self.gppnet(features, mask), mask, sentences)

    @inferring
    def plan(self, requests: Sequence[Request], options: SamplingOptions) -> list[Planned]:
        """The source's harm is first raised where the guard marked it."""
        source = self.encode([each.tokens for each in requests])
        harm = pad([torch.from_numpy(each.harm) for each in requests]).to(source.latents)
        source = replace(source, latents=self.gppnet.marked(source.latents, harm))
        held = pad([torch.tensor(self._held(each)) for each in requests]).to(source.mask.device)
        noises = seeded_noise([each.seed for each in requests], source)
        return self.reconstruct(
            Sampler(self.gppnet, self.denoiser, self.scheduler)(source, noises, held, options), source
        )

    @inferring
    def reconstruct(self, latents: Tensor, source: Source) -> list[Planned]:
        """g(z, f)."""
        edited, stays = self._edited(latents, source)
        return list(map(Planned.of, source.tokens, source.features, edited, stays.tolist()))

    decode, judge = inferring(Writer.decode), inferring(Writer.judge)

    @property
    def end(self) -> int:  # type: ignore[override]
        return self.backbone.model.config.eos_token_id

    def features(self, sentences: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """Return the adapted encoder's features (B, L, F) and their mask (B, L)."""
        return self.adapted.encode([each.ids for each in sentences])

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
    def adapted(self) -> Backbone:
        return self.backbone.adapted(self.adapter.updates, merge=True)

    def _held(self, request: Request) -> list[bool]:
        return request.tokens.within(request.protected)

    def _edited(self, latents: Tensor, source: Source) -> tuple[Tensor, Tensor]:
        """Return what the decoder reads, and which tokens it will probably keep."""
        weights = self.reconstruction(latents, source.latents)
        return self.adapter(source.features, weights), weights < STAYS_BELOW

    def _passes(self, plans: Sequence[Planned]) -> Passes:
        rows, model = [each.edited for each in plans], self.adapted.model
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

    def _fit(self, plans: Sequence[Planned], rewrites: Sequence[Tokens], states: list[list[Tensor]]) -> list[float]:
        ids = [each.tokens.ids for each in plans], [each.ids for each in rewrites]
        features, stacked = pad([each.features for each in plans]), pad(list(map(torch.stack, states)))
        return self.helpfulness(features, stacked, list(map(len, states)), *ids)[:, 0].tolist()
