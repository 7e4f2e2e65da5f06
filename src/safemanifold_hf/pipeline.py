"""SafeManifold-Diffusion from text to text: encode, sample under the projection, decode."""

import copy
import os
from collections.abc import AsyncIterable, Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import torch
from diffusers import DiffusionPipeline
from huggingface_hub import CommitInfo
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from . import publishing, storage
from .backbone import BART_BASE, BART_BASE_REVISION, Backbone, Tokens, pad
from .backbone.engines import Engines
from .chat import rewrite_messages
from .constants import BROAD_CATEGORIES, PLACEHOLDER
from .engine.bart import runs_on_engine
from .learning.corrections import Corrections, read_corrections
from .learning.run import learn
from .learning.summary import Learned
from .models import DecoderAdapter, Denoiser, Gate, GPPNet, Guard, HelpfulnessHead, ReconstructionNetwork, SafeManifold
from .models.gppnet import HARM_LEVEL
from .models.layers import fingerprint
from .moderation.confidence import Confidence
from .moderation.moderator import Moderator, rewrite_unchecked
from .moderation.policy import Policy, PolicySource, Terms, Threshold
from .moderation.reader import Reader, as_texts
from .moderation.screening import Screen
from .moderation.search import Search
from .moderation.streaming import CheckedStream
from .moderation.verdicts import Batcher
from .moderation.word_edits import WordEditSearch
from .outputs import SafeManifoldOutput
from .reports import Verdict
from .sampling import (
    Encoded,
    Noise,
    Projection,
    RandomProjection,
    Request,
    SamplingOptions,
    Source,
    StepCallback,
    inference,
    row_by_row,
)
from .scheduler import SafeManifoldScheduler

Method = TypeVar("Method", bound=Callable[..., Any])

SAMPLING_DEFAULTS = (
    "num_inference_steps",
    "guidance_scale",
    "projection_strength",
    "projection_interval",
    "num_candidates",
)


def _inference(method: Method) -> Method:
    @wraps(method)
    def run(pipe: DiffusionPipeline, *args: Any, **kwargs: Any) -> Any:
        with inference(pipe.gppnet.device):
            return method(pipe, *args, **kwargs)

    return cast(Method, run)


