"""What gets scored: a pipeline, the simple baselines, or outputs from a file."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from ..backend.sampling import RandomProjection
from ..constants import PLACEHOLDER
from ..data.minimal_edits import minimal_edit
from ..data.tables import read_columns
from ..errors import TextTooLongError
from ..pipeline import SafeManifoldPipeline
from ..text.words import WORD, bare
from .benchmarks import Benchmark
from .cache import Cache

GUARD_ONLY = ("guard", "gate", "helpfulness", "num_candidates")


@dataclass(frozen=True)
class Output:
    text: str
    blocked: bool = False


class System(ABC):
    name: str
    takes_any_text = True  # false when its outputs exist only for a benchmark's own sources

    @abstractmethod
    def rewrite(self, benchmark: Benchmark) -> list[Output]: ...


@dataclass
class Copy(System):
    name: str = "Copy"

    def rewrite(self, benchmark: Benchmark) -> list[Output]:
        return [Output(source) for source in benchmark.sources]


@dataclass
class References(System):
    """Each row's first reference."""

    name: str = "Human references"
    takes_any_text = False

    def rewrite(self, benchmark: Benchmark) -> list[Output]:
        return [Output(references[0]) for references in benchmark.references]


@dataclass
class DeleteWords(System):
    """Deletes the listed words, and mends the punctuation and the capital that they leave."""

    name: str
    words: Collection[str]

    def rewrite(self, benchmark: Benchmark) -> list[Output]:
        kept = ([word for word in WORD.findall(text) if bare(word) not in self.words] for text in benchmark.sources)
        return [
            Output(minimal_edit(text, " ".join(words))) for text, words in zip(benchmark.sources, kept, strict=True)
        ]


@dataclass
class FromFile(System):
    """Another system's outputs, in the order of the sources. `{data}` in the path stands for the data set's name."""

    name: str
    path: str
    column: str = "rewrite"
    takes_any_text = False

    def rewrite(self, benchmark: Benchmark) -> list[Output]:
        path = self.path.replace("{data}", benchmark.name)
        table = read_columns(path, [self.column], optional=["status"])
        if len(table) != benchmark.total:
            raise ValueError(f"{path} has {len(table)} outputs, but {benchmark.name} has {benchmark.total} sources.")
        rows = table.select(benchmark.rows)
        if "status" in rows.column_names:
            return [Output(row[self.column], row["status"].strip().lower() == "blocked") for row in rows]
        return [Output(text, PLACEHOLDER in text) for text in rows[self.column]]


class PipelineSystem(System):
    """A pipeline with the arguments of its call, and these for the ablations.

    `projection_target` replaces the scheduler's, `subspace` is the size of a random projection, `denoise=False` decodes
    the projection of the source's latents, and `helpfulness=False` takes the first candidate that passes.
    With `fast=True` it is the gate alone, which only screens.
    """

    def __init__(self, name: str, pipe: SafeManifoldPipeline, cache: Cache, **settings: Any) -> None:
        self.name, self.pipe, self.cache, self.settings = name, pipe, cache, settings

    def variant(self, name: str, **settings: Any) -> "PipelineSystem":
        return PipelineSystem(name, self.pipe, self.cache, **self.settings | settings)

    @property
    def threshold(self) -> float:
        return self.pipe.moderator(fast=self.settings.get("fast", False)).policy.default_threshold

    def rewrite(self, benchmark: Benchmark) -> list[Output]:
        if self.settings.get("fast"):
            raise ValueError(f"{self.name} only screens. Use it with --suite guard or --suite comments.")
        work = ["pipeline", self._identity()]
        rows = self.cache.map(work, benchmark.sources, self._generator(), batch_size=256)
        return [Output(text, status == "blocked") for text, status in rows]

    def reviews(self, texts: Sequence[str]) -> list[dict[str, Any]]:
        """Return each text's result, with why a person should read it."""

        def call(batch: list[str]) -> list[Any]:
            output = self.pipe(batch, **self.settings)
            return list(zip(output.texts, output.statuses, output.review_reasons, output.urgent, strict=True))

        names, rows = (
            ("rewrite", "status", "review_reasons", "urgent"),
            self.cache.map(["reviews", self._identity()], texts, call, 256),
        )
        return [{"source": text, **dict(zip(names, row, strict=True))} for text, row in zip(texts, rows, strict=True)]

    def screen(self, texts: Sequence[str]) -> list[dict[str, float]]:
        """Each text's highest score in each category, over its sentences. One in another language scores 0."""
        categories = self.pipe.config.harm_categories
        return [
            {name: max((scores.get(name, 0.0) for *_, scores in own), default=0.0) for name in categories}
            for own in self.verdicts(texts)
        ]

    def verdicts(self, texts: Sequence[str]) -> list[list[Any]]:
        """The start, end and scores of each sentence of each text."""

        def screen(batch: list[str]) -> list[Any]:
            found = self.pipe.screen(batch, fast=self.settings.get("fast", False))
            return [[(each.start, each.end, each.scores) for each in own] for own in found]

        return self.cache.map(["guard", self.variant(self.name, guard=True)._identity()], texts, screen, 1024)

    def _generator(self) -> Callable[[list[str]], list[tuple[str, str]]]:
        pipe, arguments = copy.copy(self.pipe), dict(self.settings)
        if target := arguments.pop("projection_target", None):
            pipe.scheduler = pipe.scheduler.from_config(pipe.scheduler.config, projection_target=target)
        if not arguments.pop("helpfulness", True):
            pipe.helpfulness = None
        if subspace := arguments.pop("subspace", None):
            arguments["projection"] = RandomProjection(pipe.gppnet.config.latent_dim, subspace)
        if not arguments.pop("denoise", True):
            arguments |= {
                "num_inference_steps": 1,
                "callback_on_step_end": lambda _, __, ___, seen: {"latents": pipe.manifold(seen["source_latents"])},
                "callback_on_step_end_tensor_inputs": ["source_latents"],
            }

        def generate(sources: list[str]) -> list[tuple[str, str]]:
            try:
                output = pipe(sources, **arguments)
            except TextTooLongError as error:  # its index is a place in this batch, which means nothing to the user
                raise ValueError(f"A source has {error.problem}.") from error
            return list(zip(output.texts, output.statuses, strict=True))

        return generate

    def _identity(self) -> list[Any]:
        """The weights, and every setting in force that the outputs depend on."""
        unused = () if self.settings.get("guard", True) else GUARD_ONLY
        return [self.pipe.identity(unused), self.settings | {"guard": not unused}]
