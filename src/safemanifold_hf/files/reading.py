"""Opening a table of any format."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from io import BufferedIOBase
from pathlib import Path

from .compression import is_compressed
from .delimited import read_delimited
from .table import Row, Table
from .text_formats import checked_lines, line_row, read_json, read_text

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx", "txt")
HUB = "hf://"
_ALIASES = {"ndjson": "jsonl", "xlsm": "xlsx", "text": "txt", "md": "txt", "": "txt"}


def format_of(path: Path) -> str:
    suffix = (path.with_suffix("") if is_compressed(path) else path).suffix.lower().removeprefix(".")
    if (format := _ALIASES.get(suffix, suffix)) not in FORMATS:
        raise ValueError(f"Cannot use {path}: the file types are {', '.join('.' + name for name in FORMATS)}.")
    if is_compressed(path) and format in ("parquet", "xlsx"):
        raise ValueError(f"Cannot use {path}: only text formats can be .gz or .zst.")
    return format


def open_table(
    source: str | Path,
    wanted: Sequence[str] = (),
    *,
    encoding: str | None = None,
    format: str | None = None,
    sheet: str | None = None,
    split: str = "train",
    subset: str | None = None,
    header_row: int | None = None,
) -> Table:
    """A file, a data set's folder, or `hf://ORG/NAME`. The `wanted` columns show which row is the header."""
    path, name = Path(source), str(source)
    if name.startswith(HUB) or path.is_dir():
        from .arrow import read_hub

        return read_hub(name.removeprefix(f"{HUB}datasets/").removeprefix(HUB), split, subset)
    if not path.is_file():
        hint = f" For a data set on the Hub, write {HUB}{name}." if re.fullmatch(r"[\w-]+(/[\w-]+)?", name) else ""
        raise FileNotFoundError(f"There is no file {path}.{hint}")
    match format := format or format_of(path):
        case "parquet":
            from .arrow import read_parquet

            return read_parquet(path)
        case "xlsx":
            from .workbook_reading import read_workbook

            return read_workbook(path, wanted, sheet, header_row)
        case "json" | "jsonl":
            return read_json(path, encoding, format)
        case "csv" | "tsv":
            return read_delimited(path, wanted, encoding, format, header_row)
    return read_text(path, wanted, encoding)


@dataclass
class LineStream(Table):
    """Lines that can be read only once. Each chunk is what has arrived, so a slow pipe gets its answers at once."""

    arrivals: Iterator[list[Row]] = field(default_factory=lambda: iter(()))

    @classmethod
    def of(cls, stream: BufferedIOBase, encoding: str | None) -> "LineStream":
        arrivals = _arrivals(stream, encoding)
        rows = (row for chunk in arrivals for row in chunk)
        return cls("standard input", "txt", ["text"], lambda: rows, arrivals=arrivals)

    def chunks(self) -> Iterator[list[Row]]:
        return self.arrivals


def _arrivals(stream: BufferedIOBase, encoding: str | None) -> Iterator[list[Row]]:
    def blocks() -> Iterator[list[str]]:
        rest = ""
        for text in codecs.iterdecode(iter(lambda: stream.read1(2**16), b""), encoding or "utf-8", "surrogateescape"):
            *lines, rest = (rest + text).split("\n")
            yield [line + "\n" for line in lines]
        yield [rest] if rest else []

    count = 0
    for lines in blocks():
        chunk: list[Row] = []
        try:
            chunk.extend(map(line_row, checked_lines(lines, "standard input", encoding, count + 1)))
        finally:  # the lines before a bad one still get their answers
            if chunk:
                yield chunk
        count += len(lines)
