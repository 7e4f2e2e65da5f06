"""Finding a saved pipeline or backbone, on disk or on the Hub."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalEntryNotFoundError

FORMAT_VERSION = 3
BUNDLED = Path(__file__).with_name("pretrained")
VOCABULARY = "gate/vocabulary"
_DATA_FILES = ["*.json", "*.safetensors", "*.txt", "*.model"]  # never code, never pickles


def resolve_folder(source: str | os.PathLike[str], files: Sequence[str] = _DATA_FILES, **hub_options: Any) -> Path:
    """`source` if it is a folder, or else the downloaded snapshot of those `files` of that Hub id."""
    if Path(source).is_dir():
        return Path(source)
    if not isinstance(source, str):
        raise FileNotFoundError(f"There is no model folder {source}.")
    try:
        return Path(snapshot_download(source, allow_patterns=list(files), **hub_options))
    except HFValidationError as error:
        raise FileNotFoundError(f"There is no model folder {source}.") from error
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        raise OSError(f"{source} is not a folder, and could not be fetched from the Hub: {error}") from error


def read_index(folder: Path) -> dict[str, Any]:
    path = folder / "model_index.json"
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not a saved pipeline: it has no model_index.json.")
    try:
        index = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise OSError(f"{path} is damaged: {error}") from error
    if not isinstance(index, dict) or not isinstance(index.get("format_version"), int):
        raise OSError(f"{path} does not describe a SafeManifoldPipeline: it has no format_version.")
    if index["format_version"] > FORMAT_VERSION:
        raise OSError(
            f"{folder} has format version {index['format_version']}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade safemanifold-hf."
        )
    return index


def has_part(index: Mapping[str, Any], name: str) -> bool:
    return bool(index.get(name, [None])[0])


def is_local(name: str) -> bool:
    """Whether a model's name is a place on one machine, or is left out, and so is no Hub id."""
    return not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name) or Path(name).is_dir()


def backbone_folders(folder: Path, index: Mapping[str, Any], **options: Any) -> tuple[Path, Path]:
    """Return where a saved pipeline's backbone and tokenizer are: inside it, or in the snapshot that it names."""
    if has_part(index, "backbone"):
        return folder / "backbone", folder / "tokenizer"
    snapshot = resolve_folder(index["backbone_id"], revision=index["backbone_revision"], **options)
    return snapshot, snapshot


def vocabulary_folder(folder: Path | None, gate: Mapping[str, Any], **hub_options: Any) -> Path:
    """Return where a gate's word embeddings are: inside the saved pipeline, or in the snapshot that it names."""
    if folder is not None and (folder / VOCABULARY).is_dir():
        return folder / VOCABULARY
    files = ["model.safetensors", "tokenizer.json"]
    return resolve_folder(gate["encoder_id"], files, revision=gate["encoder_revision"], **hub_options)
