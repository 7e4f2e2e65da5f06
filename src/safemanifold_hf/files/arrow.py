"""Reading Parquet files and Hub data sets, and writing Parquet."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from .table import CHUNK_ROWS, Row, Table, as_text

_TYPES = {frozenset([bool]): pa.bool_(), frozenset([int]): pa.int64(), frozenset([float]): pa.float64()}


def _rows(batches: Iterable[Any]) -> Iterator[Row]:
    for batch in batches:
        yield from (Row(list(values)) for values in zip(*(each.to_pylist() for each in batch.columns), strict=True))


def read_parquet(path: Path) -> Table:
    try:
        schema = pq.read_schema(path)
    except pa.ArrowInvalid as error:
        raise ValueError(f"{path} is not a Parquet file, or is damaged: {error}") from error

    def rows() -> Iterator[Row]:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield from _rows(file.iter_batches(CHUNK_ROWS))

    return Table(str(path), "parquet", schema.names, rows, schema=schema)


def read_hub(name: str, split: str, subset: str | None) -> Table:
    from datasets import load_dataset

    try:
        data = load_dataset(name, subset, split=split).with_format("arrow")
    except (OSError, RuntimeError) as error:
        raise OSError(f"{name} is not a file, and could not be read as a Hub data set: {error}") from error
    schema = data.features.arrow_schema
    return Table(name, "hub", schema.names, lambda: _rows(data.iter(CHUNK_ROWS)), schema=schema)


def _infer_schema(table: Table) -> Any:
    """A column is text, unless all its values are of one plain type."""
    seen: list[set[type]] = [set() for _ in table.columns]
    for row in table.rows():
        for types, value in zip(seen, row.values, strict=True):
            if value is not None:
                too_big = isinstance(value, int) and abs(value) >= 2**63
                types.add(str if too_big else float if isinstance(value, float) else type(value))
    return pa.schema(zip(table.columns, (_TYPES.get(frozenset(types), pa.string()) for types in seen), strict=True))


def write_parquet(file: BinaryIO, table: Table, added: Sequence[str], rows: Iterator[Row]) -> None:
    schema = pa.schema([*(table.schema or _infer_schema(table)), *(pa.field(name, pa.string()) for name in added)])
    with pq.ParquetWriter(file, schema) as writer:
        while chunk := list(islice(rows, 8 * CHUNK_ROWS)):
            arrays = []
            for own, values in zip(schema, zip(*(row.values for row in chunk), strict=True), strict=True):
                texts = (None if value is None else as_text(value) for value in values)
                arrays.append(pa.array(list(texts if own.type == pa.string() else values), own.type))
            writer.write_batch(pa.record_batch(arrays, schema=schema))
