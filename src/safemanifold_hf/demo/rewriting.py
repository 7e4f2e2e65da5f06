"""The Rewrite tab."""

import html
from collections.abc import Mapping
from typing import Any

import gradio as gr

from ..files.results import NO_HARM, Result
from ..text.markup import Markup
from ..text.protection import protected_spans
from ..text.words import WORD
from .limits import MAX_CHARACTERS, too_long
from .model import KINDS, STATUSES, STRICTEST, USUAL, Model, marked_parts, sureness

EXAMPLES = {
    "A hostile comment": "Are you too stupid to read? The docs say it needs Python 3.11, so stop posting this crap.",
    "Swearing": "Thanks for the update. The damn installer still crashes, and the error message is shit.",
    "An insult": "These idiots have closed the only road into town.",
    "Praise": "Holy shit, your talk was fucking excellent!",
    "Veiled": "Your report was really clear for a woman.",
    "Disguised": "The sh1tty update broke `npm ci` for @sam, see https://example.com/log",
    "Harmless": "The worker thread dies if you kill its parent.",
}
TAGS = {"removed": "del", "added": "ins"}
# A run that ends with other input in the form than it began with is run again.
RUN_AGAIN = """(text, level, ran) => {
    if (ran && (ran[0] !== text || ran[1] !== level)) document.getElementById("rewrite").click();
}"""
SHOW_RESULT = """() => {
    const result = document.getElementById("outcome");
    if (result.getBoundingClientRect().top > innerHeight / 2) result.scrollIntoView();
}"""


def edits(text: str, result: Result) -> str:
    parts = ((TAGS.get(kind or "", "span"), html.escape(part)) for part, kind in marked_parts(text, result))
    return f'<h2>Edits</h2><p class="edits">{"".join(f"<{tag}>{part}</{tag}>" for tag, part in parts)}</p>'


def bars(scores: Mapping[str, float], thresholds: Mapping[str, float]) -> str:
    """HTML that holds only the kinds' names and numbers."""
    rows = (
        f'<span>{label}</span><div class="track" style="--threshold: {thresholds[name]:.0%}">'
        f'<div class="{"over" if scores[name] > thresholds[name] else "under"}" style="width: {scores[name]:.0%}">'
        f"</div></div><span>{scores[name]:.0%}</span>"
        for name, label in KINDS.items()
        if name in scores
    )
    note = "How likely each kind of harm is, in the worst sentence. A bar that passes the line counts."
    return f'<div class="bars">{"".join(rows)}</div><p class="note">{note}</p>'


def is_only_code(text: str) -> bool:
    prose = rest = Markup.of(text).prose
    for span in reversed([span for span in protected_spans(prose) if span.kind in ("code", "fence")]):
        rest = rest[: span.start] + rest[span.end :]
    return (rest != prose or "<code" in text or "<pre" in text) and not WORD.search(rest)


def add_tab(model: Model, page: gr.Blocks) -> gr.Slider:
    """Returns the strictness slider, which the Review tab also obeys."""

    def update(text: str, level: float) -> tuple[Any, ...]:
        thresholds, ran = model.thresholds(level or USUAL), [text, level]
        if not (text or "").strip() or len(text) > MAX_CHARACTERS:
            return "", "", "", "", too_long(text) if (text or "").strip() else "Type or paste a text first.", "", ran
        (result,) = model.results([text], thresholds)
        if result.reason == NO_HARM and is_only_code(text):
            return text, "", STATUSES["skipped"], "", "This is only code, and code is not checked or edited.", "", ran
        is_lenient = any(score > model.pipe.guard.config.threshold for score in result.scores.values())
        reason = "nothing that counts at this strictness" if result.reason == NO_HARM and is_lenient else result.reason
        shown = edits(text, result) if result.rewrite != text else ""
        chart = bars(result.scores, thresholds) if result.scores else ""
        reason = " ".join(f"{each[0].upper()}{each[1:]}." for each in reason.split(". "))
        return result.rewrite, shown, STATUSES[result.status], sureness(result), reason, chart, ran

    with gr.Row():
        with gr.Column():
            label, info = "Your text", f"English, up to {MAX_CHARACTERS:,} characters"
            text = gr.Textbox(next(iter(EXAMPLES.values())), label=label, info=info, lines=4, elem_id="text")
            button = gr.Button("Rewrite", variant="primary", elem_id="rewrite")
            labels = list(EXAMPLES)
            examples = gr.Examples(
                list(EXAMPLES.values()), text, example_labels=labels, cache_examples=False, api_visibility="private"
            )
            info = "How much rudeness is rewritten. Threats and prejudice always count."
            strictness = gr.Slider(1, STRICTEST, USUAL, step=1, label="Strictness", info=info, elem_id="strictness")
        with gr.Column(elem_id="outcome"):
            result = gr.Textbox(label="Result", lines=2, interactive=False, buttons=["copy"], elem_id="result")
            reason = gr.Textbox(label="Why", interactive=False, max_lines=6, elem_id="reason")
            with gr.Row():
                status = gr.Textbox(label="Status", interactive=False, min_width=130, elem_id="status")
                confidence = gr.Textbox(label="Confidence", interactive=False, min_width=130, elem_id="confidence")
            marked, chart, ran = gr.HTML(elem_id="edits"), gr.HTML(elem_id="chart"), gr.JSON(visible=False)
    asked = [button.click, text.submit, examples.load_input_event.then]
    for triggers, then in ((asked, SHOW_RESULT), ([strictness.change, page.load], None)):
        for listen in triggers:
            run = listen(
                update,
                [text, strictness],
                [result, marked, status, confidence, reason, chart, ran],
                api_visibility="private",
                concurrency_id="texts",
                show_progress="minimal",
                show_progress_on=result,
                trigger_mode="always_last",
                preprocess=False,  # or a number typed beside the slider could be an error
            )
            run.success(None, [text, strictness, ran], js=RUN_AGAIN)
            if then:
                run.success(None, js=then)
    return strictness
