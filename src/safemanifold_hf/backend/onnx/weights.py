"""The components as the engine sees them: settings, and weights by name."""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import ml_dtypes  # noqa: F401  (it teaches numpy bf16)
import numpy as np
from safetensors import safe_open

from ...fingerprints import fingerprint_of
from ...folders import BUNDLED, backbone_folders, has_part, read_index

COMPONENTS = ("adapter", "guard", "gate", "helpfulness", "gppnet", "denoiser", "manifold", "reconstruction")


def runs_in_int8(config: Mapping[str, Any]) -> bool:
    return (config["model_type"], config.get("activation_function", "gelu")) == ("bart", "gelu")


@dataclass(frozen=True)
class Part:
    """`read` gives each of the weights that have these `names`, in fp32. A `source` stands for them in a digest."""

    config: Mapping[str, Any]
    names: Collection[str] = ()
    read: Callable[[str], np.ndarray] = dict[str, np.ndarray]().__getitem__
    source: str | None = None

    @classmethod
    def of_file(cls, config: Mapping[str, Any], path: Path, is_large: bool = False) -> Self:
        """Tensors are read one at a time and not mapped, so that those which were only rounded leave memory again."""
        file, stat = safe_open(path, "numpy", backend="pread"), path.stat()
        names = {name.removeprefix("model."): name for name in file.keys()}  # noqa: SIM118
        for name in [name for name in names if name.endswith("embed_tokens.weight")]:  # a file has one tied copy
            names.setdefault("shared.weight", names[name])
        source = f"{path.resolve()} {stat.st_size} {stat.st_mtime_ns}" if is_large else None
        return cls(config, names, lambda name: file.get_tensor(names[name]).astype(np.float32, copy=False), source)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256((self.source or "").encode())
        for name in () if self.source else sorted(self.names):
            digest.update(np.ascontiguousarray(self.read(name)).data)
        return digest.hexdigest()

    def fingerprint(self) -> str:
        """Return the coarser hash by which other components name this one."""
        return fingerprint_of({name: self.read(name) for name in self.names})

    def adapted(self, adapter: "Part") -> "Part":
        """Return this backbone with the adapter merged in."""
        layers = {f"{name.removeprefix('model.')}.weight": i for i, (name, _, _) in enumerate(adapter.config["layers"])}

        def merged(name: str) -> np.ndarray:
            if name not in layers:
                return self.read(name)
            down, up = (adapter.read(f"updates.{layers[name]}.{side}.weight") for side in (0, 1))
            return self.read(name) + up @ down

        return Part(self.config, self.names, merged, self.digest + adapter.digest)


def read_parts(folder: Path, index: Mapping[str, Any], backbone: Path | None) -> dict[str, Part]:
    """Return a saved pipeline's components, with the backbone in that folder. With none, only its detectors."""
    parts = {"scheduler": Part(_config(folder / "scheduler/scheduler_config.json"))}
    for name in (name for name in (COMPONENTS if backbone else ("guard", "gate")) if has_part(index, name)):
        weights = folder / name / "diffusion_pytorch_model.safetensors"
        parts[name] = Part.of_file(_config(folder / name / "config.json"), weights)
    if backbone is not None:
        parts["backbone"] = Part.of_file(_config(backbone / "config.json"), backbone / "model.safetensors", True)
    return parts


def bundled_parts() -> dict[str, Part]:
    index = read_index(BUNDLED)
    return read_parts(BUNDLED, index, backbone_folders(BUNDLED, index)[0])


def _config(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())
