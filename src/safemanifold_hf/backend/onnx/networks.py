"""The modules that are exported. Each only connects the model's own layers to a graph's inputs and outputs.

A module is made from its components' settings, and holds each component under that component's name.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from transformers import BartConfig, BartModel

from ... import models
from ...constants import BROAD_CATEGORIES
from ...scheduler import SafeManifoldScheduler
from ..decoding import CONTENDERS
from ..protocol import USUAL
from ..pytorch.passes import bart_decoder_layers
from ..sampling import Sampler, SamplingOptions, Source
from .int8 import Grid, GridAttention, Int8Linear, in_int8

Settings = Mapping[str, Mapping[str, Any]]
Example = dict[str, tuple[torch.dtype, tuple[str | int, ...]]]  # each input's type and shape; a letter is any size

FLOAT, LONG = torch.float32, torch.int64


def _bart(settings: Settings, side: str) -> Any:
    """Return a BART with only that side, in int8 and without its word embeddings, which the caller looks up."""
    model = nn.Module()
    model.add_module(side, in_int8(getattr(BartModel(BartConfig(**settings["backbone"])), side)))
    del getattr(model, side).embed_tokens
    return model


def _embedded(stack: Any, words: Tensor, places: Tensor, offset: int = 2) -> Tensor:
    if getattr(getattr(stack, "config", None), "scale_embedding", False):
        words = words * words.shape[-1] ** 0.5
    return stack.layernorm_embedding(words + nn.functional.embedding(places + offset, stack.embed_positions.weight))


def _line(width: int) -> Example:
    return {
        "words": (FLOAT, ("n", width)),
        "places": (LONG, ("n",)),
        "grid": (LONG, ("b", "s")),
        "slots": (LONG, ("n",)),
    }


class Encoder(nn.Module):
    """BART's encoder, or the gate's. It gives the features (N, F) of a line of tokens."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        ((self.name, own),) = settings.items()
        self.add_module(self.name, _bart(settings, "encoder") if self.name == "backbone" else models.Gate(**own))
        encoder, self.heads = in_int8(getattr(self, self.name).encoder), own["encoder_attention_heads"]
        for layer in encoder.layers:
            layer.self_attn = GridAttention(layer.self_attn)
        self.example = _line(encoder.embed_positions.weight.shape[1]) | {"real": (FLOAT, ("b", 1, 1, "s"))}

    def forward(self, words: Tensor, places: Tensor, tokens: Tensor, slots: Tensor, real: Tensor) -> Tensor:
        encoder, grid = getattr(self, self.name).encoder, Grid(tokens, slots, self.heads)
        hidden = _embedded(encoder, words, places, getattr(encoder.embed_positions, "offset", 0))
        for layer in encoder.layers:
            hidden = layer(hidden, lambda q, k, v: grid.attend(q, grid.in_rows(k), grid.in_rows(v), real))
        return hidden


class Detector(nn.Module):
    """The guard, or the gate's head."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        ((self.name, own),) = settings.items()
        self.add_module(self.name, (models.Guard if self.name == "guard" else models.Gate)(**own))
        self.example: Example = {"features": (FLOAT, ("b", "s", own["feature_dim"])), "mask": (torch.bool, ("b", "s"))}

    def forward(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return getattr(self, self.name).score(features, mask)


class Planner(nn.Module):
    """The method with its usual settings, from the features to each token's edit weight."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.gppnet, self.denoiser = models.GPPNet(**settings["gppnet"]), models.Denoiser(**settings["denoiser"])
        self.manifold = models.SafeManifold(**settings["manifold"])
        self.reconstruction = models.ReconstructionNetwork(**settings["reconstruction"])
        with torch.device("cpu"):
            self.scheduler = SafeManifoldScheduler(**settings["scheduler"])
        widths = self.gppnet.config.feature_dim, len(BROAD_CATEGORIES), self.gppnet.config.latent_dim
        floats = zip(("features", "harm", "noise"), widths, strict=True)
        self.example: Example = {name: (FLOAT, ("b", "s", width)) for name, width in floats}
        self.example |= dict.fromkeys(("mask", "held"), (torch.bool, ("b", "s")))

    def forward(self, features: Tensor, harm: Tensor, noise: Tensor, mask: Tensor, held: Tensor) -> Tensor:
        source = Source(features, self.gppnet.marked(self.gppnet(features, mask), harm), mask, ())
        sample, options = (
            Sampler(self.gppnet, self.denoiser, self.scheduler),
            SamplingOptions(**USUAL, projection=self.manifold),
        )
        return self.reconstruction(sample(source, iter([noise, noise]), held, options), source.latents)


class Memory(nn.Module):
    """Each decoder layer's keys and values (2 × layers, N, F) for a line of features."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.backbone = _bart(settings, "decoder")
        self.example: Example = {"features": (FLOAT, ("n", settings["backbone"]["d_model"]))}

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        crossing = [layer.encoder_attn for layer in self.backbone.decoder.layers]
        return tuple(project(features) for each in crossing for project in (each.k_proj, each.v_proj))


class Decoder(nn.Module):
    """One pass over a line of new tokens. It gives their states, and their keys and values for the caller's cache."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.backbone, own = _bart(settings, "decoder"), settings["backbone"]
        self.heads, self.count = own["decoder_attention_heads"], 2 * own["decoder_layers"]
        self.example = _line(own["d_model"])
        self.example |= {"causal": (FLOAT, ("b", 1, "s", "k")), "real": (FLOAT, ("b", 1, 1, "m"))}
        for name, length in (("cache", "c"), ("memory", "m")):
            shape = "b", self.heads, length, own["d_model"] // self.heads
            self.example |= {f"{name}_{number}": (FLOAT, shape) for number in range(self.count)}

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        words, places, tokens, slots, causal, real, *earlier = inputs
        decoder, grid, new = self.backbone.decoder, Grid(tokens, slots, self.heads), list[Tensor]()
        cache, memory = earlier[: self.count], earlier[self.count :]

        def attend(layer: int, queries: Tensor, *parts: Tensor) -> Tensor:
            new.extend(parts)
            keys, values = (torch.cat([cache[2 * layer + i], grid.in_rows(parts[i])], 2) for i in (0, 1))
            return grid.attend(queries, keys, values, causal)

        def cross(layer: int, queries: Tensor) -> Tensor:
            return grid.attend(queries, memory[2 * layer], memory[2 * layer + 1], real)

        return bart_decoder_layers(decoder, _embedded(decoder, words, places), attend, cross), *new


class Output(nn.Module):
    """The likeliest tokens after each state. A row's scale does not change its order."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.backbone, own = nn.Module(), settings["backbone"]
        self.backbone.shared = Int8Linear(own["d_model"], own["vocab_size"])
        self.example: Example = {"states": (FLOAT, ("n", own["d_model"]))}

    def forward(self, states: Tensor) -> Tensor:
        shared: Any = self.backbone.shared
        return shared.unscaled(states)[0].topk(CONTENDERS).indices


class Judge(nn.Module):
    """The helpfulness head's logit of being fit to post."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.helpfulness, width = (
            models.HelpfulnessHead(**settings["helpfulness"]),
            settings["helpfulness"]["feature_dim"],
        )
        self.example: Example = {"features": (FLOAT, ("b", "s", width)), "states": (FLOAT, ("b", "c", width))}
        self.example |= {"old": (LONG, ("b", "s")), "new": (LONG, ("b", "c"))}

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.helpfulness.logits(*inputs)[:, 0]
