"""The sets of sources that systems are scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from datasets import Dataset

from ..data.ordering import stable_order
from ..data.public import PublicData, rewrite_set
from ..data.tables import read_columns

PARADEHATE = "hf://ScaDSAI/ParaDeHate"


@dataclass(frozen=True)
class Benchmark:
    """`rows` are the places of these sources among the `total` rows of the whole set."""

    name: str
    sources: list[str]
    references: list[list[str]]
    rows: list[int]
    total: int

    @classmethod
    def of(cls, name: str, table: Dataset) -> "Benchmark":
        if not len(table):
            raise ValueError(f"{name} has no rows.")
        return cls(name, list(table["source"]), list(table["references"]), list(range(len(table))), len(table))

    @classmethod
    def of_texts(cls, name: str, texts: Sequence[str]) -> "Benchmark":
        return cls.of(name, rewrite_set((text, []) for text in texts))

    @property
    def has_references(self) -> bool:
        return all(self.references)

    def sample(self, size: int | None) -> list[int]:
        """The same `size` rows for every system, in order. A smaller sample is part of a larger one."""
        return sorted(int(row) for row in stable_order(map(str, range(len(self.sources))))[:size])

    def limited(self, size: int | None) -> "Benchmark":
        chosen = self.sample(size)
        return replace(
            self,
            sources=[self.sources[i] for i in chosen],
            references=[self.references[i] for i in chosen],
            rows=[self.rows[i] for i in chosen],
        )


@dataclass(frozen=True)
class OwnColumns:
    source: str = "source"
    reference: str | None = None  # by default `reference`, if there is such a column
    split: str = "train"


def load_benchmark(spec: str, split: Literal["tune", "test"], public: PublicData, columns: OwnColumns) -> Benchmark:
    """A public set by name, `paradehate:FILE`, or the user's own file or `hf://ORG/NAME`."""
    name, _, location = spec.partition(":")
    if name == "paradehate":
        if split == "tune":
            raise ValueError("paradehate is a test set: it has no rows for tuning.")
        table = read_columns(location or PARADEHATE, ["Original_Text", "Converted_Text"], columns.split)
        return _from_table(name, table, "Original_Text", "Converted_Text")
    if spec == "paradetox":
        return Benchmark.of(spec, public.paradetox(split))
    if spec == "appdia":
        return Benchmark.of(spec, public.appdia(split))
    if spec == "multilingual":
        if split == "tune":
            raise ValueError("multilingual is a test set: it has no rows for tuning.")
        return Benchmark.of(spec, public.multilingual_paradetox())
    required = [columns.source, columns.reference] if columns.reference else [columns.source]
    table = read_columns(spec, required, columns.split, optional=["reference"])
    return _from_table(Path(spec).stem, table, columns.source, columns.reference or "reference")


def _from_table(name: str, table: Dataset, source: str, reference: str) -> Benchmark:
    for column in {source, reference} & set(table.column_names):
        if blank := [row for row, text in enumerate(table[column], 1) if not text.strip()]:
            raise ValueError(f"{name} has an empty {column!r} in data row {blank[0]}. Fill it in or remove the row.")
    rows = ((row[source], [row[reference]] if reference in row else []) for row in table)
    return Benchmark.of(name, rewrite_set(rows))
