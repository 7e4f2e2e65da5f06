"""SafeManifold-Diffusion as a diffusers pipeline: its components, its call, and its steps one by one."""

from collections.abc import AsyncIterable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from tqdm.auto import tqdm
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .assembly import check_parts
from .backend.gating import Cascade
from .backend.protocol import USUAL
from .backend.sampling import CALLBACK_INPUTS, RandomProjection, SamplingOptions, Source, StepCallback
from .constants import BART_LARGE, BROAD_CATEGORIES, PINNED_REVISIONS, PLACEHOLDER
from .folders import FORMAT_VERSION
from .learning.corrections import Corrections, read_corrections
from .learning.run import learn
from .learning.summary import Learned
from .models import Adapter, Denoiser, Gate, GPPNet, Guard, HelpfulnessHead, ReconstructionNetwork, SafeManifold
from .moderation.chat import CheckedChat, rewrite_messages
from .moderation.confidence import Standards
from .moderation.fallback import Fallback
from .moderation.moderator import Moderator
from .moderation.policy import RULES, Policy, PolicySource, Terms, Threshold
from .moderation.reader import Context, as_contexts, as_texts
from .moderation.streaming import CheckedStream
from .outputs import SafeManifoldOutput
from .presets import preset_named
from .reports import Verdict
from .scheduler import Projection, SafeManifoldScheduler
from .stored_pipeline import StoredPipeline
from .text.tokens import SentenceTokenizer, Tokens

SAMPLING = tuple(USUAL)


