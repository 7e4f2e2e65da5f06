"""The Review tab. The list of rows lives in the browser, in `desk.js`, so a decision takes no round trip."""

import html
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr

from ..files.header import NO_HEADER
from ..files.reading import FORMATS, format_of
from ..files.results import Result
from ..files.table import UNREAD, Table, fold
from ..files.values import as_text
from ..files.workbook_reading import sheet_names
from .limits import KEPT_SECONDS, MAX_FILE_MEGABYTES, MAX_FILE_ROWS, refusal
from .model import USUAL, Model, marked_parts, sureness
from .review_log import is_log
from .tables import Decisions, Review, faults, opened

HERE = Path(__file__).parent
ENCODINGS = ["utf-8", "cp1252", "utf-16", "utf-16-le"]
HEADER_ROWS = ["automatic", "none", *map(str, range(1, 31))]
ROWS_AT_ONCE, PREVIEW_ROWS = 64, 5
INTRODUCTION = f"""Upload a table of comments, check the column, and run it at the strictness of the first tab.
Then go through the rows that need a person. Up to {MAX_FILE_MEGABYTES} MB and {MAX_FILE_ROWS:,} rows.
Files and their rows are deleted within an hour, and this browser tab remembers your decisions until you close it."""
LEARNING = """The finished table gains the columns `rewrite`, `status`, `reason` and `needs_review`. Both
downloads are in UTF-8, whatever the upload was in. With 20
corrections or more, `safemanifold learn corrections.csv -o my-model` teaches the model your standard."""
DECISIONS = "(review, _) => [review, document.querySelector('.desk').dataset.state]"
SAVE = """(file) => {
    if (file) Object.assign(document.createElement("a"), { href: file.url, download: file.orig_name }).click();
}"""


def message(text: object) -> str:
    return f'<p class="message" role="alert">{html.escape(str(text))}</p>'


def preview(table: Table, column: int) -> str:
    def line(tag: str, cells: list[Any]) -> str:
        shown = (html.escape(text if len(text) < 140 else f"{text[:140]}…") for text in map(as_text, cells))
        return "".join(f"""<{tag}{' class="chosen"' * (i == column)}>{own}</{tag}>""" for i, own in enumerate(shown))

    note = " If the first row is a comment too, set Header row to none." * table.may_lack_header
    body = "".join(f"<tr>{line('td', row.values)}</tr>" for row in islice(table.rows(), PREVIEW_ROWS))
    sheet = f" of the sheet “{table.sheet}”" if table.sheet else ""
    caption = html.escape(f"The first rows{sheet}. The column “{labels(table)[column]}” will be checked.{note}")
    grid = f"<table><tr>{line('th', table.columns)}</tr>{body}</table>"
    return (
        f'<p>{caption}</p><div class="preview" tabindex="0">{grid}</div>' if body else message("The file has no rows.")
    )


def labels(table: Table) -> list[str]:
    """Return the columns' names, with its number after each that is empty or repeated."""
    names = table.columns
    return [
        name if name and names.count(name) == 1 else f"{name} (column {n})".strip() for n, name in enumerate(names, 1)
    ]


def likeliest_column(table: Table, chosen: str | None) -> int:
    """Return the one that was chosen, or `text`, or the one with the most words."""
    names, rows = list(map(fold, labels(table))), list(islice(table.rows(), 50))
    if chosen in labels(table):
        return labels(table).index(chosen)
    if (name := fold(chosen or "text")) in names or is_log(table):
        return names.index(name if name in names else "text")
    places = [place for place, name in enumerate(table.columns) if name != UNREAD] or [0]
    return max(places, key=lambda place: sum(len(as_text(row.values[place]).split()) for row in rows))


def look(path: str | None, sheet: str | None, column: str | None, encoding: str, header: str) -> tuple[Any, ...]:
    """The choices and the preview for these settings. A choice that still exists is kept."""
    sheets: list[str] = []
    chosen = None
    if not path:
        return gr.Dropdown([], value=None, visible=False), gr.Dropdown([], value=None), ""
    try:
        with faults(path):
            if format_of(Path(path)) == "xlsx":
                sheets = [name for name, is_visible in sheet_names(Path(path)).items() if is_visible]
                chosen = sheet if sheet in sheets else _wordiest_sheet(path, sheets)
        with opened(path, encoding, sheet=chosen, header_row=_number(header)) as table:
            place = likeliest_column(table, column)
            columns, shown = _offer(labels(table), labels(table)[place], column), preview(table, place)
    except ValueError as error:
        columns, shown = gr.skip() if column else gr.Dropdown([], value=None), message(error)
    return _offer(sheets, chosen, sheet, visible=len(sheets) > 1), columns, shown


def look_afresh(path: str | None) -> tuple[Any, ...]:
    """A new file starts with none of the last one's settings."""
    return look(path, None, None, ENCODINGS[0], HEADER_ROWS[0])


def _offer(choices: list[str], choice: str | None, given: str | None, **more: Any) -> dict[str, Any]:
    """A choice that stands is not sent back: it would undo one that the user has made since."""
    return gr.update(choices=choices, **more, **({} if choice == given else {"value": choice}))


def _number(header: str) -> int | None:
    return NO_HEADER if header == "none" else int(header) if header.isdecimal() else None


def _wordiest_sheet(path: str, sheets: list[str]) -> str | None:
    def words(sheet: str) -> int:
        try:
            with opened(path, "utf-8", sheet=sheet) as table:
                return sum(len(as_text(cell).split()) for row in islice(table.rows(), 50) for cell in row.values)
        except ValueError:
            return 0

    return max(sheets[:10], key=words, default=None)