class SafeManifoldPipeline(DiffusionPipeline):
    """Rewrites offensive English into civil English.

    The frozen backbone is saved as a reference, `backbone_id` at `backbone_revision`. `harm_categories` name the
    guard's scores, and the first of them the latent's harm coordinates. The five arguments before `gate` are a call's
    defaults.
    The attribute `int8` runs a BART backbone in int8 on ONNX Runtime, while the pipeline is in fp32 on a CPU.
    """

    _optional_components = ["guard", "gate", "helpfulness", "backbone", "tokenizer"]  # noqa: RUF012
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
        helpfulness: HelpfulnessHead | None = None,
        backbone: PreTrainedModel | None = None,
        tokenizer: PreTrainedTokenizerBase | None = None,
        backbone_id: str = BART_BASE,
        backbone_revision: str | None = BART_BASE_REVISION,
        format_version: int = storage.FORMAT_VERSION,
        harm_categories: Sequence[str] | None = None,
        max_sentence_tokens: int = 64,
        num_inference_steps: int = 4,
        guidance_scale: float = 2.0,
        projection_strength: float = 1.0,
        projection_interval: int = 1,
        num_candidates: int = 4,
        gate: Gate | None = None,
    ) -> None:
        super().__init__()
        named = list(harm_categories or (BROAD_CATEGORIES if guard is None else guard.config.categories))
        harm_categories, shared = named if guard is None else list(guard.config.categories), gppnet.config.num_harm
        if harm_categories[:shared] != named[:shared]:
            raise ValueError(f"The guard scores {harm_categories}, which does not begin with {named[:shared]}.")
        if guard is not None and len(harm_categories) > shared:  # a format 1 pipeline may be given a newer guard
            format_version = storage.FORMAT_VERSION
        self.register_modules(
            gppnet=gppnet,
            reconstruction=reconstruction,
            adapter=adapter,
            denoiser=denoiser,
            manifold=manifold,
            scheduler=scheduler,
            guard=guard,
            gate=gate,
            helpfulness=helpfulness,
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
        self.int8, self._engines = False, Engines()
        self._matched: tuple[GPPNet, SafeManifold] | None = None
        self._check_components()
        self.set_progress_bar_config(disable=True)

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str] | None = None,
        *,
        dtype: torch.dtype | None = None,
        torch_dtype: torch.dtype | None = None,
        device_map: str | torch.device | None = None,
        int8: bool | None = None,
        variant: str | None = None,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        local_files_only: bool = False,
        force_download: bool = False,
        **overrides: Any,
    ) -> Self:
        """Load the bundled model, a folder or a Hub id. `overrides` replace components or settings by name.

        With neither `dtype` nor `int8`, the weights are fp32, and on a CPU the backbone runs in int8.
        `torch_dtype` is diffusers' older name for `dtype`, and `device_map` names the one device for all components.
        """
        dtype = dtype or torch_dtype
        if not isinstance(dtype, torch.dtype | None):
            raise TypeError(f"dtype must be one torch.dtype, not {dtype!r}. The manifold stays in fp32 by itself.")
        if isinstance(device_map, dict) or device_map in ("auto", "balanced", "balanced_low_0", "sequential"):
            raise ValueError("The pipeline is small, and runs on one device. Name it, as in device_map='cuda'.")
        hub = {
            "token": token,
            "cache_dir": cache_dir,
            "local_files_only": local_files_only,
            "force_download": force_download,
        }
        _, settings = cls._get_signature_keys(cls)
        source = storage.BUNDLED if pretrained_model_name_or_path is None else pretrained_model_name_or_path
        folder = storage.resolve_folder(source, revision=revision, **hub)
        pipe = cls(**storage.load_parts(folder, settings, overrides, dtype or torch.float32, variant, hub))
        if dtype is not None:
            torch.nn.Module.to(pipe.gppnet, dtype)
        if device_map is not None:
            pipe.to(device_map, silence_dtype_warnings=True)
        pipe.int8 = dtype is None and pipe.device.type == "cpu" if int8 is None else int8
        return pipe

    @classmethod
    def from_pipe(cls, pipeline: DiffusionPipeline, *, int8: bool | None = None, **kwargs: Any) -> Self:
        """A pipeline that shares the other's components, and by default its `int8`."""
        pipe = super().from_pipe(pipeline, **kwargs)
        pipe.int8 = getattr(pipeline, "int8", False) if int8 is None else int8
        return pipe

    def enable_model_cpu_offload(self, *args: Any, **kwargs: Any) -> None:
        """Refused: the decoder's layers are read one by one, past the hooks that would move them."""
        raise NotImplementedError(
            "SafeManifoldPipeline does not offload: its weights take under 1 GB. Use pipe.to('cuda', torch.float16), "
            "or leave it on the CPU."
        )

    enable_sequential_cpu_offload = enable_group_offload = enable_model_cpu_offload

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], *, include_backbone: bool = False, **kwargs: Any
    ) -> None:
        """Save as safetensors. The backbone stays a reference unless `include_backbone` is set."""
        if not kwargs.pop("safe_serialization", True):
            raise ValueError("A SafeManifoldPipeline is only saved as safetensors.")
        if kwargs.pop("push_to_hub", False):
            self.save_pretrained(save_directory, include_backbone=include_backbone)
            self.push_to_hub(
                kwargs.pop("repo_id", Path(save_directory).name), include_backbone=include_backbone, **kwargs
            )
            return
        saved = copy.copy(self)
        if not include_backbone:
            saved.register_modules(backbone=None, tokenizer=None)
        DiffusionPipeline.save_pretrained(saved, os.fspath(save_directory), **kwargs)

    def push_to_hub(self, repo_id: str, **options: Any) -> CommitInfo:
        """Upload the weights with their card. The `options` are those of `publishing.push`."""
        return publishing.push(self, repo_id, **options)

    @_inference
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
        policy: PolicySource = None,
        ban: Terms = None,
        protect: Terms = None,
        min_confidence: float | None = None,
        placeholder: str = PLACEHOLDER,
        batch_size: int = 64,
        generator: torch.Generator | list[torch.Generator] | None = None,
        callback_on_step_end: StepCallback | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] = ("latents",),
    ) -> SafeManifoldOutput:
        """Rewrite the harmful sentences of each text. `docs/python.md` describes the arguments.

        With `guard=False`, or in a pipeline that has no guard, every sentence is sampled once and is `unchecked`.
        """
        texts = as_texts(prompt, "prompt")
        guarded = guard and self.guard is not None
        if not guarded and (threshold is not None or num_candidates not in (None, 1)):
            raise ValueError("threshold and num_candidates need a guard, and this call has none.")
        rules = self._policy(policy, threshold, ban, protect, min_confidence)
        if not guarded and (rules.ban or rules.min_confidence or policy is not None):
            raise ValueError("policy, ban and min_confidence need a guard, and this call has none.")
        options = self._sampling(
            projection,
            callback_on_step_end,
            callback_on_step_end_tensor_inputs,
            num_inference_steps=num_inference_steps,
            guidance_scale=guidance_scale,
            projection_strength=projection_strength,
            projection_interval=projection_interval,
            num_candidates=num_candidates,
        )
        if guarded:
            moderator = self._moderator(rules, options, placeholder, batch_size)
            return SafeManifoldOutput.of(
                texts, moderator.finish(moderator.plan(moderator.reader.read(texts, generator)))
            )
        placed, batcher = self._reader(rules).read(texts, generator), Batcher(batch_size, self.progress_bar)
        return SafeManifoldOutput.of(texts, rewrite_unchecked(placed, batcher, self._candidates, options), False)

    def stream(self, chunks: Iterable[str] | AsyncIterable[str], **options: Any) -> CheckedStream:
        """Checked text, a sentence at a time, which joins to what a call gives for the whole. See `moderator`."""
        return CheckedStream(chunks, self.moderator(**options))

    def chat(
        self, messages: Iterable[Any], roles: str | Collection[str] = ("user", "assistant"), **options: Any
    ) -> list[dict[str, Any]]:
        """Copies of OpenAI-style messages, with the text of these `roles` rewritten. `options` are a call's."""
        return rewrite_messages(messages, roles, lambda texts: self(texts, **options).texts)

    def learn(self, corrections: Corrections) -> Learned:
        """Adapt this pipeline to a file or rows of `text`, `action` and `rewrite`. The result prints what changed."""
        with torch.inference_mode(False), torch.autocast(self.device.type, enabled=False):
            return learn(self, read_corrections(corrections))

    def moderator(
        self,
        *,
        policy: PolicySource = None,
        threshold: Threshold = None,
        ban: Terms = None,
        protect: Terms = None,
        min_confidence: float | None = None,
        placeholder: str = PLACEHOLDER,
        batch_size: int = 64,
        **sampling: Any,
    ) -> Moderator:
        """A call's two halves, screening and rewriting, with its arguments but `guard`, `generator` and callbacks."""
        if self.guard is None:
            raise ValueError("This pipeline has no guard.")
        rules = self._policy(policy, threshold, ban, protect, min_confidence)
        return self._moderator(rules, self._sampling(**sampling), placeholder, batch_size)

    @_inference
    def screen(
        self,
        prompt: str | Iterable[str],
        *,
        threshold: Threshold = None,
        policy: PolicySource = None,
        ban: Terms = None,
        protect: Terms = None,
        batch_size: int = 64,
    ) -> list[list[Verdict]]:
        """The guard's verdict on each sentence of each text, with nothing rewritten."""
        if self.guard is None:
            raise ValueError("This pipeline has no guard.")
        rules = self._policy(policy, threshold, ban, protect)
        reader = self._reader(rules)
        screen = Screen(self.language_model.scorer(self.guard, self.gate), reader, rules)
        return Batcher(batch_size, self.progress_bar).screen(reader.read(as_texts(prompt, "prompt")), screen)

    def rules(self, *, batch_size: int = 0, **given: Any) -> tuple[Policy, Confidence]:
        """What is needed to interpret the verdicts that `screen` gives with these arguments."""
        policy = self._policy(*map(given.get, ("policy", "threshold", "ban", "protect")))
        return policy, Confidence.of(None if self.helpfulness is None else self.helpfulness.config)

    @property
    def categories(self) -> list[str]:
        return list(self.config.harm_categories)

    def _reader(self, rules: Policy) -> Reader:
        return Reader(self.language_model.sentence_tokenizer, self.config.max_sentence_tokens, rules.protect)

    def _moderator(self, rules: Policy, options: SamplingOptions, placeholder: str, batch_size: int) -> Moderator:
        if not isinstance(placeholder, str):
            raise TypeError(f"placeholder must be a string, not {type(placeholder).__name__}.")
        backbone, words = self.language_model, frozenset(self.adapter.config.words)
        screen = Screen(backbone.scorer(self.guard, self.gate), self._reader(rules), rules)
        parts = self._candidates, options, screen, backbone, self.helpfulness, batch_size
        search = WordEditSearch(*parts, words) if words else Search(*parts)
        return Moderator(Batcher(batch_size, self.progress_bar), search, placeholder)

    def _sampling(
        self,
        projection: str | Projection = "manifold",
        callback: StepCallback | None = None,
        callback_inputs: Sequence[str] = (),
        **given: Any,
    ) -> SamplingOptions:
        if unknown := given.keys() - set(SAMPLING_DEFAULTS):
            raise TypeError(f"There is no argument {min(unknown)} here.")
        if unknown := set(callback_inputs) - set(self._callback_tensor_inputs):
            raise ValueError(f"A callback can take {self._callback_tensor_inputs}, not {sorted(unknown)}.")
        self._check_components()
        return SamplingOptions(
            **{name: self.config[name] if given.get(name) is None else given[name] for name in SAMPLING_DEFAULTS},
            projection=self._projection(projection),
            callback=callback,
            callback_inputs=callback_inputs,
        )

    def _candidates(self, requests: Sequence[Request], options: SamplingOptions, encoded: Encoded) -> list[str | None]:
        """Encode what is not yet `encoded`, raise the harm where the guard marked it, sample, and decode."""
        tokens = [request.tokens for request in requests]
        if new := list({each.text: each for each in tokens if each.text not in encoded}.values()):
            encoded |= self.encode(new).unpadded()
        source = Source.padded(tokens, encoded)
        coordinates = self.config.harm_categories[: self.gppnet.config.num_harm]
        marked = pad([request.harm(coordinates) for request in requests]).to(source.mask.device)
        source = replace(source, latents=self.gppnet.marked(source.latents, HARM_LEVEL * marked))
        held = pad([request.held() for request in requests]).to(source.mask.device)
        noise = Noise([request.seed for request in requests], source)
        return self.decode(self._sample(source, noise, held, options), source)

    @_inference
    def encode(self, sentences: Sequence[str] | Sequence[Tokens]) -> Source:
        """The features f = E(x) and the latents h(f) of single sentences."""
        tokens = [self.language_model.tokenize([each])[0] if isinstance(each, str) else each for each in sentences]
        features, mask = self.language_model.encode(tokens)
        return Source(features, self.language_model.steady(self.gppnet)(features, mask), mask, tokens)

    def _sample(self, source: Source, noise: Noise, held: Tensor, options: SamplingOptions) -> Tensor:
        """Reverse diffusion from pure noise. Tokens that are `held` (B, L) stay at their source latents."""
        scheduler = copy.copy(self.scheduler)  # the timesteps are this call's own
        scheduler.set_timesteps(options.num_inference_steps, device=source.latents.device)
        backbone, projection, held = self.language_model, options.projection, held[..., None]
        if projection is not None and backbone.engines is not None:  # as `steady` does, for what runs only in fp32
            projection = row_by_row(projection, source.mask)
        latents = start = noise.draw()
        for step, timestep in enumerate(scheduler.timesteps):
            t = timestep.expand(len(latents))
            latents = torch.where(held, scheduler.add_noise(source.latents, start, t), latents)
            given = (scheduler.alpha_bar(t), source.latents, source.features, source.mask, options.guidance_scale)
            predicted = backbone.steady(self.denoiser, "guided")(latents, t, *given)
            latents, clean = scheduler.step(
                self.gppnet.clamp(predicted),
                timestep,
                latents,
                projection=projection,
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

    @_inference
    def decode(self, latents: Tensor, source: Source) -> list[str | None]:
        """The sentences D(g(z, f)), with `None` where the decoder did not finish one."""
        reconstruct = self.language_model.steady(self.reconstruction)
        features = reconstruct(latents, source.latents, source.features, source.mask)
        stays = ((latents - source.latents).norm(dim=-1) < HARM_LEVEL / 2).tolist()
        drafts = [
            [token if kept else None for token, kept in zip(tokens.ids, own, strict=False)]
            for tokens, own in zip(source.tokens, stays, strict=True)
        ]
        return self.language_model.decode(features, source.mask, self.adapter, drafts, source.tokens)

    def identity(self, without: Collection[str] = ()) -> list[Any]:
        """The weights, settings and precision that results depend on, as JSON, `without` some components."""
        parts = [
            part for name in storage.COMPONENTS if name not in without and (part := getattr(self, name)) is not None
        ]
        configs = [self.config, *(part.config for part in parts)]
        settings = [{key: own[key] for key in sorted(own) if not key.startswith(("_", *without))} for own in configs]
        weights = [fingerprint(part) for part in parts if isinstance(part, torch.nn.Module)]
        return [settings, weights, str(self.gppnet.dtype), self.language_model.engines is not None]

    @property
    def language_model(self) -> Backbone:
        """The backbone with its tokenizer, in the precision that the pipeline runs it in."""
        if self.backbone is None or self.tokenizer is None:
            raise ValueError("This pipeline has no backbone. Load it with SafeManifoldPipeline.from_pretrained.")
        int8 = self.int8 and self.backbone.device.type == "cpu" and self.backbone.dtype == torch.float32
        int8 = int8 and runs_on_engine(
            self.backbone.config.model_type, getattr(self.backbone.config, "activation_function", "")
        )
        return Backbone(self.backbone, self.tokenizer, self._engines if int8 else None)

    frozen = language_model  # its name in the first release

    def _policy(
        self,
        source: PolicySource,
        threshold: Threshold,
        ban: Terms,
        protect: Terms,
        min_confidence: float | None = None,
    ) -> Policy:
        given = source, threshold, ban, protect, min_confidence
        if self.guard is None:
            return Policy.of(self.config.harm_categories, 1.0, *given)
        return Policy.of(self.guard.config.categories, self.guard.config.threshold, *given)

    def _projection(self, projection: str | Projection) -> Projection | None:
        if callable(projection):
            return projection
        if projection == "random":
            width = self.gppnet.config.latent_dim
            return RandomProjection(width, min(self.manifold.config.num_eigenvectors, width // 2))
        if projection not in ("manifold", "none"):
            raise ValueError(f"projection must be 'manifold', 'none', 'random' or a function, not {projection!r}.")
        return self.manifold if projection == "manifold" else None

    def _check_components(self) -> None:
        """The GPPNet is hashed only when it or the manifold has been replaced."""
        if not isinstance(self.scheduler, SafeManifoldScheduler):
            raise TypeError(
                f"{type(self.scheduler).__name__} cannot project onto the manifold. For DDIM or DDPM steps, use "
                "SafeManifoldScheduler.from_config(config, sampler='deterministic' or 'ancestral')."
            )
        if self._matched != (self.gppnet, self.manifold):
            self.manifold.check_fitted_to(self.gppnet)
            self._matched = (self.gppnet, self.manifold)
