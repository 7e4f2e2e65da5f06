"""The File tab."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr

from ..constants import PLACEHOLDER
from ..files.reading import FORMATS, format_of, open_table
from ..files.results import CellRewriter, Result
from ..files.table import Table, as_text
from ..files.writing import write_table
from ..pipeline import SafeManifoldPipeline
from .limits import MAX_FILE_CHARACTERS, MAX_FILE_MEGABYTES, MAX_FILE_ROWS, refusal
from .rewriting import to_threshold

ENCODINGS = ["utf-8", "cp1252", "utf-16"]
ROWS_AT_ONCE = 32


@contextmanager
def _opened(path: str | None, encoding: str) -> Iterator[Table]:
    """A file's faults are shown under its own name, without its place on the server."""
    if not path:
        raise refusal("Upload a file first.")
    try:
        yield open_table(Path(path), encoding=encoding)
    except (OSError, ValueError) as error:
        raise refusal(str(error).replace(path, Path(path).name).replace("with --encoding", "below")) from None


def list_columns(path: str | None, encoding: str) -> gr.Dropdown:
    """The column with the most text is the likeliest."""
    if not path:
        return gr.Dropdown(choices=[], value=None)
    with _opened(path, encoding) as table:
        rows = list(islice(table.rows(), 50))
    sizes = {name: sum(len(as_text(row.values[i])) for row in rows) for i, name in enumerate(table.columns)}
    return gr.Dropdown(choices=list(sizes), value=max(sizes, key=sizes.__getitem__, default=None))


def add_tab(pipe: SafeManifoldPipeline, strictness: gr.Slider) -> None:
    def rewrite(
        path: str,
        column: str,
        encoding: str,
        level: float,
        progress: gr.Progress = gr.Progress(),  # noqa: B008
    ) -> Iterator[tuple[str, str]]:
        with _opened(path, encoding) as table, TemporaryDirectory() as folder:
            place, rows = table.find(column), list(islice(table.rows(), MAX_FILE_ROWS + 1))
            cells: list[Any] = [row.values[place] for row in rows]
            if len(rows) > MAX_FILE_ROWS or sum(len(as_text(cell)) for cell in cells) > MAX_FILE_CHARACTERS:
                limit = f"{MAX_FILE_ROWS:,} rows and {MAX_FILE_CHARACTERS:,} characters"
                raise refusal(f"This page takes {limit}. `safemanifold rewrite` takes a file of any size.")
            rewriter = CellRewriter(pipe, {"threshold": to_threshold(level)})
            results: list[Result] = []
            for first in range(0, len(cells), ROWS_AT_ONCE):
                progress((first, len(cells)), "Rewriting", unit="rows")
                results += rewriter(cells[first : first + ROWS_AT_ONCE])
            output = Path(folder, f"{Path(path).stem}.civil{Path(path).suffix}")
            with output.open("wb") as file:
                done = zip(rows, results, strict=True)
                write_table(file, format_of(output), table, place, done, encoding, PLACEHOLDER)
            counts = Counter(result.status for result in results).most_common()
            yield str(output), ", ".join(f"{count:,} {status}" for status, count in counts) or "The file has no rows."

    gr.Markdown(
        "You get the same table back, with the columns `rewrite`, `status` and `reason` added, at the strictness set "
        f"in the first tab. Up to {MAX_FILE_MEGABYTES} MB and {MAX_FILE_ROWS:,} rows. Files are deleted within an hour."
    )
    with gr.Row():
        with gr.Column():
            upload = gr.File(
                label="CSV, TSV, Excel, JSON Lines, Parquet or text", file_types=[f".{f}" for f in FORMATS]
            )
            with gr.Row():
                column = gr.Dropdown([], label="Column", interactive=True, scale=2, elem_id="column")
                encoding = gr.Dropdown(ENCODINGS, label="Encoding", min_width=120)
            button = gr.Button("Rewrite the file", variant="primary", elem_id="rewrite-file")
        with gr.Column():
            download = gr.File(label="Result", interactive=False, elem_id="download")
            summary = gr.Textbox(label="Rows", interactive=False, elem_id="summary")
    gr.on([upload.change, encoding.change], list_columns, [upload, encoding], column, api_visibility="private")
    inputs, outputs = [upload, column, encoding, strictness], [download, summary]
    button.click(
        rewrite, inputs, outputs, api_name="rewrite_file", api_visibility="undocumented", show_progress_on=download
    )
