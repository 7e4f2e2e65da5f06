"""The tab that shows the method at work on one sentence."""

from typing import Any

import gradio as gr
import torch
from matplotlib.figure import Figure
from torch import Tensor

from ..models.gppnet import HARM_LEVEL
from ..moderation.reader import Reader
from ..pipeline import SafeManifoldPipeline
from ..sampling import Source
from ..text.words import WORD_OR_MARK
from .limits import checked, refusal

STEPS = 12
INK = "#8590a2"  # readable on the light page and on the dark one
PROJECTIONS = {"manifold": "Onto the safe manifold", "random": "Onto a random subspace", "none": "No projection"}
INTRODUCTION = """Each word gets a **latent**, a short vector that says what becomes of it. Those of safe text lie
on a thin surface, the **manifold**. A rewrite starts as noise, is denoised step by step, and is pulled back onto that
surface at each step. A frozen BART then reads the latents as a sentence."""

DISTANCES = """The distance is how far the projection would move the word's latent. The plot follows the farthest word:
its cross is where it stood, and its star is what the rewrite put in its place."""


def word_distances(source: Source, distances: Tensor) -> list[tuple[str, float | None]]:
    """Each word with the distance of its farthest token, then that as a shade from 0 to 1."""
    tokens, words = source.tokens[0], []
    for word in WORD_OR_MARK.finditer(tokens.text):
        distance = distances[torch.tensor(tokens.within([word.span()]))].max().item()
        words += [(f"{word.group()} {distance:.1f}", min(distance / HARM_LEVEL, 1.0) ** 2), (" ", None)]
    return words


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

    figure = Figure(figsize=(6.4, 4.2), layout="constrained", facecolor="none")
    axes = figure.subplots(subplot_kw={"facecolor": "none"})
    axes.scatter(*flat(safe), s=9, color="#14b8a6", alpha=0.3, linewidths=0, label="_")
    axes.scatter([], [], color="#14b8a6", label="Safe latents")
    axes.plot(*flat(path), "o-", color="#6366f1", markersize=4, label="Denoising steps")
    axes.scatter(*flat(source), s=110, color="#ef4444", marker="X", zorder=3)
    axes.scatter(*flat(path[-1]), s=190, color="#f59e0b", marker="*", zorder=3, label="The rewrite")
    for label, latent in ((f"“{word[:20]}”", source), ("noise", path[0])):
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


def add_tab(pipe: SafeManifoldPipeline, tab: gr.Tab) -> None:
    @torch.no_grad()
    def show(text: str) -> tuple[Any, ...]:
        (sentences,) = Reader(pipe.language_model.sentence_tokenizer, pipe.config.max_sentence_tokens).read(
            [checked(text)]
        )
        if len(sentences) != 1 or not WORD_OR_MARK.search(sentences[0][1].view.text):
            raise refusal("Give one short sentence here. The Rewrite tab takes longer texts.")
        source = pipe.encode([sentences[0][1].tokens])
        distances = pipe.manifold.distance(source.latents)[0].float().cpu()
        tokens = source.tokens[0]
        place = int((distances * torch.tensor([start < end for start, end in tokens.offsets])).argmax())
        word = next((w.group() for w in WORD_OR_MARK.finditer(tokens.text) if tokens.within([w.span()])[place]), "")
        figure = plot(pipe, word, source.latents[0, place], trajectory(pipe, text)[:, place])
        rewrites = (pipe(text, guard=False, projection=name).texts[0] for name in PROJECTIONS)
        return word_distances(source, distances), figure, *rewrites

    gr.Markdown(INTRODUCTION)
    text = gr.Textbox("That buffoon has closed the only road into town.", label="One sentence", submit_btn="Show")
    with gr.Row():
        with gr.Column():
            gr.Markdown("### 1. Harmful words lie far from the manifold")
            words = gr.HighlightedText(label="Each word, and its distance", elem_id="distances")
            gr.Markdown(DISTANCES, elem_classes="note")
        with gr.Column():
            gr.Markdown("### 2. Denoising ends among safe latents")
            figure = gr.Plot(show_label=False, format="png", elem_id="trajectory")
    gr.Markdown(
        "### 3. What the projection changes\nOne sample each, from the same noise. The guard checks none of them."
    )
    with gr.Row():
        rewrites = [
            gr.Textbox(label=label, interactive=False, lines=2, min_width=220) for label in PROJECTIONS.values()
        ]
    outputs = [words, figure, *rewrites]
    gr.on([text.submit, tab.select], show, text, outputs, api_visibility="private", concurrency_id="texts")
