"""From a network's name and its components to a running graph.

A graph ships with the package or is exported at first use. Its weights are then bound and quantised into a cache on
disk, from which later processes start at once.
"""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime as ort
import psutil
from filelock import FileLock
from huggingface_hub import constants

from .weights import Part

Run = Callable[..., list[np.ndarray]]  # takes a graph's inputs by name

SHIPPED = Path(__file__).with_name("graphs")
# Without VNNI instructions, two products are added in 16 bits: 2 × 255 × 63 fits, and 2 × 255 × 127 does not.
WEIGHT_LEVELS = 63
KEPT_DAYS = 30  # an entry of the cache that goes unused for longer is deleted
_BART = ("d_model", "vocab_size", "max_position_embeddings", "scale_embedding")
_BART_SIDES = tuple(
    f"{side}_{size}" for side in ("encoder", "decoder") for size in ("layers", "attention_heads", "ffn_dim")
)
# The endings of the settings that no graph depends on.
_NOT_IN_GRAPHS = (
    "threshold",
    "fingerprint",
    "_below",
    "encoder_id",
    "revision",
    "calibration",
    "good",
    "sampler",
    "target",
)


def available_threads() -> int:
    """Return `OMP_NUM_THREADS`, or else the physical cores that this process may run on."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(os.environ.get("OMP_NUM_THREADS") or min(allowed, psutil.cpu_count(logical=False) or allowed))


def settings_of(parts: Mapping[str, Part]) -> dict[str, dict[str, Any]]:
    """Return those of the components' settings that shape a graph."""

    def counts(name: str, key: str) -> bool:
        return key in _BART + _BART_SIDES if name == "backbone" else not (key[0] == "_" or key.endswith(_NOT_IN_GRAPHS))

    return {name: {k: v for k, v in part.config.items() if counts(name, k)} for name, part in parts.items()}


def graph_name(network: str, settings: Mapping[str, Any]) -> str:
    return f"{network.lower()}-{_digest(settings)[:8]}.onnx"


def session(network: str, parts: Mapping[str, Part], threads: int) -> Run:
    graph = _graph(network, settings_of(parts))
    key = _digest([hashlib.sha256(graph).hexdigest(), *(part.digest for part in parts.values())])
    _share_memory()
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.enable_mem_pattern = threads, False  # given a number, it pins no thread
    options.log_severity_level = 3
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle graphs take the cores
    with cached(key, lambda folder: _bind(graph, parts, folder)) as folder:
        running = ort.InferenceSession(folder / "graph.onnx", options, ["CPUExecutionProvider"])
    return lambda **inputs: running.run(None, inputs)


def mapped(part: Part, name: str) -> np.ndarray:
    """Return a large weight, of which only the rows that are used come into memory."""
    with cached(_digest([part.digest, name]), lambda folder: np.save(folder / "rows.npy", part.read(name))) as folder:
        return np.asarray(np.load(folder / "rows.npy", mmap_mode="r"))


@contextmanager
def cached(key: str, write: Callable[[Path], object]) -> Iterator[Path]:
    """Give the folder that `write` has filled, now or earlier. A read-only cache is passed over."""
    folder = Path(constants.HF_ASSETS_CACHE, "safemanifold_hf", "int8", key)
    is_writable = os.access(next(each for each in folder.parents if each.exists()), os.W_OK)
    if is_writable:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                _prune(folder.parent)
                shutil.rmtree(scratch := folder.with_suffix(".partial"), ignore_errors=True)
                scratch.mkdir()
                write(scratch)
                scratch.rename(folder)
            folder.touch()
    if folder.exists():
        yield folder
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        write(Path(temporary))
        yield Path(temporary)


def _prune(root: Path) -> None:
    for entry in (each for each in root.iterdir() if each.is_dir() and not each.suffix):
        if entry.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
            shutil.rmtree(entry, ignore_errors=True)


def _graph(network: str, settings: Mapping[str, Any]) -> bytes:
    if (shipped := SHIPPED / graph_name(network, settings)).exists():
        return shipped.read_bytes()

    def write(folder: Path) -> None:
        from .export import export

        (folder / "graph.onnx").write_bytes(_EXPORTER.submit(export, network, settings).result())

    package = Path(__file__).parents[2]
    code = [
        hashlib.sha256(path.read_bytes()).hexdigest()
        for own in ("models", "backend")
        for path in sorted((package / own).rglob("*.py"))
    ]
    with cached(_digest([network, settings, code]), write) as folder:
        return (folder / "graph.onnx").read_bytes()


_EXPORTER = ThreadPoolExecutor(1)  # one export at a time, and free of the caller's autocast and inference mode


def _bind(graph: bytes, parts: Mapping[str, Part], folder: Path) -> None:
    """Write the graph with its weights as constants, in a file beside it."""
    import onnx

    model, steps = onnx.load_from_string(graph), dict[str, np.ndarray]()
    weights = sorted((each for each in model.graph.input if "." in each.name), key=lambda each: each.name)
    with (folder / "weights").open("wb") as file:
        for weight in weights:
            component, name = weight.name.split(".", 1)
            if name.endswith(".levels"):
                array, steps[name.replace("levels", "steps")] = quantised(
                    parts[component].read(name.replace("levels", "weight"))
                )
            else:
                array = steps.pop(name) if name in steps else parts[component].read(name)
            kind = weight.type.tensor_type
            if list(array.shape) != [size.dim_value for size in kind.shape.dim]:
                raise OSError(f"The {component} is damaged: its weights and its config disagree on {name}.")
            tensor = model.graph.initializer.add(name=weight.name, data_type=kind.elem_type, dims=array.shape)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights", "offset": file.tell(), "length": array.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            file.write(array.tobytes() + bytes(-array.nbytes % 64))
            model.graph.input.remove(weight)
        os.fsync(file.fileno())
    onnx.save(model, folder / "graph.onnx")


def quantised(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a linear layer's weight as int8 levels (inputs, outputs), and each output's step."""
    steps = np.maximum(np.maximum(weight.max(1), -weight.min(1)), 1e-20) / WEIGHT_LEVELS
    levels = np.empty(weight.shape[::-1], np.int8)
    for first in range(0, len(weight), 256):  # in parts that stay in the CPU's cache
        part = slice(first, first + 256)
        levels[:, part] = np.rint(weight[part] / steps[part, None]).astype(np.int8).T
    return levels, steps


@cache
def _share_memory() -> None:
    """Give all graphs one large arena. Only its used pages take memory; small ones would pile up as batches grow."""
    cpu = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(cpu, ort.OrtArenaCfg({"initial_chunk_size_bytes": 2**29}))


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
