"""The whole page, and serving it."""

from pathlib import Path
from typing import Any

import gradio as gr

from ..pipeline import SafeManifoldPipeline
from . import api, method, review, rewriting
from .limits import KEPT_SECONDS, MAX_FILE_MEGABYTES, MAX_QUEUE
from .model import Model, OnGpu

HEADER = """# SafeManifold
Rewrites offensive English into civil English. Harmless text comes back untouched, each rewrite says how sure it is, and
what cannot be saved is removed."""
FOOTER = (
    "A small model that makes mistakes: a text that is left as it is may still be harmful. Your text is not logged."
)
RESTORE_TAB = """() => {
    window.isRestored = true;
    return {__type__: 'update', selected: sessionStorage.getItem('tab') ?? 'rewrite'};
}"""


def build_page(pipe: SafeManifoldPipeline, on_gpu: OnGpu | None = None) -> gr.Blocks:
    model = Model(pipe, on_gpu)
    with gr.Blocks(title="SafeManifold", analytics_enabled=False, delete_cache=(600, KEPT_SECONDS)) as page:
        gr.Markdown(HEADER)
        with gr.Tabs() as tabs:
            with gr.Tab("Rewrite", id="rewrite") as first:
                text, strictness = rewriting.add_tab(model)
            with gr.Tab("Review a file", id="review") as second:
                review.add_tab(model, strictness)
            with gr.Tab("How it works", id="method") as third:
                sentence = method.add_tab(model, third)
        api.add_endpoint(model)
        gr.Markdown(FOOTER, elem_classes="note")
        _remember(page, tabs, [first, second, third], [text, sentence])
    return page.queue(max_size=MAX_QUEUE)


def _remember(page: gr.Blocks, tabs: gr.Tabs, each_tab: list[gr.Tab], boxes: list[gr.Textbox]) -> None:
    """Keep the open tab and the typed texts in the browser, through a reload. None of this reaches the server."""
    for tab in each_tab:  # the first tab is also selected while the page loads, which must not count
        tab.select(None, js=f"() => {{ if (window.isRestored) sessionStorage.setItem('tab', '{tab.id}'); }}")
    page.load(None, None, tabs, js=RESTORE_TAB)
    for box in boxes:
        box.change(None, box, js=f"(text) => sessionStorage.setItem('{box.elem_id}', text)")
        page.load(None, box, box, js=f"(text) => sessionStorage.getItem('{box.elem_id}') ?? text")


def theme() -> Any:
    """All text has WCAG AA contrast. The fonts are the system's, so the page asks nothing of a font host."""
    fonts = {"font": ["system-ui", "sans-serif"], "font_mono": ["ui-monospace", "monospace"]}
    quiet = ("body_text_color_subdued", "block_info_text_color", "block_label_text_color", "block_title_text_color")
    colours = dict.fromkeys((*quiet, "input_placeholder_color"), ("*neutral_600", "*neutral_300"))
    colours["button_primary_background_fill"] = "*primary_700", "*primary_700"
    colours["button_primary_background_fill_hover"] = "*primary_800", "*primary_800"
    settings = {
        name + end: each for name, pair in colours.items() for end, each in zip(("", "_dark"), pair, strict=True)
    }
    return gr.themes.Default(primary_hue="teal", neutral_hue="slate", **fonts).set(
        color_accent="*primary_700", **settings
    )


def launch(pipe: SafeManifoldPipeline, on_gpu: OnGpu | None = None, **options: Any) -> gr.Blocks:
    """`on_gpu` is `spaces.GPU` on ZeroGPU. `options` go to Gradio's `launch`."""
    page = build_page(pipe, on_gpu)
    page.launch(
        theme=theme(),
        css_paths=Path(__file__).with_name("page.css"),
        max_file_size=f"{MAX_FILE_MEGABYTES}mb",
        run_history=False,
        enable_monitoring=False,
        footer_links=[],
        app_kwargs={"exception_handlers": {TypeError: api.bad_arguments}},
        **options,
    )
    return page
