"""Reading Parquet files and Hub data sets, and writing Parquet."""

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import groupby, islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from .columns import Column
from .table import CHUNK_ROWS, Row, Table
from .values import as_text

_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    datetime.datetime: pa.timestamp("us"),
    datetime.date: pa.date32(),
    datetime.time: pa.time64("us"),
    datetime.timedelta: pa.duration("us"),
}


def _rows(batches: Iterable[Any]) -> Iterator[Row]:
    for batch in batches:
        rows = zip(*map(_values, batch.columns), strict=True)
        yield from (Row(list(values), arrow=(batch, number)) for number, values in enumerate(rows))


def _values(column: Any) -> list[Any]:
    try:
        return column.to_pylist()
    except OverflowError:  # a date beyond the year 9999
        return column.cast(pa.string()).to_pylist()


def read_parquet(path: Path) -> Table:
    def rows() -> Iterator[Row]:
        try:
            with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
                yield from _rows(file.iter_batches(CHUNK_ROWS))
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error

    try:
        schema = pq.read_schema(path)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"{path} is not a Parquet file, or is damaged: {error}") from error
    return Table(str(path), "parquet", schema.names, rows, schema=schema)


def read_hub(name: str, split: str, subset: str | None) -> Table:
    from datasets import load_dataset

    try:
        data = load_dataset(name, subset, split=split).with_format("arrow")
    except (OSError, RuntimeError) as error:
        raise OSError(f"{name} could not be read as a data set: {error}") from error
    schema = data.features.arrow_schema
    return Table(name, "hub", schema.names, lambda: _rows(data.iter(CHUNK_ROWS)), schema=schema)


def _kind(value: object) -> object:
    """A number that a float or an int64 would change counts as text."""
    if isinstance(value, float):
        return float if str(value) == repr(float(value)) or Decimal(str(value)) == Decimal(repr(float(value))) else str
    if type(value) is int and abs(value) > 2**53:
        return "long" if abs(value) < 2**63 else str
    return type(value)


def _infer_fields(table: Table) -> list[Any]:
    """A column is text, unless one plain type holds all its values."""
    seen: list[set[object]] = [set() for _ in table.columns]
    for row in table.rows():
        for kinds, value in zip(seen, row.values, strict=True):
            kinds.update([] if value is None else [_kind(value)])
    wider: list[tuple[set[object], Any]] = [({int, "long"}, pa.int64()), ({int, float}, pa.float64())]
    wider += [({kind}, own) for kind, own in _TYPES.items()]
    types = (next((own for held, own in wider if kinds and kinds <= held), pa.string()) for kinds in seen)
    return [pa.field(_encodable(name), own) for name, own in zip(table.columns, types, strict=True)]


def _encodable(text: str) -> str:
    """UTF-8 cannot hold half a surrogate pair, so that is spelled out."""
    return text.encode(errors="backslashreplace").decode()


def _array(values: Sequence[Any], kind: Any) -> Any:
    if kind == pa.string():
        values = [None if value is None else _encodable(as_text(value)) for value in values]
    return pa.array(values, kind)


def write_parquet(file: BinaryIO, table: Table, added: Mapping[str, Any], rows: Iterator[Row]) -> None:
    """`added` has the type of each new column, or the `Column` whose type it shares. Arrow's own rows are copied."""
    own = list(table.schema) if table.schema is not None else _infer_fields(table)
    types = (
        own[kind.index].type if isinstance(kind, Column) else _TYPES.get(kind, pa.string()) for kind in added.values()
    )
    schema = pa.schema([*own, *map(pa.field, added, types)], table.schema and table.schema.metadata)

    def part(chunk: list[Row]) -> Any:
        kept = chunk[0].arrow[0].take([row.arrow[1] for row in chunk]).columns if chunk[0].arrow else []
        new = (
            _array([row.values[place] for row in chunk], schema[place].type) for place in range(len(kept), len(schema))
        )
        return pa.table([*kept, *new], schema=schema)

    with pq.ParquetWriter(file, schema) as writer:
        while chunk := list(islice(rows, 8 * CHUNK_ROWS)):
            groups = groupby(chunk, lambda row: row.arrow and id(row.arrow[0]))
            writer.write_table(pa.concat_tables([part(list(group)) for _, group in groups]))
