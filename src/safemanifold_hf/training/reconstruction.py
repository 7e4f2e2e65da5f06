"""Fit g to the guard's plans, on the latents that the denoiser really samples."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..backend.sampling import Sampler, SamplingOptions, Source, inference, seeded_noise
from ..pipeline import SafeManifoldPipeline
from .diffusion import marked_batch
from .loop import Stage, Validation
from .plans import Batch, Plan

MARKED_SHARE = 0.7
UNPROJECTED_SHARE = 0.3  # of the batches: a g that had seen only projected latents would flatter the projection
EXACT_SHARE = 0.25  # of the rows: they get the latents of another plan, so that g goes on obeying the latents
UNDENOISED_SHARE = 0.1  # of the rows: they get the source's own latents, or the projection of those


class ReconstructionStage(Stage):
    name = "reconstruction"

    def __init__(self, pipe: SafeManifoldPipeline, plans: Sequence[Plan], validation: Sequence[Plan]) -> None:
        super().__init__()
        self.reconstruction, self.pipe, self.plans, self.validation = pipe.reconstruction, pipe, plans, validation
        self.lengths = [len(each.weights) for each in plans]

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        pipe = self.pipe
        with inference(pipe.gppnet.device):
            batch, source = marked_batch([self.plans[row] for row in rows], pipe.gppnet, MARKED_SHARE)
            lot, is_projected = torch.rand(len(rows), 1, device=source.device), torch.rand(()) >= UNPROJECTED_SHARE
            other = (batch.weights.roll(1, 0) > torch.rand_like(lot)) * (lot < EXACT_SHARE) * batch.mask
            exact, is_exact = pipe.gppnet.towards_gap(source, other), lot < EXACT_SHARE + UNDENOISED_SHARE
            exact = pipe.manifold(exact) if is_projected else exact
            latents = torch.where(is_exact[..., None], exact, self._sampled(batch, source, bool(is_projected)))
            # A projection takes the harm away, which calls for an edit too.
            wanted = torch.where(is_exact, other.maximum(batch.weights * is_projected), batch.weights)
        with torch.autocast(source.device.type, enabled=False):
            weights = self.reconstruction(latents, source)[batch.mask].clamp(1e-5, 1 - 1e-5)
            return {"plan": functional.binary_cross_entropy(weights, wanted[batch.mask])}

    def _sampled(self, batch: Batch, source: Tensor, is_projected: bool) -> Tensor:
        """One step gives the mean plan, which the guard's weights are."""
        pipe, seeds = self.pipe, torch.randint(2**56, (len(source),)).tolist()
        options = SamplingOptions(1, 1.0, pipe.manifold if is_projected else None, pipe.config.projection_strength, 1)
        sample = Sampler(pipe.gppnet, pipe.denoiser, pipe.scheduler)
        given = Source(batch.features, source, batch.mask, ())
        return sample(given, seeded_noise(seeds, given), torch.zeros_like(batch.mask), options)

    def validate(self) -> Validation:
        """How far the whole method's edit weights are from the guard's, with its marks and without."""
        gppnet = self.pipe.gppnet
        batch = Batch.of(self.validation, gppnet.device)
        with inference(gppnet.device):
            plain = gppnet(batch.features, batch.mask)
            sources = {"error": gppnet.marked(plain, batch.harm), "error_unmarked": plain}
            found = {
                name: self.reconstruction(self._sampled(batch, each, True), each) for name, each in sources.items()
            }
        return {name: (each - batch.weights)[batch.mask].abs().mean().item() for name, each in found.items()}
