"""Reading saved pipelines and backbones."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from diffusers import ModelMixin
from safetensors import SafetensorError
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from .backbone import Backbone
from .backbone.engines import remember_file
from .folders import BUNDLED as BUNDLED
from .folders import FORMAT_VERSION as FORMAT_VERSION
from .folders import read_index, resolve_folder
from .models import DecoderAdapter, Denoiser, Gate, GPPNet, Guard, HelpfulnessHead, ReconstructionNetwork, SafeManifold
from .scheduler import SafeManifoldScheduler

COMPONENTS: dict[str, Any] = {
    "gppnet": GPPNet,
    "reconstruction": ReconstructionNetwork,
    "adapter": DecoderAdapter,
    "denoiser": Denoiser,
    "manifold": SafeManifold,
    "guard": Guard,
    "gate": Gate,
    "helpfulness": HelpfulnessHead,
    "scheduler": SafeManifoldScheduler,
}
OPTIONAL = ("guard", "gate", "helpfulness")


def load_parts(
    folder: Path,
    settings: Collection[str],
    overrides: Mapping[str, Any],
    dtype: torch.dtype,
    variant: str | None,
    hub_options: Mapping[str, Any],
) -> dict[str, Any]:
    """The arguments of a saved pipeline's constructor. A component in `overrides` may be a folder or a Hub id."""
    index = read_index(folder)
    if unknown := overrides.keys() - {*settings, *COMPONENTS, "backbone", "tokenizer"}:
        raise TypeError(f"from_pretrained has no argument, component or setting {', '.join(sorted(unknown))}.")
    parts = {name: index[name] for name in settings if name in index} | dict(overrides)
    for name in COMPONENTS:
        if isinstance(parts.get(name), str | os.PathLike):
            parts[name] = load_component(resolve_folder(parts[name], **hub_options), name, dtype)
        elif name not in parts and (name not in OPTIONAL or index.get(name, [None])[0]):
            parts[name] = load_component(folder, name, dtype, variant)
    if "backbone" not in parts or "tokenizer" not in parts:
        if index.get("backbone", [None])[0]:
            loaded = read_backbone(folder / "backbone", folder / "tokenizer", dtype, variant)
        else:
            loaded = load_backbone(parts["backbone_id"], parts["backbone_revision"], dtype, **hub_options)
        parts = {"backbone": loaded.model, "tokenizer": loaded.tokenizer} | parts
    return parts


def load_component(folder: Path, name: str, dtype: torch.dtype, variant: str | None = None) -> Any:
    """Unlike diffusers' loader, this refuses weights that do not fit their config.

    The manifold stays in fp32. The caller casts the GPPNet, once the manifold has recognised it.
    """
    component = COMPONENTS[name]
    if not (folder / name).is_dir():
        raise FileNotFoundError(f"The pipeline in {folder} is incomplete: it has no {name} folder.")
    try:
        if not issubclass(component, ModelMixin):
            return component.from_pretrained(folder, subfolder=name)
        model, loading = component.from_pretrained(
            folder,
            subfolder=name,
            dtype=torch.float32 if component in (SafeManifold, GPPNet) else dtype,
            variant=variant,
            use_safetensors=True,
            output_loading_info=True,
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise OSError(f"The {name} in {folder} is damaged: {error}") from error
    if wrong := [*loading["missing_keys"], *loading["unexpected_keys"]]:
        raise OSError(f"The {name} in {folder} is damaged: its weights and its config disagree on {wrong[0]}.")
    model.register_to_config(_name_or_path="")  # or saving and publishing would give away the local folder
    return model


def load_backbone(
    source: str, revision: str | None, dtype: torch.dtype = torch.float32, **hub_options: Any
) -> Backbone:
    """From a snapshot folder: a cached tokenizer that is loaded by id waits for the Hub when that is out of reach."""
    folder = resolve_folder(source, revision=revision, **hub_options)
    return read_backbone(folder, folder, dtype)


def read_backbone(
    model_folder: Path, tokenizer_folder: Path, dtype: torch.dtype, variant: str | None = None
) -> Backbone:
    try:
        model = AutoModelForSeq2SeqLM.from_pretrained(model_folder, dtype=dtype, variant=variant, use_safetensors=True)
        tokenizer = AutoTokenizer.from_pretrained(tokenizer_folder)
    except (OSError, ValueError, SafetensorError) as error:
        raise OSError(f"Cannot load the backbone in {model_folder}: {error}") from error
    if dtype == torch.float32 and variant is None and (model_folder / "model.safetensors").exists():
        remember_file(model, model_folder / "model.safetensors")
    return Backbone(model.eval().requires_grad_(False), tokenizer)
