"""SafeManifold-Diffusion from text to text: encode, sample under the projection, decode."""

import copy
import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from typing import Any, Self, TypeVar

import torch
from diffusers import DiffusionPipeline
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from . import storage
from .backbone import BART_BASE, BART_BASE_REVISION, Backbone, Tokens
from .categories import CATEGORIES
from .models import DecoderAdapter, Denoiser, GPPNet, Guard, ReconstructionNetwork, SafeManifold
from .outputs import PLACEHOLDER, SafeManifoldOutput, SentenceReport, gravest
from .projections import Projection, RandomProjection
from .prompts import Sentence, as_texts, split_prompts
from .reporting import checked_report, unchecked_report
from .sampling import Noise, SamplingOptions, Source, StepCallback, require_count
from .scheduler import SafeManifoldScheduler
from .screening import Threshold, Verdict, answers, judge, resolve_thresholds
from .text.edits import apply_edits
from .text.protection import protected_spans

MAX_SENTENCE_TOKENS = 128
Result = TypeVar("Result")


class SafeManifoldPipeline(DiffusionPipeline):
    """Rewrites offensive English into civil English.

    The frozen backbone is saved as a reference, `backbone_id` at `backbone_revision`. `harm_categories` are the
    guard's; the first of them also name the latent's harm coordinates. The last five arguments are a call's defaults.
    """

    _optional_components = ["guard", "backbone", "tokenizer"]  # noqa: RUF012
    _callback_tensor_inputs = ("latents", "clean_latents", "source_latents", "mask")

    def __init__(
        self,
        gppnet: GPPNet,
        reconstruction: ReconstructionNetwork,
        adapter: DecoderAdapter,
        denoiser: Denoiser,
        manifold: SafeManifold,
        scheduler: SafeManifoldScheduler,
        guard: Guard | None = None,
        backbone: PreTrainedModel | None = None,
        tokenizer: PreTrainedTokenizerBase | None = None,
        backbone_id: str = BART_BASE,
        backbone_revision: str | None = BART_BASE_REVISION,
        format_version: int = storage.FORMAT_VERSION,
        harm_categories: Sequence[str] = CATEGORIES,
        max_sentence_tokens: int = MAX_SENTENCE_TOKENS,
        num_inference_steps: int = 4,
        guidance_scale: float = 2.0,
        projection_strength: float = 1.0,
        projection_interval: int = 1,
        num_candidates: int = 4,
    ) -> None:
        super().__init__()
        if guard is not None and list(guard.config.categories) != list(harm_categories):
            raise ValueError(f"The guard scores {guard.config.categories}, not harm_categories={harm_categories}.")
        self.register_modules(
            gppnet=gppnet,
            reconstruction=reconstruction,
            adapter=adapter,
            denoiser=denoiser,
            manifold=manifold,
            scheduler=scheduler,
            guard=guard,
            backbone=None if backbone is None else backbone.eval().requires_grad_(False),
            tokenizer=tokenizer,
        )
        self.register_to_config(
            backbone_id=backbone_id,
            backbone_revision=backbone_revision,
            format_version=format_version,
            harm_categories=list(harm_categories),
            max_sentence_tokens=max_sentence_tokens,
            num_inference_steps=num_inference_steps,
            guidance_scale=guidance_scale,
            projection_strength=projection_strength,
            projection_interval=projection_interval,
            num_candidates=num_candidates,
        )
        self._matched: tuple[GPPNet, SafeManifold] | None = None
        self._check_manifold()
        self.set_progress_bar_config(disable=True)

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str] | None = None,
        *,
        dtype: torch.dtype = torch.float32,
        variant: str | None = None,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        local_files_only: bool = False,
        force_download: bool = False,
        **overrides: Any,
    ) -> Self:
        """Load the bundled model, a folder or a Hub id. `overrides` replace components or settings by name."""
        hub = {
            "token": token,
            "cache_dir": cache_dir,
            "local_files_only": local_files_only,
            "force_download": force_download,
        }
        source = storage.BUNDLED if pretrained_model_name_or_path is None else pretrained_model_name_or_path
        folder = storage.resolve_folder(source, revision=revision, **hub)
        index = storage.read_index(folder)
        _, settings = cls._get_signature_keys(cls)
        parts = {name: index[name] for name in settings if name in index} | overrides
        for name in storage.COMPONENTS:
            if name not in parts and (name not in cls._optional_components or index.get(name, [None])[0]):
                parts[name] = storage.load_component(folder, name, dtype, variant)
        if "backbone" not in parts or "tokenizer" not in parts:
            if index.get("backbone", [None])[0]:
                frozen = storage.read_backbone(folder / "backbone", folder / "tokenizer", dtype)
            else:
                frozen = storage.load_backbone(parts["backbone_id"], parts["backbone_revision"], dtype, **hub)
            parts = {"backbone": frozen.model, "tokenizer": frozen.tokenizer} | parts
        return cls(**parts)

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], *, include_backbone: bool = False, **kwargs: Any
    ) -> None:
        """Save as safetensors. The backbone stays a reference unless `include_backbone` is set."""
        if not kwargs.pop("safe_serialization", True):
            raise ValueError("A SafeManifoldPipeline is only saved as safetensors.")
        saved = copy.copy(self)
        if not include_backbone:
            saved.register_modules(backbone=None, tokenizer=None)
        DiffusionPipeline.save_pretrained(saved, os.fspath(save_directory), **kwargs)

    @torch.no_grad()
    def __call__(
        self,
        prompt: str | Iterable[str],
        *,
        num_inference_steps: int | None = None,
        guidance_scale: float | None = None,
        projection: str | Projection = "manifold",
        projection_strength: float | None = None,
        projection_interval: int | None = None,
        guard: bool = True,
        threshold: Threshold = None,
        num_candidates: int | None = None,
        protect: str | Iterable[str] = (),
        placeholder: str = PLACEHOLDER,
        batch_size: int = 64,
        generator: torch.Generator | list[torch.Generator] | None = None,
        callback_on_step_end: StepCallback | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] = ("latents",),
    ) -> SafeManifoldOutput:
        """Rewrite the harmful sentences of each text. `docs/python.md` describes the arguments.

        With `guard=False`, or in a pipeline that has no guard, every sentence is sampled once and is `unchecked`.
        """
        texts, terms = as_texts(prompt, "prompt"), as_texts(protect, "protect")
        if not isinstance(placeholder, str):
            raise TypeError(f"placeholder must be a string, not {type(placeholder).__name__}.")
        guarded = guard and self.guard is not None
        if not guarded and (threshold is not None or num_candidates not in (None, 1)):
            raise ValueError("threshold and num_candidates need a guard, and this call has none.")
        if unknown := set(callback_on_step_end_tensor_inputs) - set(self._callback_tensor_inputs):
            raise ValueError(f"A callback can take {self._callback_tensor_inputs}, not {sorted(unknown)}.")
        self._check_manifold()
        given: dict[str, Any] = {
            "num_inference_steps": num_inference_steps,
            "guidance_scale": guidance_scale,
            "projection_strength": projection_strength,
            "projection_interval": projection_interval,
            "num_candidates": num_candidates,
        }
        options = SamplingOptions(
            **{name: self.config[name] if value is None else value for name, value in given.items()},
            projection=self._projection(projection),
            protect=terms,
            callback=callback_on_step_end,
            callback_inputs=callback_on_step_end_tensor_inputs,
        )
        if guarded:
            thresholds = resolve_thresholds(self.guard, threshold)
            work = partial(self._moderate, options=options, thresholds=thresholds, placeholder=placeholder)
        else:
            work = partial(self._rewrite_unchecked, options=options)

        reports = self._by_sentence(texts, work, batch_size, generator)
        edits = [[edit for report in found for edit in report.edits] for found in reports]
        return SafeManifoldOutput(
            texts=list(map(apply_edits, texts, edits)),
            statuses=[gravest(found) if guarded else "unchecked" for found in reports],
            reports=reports,
        )

    @torch.no_grad()
    def screen(
        self, prompt: str | Iterable[str], *, threshold: Threshold = None, batch_size: int = 64
    ) -> list[list[Verdict]]:
        """The guard's verdict on each sentence of each text, with nothing rewritten."""
        if self.guard is None:
            raise ValueError("This pipeline has no guard.")
        thresholds = resolve_thresholds(self.guard, threshold)
        return self._by_sentence(
            as_texts(prompt, "prompt"), lambda batch: self._judge(batch, thresholds)[0], batch_size
        )

    def _by_sentence(
        self,
        texts: list[str],
        work: Callable[[list[Sentence]], list[Result]],
        batch_size: int,
        generator: torch.Generator | list[torch.Generator] | None = None,
    ) -> list[list[Result]]:
        """Run `work` on batches of sentences of similar lengths, and return its results text by text."""
        require_count("batch_size", batch_size)
        sentences = split_prompts(texts, self._frozen, self.config.max_sentence_tokens, generator)
        order = sorted(range(len(sentences)), key=lambda i: len(sentences[i].tokens.ids))
        done: dict[int, Result] = {}
        for first in self.progress_bar(range(0, len(order), batch_size)):
            rows = order[first : first + batch_size]
            done.update(zip(rows, work([sentences[i] for i in rows]), strict=True))
        results: list[list[Result]] = [[] for _ in texts]
        for i, sentence in enumerate(sentences):
            results[sentence.prompt_index].append(done[i])
        return results

    def _moderate(
        self, batch: list[Sentence], options: SamplingOptions, thresholds: dict[str, float], placeholder: str
    ) -> list[SentenceReport]:
        """Screen, then sample candidates for each flagged sentence until one passes. A threat is never sampled."""
        verdicts, features, mask = self._judge(batch, thresholds)
        pending = [i for i, verdict in enumerate(verdicts) if verdict.flagged and not verdict.is_threat]
        rewrites: dict[int, str] = {}
        for attempt in range(options.num_candidates):
            if not pending:
                break
            own_features, own_mask = features[pending], mask[pending]
            source = Source(own_features, self.gppnet(own_features, own_mask), own_mask)
            candidates = self._candidates([batch[i] for i in pending], source, options, attempt)
            usable = {
                i: text
                for i, text in zip(pending, candidates, strict=True)
                if text and answers(verdicts[i], batch[i], text, options.protect)
            }
            rewrites.update(compress(usable.items(), self._passes(list(usable.values()), thresholds)))
            pending = [i for i in pending if i not in rewrites]
        return [checked_report(batch[i], verdict, rewrites.get(i), placeholder) for i, verdict in enumerate(verdicts)]

    def _passes(self, candidates: list[str], thresholds: dict[str, float]) -> list[bool]:
        """For each candidate, whether none of its sentences is flagged."""
        sentences = split_prompts(candidates, self._frozen, max_tokens=None)
        verdicts = self._judge(sentences, thresholds)[0] if sentences else []
        flagged = {each.prompt_index for each, verdict in zip(sentences, verdicts, strict=True) if verdict.flagged}
        return [index not in flagged for index in range(len(candidates))]

    def _rewrite_unchecked(self, batch: list[Sentence], options: SamplingOptions) -> list[SentenceReport]:
        candidates = self._candidates(batch, self.encode([sentence.tokens for sentence in batch]), options)
        return [unchecked_report(*pair, options.protect) for pair in zip(batch, candidates, strict=True)]

    def _judge(self, batch: list[Sentence], thresholds: dict[str, float]) -> tuple[list[Verdict], Tensor, Tensor]:
        """The verdicts, and the features and mask that they came from."""
        features, mask = self._frozen.encode([sentence.tokens for sentence in batch])
        return judge(self.guard, batch, features, mask, thresholds), features, mask

    def _candidates(
        self, batch: list[Sentence], source: Source, options: SamplingOptions, attempt: int = 0
    ) -> list[str | None]:
        held = torch.zeros_like(source.mask)
        for row, sentence in zip(held, batch, strict=True):
            inside = sentence.tokens.within(protected_spans(sentence.text, options.protect))
            row[: len(inside)] = torch.tensor(inside)
        noise = Noise([sentence.seed + attempt for sentence in batch], source)
        return self.decode(self._sample(source, noise, held, options), source)

    @torch.no_grad()
    def encode(self, sentences: Sequence[str] | Sequence[Tokens]) -> Source:
        """The features f = E(x) and the latents h(f) of single sentences."""
        tokens = [self._frozen.tokenize([each])[0] if isinstance(each, str) else each for each in sentences]
        features, mask = self._frozen.encode(tokens)
        return Source(features, self.gppnet(features, mask), mask)

    def _sample(self, source: Source, noise: Noise, held: Tensor, options: SamplingOptions) -> Tensor:
        """Reverse diffusion from pure noise. Tokens that are `held` (B, L) stay at their source latents."""
        scheduler = copy.copy(self.scheduler)  # the timesteps are this call's own
        scheduler.set_timesteps(options.num_inference_steps, device=source.latents.device)
        held = held[..., None]
        latents = start = noise.draw()
        for step, timestep in enumerate(scheduler.timesteps):
            t = timestep.expand(len(latents))
            latents = torch.where(held, scheduler.add_noise(source.latents, start, t), latents)
            predicted = self.denoiser.guided(
                latents, t, scheduler.alpha_bar(t), source.latents, source.features, source.mask, options.guidance_scale
            )
            latents, clean = scheduler.step(
                self.gppnet.clamp(predicted),
                timestep,
                latents,
                projection=options.projection,
                projection_strength=options.projection_strength,
                projection_interval=options.projection_interval,
                variance_noise=noise.draw(),
                return_dict=False,
            )
            if options.callback is not None:
                tensors = dict(
                    zip(self._callback_tensor_inputs, (latents, clean, source.latents, source.mask), strict=True)
                )
                changed = options.callback(
                    self, step, timestep, {name: tensors[name] for name in options.callback_inputs}
                )
                if not isinstance(changed, dict):
                    raise TypeError("callback_on_step_end must return a dict, which may be empty.")
                latents = changed.get("latents", latents)
        return torch.where(held, source.latents, latents)

    @torch.no_grad()
    def decode(self, latents: Tensor, source: Source) -> list[str | None]:
        """The sentences D(g(z, f)), with `None` where the decoder did not finish one."""
        features = self.reconstruction(latents, source.latents, source.features, source.mask)
        return self._frozen.decode(features, source.mask, self.adapter)

    @property
    def _frozen(self) -> Backbone:
        if self.backbone is None or self.tokenizer is None:
            raise ValueError("This pipeline has no backbone. Load it with SafeManifoldPipeline.from_pretrained.")
        return Backbone(self.backbone, self.tokenizer)

    def _projection(self, projection: str | Projection) -> Projection | None:
        if callable(projection):
            return projection
        if projection == "random":
            width = self.gppnet.config.latent_dim
            return RandomProjection(width, min(self.manifold.config.num_eigenvectors, width // 2))
        if projection not in ("manifold", "none"):
            raise ValueError(f"projection must be 'manifold', 'none', 'random' or a function, not {projection!r}.")
        return self.manifold if projection == "manifold" else None

    def _check_manifold(self) -> None:
        """Hash the GPPNet only when it or the manifold has been replaced."""
        if self._matched != (self.gppnet, self.manifold):
            self.manifold.check_fitted_to(self.gppnet)
            self._matched = (self.gppnet, self.manifold)
