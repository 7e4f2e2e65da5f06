"""The endpoint. Its inputs are hidden components, whose values make the example on the API page."""

from typing import Any

import gradio as gr

from ..files.results import Result
from .limits import checked, refusal
from .model import Model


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
        same = {
            name: getattr(result, name)
            for name in ("status", "reason", "confidence", "needs_review", "review_reasons", "urgent")
        }
        return {"text": result.rewrite, "reports": result.sentences} | same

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
