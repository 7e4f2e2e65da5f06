"""From a pipeline's components to the backend that runs them, once they are known to fit each other."""

from collections.abc import Mapping
from threading import Lock
from typing import Any

import torch

from .backend.gating import Vocabulary
from .backend.onnx.backend import OnnxBackend
from .backend.onnx.weights import runs_in_int8
from .backend.pytorch.backend import TorchBackend
from .folders import vocabulary_folder
from .formats import components as old
from .formats.backend import OldBackend
from .models.layers import weights_version
from .scheduler import SafeManifoldScheduler


def check_parts(parts: Mapping[str, Any]) -> None:
    """Refuse components that were not made for each other."""
    if not isinstance(parts["scheduler"], SafeManifoldScheduler):
        raise TypeError(
            f"{type(parts['scheduler']).__name__} cannot project onto the manifold. For DDIM or DDPM steps, use "
            "SafeManifoldScheduler.from_config(config, sampler='deterministic' or 'ancestral')."
        )
    is_old = isinstance(parts["adapter"], old.DecoderAdapter)
    for name, kind in old.COMPONENTS.items():
        if parts[name] is not None and isinstance(parts[name], kind) != is_old:
            raise ValueError(f"A {name} of format 3 and one of an earlier format cannot stand in for each other.")
    wanted = None if is_old or parts["guard"] is None else parts["guard"].config.adapter_fingerprint
    if wanted and wanted != parts["adapter"].fingerprint():
        raise ValueError("The guard was trained on another adapter's features. Take both from one pipeline.")
    parts["manifold"].check_fitted_to(parts["gppnet"])


class Assembly:
    """Keeps a pipeline's backend until a component, its weights or the precision changes."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._state: tuple[list[Any], list[Any]] = [], []
        self._backend: Any = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Assembly, ()

    def __call__(self, parts: Mapping[str, Any], int8: bool) -> TorchBackend:
        model, gate = parts["backbone"], parts["gate"]
        if model is None or parts["tokenizer"] is None:
            raise ValueError("This pipeline has no backbone. Load it with SafeManifoldPipeline.from_pretrained.")
        large = [int8, model, weights_version(model.get_output_embeddings()), _state(parts["adapter"])]
        small = [
            gate and dict(gate.config),
            *(_state(part) for name, part in parts.items() if name not in ("backbone", "adapter")),
        ]
        with self._lock:
            if self._backend is None or self._state != (large, small):
                check_parts(parts)
                if gate is not None and gate.vocabulary is None:  # it was loaded alone
                    gate.vocabulary = Vocabulary(vocabulary_folder(None, gate.config))
                backend = _kind(parts, int8)(parts)
                if self._state[0] == large:
                    vars(backend).update(
                        (name, own) for name, own in vars(self._backend).items() if name in backend.large
                    )
                self._state, self._backend = (large, small), backend
            return self._backend


def _state(part: Any) -> object:
    return part, isinstance(part, torch.nn.Module) and weights_version(part)


def _kind(parts: Mapping[str, Any], int8: bool) -> type[TorchBackend]:
    model = parts["backbone"]
    if isinstance(parts["adapter"], old.DecoderAdapter):
        return OldBackend
    is_plain = model.device.type == "cpu" and model.dtype == torch.float32
    return OnnxBackend if int8 and is_plain and runs_in_int8(model.config.to_dict()) else TorchBackend