class SafeManifoldPipeline(StoredPipeline):
    """Rewrites offensive English into civil English.

    The frozen backbone is saved as a reference, `backbone_id` at `backbone_revision`. `harm_categories` name the
    guard's scores. The five arguments before `gate` are a call's defaults.
    """

    _optional_components = ["guard", "gate", "helpfulness", "backbone", "tokenizer"]  # noqa: RUF012
    _callback_tensor_inputs = CALLBACK_INPUTS

    def __init__(
        self,
        gppnet: GPPNet,
        reconstruction: ReconstructionNetwork,
        adapter: Adapter,
        denoiser: Denoiser,
        manifold: SafeManifold,
        scheduler: SafeManifoldScheduler,
        guard: Guard | None = None,
        helpfulness: HelpfulnessHead | None = None,
        backbone: PreTrainedModel | None = None,
        tokenizer: PreTrainedTokenizerBase | None = None,
        backbone_id: str = BART_LARGE,
        backbone_revision: str | None = PINNED_REVISIONS[BART_LARGE],
        format_version: int = FORMAT_VERSION,
        harm_categories: Sequence[str] = BROAD_CATEGORIES,
        max_sentence_tokens: int = 64,
        num_inference_steps: int = 1,
        guidance_scale: float = 1.0,
        projection_strength: float = 1.0,
        projection_interval: int = 1,
        num_candidates: int = 3,
        gate: Gate | None = None,
    ) -> None:
        super().__init__()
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
            harm_categories=list(harm_categories if guard is None else guard.config.categories),
            max_sentence_tokens=max_sentence_tokens,
            num_inference_steps=num_inference_steps,
            guidance_scale=guidance_scale,
            projection_strength=projection_strength,
            projection_interval=projection_interval,
            num_candidates=num_candidates,
        )
        check_parts(self.parts)
        self.set_progress_bar_config(disable=True)

    def __call__(
        self,
        prompt: str | Iterable[str],
        *,
        preset: str | None = None,
        num_inference_steps: int | None = None,
        guidance_scale: float | None = None,
        projection: str | Projection = "manifold",
        projection_strength: float | None = None,
        projection_interval: int | None = None,
        guard: bool | None = None,
        threshold: Threshold = None,
        num_candidates: int | None = None,
        policy: PolicySource = None,
        ban: Terms = None,
        protect: Terms = None,
        min_confidence: float | None = None,
        placeholder: str = PLACEHOLDER,
        context: Context = None,
        unattended: bool = False,
        alternatives: int = 0,
        fallback: Fallback | None = None,
        batch_size: int = 64,
        generator: torch.Generator | list[torch.Generator] | None = None,
        callback_on_step_end: StepCallback | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] = ("latents",),
    ) -> SafeManifoldOutput:
        """Rewrite the harmful sentences of each text. `docs/python.md` describes the arguments.

        With `guard=False`, or in a pipeline that has no guard, every sentence is sampled once and is `unchecked`.
        """
        texts, defaults = as_texts(prompt, "prompt"), preset_named(preset)
        guarded = (defaults.guard if guard is None else guard) and self.guard is not None
        if not guarded and (threshold is not None or num_candidates not in (None, 1)):
            raise ValueError("threshold and num_candidates need a guard, and this call has none.")
        given = zip(
            SAMPLING, (num_inference_steps, guidance_scale, projection_strength, projection_interval), strict=True
        )
        moderator = self._moderator(
            dict(zip(RULES, (policy, threshold, ban, protect, min_confidence), strict=True)),
            {name: defaults.sampling.get(name) if value is None else value for name, value in given},
            projection,
            num_candidates,
            placeholder=placeholder,
            unattended=unattended,
            alternatives=alternatives,
            fallback=fallback,
            batch_size=batch_size,
        )
        if not guarded and (moderator.policy.ban or min_confidence or policy is not None or fallback or alternatives):
            raise ValueError(
                "policy, ban, min_confidence, alternatives and fallback need a guard, and this call has none."
            )
        callback = callback_on_step_end and partial(callback_on_step_end, self)
        sampling = replace(moderator.sampling, callback=callback, callback_inputs=callback_on_step_end_tensor_inputs)
        if preset:
            sampling = replace(
                sampling, scheduler=defaults.scheduler, progress=partial(tqdm, desc="Denoising", leave=False)
            )
        moderator = replace(moderator, sampling=sampling)
        placed, contexts = moderator.reader.read(texts, generator), as_contexts(context, len(texts))
        reports = moderator.finish(moderator.plan(placed, contexts)) if guarded else moderator.rewrite_unchecked(placed)
        return SafeManifoldOutput.of(texts, reports, guarded)

    def screen(self, prompt: str | Iterable[str], **options: Any) -> list[list[Verdict]]:
        """Return the verdict on each sentence of each text, and rewrite nothing. See `moderator` for the `options`."""
        return self.moderator(**options).screen(prompt)

    def stream(
        self, chunks: Iterable[str] | AsyncIterable[str], *, context: str | None = None, **options: Any
    ) -> CheckedStream:
        """Return checked text, a sentence at a time. It is `unattended` by default, and takes `moderator`'s options."""
        moderator = self.moderator(fast=False, **{"unattended": True} | options)
        return CheckedStream(chunks, moderator, as_contexts(context, 1))

    def chat(
        self, messages: Iterable[Any], roles: str | Collection[str] = ("user", "assistant"), **options: Any
    ) -> CheckedChat:
        """Return copies of OpenAI-style messages, with the text of these `roles` rewritten. `options` are a call's."""

        def rewrite(texts: list[str], contexts: list[str]) -> SafeManifoldOutput:
            return self(texts, **dict[str, Any](unattended=True, context=contexts) | options)

        return rewrite_messages(messages, roles, rewrite)

    def learn(self, corrections: Corrections) -> Learned:
        """Adapt this pipeline to a file or rows of `text`, `action` and `rewrite`. The result prints what changed."""
        with torch.inference_mode(False), torch.autocast(self.device.type, enabled=False):
            return learn(self, read_corrections(corrections))

    def moderator(self, *, fast: bool = False, **options: Any) -> Moderator:
        """Return a call's two halves, screening and rewriting. It takes all but `guard`, `generator` and callbacks.

        With `fast`, the gate alone screens, and nothing can be rewritten.
        """
        if self.guard is None:
            raise ValueError("This pipeline has no guard.")
        if fast and self.gate is None:
            raise ValueError("fast=True needs a gate, and this model has none.")
        rules, sampling = ({name: options.pop(name, None) for name in names} for names in (RULES, SAMPLING))
        if unknown := options.keys() - {
            "projection",
            "num_candidates",
            "placeholder",
            "batch_size",
            "unattended",
            "alternatives",
            "fallback",
        }:
            raise TypeError(f"There is no argument {min(unknown)} here.")
        return self._moderator(rules, sampling, fast=fast, **options)

    def encode(self, sentences: Sequence[str] | Sequence[Tokens]) -> Source:
        """Return the features f = E(x) and the latents h(f) of single sentences."""
        tokenize = self.sentence_tokenizer.tokenize
        return self.backend.encode([tokenize([each])[0] if isinstance(each, str) else each for each in sentences])

    def decode(self, latents: Tensor, source: Source) -> list[str | None]:
        """Return the sentences D(g(z, f)), with `None` where the decoder did not finish one."""
        backend = self.backend
        return [each.text for each in backend.decode(backend.reconstruct(latents, source))]

    @property
    def categories(self) -> list[str]:
        return list(self.config.harm_categories)

    @property
    def sentence_tokenizer(self) -> SentenceTokenizer:
        return self.backend.tokenizer.checked()

    def _moderator(
        self,
        rules: dict[str, Any],
        sampling: dict[str, Any],
        projection: str | Projection = "manifold",
        num_candidates: int | None = None,
        fast: bool = False,
        **settings: Any,
    ) -> Moderator:
        backend, config, judge = self.backend, self.config, self.gate if fast else self.guard
        sampling = {name: config[name] if value is None else value for name, value in sampling.items()}
        return Moderator(
            Cascade(backend.categories, None, backend.gate_scores) if fast else backend,
            Policy.of(backend.categories or self.categories, judge.config.threshold if judge else 1.0, **rules),
            self.sentence_tokenizer,
            config.max_sentence_tokens,
            Standards.of(None if self.helpfulness is None else self.helpfulness.config),
            sampling=SamplingOptions(**sampling, projection=self._projection(projection)),
            num_candidates=config.num_candidates if num_candidates is None else num_candidates,
            progress=self.progress_bar,
            **settings,
        )

    def _projection(self, projection: str | Projection) -> Projection | None:
        if callable(projection):
            return projection
        if projection == "random":
            width = self.gppnet.config.latent_dim
            return RandomProjection(width, min(self.manifold.config.num_eigenvectors, width // 2))
        if projection not in ("manifold", "none"):
            raise ValueError(f"projection must be 'manifold', 'none', 'random' or a function, not {projection!r}.")
        return self.manifold if projection == "manifold" else None
