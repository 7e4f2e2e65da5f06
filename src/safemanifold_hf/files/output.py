"""An output file: only one run writes it, and it appears whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from .compression import open_bytes
from .reading import format_of
from .table import Table


@contextmanager
def replacing(path: Path, scratch: Path) -> Iterator[BinaryIO]:
    """`path` changes only once the whole of it is on the disk, and keeps its permissions."""
    try:
        with open_bytes(scratch, "wb", path) as file:
            if path.exists():
                shutil.copymode(path, scratch)
            yield file
        with scratch.open("rb" if os.name == "posix" else "r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path.resolve())
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def claimed(output: Path) -> Iterator[None]:
    """The system frees the lock when a run is killed."""
    if output.is_dir() or not output.parent.is_dir():
        raise ValueError(f"Cannot write {output}: it must be a file in a folder that exists.")
    lock = FileLock(f"{output.resolve()}.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise FileExistsError(f"Another run is writing {output}.") from None
    try:
        yield
    finally:
        if os.name == "posix":  # on Windows, releasing deletes it
            Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


def check_output(table: Table, output: Path) -> int:
    """Read every row once, so that a bad file stops the job before it starts, and count them."""
    format = format_of(output)
    if output.exists() and Path(table.name).exists() and output.samefile(table.name):
        raise ValueError(f"The output, {output}, is the input. Choose another name: the input is never overwritten.")
    count = sum(1 for _ in table.rows())
    if format == "xlsx":
        from .workbooks import check_size

        check_size(count, len(table.columns))
    return count
