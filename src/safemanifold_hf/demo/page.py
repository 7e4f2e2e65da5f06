"""The whole page, and serving it."""

from typing import Any

import gradio as gr

from ..pipeline import SafeManifoldPipeline
from . import files, method, rewriting
from .limits import MAX_FILE_MEGABYTES, MAX_QUEUE

HEADER = """# SafeManifold
Rewrites offensive English into civil English. What the guard passes comes back untouched, each rewrite is checked, and
what cannot be saved is refused."""
FOOTER = "A small model that makes mistakes: *unchanged* is no guarantee that a text is safe. Your text is not logged."
CSS = """
.gradio-container { max-width: 1120px !important; margin: auto; }
.bars { display: grid; grid-template-columns: auto 1fr 3em; gap: 6px 12px; align-items: center; font-size: 14px; }
.bars span:nth-child(3n) { text-align: right; font-variant-numeric: tabular-nums; }
.track { position: relative; height: 10px; border-radius: 5px; background: var(--border-color-primary); }
.track div { height: 100%; border-radius: 5px; }
.track .under { background: #14b8a6; }
.track .over { background: #ef4444; }
.track::after { content: ""; position: absolute; left: var(--threshold); top: -3px; bottom: -3px; width: 2px;
  background: var(--body-text-color-subdued); }
#edits .textfield { display: block; word-break: normal; overflow-wrap: anywhere; }
#edits .token-container, #edits .token { display: inline; white-space: normal; }
#edits .text { white-space: pre-wrap; }
#edits .token[style*="254, 226, 226"] .text { text-decoration: line-through; }
footer .divider { display: none; }
.note, .note p { font-size: 13px !important; color: var(--body-text-color-subdued) !important; margin-top: 10px; }
"""


def build_page(pipe: SafeManifoldPipeline) -> gr.Blocks:
    if pipe.guard is None:
        raise ValueError("The demo needs a model with a guard.")
    with gr.Blocks(title="SafeManifold", analytics_enabled=False, delete_cache=(600, 3000)) as page:
        gr.Markdown(HEADER)
        with gr.Tab("Rewrite"):
            strictness = rewriting.add_tab(pipe, page)
        with gr.Tab("How it works") as tab:
            method.add_tab(pipe, tab)
        with gr.Tab("File"):
            files.add_tab(pipe, strictness)
        gr.Markdown(FOOTER, elem_classes="note")
    return page.queue(max_size=MAX_QUEUE)


def launch(pipe: SafeManifoldPipeline, **options: Any) -> gr.Blocks:
    """`options` go to Gradio's `launch`. The fonts are the system's, so the page asks nothing of a font host."""
    fonts = {"font": ["system-ui", "sans-serif"], "font_mono": ["ui-monospace", "monospace"]}
    theme = gr.themes.Default(primary_hue="teal", neutral_hue="slate", **fonts)
    page = build_page(pipe)
    page.launch(
        theme=theme,
        css=CSS,
        max_file_size=f"{MAX_FILE_MEGABYTES}mb",
        run_history=False,
        enable_monitoring=False,
        footer_links=["api"],
        **options,
    )
    return page
