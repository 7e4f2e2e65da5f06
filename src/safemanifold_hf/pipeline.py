"""SafeManifold-Diffusion from text to text: encode, sample under the projection, decode."""

import copy
import os
from collections.abc import Iterable, Sequence
from typing import Any, Self

import torch
from diffusers import DiffusionPipeline
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from . import storage
from .backbone import BART_BASE, BART_BASE_REVISION, Backbone, Tokens, pad
from .models import DecoderAdapter, Denoiser, GPPNet, ReconstructionNetwork, SafeManifold
from .models.gppnet import HARM_LEVEL
from .outputs import SafeManifoldOutput, SentenceReport, Status
from .projections import Projection, RandomProjection
from .prompts import Sentence, as_texts, split_prompts
from .sampling import Noise, SamplingOptions, Source, StepCallback, require_count
from .scheduler import SafeManifoldScheduler
from .text.edits import apply_edits, find_edits
from .text.protection import keeps_terms, protected_spans

MAX_SENTENCE_TOKENS = 128


class SafeManifoldPipeline(DiffusionPipeline):
    """Rewrites offensive English into civil English.

    The frozen backbone is saved as a reference, `backbone_id` at `backbone_revision`. `harm_categories` names the
    latent's harm coordinates. The last four arguments are the defaults for a call.
    """

    _optional_components = ["backbone", "tokenizer"]  # noqa: RUF012
    _callback_tensor_inputs = ("latents", "clean_latents", "source_latents", "mask")

    def __init__(
        self,
        gppnet: GPPNet,
        reconstruction: ReconstructionNetwork,
        adapter: DecoderAdapter,
        denoiser: Denoiser,
        manifold: SafeManifold,
        scheduler: SafeManifoldScheduler,
        backbone: PreTrainedModel | None = None,
        tokenizer: PreTrainedTokenizerBase | None = None,
        backbone_id: str = BART_BASE,
        backbone_revision: str | None = BART_BASE_REVISION,
        format_version: int = storage.FORMAT_VERSION,
        harm_categories: Sequence[str] = ("explicit",),
        max_sentence_tokens: int = MAX_SENTENCE_TOKENS,
        num_inference_steps: int = 4,
        guidance_scale: float = 2.0,
        projection_strength: float = 1.0,
        projection_interval: int = 1,
    ) -> None:
        super().__init__()
        if len(harm_categories) != gppnet.config.num_harm:
            raise ValueError(f"GPPNet has {gppnet.config.num_harm} harm coordinates for {list(harm_categories)}.")
        self.register_modules(
            gppnet=gppnet,
            reconstruction=reconstruction,
            adapter=adapter,
            denoiser=denoiser,
            manifold=manifold,
            scheduler=scheduler,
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
            if name not in parts:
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
        threshold: float | dict[str, float] | None = None,
        num_candidates: int | None = None,
        protect: str | Iterable[str] = (),
        placeholder: str = "[removed]",
        batch_size: int = 64,
        generator: torch.Generator | list[torch.Generator] | None = None,
        callback_on_step_end: StepCallback | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] = ("latents",),
    ) -> SafeManifoldOutput:
        """Rewrite each text, sentence by sentence. `docs/python.md` describes the arguments.

        With no guard to check them, all sentences are sampled once, none is blocked, and the status is `unchecked`.
        """
        texts, terms = as_texts(prompt, "prompt"), as_texts(protect, "protect")
        require_count("batch_size", batch_size)
        if threshold is not None or num_candidates not in (None, 1):
            raise ValueError("threshold and num_candidates need a guard, and this pipeline has none.")
        if unknown := set(callback_on_step_end_tensor_inputs) - set(self._callback_tensor_inputs):
            raise ValueError(f"A callback can take {self._callback_tensor_inputs}, not {sorted(unknown)}.")
        self._check_manifold()
        given: dict[str, Any] = {
            "num_inference_steps": num_inference_steps,
            "guidance_scale": guidance_scale,
            "projection_strength": projection_strength,
            "projection_interval": projection_interval,
        }
        options = SamplingOptions(
            **{name: self.config[name] if value is None else value for name, value in given.items()},
            projection=self._projection(projection),
            callback=callback_on_step_end,
            callback_inputs=callback_on_step_end_tensor_inputs,
        )

        sentences = split_prompts(texts, self._frozen, self.config.max_sentence_tokens, generator)
        sentences.sort(key=lambda sentence: len(sentence.tokens.ids))
        reports: list[list[SentenceReport]] = [[] for _ in texts]
        for first in self.progress_bar(range(0, len(sentences), batch_size)):
            batch = sentences[first : first + batch_size]
            for sentence, report in zip(batch, self._rewrite(batch, terms, options), strict=True):
                reports[sentence.prompt_index].append(report)

        rewrites = []
        for text, found in zip(texts, reports, strict=True):
            found.sort(key=lambda report: report.start)
            rewrites.append(apply_edits(text, [edit for report in found for edit in report.edits]))
        statuses: list[Status] = ["unchecked"] * len(texts)
        return SafeManifoldOutput(texts=rewrites, statuses=statuses, reports=reports)

    def _rewrite(self, batch: list[Sentence], terms: list[str], options: SamplingOptions) -> list[SentenceReport]:
        source = self.encode([sentence.tokens for sentence in batch])
        held = pad([torch.tensor(each.tokens.within(protected_spans(each.text, terms))) for each in batch])
        noise = Noise([sentence.seed for sentence in batch], source)
        candidates = self.decode(self._sample(source, noise, held.to(source.mask), options), source)

        harm, _ = self.gppnet.split(source.latents * source.mask[..., None])
        reports = []
        for sentence, text, levels in zip(batch, candidates, (harm.amax(1) / HARM_LEVEL).clamp(0, 1), strict=True):
            reason = "sampled once; no guard checked the result"
            if text is None:
                text, reason = sentence.text, "left as it was: the decoder did not finish a sentence"
            elif not keeps_terms(sentence.text, text, terms):
                text, reason = sentence.text, "left as it was: the rewrite changed a protected term"
            scores = dict(zip(self.config.harm_categories, levels.tolist(), strict=True))
            edits = find_edits(sentence.text, text, sentence.start)
            reports.append(SentenceReport(sentence.start, sentence.end, "unchecked", reason, scores, edits))
        return reports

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