def desk_rows(review: Review) -> list[dict[str, Any]]:
    """Urgent rows come first, then the others that need review, and of each the least sure."""

    def urgency(index: int) -> tuple[Any, ...]:
        result = review.results[index]
        doubt = result.needs_review * (result.confidence or 0.0)
        return not result.urgent, not result.needs_review, not result.is_notable, doubt

    place = review.table.columns.index("id") if "id" in review.table.columns else None
    ids = ["" if place is None or row.problem else as_text(row.values[place]) for row in review.rows]
    return [
        {
            "index": index,
            "id": ids[index],
            "original": review.text(index),
            "parts": marked_parts(review.text(index), result),
            "confidence": sureness(replace(result, needs_review=False)),
            "review": result.needs_review,
            **{name: getattr(result, name) for name in ("rewrite", "status", "reason", "review_reasons", "urgent")},
        }
        for index in sorted(range(len(review.results)), key=urgency)
        for result in [review.results[index]]
    ]


def add_tab(model: Model, strictness: gr.Slider) -> None:
    def run(
        path: str | None,
        sheet: str | None,
        column: str | None,
        encoding: str,
        header: str,
        level: float,
        progress: gr.Progress = gr.Progress(),  # noqa: B008
    ) -> tuple[Any, ...]:
        def rewrite(cells: list[Any]) -> list[Result]:
            results: list[Result] = []
            for first in range(0, len(cells), ROWS_AT_ONCE):
                progress((first, len(cells)), "Rewriting", unit="rows")
                results += model.results(cells[first : first + ROWS_AT_ONCE], model.thresholds(level or USUAL))
            return results

        try:
            with opened(path, encoding, sheet=sheet or None, header_row=_number(header)) as table:
                if column and column not in labels(table):
                    table.find(column)  # which lists those that there are
                review = Review.of(table, likeliest_column(table, column), rewrite)
        except ValueError as error:
            return *cleared(), message(error)
        rows = {"key": review.key, "name": Path(table.name).name, "rows": desk_rows(review)}
        return review, rows, gr.Column(visible=True), gr.skip()

    def cleared() -> tuple[Any, ...]:
        return None, {}, gr.Column(visible=False)

    def saving(write: Callable[[Review, str, Decisions], str]) -> Callable[..., Iterator[str]]:
        def save(review: Review | None, state: str) -> Iterator[str]:
            if review is None:
                raise refusal(
                    "This review has expired. Upload the file and run it again, and your decisions come back."
                )
            work = json.loads(state)
            if work["drafts"]:
                gr.Warning(f"{len(work['drafts'])} edit(s) were not saved, so the download does not have them.")
            with TemporaryDirectory() as folder:
                yield write(review, folder, work["decisions"])

        return save

    gr.Markdown(INTRODUCTION)
    with gr.Row():
        label, kinds = "CSV, TSV, Excel, JSON, Parquet, text, or the service's log", [f".{each}" for each in FORMATS]
        upload = gr.File(label=label, file_types=kinds, height=170, elem_id="upload")
        with gr.Column():
            with gr.Row():
                free = {"interactive": True, "allow_custom_value": True, "filterable": True, "min_width": 110}
                sheet = gr.Dropdown([], label="Sheet", visible=False, elem_id="sheet", **free)
                column = gr.Dropdown([], label="Column", elem_id="column", **free)
                encoding = gr.Dropdown(ENCODINGS, label="Encoding", min_width=110, elem_id="encoding")
                header = gr.Dropdown(HEADER_ROWS, label="Header row", min_width=130, elem_id="header")
            button = gr.Button("Rewrite the file", variant="primary", elem_id="rewrite-file")
    shown, review = gr.HTML(elem_id="preview", min_height=40), gr.State(time_to_live=KEPT_SECONDS)
    with gr.Column(visible=False, elem_id="downloads") as downloads:
        with gr.Row():
            buttons = [gr.Button(f"Download the {name}") for name in ("finished table", "corrections")]
        gr.Markdown(LEARNING, elem_classes="note")
    template, script = ((HERE / f"desk.{kind}").read_text(encoding="utf-8") for kind in ("html", "js"))
    desk = gr.HTML({}, html_template=template, js_on_load=script, apply_default_css=False, elem_id="desk")

    private: dict[str, Any] = {"api_visibility": "private", "trigger_mode": "always_last"}
    settings, results = [upload, sheet, column, encoding, header], [review, desk, downloads]
    running = button.click(run, [*settings, strictness], [*results, shown], show_progress_on=shown, **private)
    upload.change(None, None, settings[1:], js=f"() => {json.dumps([None, None, ENCODINGS[0], HEADER_ROWS[0]])}")
    upload.change(look_afresh, upload, [sheet, column, shown], show_progress="hidden", **private)
    changes = [sheet.input, column.input, encoding.input, header.input]
    gr.on([upload.change, *changes], cleared, None, results, cancels=running, show_progress="hidden", **private)
    gr.on(changes, look, settings, [sheet, column, shown], show_progress="hidden", **private)
    decisions, file = gr.Textbox(visible=False), gr.File(visible=False)
    for each, write in zip(buttons, (Review.write_table, Review.write_corrections), strict=True):
        each.click(saving(write), [review, decisions], file, js=DECISIONS, **private).success(None, file, js=SAVE)
