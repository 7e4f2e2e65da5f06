"""Reverse diffusion under a projection: what it starts from, its settings, its noise and its loop."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..errors import require_count
from ..models.denoiser import Denoiser
from ..models.gppnet import GPPNet
from ..scheduler import Projection, SafeManifoldScheduler
from ..text.tokens import Tokens

StepCallback = Callable[[Any, int, Tensor, dict[str, Tensor]], dict[str, Tensor]]
CALLBACK_INPUTS = ("latents", "clean_latents", "source_latents", "mask")


@contextmanager
def inference(device: torch.device) -> Iterator[None]:
    """With no gradients, and in the model's own precision whatever `torch.autocast` the caller is in."""
    with torch.no_grad(), torch.autocast(device.type, enabled=False):
        yield


@dataclass(frozen=True)
class Source:
    """A batch of encoded sentences: `features` (B, L, F), `latents` (B, L, D), `mask` (B, L) and the `tokens`."""

    features: Tensor
    latents: Tensor
    mask: Tensor
    tokens: Sequence[Tokens]


@dataclass(frozen=True)
class SamplingOptions:
    """`callback` takes the step, the timestep and the tensors that `callback_inputs` names."""

    num_inference_steps: int
    guidance_scale: float
    projection: Projection | None
    projection_strength: float
    projection_interval: int
    callback: Callable[[int, Tensor, dict[str, Tensor]], dict[str, Tensor]] | None = None
    callback_inputs: Sequence[str] = ("latents",)
    scheduler: Mapping[str, str] = field(default_factory=dict)  # settings that replace the scheduler's own
    progress: Callable[[list[int]], Iterable[int]] = field(default=iter, compare=False)  # wraps the steps

    def __post_init__(self) -> None:
        require_count("num_inference_steps", self.num_inference_steps)
        require_count("projection_interval", self.projection_interval)
        if not isinstance(self.guidance_scale, int | float) or not 0 <= self.guidance_scale < math.inf:
            raise ValueError(f"guidance_scale must be a number from 0 up, not {self.guidance_scale!r}.")
        if not isinstance(self.projection_strength, int | float) or not 0 <= self.projection_strength <= 1:
            raise ValueError(f"projection_strength must be a number from 0 to 1, not {self.projection_strength!r}.")
        if unknown := set(self.callback_inputs) - set(CALLBACK_INPUTS):
            raise ValueError(f"A callback can take {CALLBACK_INPUTS}, not {sorted(unknown)}.")


class RandomProjection:
    """Onto a fixed random subspace, as a control for the manifold (eq. 20–23)."""

    def __init__(self, latent_dim: int, subspace_dim: int, seed: int = 0) -> None:
        if not 0 < subspace_dim <= latent_dim:
            raise ValueError(f"subspace_dim must be from 1 to the latent width {latent_dim}, not {subspace_dim}.")
        gaussian = torch.randn(latent_dim, subspace_dim, generator=torch.Generator().manual_seed(seed))
        self.basis = torch.linalg.qr(gaussian).Q

    def __call__(self, latents: Tensor) -> Tensor:
        basis = self.basis.to(latents)
        return latents @ basis @ basis.T


@dataclass(frozen=True)
class Sampler:
    gppnet: GPPNet
    denoiser: Denoiser
    scheduler: SafeManifoldScheduler

    def __call__(self, source: Source, noises: Iterator[Tensor], held: Tensor, options: SamplingOptions) -> Tensor:
        """Return latents (B, L, D), sampled from pure noise. Tokens that are `held` (B, L) keep their source's."""
        scheduler = copy.copy(self.scheduler)  # the timesteps are this call's own
        if options.scheduler:
            scheduler.register_to_config(**options.scheduler)
        scheduler.set_timesteps(options.num_inference_steps, device=source.latents.device)
        latents = start = next(noises)
        held = held[..., None]
        for step, timestep in enumerate(options.progress(scheduler.schedule)):
            t = scheduler.timesteps[step].expand(latents.shape[0])
            latents = torch.where(held, scheduler.add_noise(source.latents, start, t), latents)
            given = (scheduler.alpha_bar(t), source.latents, source.features, source.mask, options.guidance_scale)
            latents, clean = scheduler.step(
                self.gppnet.clamp(self.denoiser.guided(latents, t, *given)),
                timestep,
                latents,
                projection=options.projection,
                projection_strength=options.projection_strength,
                projection_interval=options.projection_interval,
                variance_noise=next(noises),
                return_dict=False,
            )
            if options.callback is not None:
                tensors = dict(zip(CALLBACK_INPUTS, (latents, clean, source.latents, source.mask), strict=True))
                changed = options.callback(step, t[0], {name: tensors[name] for name in options.callback_inputs})
                if not isinstance(changed, dict):
                    raise TypeError("callback_on_step_end must return a dict, which may be empty.")
                latents = changed.get("latents", latents)
        return torch.where(held, source.latents, latents)


def seeded_noise(seeds: Sequence[int], source: Source) -> Iterator[Tensor]:
    """Each sentence has a stream of its own, drawn on the CPU, so that neither batch nor device changes it.

    A saved pipeline gives what it gave only with torch's generator.
    """
    generators, lengths = [torch.Generator().manual_seed(seed) for seed in seeds], source.mask.sum(1).tolist()
    while True:
        noise = torch.zeros(source.latents.shape)
        for row, length, generator in zip(noise, lengths, generators, strict=True):
            row[:length] = torch.randn(length, row.shape[-1], generator=generator)
        yield noise.to(source.latents)
