"""The endpoints. Their inputs are hidden components, whose values make the examples on the API page."""

from collections import Counter
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr

from ..files.results import Result
from .limits import checked, refusal
from .model import Model
from .tables import Review, opened


def add_endpoints(model: Model) -> None:
    def results(cells: list[Any], threshold: float | None) -> list[Result]:
        if not isinstance(threshold, int | float | None) or not 0 <= (threshold or 0) <= 1:
            raise refusal("threshold must be a number from 0 (strictest) to 1 (allow all).")
        return model.results(cells, threshold)

    def rewrite(text: str, threshold: float | None) -> dict[str, Any]:
        """Rewrite a text. The threshold runs from 0 (strictest) to 1 (allow all)."""
        (result,) = results([checked(text)], threshold)
        if result.is_empty:
            result = Result(text, "unchanged", "no harm found")
        same = {name: getattr(result, name) for name in ("status", "reason", "confidence", "needs_review")}
        return {"text": result.rewrite, "reports": result.sentences} | same

    def rewrite_file(path: str, column: str | None, encoding: str, level: float) -> Iterator[tuple[str, str]]:
        try:
            with opened(path, encoding, column) as table:
                review = Review.of(table, column, encoding, lambda cells: results(cells, round(1 - level / 100, 2)))
        except ValueError as error:
            raise refusal(error) from None
        counts = Counter(result.status for result in review.results).most_common()
        with TemporaryDirectory() as folder:
            summary = ", ".join(f"{count:,} {status}" for status, count in counts) or "The file has no rows."
            yield review.write_table(folder, None), summary

    usual = model.pipe.guard.config.threshold
    with gr.Column(visible=False):
        gr.Button().click(
            rewrite,
            [gr.Textbox("Read the damn manual.", label="Text"), gr.Number(usual, label="Threshold")],
            gr.JSON(label="Result"),
            api_name="rewrite",
            concurrency_id="texts",
            preprocess=False,
        )
        gr.Button().click(
            rewrite_file,
            [gr.File(), gr.Textbox(), gr.Textbox("utf-8"), gr.Number(round(100 * (1 - usual)))],
            [gr.File(), gr.Textbox()],
            api_name="rewrite_file",
            api_visibility="undocumented",
        )
