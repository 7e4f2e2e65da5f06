"""Text files that end in .gz or .zst."""

from pathlib import Path
from typing import BinaryIO

CODECS = {".gz": "gzip", ".zst": "zstd"}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in CODECS


def open_bytes(path: Path, mode: str = "rb", named: Path | None = None) -> BinaryIO:
    """`named` is the name whose ending counts, if that is not the path's own."""
    if not is_compressed(named or path):
        return path.open("wb") if mode == "wb" else path.open("rb")
    import pyarrow as pa

    stream = pa.output_stream if mode == "wb" else pa.input_stream
    return stream(path, CODECS[(named or path).suffix.lower()], buffer_size=2**16)
