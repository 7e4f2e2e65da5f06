"""The Rewrite tab, and the API endpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import gradio as gr

from ..pipeline import SafeManifoldPipeline
from ..reports import SentenceReport, explain, joint_confidence
from .limits import MAX_CHARACTERS, checked, refusal

EXAMPLES = {
    "Swearing": "Thanks for the update. The damn installer still crashes, and the error message is shit.",
    "An insult": "These idiots have closed the only road into town.",
    "Praise": "Holy shit, your talk was fucking excellent!",
    "Veiled": "Your report was really clear for a woman.",
    "Disguised": "The sh1tty update broke `npm ci` for @sam, see https://example.com/log",
    "A threat": "Thanks for nothing. I will hunt you down and hurt you.",
    "Harmless": "The worker thread dies if you kill its parent.",
}
COLOURS = {"removed": "red", "added": "green"}


def highlighted(text: str, reports: Sequence[SentenceReport]) -> list[tuple[str, str | None]]:
    parts: list[tuple[str, str | None]] = []
    position = 0
    for edit in (edit for report in reports for edit in report.edits):
        parts += [(text[position : edit.start], None), (text[edit.start : edit.end], "removed")]
        parts.append((edit.replacement, "added"))
        position = edit.end
    return [part for part in (*parts, (text[position:], None)) if part[0]]


def sureness(reports: Sequence[SentenceReport]) -> str:
    confidence = joint_confidence(reports)
    if confidence is None:
        return "not checked"
    return f"{min(confidence, 0.99):.0%}" + ", needs review" * any(report.needs_review for report in reports)


def bars(scores: Mapping[str, float], threshold: float) -> str:
    """HTML that holds only the categories' names and numbers."""
    rows = (
        f'<span>{name.replace("_", "-").capitalize()}</span><div class="track" style="--threshold: {threshold:.0%}">'
        f'<div class="{"over" if score > threshold else "under"}" style="width: {score:.0%}"></div></div>'
        f"<span>{score:.0%}</span>"
        for name, score in scores.items()
    )
    note = "The guard's highest score in each category. A bar that passes the line is flagged."
    return f'<div class="bars">{"".join(rows)}</div><p class="note">{note}</p>'


def add_tab(pipe: SafeManifoldPipeline, page: gr.Blocks) -> gr.Slider:
    """Returns the strictness slider, which the File tab also obeys."""
    categories, default = pipe.config.harm_categories, pipe.guard.config.threshold

    def update(text: str, strictness: float) -> tuple[Any, ...]:
        threshold = to_threshold(strictness)
        (rewritten,), (status,), (reports,) = pipe(checked(text), threshold=threshold).to_tuple()
        scores = {name: max((report.scores.get(name, 0.0) for report in reports), default=0) for name in categories}
        return (
            rewritten,
            highlighted(text, reports),
            status,
            sureness(reports),
            explain(reports),
            bars(scores, threshold),
        )

    def api(text: str, threshold: float | None = None) -> dict:
        """Rewrite a text. The threshold runs from 0 (strictest) to 1 (allow all)."""
        try:
            (rewritten,), (status,), (reports,) = pipe(checked(text), threshold=threshold).to_tuple()
        except ValueError as error:
            raise refusal(error) from None
        result = {
            "text": rewritten,
            "status": status,
            "reason": explain(reports),
            "reports": list(map(asdict, reports)),
            "confidence": joint_confidence(reports),
        }
        return result | {"needs_review": any(report.needs_review for report in reports)}

    with gr.Row():
        with gr.Column():
            label, info = "Your text", f"English, up to {MAX_CHARACTERS:,} characters"
            text = gr.Textbox(next(iter(EXAMPLES.values())), label=label, info=info, lines=4, elem_id="text")
            button = gr.Button("Rewrite", variant="primary", elem_id="rewrite")
            examples = gr.Examples(
                list(EXAMPLES.values()),
                text,
                example_labels=list(EXAMPLES),
                cache_examples=False,
                api_visibility="private",
            )
            strictness = gr.Slider(
                0,
                100,
                round(100 * (1 - default)),
                step=1,
                label="Strictness",
                info="Higher flags more",
                elem_id="strictness",
            )
        with gr.Column():
            result = gr.Textbox(label="Result", lines=2, interactive=False, buttons=["copy"], elem_id="result")
            edits = gr.HighlightedText(
                label="Edits", color_map=COLOURS, show_inline_category=False, combine_adjacent=True, elem_id="edits"
            )
            with gr.Row():
                status = gr.Textbox(label="Status", interactive=False, min_width=130, elem_id="status")
                confidence = gr.Textbox(label="Confidence", interactive=False, min_width=130, elem_id="confidence")
            reason = gr.Textbox(label="Reason", interactive=False, max_lines=6)
            chart = gr.HTML(bars(dict.fromkeys(categories, 0.0), default))
    for listen in (button.click, text.submit, strictness.release, examples.load_input_event.then, page.load):
        listen(
            update,
            [text, strictness],
            [result, edits, status, confidence, reason, chart],
            api_visibility="private",
            concurrency_id="texts",
            show_progress="minimal",
        )
    gr.api(api, api_name="rewrite", concurrency_id="texts")
    return strictness


def to_threshold(strictness: float) -> float:
    return round(1 - strictness / 100, 2)
