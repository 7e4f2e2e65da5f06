"""Generations and scores on disk, so that a rerun, or a run that was stopped, does only what is new."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

PACKAGE = Path(__file__).parents[1]


@cache
def code_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))).hexdigest()


class Cache:
    """Without a folder it lasts as long as the object."""

    def __init__(self, folder: Path | None = None) -> None:
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(":memory:" if folder is None else folder / "cache.sqlite", timeout=60)
        self._db.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT)")

    def map(
        self,
        work: Sequence[Any],
        items: Sequence[Any],
        compute: Callable[[list[Any]], Sequence[Any]],
        batch_size: int,
        lasts: Callable[[Any], bool] = lambda value: True,
        runs_our_code: bool = True,
    ) -> list[Any]:
        """`compute` on batches of the distinct new items, of similar lengths. Everything must be JSON.

        `work` is a name for the progress bar, then all else that the results depend on. Only a value that `lasts` is
        used again by a later call. If it `runs_our_code`, any change to this package's source makes every item new.
        """
        code = runs_our_code and code_digest()
        keys = [hashlib.sha256(json.dumps([work, code, item], sort_keys=True).encode()).hexdigest() for item in items]
        new = {
            key: item
            for key, item in zip(keys, items, strict=True)
            if (stored := self._get(key)) is None or not lasts(json.loads(stored[0]))
        }
        order = sorted(new, key=lambda key: len(str(new[key])))
        with tqdm(total=len(order), desc=work[0], leave=False, delay=2) as progress:
            for first in range(0, len(order), batch_size):
                batch = order[first : first + batch_size]
                values = map(json.dumps, compute([new[key] for key in batch]))
                with self._db:
                    self._db.executemany(
                        "INSERT OR REPLACE INTO results VALUES (?, ?)", zip(batch, values, strict=True)
                    )
                progress.update(len(batch))
        return [json.loads(self._get(key)[0]) for key in keys]

    def _get(self, key: str) -> Any:
        return self._db.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone()


def identify(model: str) -> list[Any]:
    """A Hub id as it is; a folder with its files' sizes and times, so that retraining it is noticed."""
    files = sorted(Path(model).glob("*.*")) if Path(model).is_dir() else []
    return [model, *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)]
