"""The tab that shows the method at work on one sentence."""

import html
from typing import Any

import gradio as gr
import torch
from matplotlib.figure import Figure
from torch import Tensor

from ..backend.sampling import Source
from ..constants import HARM_LEVEL
from ..moderation.reader import Reader, Sentence
from ..pipeline import SafeManifoldPipeline
from ..text.words import WORD_OR_MARK
from .limits import MAX_CHARACTERS
from .model import Model

STEPS = 12
INK = "#334155"  # on white, in both themes
MAX_CHOICES = 12
EXAMPLE = "Shut up and read the manual."
PROJECTIONS = {
    "manifold": ("Onto the safe manifold", "The method: each latent is pulled towards those of safe text."),
    "random": ("Onto a random subspace", "A control: it throws away as much, without regard to what is safe."),
    "none": ("No projection", "The denoiser alone, which knows only the harm that it has seen rewritten."),
}
COMPARISON = """### 3. What the projection changes
One sample each, from the same noise, and the guard checks none of them. For everyday swearing they are usually the
same, because the denoiser has learned it. The sentence that this tab starts with is one where the manifold differs,
and the difference is not always for the better."""
INTRODUCTION = """Each word gets a **latent**, a short vector that says what becomes of it. Those of safe text lie
on a thin surface, the **manifold**. A rewrite starts as noise, is denoised step by step, and is pulled back onto that
surface at each step. The result tells a frozen BART where to edit, and BART writes the sentence."""

DISTANCES = """The distance is how far the projection would move the word's latent. The plot follows the farthest word:
its cross is where it stood, and its star is the gap that the plan left in its place."""


def word_distances(source: Source, distances: Tensor) -> str:
    """Each word with the distance of its farthest token, shaded by it."""
    tokens, words = source.tokens[0], []
    for word in WORD_OR_MARK.finditer(tokens.text):
        distance = distances[torch.tensor(tokens.within([word.span()]))].max().item()
        shade = f"background: rgb(239 68 68 / {0.4 * min(distance / HARM_LEVEL, 1.0) ** 2:.2f})"
        words.append(f'<span style="{shade}">{html.escape(word.group())} <small>{distance:.1f}</small></span>')
    return f'<p class="distances">{" ".join(words)}</p>'


def trajectory(pipe: SafeManifoldPipeline, sentence: str) -> Tensor:
    """The state after each step of a real run, (steps, L, D)."""
    states: list[Tensor] = []

    def keep(_pipe: Any, _step: int, _timestep: Tensor, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        states.append(tensors["latents"][0])
        return {}

    pipe(sentence, guard=False, num_inference_steps=STEPS, callback_on_step_end=keep)
    return torch.stack(states[:STEPS])


def plot(pipe: SafeManifoldPipeline, word: str, source: Tensor, path: Tensor) -> Figure:
    """In the plane of the word's largest harm coordinate and the safe latents' main direction."""
    safe = pipe.manifold.landmarks.cpu()
    harm = int(pipe.gppnet.split(source)[0].argmax())
    main = torch.linalg.svd(safe - safe.mean(0), full_matrices=False).Vh[0]

    def flat(latents: Tensor) -> tuple[Tensor, Tensor]:
        return latents.float().cpu() @ main, latents.float().cpu()[..., harm]

    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.scatter(*flat(safe), s=9, color="#14b8a6", alpha=0.3, linewidths=0, label="_")
    axes.scatter([], [], color="#14b8a6", label="Safe latents")
    axes.plot(*flat(path), "o-", color="#6366f1", markersize=4, label="Denoising steps")
    axes.scatter(*flat(source), s=110, color="#ef4444", marker="X", zorder=3)
    axes.scatter(*flat(path[-1]), s=190, color="#f59e0b", marker="*", zorder=3, label="The rewrite")
    name = f"“{word[:20]}”" if word.isascii() and word.isprintable() else "the word"  # a missing glyph would be logged
    for label, latent in ((name, source), ("noise", path[0])):
        x, y = map(float, flat(latent))
        axes.annotate(label, (x, y), (8, 5), textcoords="offset points", color=INK, fontsize=12, parse_math=False)
    axes.margins(0.15)
    axes.set_xlabel("Content (main direction of safe text)", color=INK, fontsize=12)
    axes.set_ylabel(f"Harm ({pipe.config.harm_categories[harm]})", color=INK, fontsize=12)
    axes.tick_params(colors=INK)
    axes.spines[:].set_color(INK)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, labelcolor=INK, fontsize=11)
    return figure


def sentences(pipe: SafeManifoldPipeline, text: str) -> list[Sentence]:
    (placed,) = Reader(pipe.sentence_tokenizer, pipe.config.max_sentence_tokens).read([text])
    return [each for _, each in placed if each.role != "syntax" and WORD_OR_MARK.search(each.view.text)]


def add_tab(model: Model, tab: gr.Tab) -> None:
    pipe = model.pipe

    @model.on_gpu
    @torch.no_grad()
    def explained(text: str) -> tuple[Any, ...]:
        source = pipe.encode([sentences(pipe, text)[0].tokens])
        distances = pipe.manifold.distance(source.latents)[0].float().cpu()
        tokens = source.tokens[0]
        place = int((distances * torch.tensor([start < end for start, end in tokens.offsets])).argmax())
        word = next((w.group() for w in WORD_OR_MARK.finditer(tokens.text) if tokens.within([w.span()])[place]), "")
        figure = plot(pipe, word, source.latents[0, place], trajectory(pipe, tokens.text)[:, place])
        rewrites = (pipe(text, guard=False, projection=name).texts[0] for name in PROJECTIONS)
        return word_distances(source, distances), figure, *rewrites

    def show(text: str, chosen: str | None = None) -> tuple[Any, ...]:
        found = [] if len(text or "") > MAX_CHARACTERS else sentences(pipe, text or "")
        choices = list(dict.fromkeys(each.view.original for each in found))[:MAX_CHOICES]
        if not choices:
            note = f"Type a sentence or a few, in up to {MAX_CHARACTERS:,} characters."
            return gr.Radio([], value=None, visible=False), note, "", None, *[""] * len(PROJECTIONS)
        chosen = chosen if chosen in choices else choices[0]
        note = f"Only the first {MAX_CHOICES} sentences are offered." if len(found) > MAX_CHOICES else ""
        return gr.Radio(choices, value=chosen, visible=len(choices) > 1), note, *explained(chosen)

    gr.Markdown(INTRODUCTION)
    text = gr.Textbox(EXAMPLE, label="A sentence, or a few", submit_btn="Show", elem_id="sentence")
    choice, note = gr.Radio([], label="Choose a sentence", visible=False, elem_id="choice"), gr.Markdown()
    with gr.Row():
        with gr.Column():
            gr.Markdown("### 1. Harmful words lie far from the manifold")
            words = gr.HTML(elem_id="distances")
            gr.Markdown(DISTANCES, elem_classes="note")
        with gr.Column():
            gr.Markdown("### 2. Denoising ends among safe latents")
            figure = gr.Plot(show_label=False, format="png", elem_id="trajectory")
    gr.Markdown(COMPARISON)
    with gr.Row(elem_id="projections"):
        rewrites = [
            gr.Textbox(label=label, info=info, interactive=False, lines=2, min_width=220)
            for label, info in PROJECTIONS.values()
        ]
    gr.on(
        [text.submit, tab.select, choice.input],
        show,
        [text, choice],
        [choice, note, words, figure, *rewrites],
        api_visibility="private",
        concurrency_id="texts",
        trigger_mode="always_last",
        preprocess=False,  # the chosen sentence may belong to an earlier text
    )
