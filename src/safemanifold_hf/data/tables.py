"""Named text columns from a user's file or a Hub data set."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from datasets import Dataset, load_dataset

FILE_TYPES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".txt")


def read_columns(
    source: str | Path, columns: Sequence[str], split: str = "train", optional: Sequence[str] = ()
) -> Dataset:
    """The named columns, and the `optional` ones that exist, as strings, from a file or a Hub data set.

    Names match in any letter case. A `.txt` file is one column with a row on each line. An empty cell is `""`.
    """
    path = Path(source)
    if path.suffix.lower() in FILE_TYPES or path.is_file():
        table = _read_file(path, columns)
    else:
        table = load_dataset(str(source), split=split).to_dict()
    found = {_fold(name): name for name in table}
    for column in columns:
        if _fold(column) not in found:
            raise ValueError(f"{source} has no column {column!r}. Its columns are: {', '.join(table) or 'none'}.")
    present = [column for column in (*columns, *optional) if _fold(column) in found]
    for column in present:
        if any(isinstance(cell, list | dict) for cell in table[found[_fold(column)]]):
            raise ValueError(f"{source} has a list or an object in {column!r}. Put one text in each cell.")
    return Dataset.from_dict(
        {column: ["" if cell is None else str(cell) for cell in table[found[_fold(column)]]] for column in present}
    )


def _fold(name: str) -> str:
    return name.strip().casefold()


def _read_file(path: Path, columns: Sequence[str]) -> dict[str, list[Any]]:
    suffix = path.suffix.lower()
    if suffix not in FILE_TYPES:
        raise ValueError(f"Cannot read {path}: the file types are {', '.join(FILE_TYPES)}.")
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if suffix == ".parquet":
        return Dataset.from_parquet(str(path)).to_dict()
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from error
    if suffix == ".txt":
        if len(columns) != 1:
            raise ValueError(f"{path} holds one column, but {', '.join(columns)} are needed. Use CSV or JSON Lines.")
        return {columns[0]: text.removesuffix("\n").split("\n") if text else []}
    if suffix in (".csv", ".tsv"):
        return _parse_delimited(text, columns, path)
    return _parse_json(text, path)


def _parse_json(text: str, path: Path) -> dict[str, list[Any]]:
    try:
        if path.suffix.lower() == ".json":
            records = json.loads(text)
        else:
            records = [json.loads(line) for line in text.split("\n") if line.strip()]
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} is not valid JSON: {error.msg} in {error.doc[:60]!r}.") from error
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise ValueError(f"{path} must hold one JSON object for each row.")
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def _parse_delimited(text: str, columns: Sequence[str], path: Path) -> dict[str, list[Any]]:
    """The header is the row, among the first few and under any usual delimiter, that names most of `columns`."""
    wanted = {_fold(column) for column in columns}
    delimiters = "\t,;" if path.suffix.lower() == ".tsv" else ",;\t"
    headers = [
        (len(wanted & set(map(_fold, row))), -line, len(row), delimiter)
        for delimiter in delimiters
        for line, row in zip(range(20), csv.reader(io.StringIO(text), delimiter=delimiter), strict=False)
        if row
    ]
    if not headers:
        return {}
    _, line, _, delimiter = max(headers, key=lambda header: header[:3])
    try:
        header, *rows = list(csv.reader(io.StringIO(text), delimiter=delimiter, strict=True))[-line:]
    except csv.Error as error:
        raise ValueError(f"{path} has a quotation mark that is stray or never closed: {error}.") from error
    rows = [row for row in rows if any(cell.strip() for cell in row)]
    for row in rows:
        if any(cell.strip() for cell in row[len(header) :]):
            raise ValueError(f"{path} has a row with more cells than its header. Quote the text in: {row}")
    return {name: [row[i] if i < len(row) else "" for row in rows] for i, name in enumerate(header)}
