"""Reading and writing the components of saved pipelines."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any
from weakref import WeakSet

import torch
from diffusers import ModelMixin
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer, GenerationConfig

from . import models
from .backend.gating import Vocabulary
from .backend.onnx.backend import remember_file
from .backend.pytorch.passes import PASSES
from .folders import BUNDLED, backbone_folders, has_part, read_index, resolve_folder, vocabulary_folder
from .formats import components as old
from .models.backbone import Backbone
from .scheduler import SafeManifoldScheduler

COMPONENTS: dict[str, Any] = {
    "gppnet": models.GPPNet,
    "reconstruction": models.ReconstructionNetwork,
    "adapter": models.Adapter,
    "denoiser": models.Denoiser,
    "manifold": models.SafeManifold,
    "guard": models.Guard,
    "gate": models.Gate,
    "helpfulness": models.HelpfulnessHead,
    "scheduler": SafeManifoldScheduler,
}
OPTIONAL = ("guard", "gate", "helpfulness")
INCLUDED: WeakSet[Any] = WeakSet()  # the backbones that were loaded from a pipeline's own folder


def load_parts(
    source: str | os.PathLike[str] | None,
    settings: Collection[str],
    overrides: Mapping[str, Any],
    dtype: torch.dtype,
    variant: str | None = None,
    revision: str | None = None,
    **hub: Any,
) -> dict[str, Any]:
    """Return the arguments of a saved pipeline's constructor. A component in `overrides` may be a folder or Hub id."""
    folder = resolve_folder(BUNDLED if source is None else source, revision=revision, **hub)
    index = read_index(folder)
    if unknown := overrides.keys() - {*settings, *COMPONENTS, "backbone", "tokenizer"}:
        raise TypeError(f"from_pretrained has no argument, component or setting {', '.join(sorted(unknown))}.")
    parts = {name: index[name] for name in settings if name in index} | dict(overrides)
    for name in COMPONENTS:
        if isinstance(parts.get(name), str | os.PathLike):
            parts[name] = load_component(resolve_folder(parts[name], **hub), name, dtype, **hub)
        elif name not in parts and (name not in OPTIONAL or has_part(index, name)):
            parts[name] = load_component(folder, name, dtype, variant, **hub)
    if "backbone" not in parts or "tokenizer" not in parts:
        folders = backbone_folders(folder, index | {name: parts[name] for name in settings if name in parts}, **hub)
        loaded = read_backbone(*folders, dtype, variant if has_part(index, "backbone") else None)
        if has_part(index, "backbone"):
            INCLUDED.add(loaded.model)
        parts = {"backbone": loaded.model, "tokenizer": loaded.tokenizer} | parts
    return parts


def load_component(folder: Path, name: str, dtype: torch.dtype, variant: str | None = None, **hub: Any) -> Any:
    """Unlike diffusers' loader, this refuses weights that do not fit their config.

    The manifold stays in fp32. The caller casts the GPPNet, once the manifold has recognised it.
    """
    component = COMPONENTS[name]
    if (folder / "model_index.json").exists() and read_index(folder)["format_version"] < 3:
        if name == "gate":
            return None
        component = old.COMPONENTS.get(name, component)
    if not (folder / name).is_dir():
        raise FileNotFoundError(f"The pipeline in {folder} is incomplete: it has no {name} folder.")
    try:
        if not issubclass(component, ModelMixin):
            return component.from_pretrained(folder, subfolder=name)
        model, loading = component.from_pretrained(
            folder,
            subfolder=name,
            dtype=torch.float32 if name in ("manifold", "gppnet") else dtype,
            variant=variant,
            use_safetensors=True,
            output_loading_info=True,
        )
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        raise OSError(f"The {name} in {folder} is damaged: {error}") from error
    if wrong := [*loading["missing_keys"], *loading["unexpected_keys"]]:
        raise OSError(f"The {name} in {folder} is damaged: its weights and its config disagree on {wrong[0]}.")
    model.register_to_config(_name_or_path="")  # or saving and publishing would give away the local folder
    if name == "gate":
        model.vocabulary = Vocabulary(vocabulary_folder(folder, model.config, **hub))
    return model


def plain_generation(config: Any) -> GenerationConfig:
    """Return settings for greedy decoding, in place of a model's own: those of `bart-large-cnn` are for summaries."""
    names = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
    ids = {name: getattr(config, name, None) for name in names}
    return GenerationConfig(**ids, forced_bos_token_id=ids["bos_token_id"] if config.model_type == "bart" else None)


def read_backbone(
    model_folder: Path, tokenizer_folder: Path, dtype: torch.dtype = torch.float32, variant: str | None = None
) -> Backbone:
    try:
        config = AutoConfig.from_pretrained(model_folder)
        vars(config).pop("force_bos_token_to_be_generated", None)
        model = AutoModelForSeq2SeqLM.from_pretrained(
            model_folder,
            config=config,
            dtype=dtype,
            variant=variant,
            use_safetensors=True,
            generation_config=plain_generation(config),
        )
        tokenizer = AutoTokenizer.from_pretrained(tokenizer_folder)
    except (OSError, ValueError, SafetensorError) as error:
        raise OSError(f"Cannot load the backbone in {model_folder}: {error}") from error
    if model.config.model_type not in PASSES:
        raise ValueError(f"The backbone must be a BART or a T5, not a {model.config.model_type}.")
    if dtype == torch.float32 and variant is None and (model_folder / "model.safetensors").exists():
        remember_file(model, model_folder / "model.safetensors")
    return Backbone(model.eval().requires_grad_(False), tokenizer)
