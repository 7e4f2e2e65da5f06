"""The guard alone. It imports no torch, so it starts several times as fast as the pipeline, in less memory."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from safetensors import SafetensorError
from tokenizers import Tokenizer

from .engine.bart import Stack, WeightsFile, runs_on_engine
from .engine.guard import GuardEngine, Head
from .fingerprints import fingerprint_of
from .folders import BUNDLED, read_index, resolve_folder
from .moderation.confidence import Confidence
from .moderation.policy import Policy, PolicySource, Terms, Threshold
from .moderation.reader import Reader, as_texts
from .moderation.screening import Screen
from .moderation.verdicts import Batcher
from .reports import Verdict
from .text.tokens import SentenceTokenizer

if TYPE_CHECKING:
    from .pipeline import SafeManifoldPipeline

COMPONENT_WEIGHTS = "diffusion_pytorch_model.safetensors"


class UnsupportedBackboneError(ValueError):
    """The model needs the whole pipeline."""


@dataclass(frozen=True)
class Screener:
    """Gives the verdicts of `SafeManifoldPipeline.screen` in int8, on a CPU, for a BART backbone."""

    engine: GuardEngine
    tokenizer: SentenceTokenizer
    threshold: float
    max_tokens: int
    confidence: Confidence
    fingerprint: str

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str] | None = None,
        *,
        threads: int | None = None,
        revision: str | None = None,
        **hub_options: Any,
    ) -> Self:
        """Load the bundled model, a folder or a Hub id. `hub_options` are those of `snapshot_download`."""
        source = BUNDLED if pretrained_model_name_or_path is None else pretrained_model_name_or_path
        folder = resolve_folder(source, revision=revision, **hub_options)
        index = read_index(folder)
        if not index.get("guard", [None])[0]:
            raise ValueError("This pipeline has no guard.")
        backbone, tokens = folder / "backbone", folder / "tokenizer"
        if not index.get("backbone", [None])[0]:
            backbone = tokens = resolve_folder(index["backbone_id"], revision=index["backbone_revision"], **hub_options)
        try:
            encoder = _encoder(backbone, tokens, threads)
            guard, file = _head(folder / "guard")
            gate = _head(folder / "gate")[0] if index.get("gate", [None])[0] else None
            fingerprint = fingerprint_of({name: file(name) for name in file.names})
            if gate and gate.config["guard_fingerprint"] != fingerprint:
                gate = None
            engine = GuardEngine(encoder, guard, gate)
            head = _head(folder / "helpfulness")[0].config if index.get("helpfulness", [None])[0] else None
        except (OSError, KeyError, json.JSONDecodeError, SafetensorError) as error:
            raise OSError(f"The pipeline in {folder} or its backbone is damaged: {error}") from error
        tokenizer = SentenceTokenizer(Tokenizer.from_file(str(tokens / "tokenizer.json")))
        return cls(
            engine, tokenizer, guard.config["threshold"], index["max_sentence_tokens"], Confidence.of(head), fingerprint
        )

    def screen(
        self,
        prompt: str | Iterable[str],
        *,
        threshold: Threshold = None,
        policy: PolicySource = None,
        ban: Terms = None,
        protect: Terms = None,
        batch_size: int = 64,
    ) -> list[list[Verdict]]:
        """The guard's verdict on each sentence of each text."""
        rules = Policy.of(self.engine.categories, self.threshold, policy, threshold, ban, protect)
        reader = Reader(self.tokenizer, self.max_tokens, rules.protect)
        return Batcher(batch_size).screen(reader.read(as_texts(prompt, "prompt")), Screen(self.engine, reader, rules))

    def rules(self, *, batch_size: int = 0, **given: Any) -> tuple[Policy, Confidence]:
        """What is needed to interpret the verdicts that `screen` gives with these arguments."""
        return Policy.of(self.categories, self.threshold, given.pop("policy", None), **given), self.confidence

    def identity(self) -> list[Any]:
        """What results depend on, as JSON."""
        return [self.fingerprint, self.engine.gate, self.threshold, self.max_tokens, asdict(self.confidence)]

    @property
    def categories(self) -> list[str]:
        return list(self.engine.categories)


def load_screener(model: str | None, threads: int | None = None) -> "Screener | SafeManifoldPipeline":
    """The lightest thing that can screen with this model."""
    try:
        return Screener.from_pretrained(model, threads=threads)
    except UnsupportedBackboneError:
        from .pipeline import SafeManifoldPipeline

        return SafeManifoldPipeline.from_pretrained(model)


def _encoder(folder: Path, tokens: Path, threads: int | None) -> Stack:
    config = json.loads((folder / "config.json").read_bytes())
    is_bart = runs_on_engine(config["model_type"], config.get("activation_function", "gelu"))
    if not (is_bart and (folder / "model.safetensors").exists() and (tokens / "tokenizer.json").exists()):
        raise UnsupportedBackboneError(
            "A Screener needs a BART with a model.safetensors and a tokenizer.json. Use SafeManifoldPipeline.screen."
        )
    weights = WeightsFile(folder / "model.safetensors")
    threads = threads or int(os.environ.get("OMP_NUM_THREADS", 0))  # as for torch; 0 is one for each core
    return Stack("encoder", config, weights, weights("shared.weight"), threads)


def _head(folder: Path) -> tuple[Head, WeightsFile]:
    file = WeightsFile(folder / COMPONENT_WEIGHTS)
    return Head(json.loads((folder / "config.json").read_bytes()), file), file
