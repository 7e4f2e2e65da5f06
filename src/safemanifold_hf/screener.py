"""A moderator with no decoder. It imports no torch, so it starts several times as fast as the pipeline."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from safetensors import SafetensorError
from tokenizers import Tokenizer

from .backend.gating import Cascade, Vocabulary, bars
from .backend.onnx.bart import Stack, WeightsFile, runs_in_int8
from .backend.onnx.encoder import Encoder
from .backend.onnx.guard import Head, gate_scorer, guard_scorer
from .fingerprints import fingerprint_of
from .folders import BUNDLED, backbone_folders, has_part, read_index, resolve_folder, vocabulary_folder
from .moderation.confidence import Standards
from .moderation.moderator import Moderator
from .moderation.policy import Policy
from .reports import Verdict
from .text.tokens import SentenceTokenizer

if TYPE_CHECKING:
    from .pipeline import SafeManifoldPipeline


class NeedsTorchError(ValueError):
    """The model needs the whole pipeline."""


@dataclass(frozen=True)
class Screener:
    """Gives the verdicts of `SafeManifoldPipeline.screen`, in int8 on a CPU. `weights` identifies the model."""

    guarded: Cascade | None
    alone: Cascade | None
    thresholds: Mapping[bool, float]
    tokenizer: SentenceTokenizer
    max_tokens: int
    standards: Standards
    weights: list[Any]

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
            raise ValueError("This pipeline has no guard.")
        if index["format_version"] < 3 or (fast and not has_part(index, "gate")):
            raise NeedsTorchError("A Screener needs a model of format 3, with a gate for fast=True. Use the pipeline.")
        files = {"files": ["tokenizer.json", "config.json"]} if fast else {}  # they say how text is read
        backbone, tokens = backbone_folders(folder, index, **files, **hub_options)
        threads = threads or int(os.environ.get("OMP_NUM_THREADS", 0))  # as for torch; 0 is one for each core
        try:
            (guard, identity), guarded, alone = _head(folder / "guard"), None, None
            categories, thresholds = guard.config["categories"], {False: guard.config["threshold"]}
            weights: list[Any] = [identity]
            if not fast:
                guarded = Cascade(categories, guard_scorer(_encoder(folder, backbone, tokens, threads), guard))
            if has_part(index, "gate"):
                gate, own = _head(folder / "gate")
                vocabulary = Vocabulary(vocabulary_folder(folder, gate.config, **hub_options))
                alone = Cascade(categories, None, gate_scorer(gate, vocabulary, threads))
                thresholds[True], weights = gate.config["threshold"], [identity, own, gate.config]
                if guarded and gate.config["guard_fingerprint"] == identity:
                    guarded = Cascade(categories, guarded.guard, alone.gate, bars(gate.config))
            standards = Standards.of(_config(folder / "helpfulness") if has_part(index, "helpfulness") else None)
            tokenizer = SentenceTokenizer(Tokenizer.from_buffer((tokens / "tokenizer.json").read_bytes()))
        except (OSError, KeyError, json.JSONDecodeError, SafetensorError) as error:
            raise OSError(f"The pipeline in {folder} or its backbone is damaged: {error}") from error
        return cls(guarded, alone, thresholds, tokenizer, index["max_sentence_tokens"], standards, weights)

    def screen(self, prompt: str | Iterable[str], **options: Any) -> list[list[Verdict]]:
        """Return the verdict on each sentence of each text. The `options` are those of `moderator`."""
        return self.moderator(**options).screen(prompt)

    def moderator(self, *, fast: bool = False, batch_size: int = 64, **rules: Any) -> Moderator:
        """The `rules` are `threshold`, `policy`, `ban` and `protect`."""
        fast = fast or self.guarded is None
        if (scorer := self.alone if fast else self.guarded) is None:
            raise ValueError("fast=True needs a gate, and this model has none.")
        policy = Policy.of(self.categories, self.thresholds[fast], **rules)
        return Moderator(scorer, policy, self.tokenizer, self.max_tokens, self.standards, batch_size)

    def identity(self) -> list[Any]:
        """Return what results depend on, as JSON."""
        return [self.weights, not self.guarded, self.thresholds[False], self.max_tokens, asdict(self.standards)]

    @property
    def categories(self) -> list[str]:
        return [name for scorer in [self.guarded or self.alone] if scorer for name in scorer.categories]


def load_screener(
    model: str | None, threads: int | None = None, fast: bool = False
) -> "Screener | SafeManifoldPipeline":
    """Return the lightest thing that can screen with this model."""
    try:
        return Screener.from_pretrained(model, threads=threads, fast=fast)
    except NeedsTorchError:
        from .pipeline import SafeManifoldPipeline

        return SafeManifoldPipeline.from_pretrained(model)


def _encoder(folder: Path, backbone: Path, tokens: Path, threads: int) -> Encoder:
    config, files = _config(backbone), (backbone / "model.safetensors", tokens / "tokenizer.json")
    if not (runs_in_int8(config) and all(map(Path.exists, files))):
        raise NeedsTorchError(
            "A Screener needs a BART with a model.safetensors and a tokenizer.json. Use SafeManifoldPipeline.screen."
        )
    weights, adapter = WeightsFile(files[0]), folder / "adapter"
    stack = Stack("encoder", config, weights, weights("shared.weight"), threads)
    return Encoder(stack.adapted(_config(adapter), _weights(adapter)))


def _config(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "config.json").read_bytes())


def _weights(folder: Path) -> WeightsFile:
    return WeightsFile(folder / "diffusion_pytorch_model.safetensors")


def _head(folder: Path) -> tuple[Head, str]:
    """Return a guard or a gate, and its fingerprint."""
    file = _weights(folder)
    return Head(_config(folder), file), fingerprint_of({name: file(name) for name in file.names})
