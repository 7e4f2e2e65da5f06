"""Screening on a CPU with no torch, which starts several times as fast as the pipeline."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from safetensors import SafetensorError
from tokenizers import Tokenizer

from .backend.gating import Cascade, Vocabulary
from .backend.onnx.engine import Engine
from .backend.onnx.sessions import available_threads
from .backend.onnx.weights import Part, read_parts, runs_in_int8
from .fingerprints import fingerprint_of
from .folders import BUNDLED, backbone_folders, has_part, read_index, resolve_folder, vocabulary_folder
from .moderation.confidence import Standards
from .moderation.moderator import Moderator
from .moderation.policy import RULES, Policy
from .reports import Verdict
from .text.tokens import SentenceTokenizer

if TYPE_CHECKING:
    from .pipeline import SafeManifoldPipeline


class NeedsTorchError(ValueError):
    """The model needs the whole pipeline."""


@dataclass(frozen=True)
class Screener:
    """Gives the verdicts of `SafeManifoldPipeline.screen`, in int8 on a CPU. `config` is the pipeline's."""

    engine: Engine
    config: Mapping[str, Any]

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str] | None = None,
        *,
        fast: bool = False,
        threads: int | None = None,
        revision: str | None = None,
        **hub_options: Any,
    ) -> Self:
        """Load the bundled model, a folder or a Hub id. With `fast`, only its gate is loaded, and always decides."""
        source = BUNDLED if pretrained_model_name_or_path is None else pretrained_model_name_or_path
        folder = resolve_folder(source, revision=revision, **hub_options)
        index = read_index(folder)
        if not has_part(index, "guard"):
            raise NeedsTorchError("This pipeline has no guard.")
        if index["format_version"] < 3 or (fast and not has_part(index, "gate")):
            raise NeedsTorchError("A Screener needs a model of format 3, with a gate for fast=True. Use the pipeline.")
        files = {"files": ["tokenizer.json", "config.json"]} if fast else {}  # they say how text is read
        backbone, tokens = backbone_folders(folder, index, **files, **hub_options)
        try:
            _require_bart(backbone, tokens, fast)
            parts, vocabulary = read_parts(folder, index, None if fast else backbone), None
            if "gate" in parts:
                vocabulary = Vocabulary(vocabulary_folder(folder, parts["gate"].config, **hub_options))
            tokenizer = SentenceTokenizer(Tokenizer.from_buffer((tokens / "tokenizer.json").read_bytes()))
            if not fast:
                _require_fit(parts)
        except (OSError, KeyError, json.JSONDecodeError, SafetensorError) as error:
            raise OSError(f"The pipeline in {folder} or its backbone is damaged: {error}") from error
        return cls(Engine(parts, tokenizer, vocabulary, threads or available_threads()), index)

    def screen(self, prompt: str | Iterable[str], **options: Any) -> list[list[Verdict]]:
        """Return the verdict on each sentence of each text. The `options` are those of `moderator`."""
        return self.moderator(**options).screen(prompt)

    def moderator(self, *, fast: bool = False, **options: Any) -> Moderator:
        """The `options` are a policy's, such as `threshold` and `ban`, and a `Moderator`'s, such as `batch_size`."""
        engine, parts = self.engine, self.engine.parts
        fast, rules = fast or "backbone" not in parts, {name: options.pop(name, None) for name in RULES}
        if fast and "gate" not in parts:
            raise ValueError("fast=True needs a gate, and this model has none.")
        return Moderator(
            Cascade(self.categories, None, engine.gate_scores) if fast else engine,
            Policy.of(self.categories, parts["gate" if fast else "guard"].config["threshold"], **rules),
            engine.tokenizer,
            self.config["max_sentence_tokens"],
            Standards.of(parts["helpfulness"].config if "helpfulness" in parts else None),
            **options,
        )

    def identity(self) -> list[Any]:
        """Return what results depend on, as JSON."""
        parts = sorted((name, part) for name, part in self.engine.parts.items() if name != "backbone")
        return [self.config, "backbone" in self.engine.parts, [(part.config, part.digest) for _, part in parts]]

    @property
    def categories(self) -> list[str]:
        return self.engine.categories


def load_screener(
    model: str | None, threads: int | None = None, fast: bool = False
) -> "Screener | SafeManifoldPipeline":
    """Return the lightest thing that can screen with this model."""
    try:
        return Screener.from_pretrained(model, threads=threads, fast=fast)
    except NeedsTorchError:
        from .pipeline import SafeManifoldPipeline

        return SafeManifoldPipeline.from_pretrained(model)


def _require_bart(backbone: Path, tokens: Path, fast: bool) -> None:
    is_bart = runs_in_int8(json.loads((backbone / "config.json").read_bytes()))
    if not (tokens / "tokenizer.json").exists() or not (
        fast or (is_bart and (backbone / "model.safetensors").exists())
    ):
        raise NeedsTorchError(
            "A Screener needs a BART with a model.safetensors and a tokenizer.json. Use SafeManifoldPipeline.screen."
        )


def _require_fit(parts: Mapping[str, Part]) -> None:
    adapter = fingerprint_of({"": parts["adapter"].read("edit_vector")})
    if parts["guard"].config.get("adapter_fingerprint") not in (None, adapter):
        raise ValueError("The guard was trained on another adapter's features. Take both from one pipeline.")
