"""Stage 2: fit Ψ to safe latents, then train the denoiser (eq. 2) jointly with φ (eq. 9)."""

from collections.abc import Sequence

import torch
from datasets import Dataset
from torch import Tensor

from ..backbone import pad
from ..evaluation.overlap import bleu
from ..models import GPPNet, SafeManifold
from ..pipeline import SafeManifoldPipeline
from .config import DiffusionConfig
from .examples import Example, collate, collate_features
from .loop import Stage, Validation

PHI_BATCH = 256


@torch.no_grad()
def encode_latents(examples: Sequence[Example], gppnet: GPPNet) -> list[tuple[Tensor, Tensor]]:
    """Each example's source latents and target latents, both (L, D)."""
    latents: list[tuple[Tensor, Tensor]] = []
    for first in range(0, len(examples), 64):
        batch = collate(examples[first : first + 64], gppnet.device)
        source, target = gppnet(batch.features, batch.mask), gppnet(batch.filled, batch.mask, batch.inserted)
        lengths = batch.mask.sum(1).tolist()
        latents += zip(source[batch.mask].cpu().split(lengths), target[batch.mask].cpu().split(lengths), strict=True)
    return latents


def fit_manifold(manifold: SafeManifold, gppnet: GPPNet, targets: Sequence[Tensor], size: int, seed: int) -> Tensor:
    """Fit Ψ to a sample of the targets' token latents, which are 𝒵_safe of eq. 4, and return that sample."""
    generator = torch.Generator().manual_seed(seed)
    safe = torch.cat(list(targets))
    safe = safe[torch.randperm(len(safe), generator=generator)[:size]].to(manifold.device)
    manifold.fit(safe, gppnet, phi_steps=0, generator=generator)
    return safe


class DiffusionStage(Stage):
    name = "diffusion"

    def __init__(
        self,
        pipeline: SafeManifoldPipeline,
        examples: Sequence[Example],
        latents: Sequence[tuple[Tensor, Tensor]],
        safe: Tensor,
        validation: Dataset,
        config: DiffusionConfig,
    ) -> None:
        super().__init__()
        self.denoiser, self.manifold = pipeline.denoiser, pipeline.manifold
        self.pipeline, self.examples, self.latents = pipeline, examples, latents
        self.validation, self.config = validation, config
        self.lengths = [len(example.source_ids) for example in examples]
        self.safe, self.coordinates = safe, torch.cat([self.manifold.embed(chunk) for chunk in safe.split(4096)])

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        scheduler, device = self.pipeline.scheduler, self.safe.device
        features, mask = collate_features([self.examples[row].source_features for row in rows], device)
        source, clean = (pad([self.latents[row][side] for row in rows]).to(device) for side in (0, 1))
        total = scheduler.config.num_train_timesteps
        t = (total * torch.rand(len(rows), device=device) ** self.config.timestep_power).long().clamp(max=total - 1)
        noisy = scheduler.add_noise(clean, torch.randn_like(clean), t)
        given = torch.rand(len(rows), 1, 1, device=device) >= self.config.condition_dropout
        predicted = self.denoiser(noisy, t, scheduler.alpha_bar(t), given * source, given * features, mask)

        points = torch.randint(len(self.safe), (PHI_BATCH,), device=device)
        return {
            "denoising": (predicted.float() - clean)[mask].square().mean(),
            "phi": self.manifold.reconstruction_loss(self.coordinates[points], self.safe[points]),
        }

    def validate(self) -> Validation:
        sources = list(self.validation["source"])
        rewrites = self.pipeline(sources).texts
        error = self.manifold.reconstruction_loss(self.coordinates, self.safe) / self.safe.var(0).mean()
        scores = {"bleu": bleu(rewrites, list(self.validation["references"])), "phi_explained": 1 - error.item()}
        return Validation(scores, list(zip(sources, rewrites, strict=True))[:4])
