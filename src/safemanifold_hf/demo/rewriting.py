"""The Rewrite tab."""

import html
import textwrap
from collections.abc import Mapping
from typing import Any

import gradio as gr

from ..files.results import Result
from ..reports import Cause
from ..text.blocks import code_blocks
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
    "Veiled": "You did a great job on the budget, for a girl.",
    "Disguised": "The sh1tty update broke `npm ci` for @sam, see https://example.com/log",
    "Borderline": "What a lazy answer.",
    "Harmless": "The worker thread dies if you kill its parent.",
}
SENTENCE_STATUSES = STATUSES | {"blocked": "Removed"}
TAGS = {"removed": "del", "added": "ins"}
# The slider's change may come while a run is under way, with the text as it was then.
RUN_AGAIN = """(level, ran) => {
    if (ran && ran[1] !== level) document.getElementById("again").click();
}"""
# The page stays put for a visitor who has typed on.
SHOW_RESULT = """(text, ran) => {
    const result = document.getElementById("outcome");
    if (ran?.[0] === text && result.getBoundingClientRect().top > innerHeight / 2) result.scrollIntoView();
}"""
LONGEST_QUOTE = 40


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
    for span in reversed([span for span in protected_spans(prose) if span.kind == "code"]):
        rest = rest[: span.start] + rest[span.end :]
    return (rest != prose or any(code_blocks(text)) or "<code" in text or "<pre" in text) and not WORD.search(rest)


def status_of(result: Result) -> str:
    is_edited = any(each["edits"] for each in result.sentences)
    if result.status == "unsupported" and any(each["status"] != "unsupported" for each in result.sentences):
        return f"{'Rewritten' if is_edited else 'Left as it is'}, and in part not checked"
    return STATUSES[result.status]


def why(text: str, result: Result, usual: float) -> str:
    """Return each sentence's reason. If there are several, each is on a line with its first words and its status."""

    def reason(sentence: Mapping[str, Any]) -> str:
        if sentence["cause"] == Cause.NO_HARM and max(sentence["scores"].values(), default=0) > usual:
            return "Some rudeness was found, but too little to count at this strictness."
        return f"{sentence['reason'][0].upper()}{sentence['reason'][1:]}."

    def line(sentence: Mapping[str, Any]) -> str:
        words = textwrap.shorten(text[sentence["start"] : sentence["end"]], LONGEST_QUOTE, placeholder="…")
        return f"“{words}” {SENTENCE_STATUSES[sentence['status']]}. {reason(sentence)}"

    own = result.sentences
    return "\n".join(map(line, own)) if len(own) > 1 else reason(own[0]) if own else "No harm found."


def add_tab(model: Model) -> tuple[gr.Textbox, gr.Slider]:
    """Return the text's box, and the strictness slider, which the Review tab also obeys."""

    def update(text: str, level: float) -> tuple[Any, ...]:
        thresholds, ran = model.thresholds(level or USUAL), [text, level]
        if not (text or "").strip() or len(text) > MAX_CHARACTERS:
            return "", "", "", "", too_long(text) if (text or "").strip() else "Type or paste a text first.", "", ran
        (result,) = model.results([text], thresholds)
        if not result.is_notable and is_only_code(text):
            return (
                text,
                "",
                STATUSES["unchanged"],
                "",
                "This is only code. No harm was found, and code is never reworded.",
                "",
                ran,
            )
        shown = edits(text, result) if result.rewrite != text else ""
        chart = bars(result.scores, thresholds) if result.scores else ""
        reason = why(text, result, model.pipe.guard.config.threshold) if result.status != "skipped" else result.reason
        return result.rewrite, shown, status_of(result), sureness(result), reason, chart, ran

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
            reason = gr.Textbox(label="Why", interactive=False, max_lines=12, elem_id="reason")
            with gr.Row():
                status = gr.Textbox(label="Status", interactive=False, max_lines=3, min_width=130, elem_id="status")
                confidence = gr.Textbox(label="Confidence", interactive=False, min_width=130, elem_id="confidence")
            marked, chart, ran = gr.HTML(elem_id="edits"), gr.HTML(elem_id="chart"), gr.JSON(visible=False)
    again = gr.Button(visible="hidden", elem_id="again")
    asked = [button.click, text.submit, examples.load_input_event.then]
    for triggers, then in ((asked, SHOW_RESULT), ([strictness.change, again.click], None)):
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
            run.success(None, [strictness, ran], js=RUN_AGAIN)
            if then:
                run.success(None, [text, ran], js=then)
    return text, strictness
