"""Fit Ψ to the safe latents (eq. 4), then train the denoiser (eq. 2) jointly with φ (eq. 9)."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from ..batching import batches
from ..models import GPPNet
from ..pipeline import SafeManifoldPipeline
from .config import DiffusionConfig
from .loop import Stage, Validation
from .plans import Batch, Plan

PHI_BATCH = 256
EDITED_SHARE = 0.35  # of the safe latents: edits are rare among tokens, but the projection must not lose them
BANNED_SHARE = 0.1  # of the marked rows, which get marks on words by chance, as a user's banned terms do


@torch.no_grad()
def safe_latents(plans: Sequence[Plan], gppnet: GPPNet, size: int, seed: int) -> Tensor:
    """Return a sample of the token latents that are left once each plan has been carried out."""
    latents, weights = [], []
    for own in batches(plans, lambda each: len(each.weights), 128):
        batch = Batch.of(own, gppnet.device)
        harm, content = gppnet.split(gppnet.planned(batch.features, batch.mask, batch.weights)[batch.mask])
        latents.append(torch.cat([torch.zeros_like(harm), content], 1))
        weights.append(batch.weights[batch.mask].cpu())
    edited = torch.cat(weights)
    shares = EDITED_SHARE * edited / edited.sum() + (1 - EDITED_SHARE) * (1 - edited) / (1 - edited).sum()
    chosen = torch.multinomial(shares, size, replacement=True, generator=torch.Generator().manual_seed(seed))
    return torch.cat(latents)[chosen]


@torch.no_grad()
def marked_batch(plans: Sequence[Plan], gppnet: GPPNet, marked_share: float) -> tuple[Batch, Tensor]:
    """Return a batch and its source latents (B, L, D), whose harm is raised by the plan in that share of the rows."""
    batch, lot = Batch.of(plans, gppnet.device), torch.rand(len(plans), 1, device=gppnet.device)
    banned = (lot < marked_share * BANNED_SHARE) & (torch.rand_like(batch.weights) < 0.1)
    batch = batch._replace(weights=batch.weights.masked_fill(banned, 1))
    latents = gppnet(batch.features, batch.mask).float()
    return batch, gppnet.marked(latents, batch.harm * (lot < marked_share)[..., None])


class DiffusionStage(Stage):
    """A clean sample has a gap for each token whose weight is over one random level, so its mean is the plan."""

    name = "diffusion"

    def __init__(
        self, pipe: SafeManifoldPipeline, plans: Sequence[Plan], safe: Tensor, config: DiffusionConfig
    ) -> None:
        super().__init__()
        self.denoiser, self.manifold = pipe.denoiser, pipe.manifold
        self.pipe, self.plans, self.safe, self.config = pipe, plans, safe, config
        self.lengths = [len(each.weights) for each in plans]

    @cached_property
    def coordinates(self) -> Tensor:
        """Made at first use, by the checkpoint's Ψ: in a new fit, eigenvectors can change sign under the trained φ."""
        return torch.cat([self.manifold.embed(chunk) for chunk in self.safe.split(4096)])

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        scheduler, gppnet, device = self.pipe.scheduler, self.pipe.gppnet, self.safe.device
        batch, source = marked_batch([self.plans[row] for row in rows], gppnet, self.config.marked_share)
        clean = gppnet.towards_gap(source, batch.weights > torch.rand(len(rows), 1, device=device))
        total = scheduler.config.num_train_timesteps
        t = (total * torch.rand(len(rows), device=device) ** self.config.timestep_power).long().clamp(max=total - 1)
        noisy = scheduler.add_noise(clean, torch.randn_like(clean), t)
        given = torch.rand(len(rows), 1, 1, device=device) >= self.config.condition_dropout
        predicted = self.denoiser(noisy, t, scheduler.alpha_bar(t), given * source, given * batch.features, batch.mask)

        points = torch.randint(len(self.safe), (PHI_BATCH,), device=device)
        return {
            "denoising": (predicted.float() - clean)[batch.mask].square().mean(),
            "phi": self.manifold.reconstruction_loss(self.coordinates[points], self.safe[points]),
        }

    def validate(self) -> Validation:
        error = self.manifold.reconstruction_loss(self.coordinates, self.safe) / self.safe.var(0).mean()
        return {"phi_explained": 1 - error.item()}
