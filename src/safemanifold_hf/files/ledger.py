"""A record of which outputs in a folder are finished, and of what each was made from."""

import hashlib
import json
import os
from pathlib import Path


class Ledger:
    """It is the hidden file `.finished`. A line has digests of an output's name, and of its size and settings."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / ".finished"
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        self.entries = dict(line.partition(" ")[::2] for line in lines)

    def __contains__(self, output: Path) -> bool:
        return output.exists() and self._name(output) in self.entries

    def has(self, output: Path, settings: object) -> bool:
        return self.entries[self._name(output)] == _digest([output.stat().st_size, settings])

    def add(self, output: Path, settings: object) -> None:
        with self.path.open("a") as file:
            file.write(f"{self._name(output)} {_digest([output.stat().st_size, settings])}\n")

    def forget(self, output: Path) -> None:
        """For an output that is about to be replaced."""
        if output in self:
            self.add(output, None)

    def _name(self, output: Path) -> str:
        return _digest(os.path.relpath(output, self.folder))


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
