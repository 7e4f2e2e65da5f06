"""Rewriting a file so that a stop loses no more than one chunk of rows.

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
from pathlib import Path
from typing import Any, BinaryIO

from .. import __version__
from .reading import format_of
from .results import CellRewriter, Result
from .table import Row, Table


@contextmanager
def replacing(path: Path, scratch: Path) -> Iterator[BinaryIO]:
    """`path` changes only once the whole of it is on the disk."""
    try:
        with scratch.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def check_output(table: Table, output: Path) -> int:
    """Read every row once, so that a bad one stops the job before it starts, and count them."""
    format = format_of(output)
    if output.is_dir() or not output.parent.is_dir():
        raise ValueError(f"Cannot write {output}: it must be a file in a folder that exists.")
    if output.exists() and Path(table.name).exists() and output.samefile(table.name):
        raise ValueError(f"The output, {output}, is the input. Choose another name: the input is never overwritten.")
    count = 0
    for count, row in enumerate(table.rows(), 1):
        if format == "xlsx":
            from .workbooks import check_fits

            check_fits(row, count)
    return count


@dataclass(frozen=True)
class Job:
    table: Table
    column: int
    output: Path
    rewriter: CellRewriter

    @property
    def folder(self) -> Path:
        return self.output.with_name(self.output.name + ".partial")

    def start(self, resume: bool) -> None:
        wanted, record = self._identity(), self.folder / "job.json"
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
                results = self.rewriter([row.values[self.column] for row in chunk])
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
        return ", ".join(name for name in stored | wanted if stored.get(name) != wanted.get(name))

    def _identity(self) -> dict[str, Any]:
        """All that the stored results depend on."""
        digest = hashlib.sha256()
        for row in self.table.rows():
            digest.update(ascii(row.values).encode())
        pipe = self.rewriter.pipe
        identity = {
            "the input": digest.hexdigest(),
            "the column": self.column,
            "the model or its precision": hashlib.sha256(json.dumps(pipe.identity()).encode()).hexdigest(),
            "the release": __version__,
            "--json or --diff": self.rewriter.reports,
            **{name: value for name, value in self.rewriter.arguments.items() if name != "batch_size"},
        }
        return json.loads(json.dumps(identity))
