"""Working through a file so that a stop loses no more than one chunk of rows.

Each chunk's results are stored in a folder beside the output. Once all are there, the output is written whole and moved
into place. So every format can be resumed, and any number of processes can share the chunks.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from .. import __version__
from .columns import Column
from .output import replacing
from .results import Result
from .table import Row, Table
from .workers import Worker


@dataclass(frozen=True)
class Job:
    table: Table
    column: Column
    output: Path
    worker: Worker

    @staticmethod
    def folder_of(output: Path) -> Path:
        return Path(f"{output.resolve()}.partial")

    @property
    def folder(self) -> Path:
        return self.folder_of(self.output)

    def start(self, resume: bool) -> None:
        wanted, record = self.identity, self.folder / "job.json"
        if not any(self.folder.glob("chunk-*.json")):
            self.folder.mkdir(exist_ok=True)
            with replacing(record, record.with_suffix(".tmp")) as file:
                file.write(json.dumps(wanted, indent=1).encode())
        elif not resume:
            raise FileExistsError(f"{self.folder} holds a stopped run. Pass --resume, or delete it to start again.")
        elif changed := self._changes(wanted):
            raise ValueError(f"Cannot resume: {changed} changed. Restore that, or delete {self.folder} to start again.")

    def work(self, advance: Callable[[int], object], rank: int = 0, ranks: int = 1) -> None:
        """Do this rank's share of the chunks that are not stored yet. `advance` is told of the rows that are passed."""
        for index, chunk in enumerate(self.table.chunks()):
            path = self._chunk(index)
            if index % ranks == rank and not path.exists():
                results = self.worker.rows(chunk, self.column)
                with replacing(path, path.with_suffix(f".{os.getpid()}.tmp")) as file:
                    file.write(json.dumps(list(map(asdict, results))).encode())
            advance(len(chunk))

    def results(self) -> Iterator[tuple[Row, Result]]:
        for index, chunk in enumerate(self.table.chunks()):
            stored = json.loads(self._chunk(index).read_bytes())
            yield from zip(chunk, (Result(**result) for result in stored), strict=True)

    @contextmanager
    def finishing(self) -> Iterator[BinaryIO]:
        """The file to write the output to."""
        if changed := self._changes(self._identity()):
            raise ValueError(f"Nothing was written: {changed} changed during the run. Delete {self.folder}.")
        with replacing(self.output, self.folder / "output.tmp") as file:
            yield file
        shutil.rmtree(self.folder)

    def _chunk(self, index: int) -> Path:
        return self.folder / f"chunk-{index}.json"

    def _changes(self, wanted: dict[str, Any]) -> str:
        stored = json.loads((self.folder / "job.json").read_bytes())
        if (release := stored.get("the release")) != wanted["the release"]:
            return f"the release, which was {release},"
        return ", ".join(name for name in stored | wanted if stored.get(name) != wanted.get(name))

    @cached_property
    def identity(self) -> dict[str, Any]:
        return self._identity()

    def _identity(self) -> dict[str, Any]:
        """All that the stored results depend on."""
        digest = hashlib.sha256()
        for row in self.table.rows():
            digest.update(ascii(row.values).encode())
        pipe = self.worker.pipe
        identity = {
            "the input": digest.hexdigest(),
            "the column": [self.column.index, *self.column.steps],
            "the command": type(self.worker).__name__,
            "the model or its precision": hashlib.sha256(json.dumps(pipe.identity()).encode()).hexdigest(),
            "the release": __version__,
            "--json or --diff": self.worker.reports,
            **{name: value for name, value in self.worker.arguments.items() if name != "batch_size"},
        }
        return json.loads(json.dumps(identity, default=repr))
