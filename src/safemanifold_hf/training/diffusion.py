"""Train the denoiser (eq. 2) jointly with φ (eq. 9)."""

from collections.abc import Sequence
from functools import cached_property

import torch
from datasets import Dataset
from torch import Tensor

from ..evaluation.overlap import bleu
from ..pipeline import SafeManifoldPipeline
from .config import DiffusionConfig
from .examples import Example, collate_features
from .loop import Stage, Validation
from .plans import Plan, collate_plans

PHI_BATCH = 256


class DiffusionStage(Stage):
    name = "diffusion"

    def __init__(
        self,
        pipeline: SafeManifoldPipeline,
        examples: Sequence[Example],
        plans: Sequence[Plan],
        safe: Tensor,
        validation: Dataset,
        config: DiffusionConfig,
    ) -> None:
        super().__init__()
        self.denoiser, self.manifold = pipeline.denoiser, pipeline.manifold
        self.pipeline, self.examples, self.plans = pipeline, examples, plans
        self.validation, self.config = validation, config
        self.lengths = [len(example.source_ids) for example in examples]
        self.safe = safe

    @cached_property
    def coordinates(self) -> Tensor:
        """Made at first use, by the checkpoint's Ψ: in a new fit, eigenvectors can change sign under the trained φ."""
        return torch.cat([self.manifold.embed(chunk) for chunk in self.safe.split(4096)])

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        scheduler, device = self.pipeline.scheduler, self.safe.device
        examples = [self.examples[row] for row in rows]
        features, mask = collate_features([each.source_features for each in examples], device)
        source, clean = collate_plans([self.plans[row] for row in rows], self.pipeline.gppnet, self.config.marked_share)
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
        rewrites = self.pipeline(sources, guard=False).texts
        error = self.manifold.reconstruction_loss(self.coordinates, self.safe) / self.safe.var(0).mean()
        scores = {"bleu": bleu(rewrites, list(self.validation["references"])), "phi_explained": 1 - error.item()}
        return Validation(scores, list(zip(sources, rewrites, strict=True))[:4])
