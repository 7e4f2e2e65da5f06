"""The pipeline that a run starts from."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ..backbone import Backbone
from ..constants import CATEGORIES
from ..models import DecoderAdapter, Denoiser, GPPNet, Guard, HelpfulnessHead, ReconstructionNetwork, SafeManifold
from ..pipeline import SafeManifoldPipeline
from ..scheduler import SafeManifoldScheduler
from ..storage import FORMAT_VERSION, load_backbone
from .checkpoints import Checkpoints
from .config import ModelConfig, TrainConfig


def new_pipeline(config: TrainConfig) -> SafeManifoldPipeline:
    """The one to fine-tune, or an untrained one. Without written rows, that has no guard and checks nothing."""
    if config.start_from:
        source = None if config.start_from == "bundled" else config.start_from
        pipe = SafeManifoldPipeline.from_pretrained(source, dtype=torch.float32)
        changes: dict[str, Any] = {}
        if config.grow_guard and pipe.guard is not None:
            torch.manual_seed(config.seed)
            changes["guard"] = _grown(pipe.guard, config.model.guard.get("rank", 0))
        if config.grow_rewriter:
            new = build_components(config.model, pipe.language_model, config.seed)
            new["adapter"].updates.take_over(pipe.adapter.updates)
            changes |= config.model.pipeline | {"adapter": new["adapter"], "format_version": FORMAT_VERSION}
            if pipe.helpfulness is not None and "helpfulness" in config.stages:
                changes["helpfulness"] = new["helpfulness"]
        return SafeManifoldPipeline.from_pretrained(source, dtype=torch.float32, **changes) if changes else pipe
    model = config.model
    if unknown := model.pipeline.keys() - inspect.signature(SafeManifoldPipeline).parameters.keys():
        raise ValueError(f"Bad setting model.pipeline: the pipeline has no {', '.join(unknown)}.")
    scale = Checkpoints(Path(config.output_dir, "checkpoints", "guard"), {}).weight("guard.scale")
    if scale is not None:  # a run that began with a format 1 guard goes on with its categories
        model = replace(model, guard={"categories": CATEGORIES[: len(scale)]} | model.guard)
    backbone = load_backbone(model.backbone, model.revision)
    parts = build_components(model, backbone, config.seed)
    if not config.data.written:
        del parts["guard"], parts["helpfulness"]
    parts["manifold"].register_to_config(gppnet_fingerprint=parts["gppnet"].fingerprint())
    return SafeManifoldPipeline(
        **parts,
        backbone=backbone.model,
        tokenizer=backbone.tokenizer,
        backbone_id=model.backbone,
        backbone_revision=model.revision,
        **model.pipeline,
    )


def _grown(guard: Guard, rank: int) -> Guard:
    """With every category and at least that rank. The old categories score as before; new ones are untrained."""
    wider = Guard.from_config(dict(guard.config), categories=CATEGORIES, rank=max(rank, guard.config.rank))
    weights = wider.state_dict()
    for name, old in guard.state_dict().items():
        weights[name][tuple(map(slice, old.shape))] = old
    return wider.eval()


def build_components(config: ModelConfig, backbone: Backbone, seed: int = 0) -> dict[str, Any]:
    """Untrained components that fit `backbone`, under their names in the pipeline."""
    sizes = {"feature_dim": backbone.model.config.d_model, "latent_dim": config.latent_dim}
    builders: dict[str, Callable[..., Any]] = {
        "gppnet": partial(GPPNet, **sizes),
        "reconstruction": partial(ReconstructionNetwork, **sizes),
        "adapter": partial(DecoderAdapter.for_decoder, backbone.model.get_decoder()),
        "denoiser": partial(Denoiser, **sizes),
        "manifold": partial(SafeManifold, latent_dim=config.latent_dim),
        "guard": partial(Guard.for_encoder, backbone.model.get_encoder()),
        "helpfulness": partial(HelpfulnessHead.for_encoder, backbone.model.get_encoder()),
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
