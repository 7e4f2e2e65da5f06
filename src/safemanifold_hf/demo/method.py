"""The tab that shows the method at work on one sentence."""

import base64
import html
import io
from dataclasses import replace
from itertools import compress
from typing import Any

import gradio as gr
import torch
from matplotlib.figure import Figure
from torch import Tensor

from ..constants import HARM_LEVEL
from ..moderation.reader import Place, Reader, Sentence
from ..pipeline import SafeManifoldPipeline
from ..reports import edited
from ..text.markup import Markup
from ..text.words import WORD_OR_MARK
from .limits import MAX_CHARACTERS
from .model import Model

STEPS = 12
INK = "#334155"  # on white, in both themes
MAX_CHOICES = 12
EXAMPLE = "Quit your yapping and read the manual."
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
its cross is where it stood, and its star is the gap that the plan left in its place. The model
reads every link as one word, and likewise every mention and piece of code."""


def typed_words(sentence: Sentence, distances: Tensor) -> list[tuple[str, int, float]]:
    """Return each word as it was typed, with its farthest token and that token's distance."""
    view, found = sentence.view, dict[tuple[int, int], list[int]]()
    for word in WORD_OR_MARK.finditer(view.text):
        inside = sentence.tokens.within([word.span()])
        found.setdefault(view.to_original(*word.span()), []).extend(compress(range(len(inside)), inside))
    farthest = {
        span: max(places, key=lambda place: float(distances[place])) for span, places in found.items() if places
    }
    return [(view.original[slice(*span)], place, float(distances[place])) for span, place in farthest.items()]


def word_distances(words: list[tuple[str, int, float]]) -> str:
    def shown(word: str, distance: float) -> str:
        shade = f"background: rgb(239 68 68 / {0.4 * min(distance / HARM_LEVEL, 1.0) ** 2:.2f})"
        return f'<span style="{shade}">{html.escape(word)} <small>{distance:.1f}</small></span>'

    return f'<p class="distances">{" ".join(shown(word, distance) for word, _, distance in words)}</p>'


def sampled(
    pipe: SafeManifoldPipeline, sentence: Sentence, steps: int | None = None, projection: str = "manifold"
) -> tuple[str, Tensor]:
    """Return the rewrite of a real run with no guard, and the state after each step (steps, L, D)."""
    states: list[Tensor] = []

    def keep(_step: int, _timestep: Tensor, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        states.append(tensors["latents"][0])
        return {}

    moderator, text = pipe.moderator(num_inference_steps=steps, projection=projection), sentence.view.original
    moderator = replace(moderator, sampling=replace(moderator.sampling, callback=keep))
    (reports,) = moderator.rewrite_unchecked([[(Place(0, Markup(text)), replace(sentence, role="prose"))]])
    return edited(text, reports), torch.stack(states)


def picture(figure: Figure, word: str, distance: float) -> str:
    """Return the plot as HTML, with what it shows in words."""
    figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    about = (
        f"A plot of latents by content and harm. The word “{word[:40]}” stands {distance:.1f} from the manifold of "
        f"safe latents. A path of {STEPS} denoising steps leads from noise to its rewrite, among those."
    )
    return f'<img alt="{html.escape(about)}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'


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


def add_tab(model: Model, tab: gr.Tab) -> gr.Textbox:
    pipe = model.pipe

    @model.on_gpu
    @torch.no_grad()
    def explained(sentence: Sentence) -> tuple[str, ...]:
        latents = pipe.encode([sentence.tokens]).latents[0]
        words = typed_words(sentence, pipe.manifold.distance(latents).float().cpu())
        word, place, distance = max(words, key=lambda each: each[2])
        figure = plot(pipe, word, latents[place], sampled(pipe, sentence, STEPS)[1][:, place])
        rewrites = (sampled(pipe, sentence, projection=name)[0] for name in PROJECTIONS)
        return word_distances(words), picture(figure, word, distance), *rewrites

    def choices(text: str) -> dict[str, Sentence]:
        found = [] if len(text or "") > MAX_CHARACTERS else sentences(pipe, text or "")
        return {each.view.original: each for each in found}

    def offer(text: str) -> tuple[gr.Radio, str]:
        offered = list(found := choices(text))[:MAX_CHOICES]
        note = f"Only the first {MAX_CHOICES} sentences are offered." if len(found) > MAX_CHOICES else ""
        note = note if found else f"Type a sentence or a few, in up to {MAX_CHARACTERS:,} characters."
        return gr.Radio(offered, value=next(iter(offered), None), visible=len(offered) > 1), note

    def show(text: str, chosen: str | None = None) -> tuple[str, ...]:
        if not (found := choices(text)):
            return ("",) * (2 + len(PROJECTIONS))
        return explained(found.get(chosen or "") or next(iter(found.values())))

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
            figure = gr.HTML(elem_id="trajectory")
    gr.Markdown(COMPARISON)
    with gr.Row(elem_id="projections"):
        rewrites = [
            gr.Textbox(label=label, info=info, interactive=False, lines=2, min_width=220)
            for label, info in PROJECTIONS.values()
        ]
    # The chosen sentence may belong to an earlier text. Runs go in order, so the last choice is the one that stays.
    private: dict[str, Any] = {"api_visibility": "private", "preprocess": False, "trigger_mode": "multiple"}
    offered = gr.on([text.submit, tab.select], offer, text, [choice, note], show_progress="hidden", **private)
    for listen in (offered.then, choice.input):
        listen(show, [text, choice], [words, figure, *rewrites], concurrency_id="texts", **private)
    return text
