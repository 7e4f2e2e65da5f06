"""Steps for datatrove. Each puts a document's result in `metadata["safemanifold"]`."""

import gc
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from datatrove.data import Document
from datatrove.pipeline.base import PipelineStep
from datatrove.pipeline.filters.base_filter import BaseFilter
from datatrove.pipeline.writers.disk_base import DiskWriter

from ..batching import chunks
from ..constants import PLACEHOLDER
from ..files.results import Result, merged
from ..files.table import CHUNK_CHARACTERS
from ..files.workers import CellRewriter, CellScreener, Worker
from ..rewriter import load_rewriter
from ..screener import load_screener
from ..text.documents import pieces

KEY = "safemanifold"


class _Step(PipelineStep):
    """The model is loaded on first use, and is never copied with the step: so once for each task."""

    worker: Worker

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "worker"}

    def __call__(self, data: Iterable[Document], rank: int = 0, world_size: int = 1) -> Iterator[Document]:
        """Frees the model within the task. Ray then stops the process with a signal that raises `SystemExit`, which
        a weak reference's callback would swallow, and the executor would wait for ever."""
        try:
            yield from super().__call__(data, rank, world_size)
        finally:
            self.__dict__.pop("worker", None)
            gc.collect()

    def _results(self, documents: Sequence[Document]) -> Iterator[Result]:
        """However long the documents are, the model is given only so many characters at a time."""
        groups = [list(pieces(document.text)) for document in documents]
        parts = chunks((text for own in groups for text in own), len, len(groups) + 64, CHUNK_CHARACTERS // 2)
        results = (result for part in parts for result in self.worker(part))
        for document, texts in zip(documents, groups, strict=True):
            result = merged(texts, list(islice(results, len(texts))))
            document.metadata[KEY] = {
                "status": result.status,
                "reason": result.reason,
                "confidence": math.nan if result.confidence is None else result.confidence,
                "needs_review": result.needs_review,
                "review_reasons": " ".join(result.review_reasons),
                "urgent": result.urgent,
                "scores": {name: result.scores.get(name, math.nan) for name in self.worker.pipe.categories},
            }
            self.stat_update(result.status, *["needs_review"] * result.needs_review)
            yield result


class SafeManifoldRewriter(_Step):
    """Rewrites each document's text. `options` are those of the pipeline's call, such as `policy`.

    Args:
        model: a folder or a Hub id, instead of the bundled model.
        batch_size: documents that are read together.
        threads: for each task. By default `OMP_NUM_THREADS`, or else every core that the process may use.
    """

    name, type = "SafeManifold", "✂️ - FORMAT"

    def __init__(
        self,
        model: str | None = None,
        batch_size: int = 512,
        threads: int | None = None,
        device: str = "cpu",
        **options: Any,
    ) -> None:
        super().__init__()
        self.model, self.batch_size, self.threads, self.device, self.options = (
            model,
            batch_size,
            threads,
            device,
            options,
        )

    @cached_property
    def worker(self) -> Worker:  # type: ignore[override]
        if self.device == "cpu" and (rewriter := load_rewriter(self.model, self.options, self.threads)):
            return CellRewriter(rewriter, self.options)
        import torch

        from ..pipeline import SafeManifoldPipeline

        torch.set_num_threads(self.threads or torch.get_num_threads())
        return CellRewriter(SafeManifoldPipeline.from_pretrained(self.model, device_map=self.device), self.options)

    def run(self, data: Iterable[Document], rank: int = 0, world_size: int = 1) -> Iterator[Document]:
        for batch in chunks(data, lambda document: len(document.text), self.batch_size, CHUNK_CHARACTERS):
            with self.track_time("batch"):
                results = list(self._results(batch))
            for document, result in zip(batch, results, strict=True):
                if not result.is_empty:
                    document.text = "".join(result.parts or [self.options.get("placeholder", PLACEHOLDER)])
                self.stat_update("total")
                self.update_doc_stats(document)
                yield document


class SafeManifoldFilter(_Step, BaseFilter):
    """Screens each document, and leaves its text alone. `options` are those of `screen`, such as `fast`.

    Args:
        drop: of the statuses `flagged`, `unsupported` (not English) and `skipped` (empty, or the model failed on it).
        max_flagged_share: a `flagged` document stays if at most this share of its characters is in harmful sentences.
    """

    name = "SafeManifold"

    def __init__(
        self,
        model: str | None = None,
        batch_size: int = 64,
        threads: int | None = None,
        drop: Collection[str] = ("flagged", "skipped"),
        exclusion_writer: DiskWriter | None = None,
        max_flagged_share: float = 0.2,
        **options: Any,
    ) -> None:
        super().__init__(exclusion_writer, batch_size)
        self.model, self.threads, self.options = model, threads, options
        if not 0 <= max_flagged_share < 1:
            raise ValueError(f"max_flagged_share must be at least 0 and under 1, not {max_flagged_share!r}.")
        self.max_flagged_share = max_flagged_share
        self.drop = [drop] if isinstance(drop, str) else list(drop)
        if unknown := set(self.drop) - {"flagged", "unsupported", "skipped", "passed"}:
            raise ValueError(f"drop has no status {min(unknown)!r}. There are: flagged, unsupported, skipped, passed.")

    @cached_property
    def worker(self) -> Worker:  # type: ignore[override]
        return CellScreener(load_screener(self.model, self.threads, self.options.get("fast", False)), self.options)

    def filter(self, doc: Document) -> bool | tuple[bool, str]:
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch: list[Document]) -> list[bool | tuple[bool, str]]:
        results = list(self._results(batch))
        for document, result in zip(batch, results, strict=True):
            document.metadata[KEY]["flagged_share"] = result.flagged_share
        return [(False, each.status) if self._drops(each) else True for each in results]

    def _drops(self, result: Result) -> bool:
        is_slight = result.status == "flagged" and result.flagged_share <= self.max_flagged_share
        return result.status in self.drop and not is_slight
