"""The pipeline that a run starts from."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ..backend.gating import Vocabulary
from ..constants import PINNED_REVISIONS
from ..folders import FORMAT_VERSION, resolve_folder
from ..models import Adapter, Denoiser, Gate, GPPNet, Guard, HelpfulnessHead, ReconstructionNetwork, SafeManifold
from ..models.backbone import Backbone
from ..pipeline import SafeManifoldPipeline
from ..scheduler import SafeManifoldScheduler
from ..storage import read_backbone
from .config import ModelConfig, TrainConfig

WITH_THE_ADAPTER = ("adapter", "guard", "gate", "helpfulness", "backbone", "tokenizer")


def new_pipeline(config: TrainConfig) -> SafeManifoldPipeline:
    """Return the one to fine-tune, one that is untrained but for its adapter and heads, or an untrained one."""
    model = config.model
    if config.start_from:
        return _trained(config.start_from)
    if unknown := model.pipeline.keys() - inspect.signature(SafeManifoldPipeline).parameters.keys():
        raise ValueError(f"Bad setting model.pipeline: the pipeline has no {', '.join(unknown)}.")
    if config.adapter_from:
        old = _trained(config.adapter_from)
        backbone, names = Backbone(old.backbone, old.tokenizer), (old.config.backbone_id, old.config.backbone_revision)
        kept = {name: old.parts[name] for name in WITH_THE_ADAPTER}
    else:
        folder = resolve_folder(model.backbone, revision=model.revision)
        backbone, names = read_backbone(folder, folder), (model.backbone, model.revision)
        kept = {"backbone": backbone.model, "tokenizer": backbone.tokenizer}
        kept["gate"] = new_gate(model, config.seed) if model.gate_encoder and config.data.written else None
    parts = build_components(model, backbone, config.seed) | kept
    parts["manifold"].register_to_config(gppnet_fingerprint=parts["gppnet"].fingerprint())
    return SafeManifoldPipeline(**parts, backbone_id=names[0], backbone_revision=names[1], **model.pipeline)


def _trained(source: str) -> SafeManifoldPipeline:
    pipe = SafeManifoldPipeline.from_pretrained(None if source == "bundled" else source, dtype=torch.float32)
    if pipe.config.format_version < FORMAT_VERSION:
        raise ValueError(
            f"{source} has format {pipe.config.format_version}, which still rewrites but can no longer be trained. "
            "Start from the bundled model."
        )
    if pipe.guard is None or pipe.helpfulness is None:
        raise ValueError(f"{source} has no guard or no helpfulness head, and further training needs both.")
    return pipe


def new_gate(config: ModelConfig, seed: int = 0) -> Gate:
    name = config.gate_encoder or ""
    folder = resolve_folder(name, revision=PINNED_REVISIONS.get(name))
    torch.manual_seed(seed)
    gate = Gate.from_bert(folder, encoder_id=name, encoder_revision=PINNED_REVISIONS.get(name), **config.gate)
    gate.vocabulary = Vocabulary(folder)
    return gate.eval()


def build_components(config: ModelConfig, backbone: Backbone, seed: int = 0) -> dict[str, Any]:
    """Return untrained components that fit `backbone`, under their names in the pipeline. The gate is not one."""
    features, latents = {"feature_dim": backbone.model.config.d_model}, {"latent_dim": config.latent_dim}
    builders: dict[str, Callable[..., Any]] = {
        "adapter": partial(Adapter.for_backbone, backbone.model),
        "guard": partial(Guard, **features),
        "helpfulness": partial(HelpfulnessHead, **features),
        "gppnet": partial(GPPNet, **features, **latents),
        "denoiser": partial(Denoiser, **features, **latents),
        "manifold": partial(SafeManifold, **latents),
        "reconstruction": partial(ReconstructionNetwork, **latents),
        "scheduler": SafeManifoldScheduler,
    }
    parts = {}
    for name, build in builders.items():
        torch.manual_seed(seed)  # so that one component's size does not change another's first weights
        try:
            parts[name] = build(**getattr(config, name))
        except TypeError as error:
            raise ValueError(f"Bad setting under model.{name}: {error}") from error
    return parts
