"""What a pipeline does with its components as a whole: load, place, identify, save and publish them."""

import copy
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import torch
from diffusers import DiffusionPipeline
from huggingface_hub import CommitInfo

from . import publishing, storage
from .assembly import Assembly
from .backend.pytorch.backend import TorchBackend
from .folders import VOCABULARY, is_local
from .models.layers import fingerprint


class StoredPipeline(DiffusionPipeline):
    """The attribute `int8` runs a BART backbone in int8 on ONNX Runtime, while the pipeline is in fp32 on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.int8, self._assembly = False, Assembly()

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
        **overrides: Any,
    ) -> Self:
        """Load the bundled model, a folder or a Hub id. `overrides` replace components or settings by name.

        It also takes the Hub's `revision`, `token`, `cache_dir`, `local_files_only` and `force_download`.
        With neither `dtype` nor `int8`, the weights are fp32, and on a CPU the backbone runs in int8.
        `torch_dtype` is diffusers' older name for `dtype`, and `device_map` names the one device for all components.
        """
        dtype = dtype or torch_dtype
        if not isinstance(dtype, torch.dtype | None):
            raise TypeError(f"dtype must be one torch.dtype, not {dtype!r}. The manifold stays in fp32 by itself.")
        if isinstance(device_map, dict) or device_map in ("auto", "balanced", "balanced_low_0", "sequential"):
            raise ValueError("The pipeline is small, and runs on one device. Name it, as in device_map='cuda'.")
        names = overrides.keys() & {"revision", "token", "cache_dir", "local_files_only", "force_download"}
        hub, (_, settings) = {name: overrides.pop(name) for name in names}, cls._get_signature_keys(cls)
        source = pretrained_model_name_or_path
        pipe = cls(**storage.load_parts(source, settings, overrides, dtype or torch.float32, variant, **hub))
        if dtype is not None:
            torch.nn.Module.to(pipe.gppnet, dtype)
        if device_map is not None:
            pipe.to(device_map, silence_dtype_warnings=True)
        pipe.int8 = dtype is None and pipe.device.type == "cpu" if int8 is None else int8
        return pipe

    @classmethod
    def from_pipe(cls, pipeline: DiffusionPipeline, *, int8: bool | None = None, **kwargs: Any) -> Self:
        """Return a pipeline that shares the other's components, and by default its `int8`."""
        pipe = super().from_pipe(pipeline, **kwargs)
        pipe.int8 = getattr(pipeline, "int8", False) if int8 is None else int8
        return pipe

    def enable_model_cpu_offload(self, *args: Any, **kwargs: Any) -> None:
        """Refused: the decoder's layers are read one by one, past the hooks that would move them."""
        raise NotImplementedError(
            "SafeManifoldPipeline does not offload: its weights take under 2 GB in half precision. "
            "Use pipe.to('cuda', torch.float16), or leave it on the CPU."
        )

    enable_sequential_cpu_offload = enable_group_offload = enable_model_cpu_offload

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], *, include_backbone: bool | None = None, **kwargs: Any
    ) -> None:
        """Save as safetensors. The backbone and the gate's embeddings are references to the Hub, or else are included.

        By default they are included if they came from the pipeline's own folder. A local model always is.
        """
        if not kwargs.pop("safe_serialization", True):
            raise ValueError("A SafeManifoldPipeline is only saved as safetensors.")
        if kwargs.pop("push_to_hub", False):
            self.save_pretrained(save_directory, include_backbone=include_backbone)
            self.push_to_hub(
                kwargs.pop("repo_id", Path(save_directory).name), include_backbone=include_backbone, **kwargs
            )
            return
        saved, include_backbone = (
            copy.copy(self),
            self.backbone in storage.INCLUDED if include_backbone is None else include_backbone,
        )
        if is_local(self.config.backbone_id):
            saved.register_to_config(backbone_id="", backbone_revision=None)
        elif not include_backbone:
            saved.register_modules(backbone=None, tokenizer=None)
        has_local_gate = self.gate is not None and is_local(self.gate.config.encoder_id)
        if has_local_gate:
            saved.gate = copy.copy(self.gate)
            saved.gate.register_to_config(encoder_id="", encoder_revision=None)
        DiffusionPipeline.save_pretrained(saved, os.fspath(save_directory), **kwargs)
        if has_local_gate or (self.gate is not None and include_backbone):
            self.backend.gate.vocabulary.save(Path(save_directory, VOCABULARY))

    def push_to_hub(self, repo_id: str, **options: Any) -> CommitInfo:
        """Upload the weights with their card. The `options` are those of `publishing.push`."""
        return publishing.push(self, repo_id, **options)

    def identity(self, without: Collection[str] = ()) -> list[Any]:
        """Return the weights, settings and precision that results depend on, as JSON, `without` some components."""
        parts = [part for name in storage.COMPONENTS if name not in without and (part := self.parts[name]) is not None]
        configs = [self.config, *(part.config for part in parts)]
        settings = [{key: own[key] for key in sorted(own) if not key.startswith(("_", *without))} for own in configs]
        weights = [fingerprint(part) for part in parts if isinstance(part, torch.nn.Module)]
        return [settings, weights, str(self.gppnet.dtype), type(self.backend).__name__]

    @property
    def parts(self) -> dict[str, Any]:
        """The same as `components`, without its inspection of the constructor at each use."""
        return {name: getattr(self, name) for name in (*storage.COMPONENTS, "backbone", "tokenizer")}

    @property
    def backend(self) -> TorchBackend:
        """What runs the components, in the pipeline's precision."""
        return self._assembly(self.parts, self.int8)
