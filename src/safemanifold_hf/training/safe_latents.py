"""𝒵_safe of eq. 4: the token latents that the manifold is fitted to."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..backbone import batches
from ..pipeline import SafeManifoldPipeline
from .examples import Example, collate

MAX_HARM = 0.6  # a writer or a label may have let a rude word through
EDITED_SHARE = 0.35  # edits are rare among tokens, but they are what the projection must not lose


@torch.no_grad()
def encode_latents(
    examples: Sequence[Example], pipe: SafeManifoldPipeline, plan_only: bool = False
) -> list[tuple[Tensor, Tensor]]:
    """Each example's source latents and target latents, both (L, D)."""
    latents: dict[int, tuple[Tensor, Tensor]] = {}
    for rows in batches(range(len(examples)), lambda row: len(examples[row].source_ids), 128):
        batch = collate([examples[row] for row in rows], pipe.gppnet.device)
        batch = batch.vague(torch.tensor(plan_only, device=batch.mask.device))
        sources, targets = (
            side[batch.mask].cpu().split(batch.mask.sum(1).tolist()) for side in batch.latents(pipe.gppnet)
        )
        latents |= zip(rows, zip(sources, targets, strict=True), strict=True)
    return [latents[row] for row in range(len(examples))]


def safe_latents(
    examples: Sequence[Example], pipe: SafeManifoldPipeline, size: int, seed: int, plan_only: bool = False
) -> Tensor:
    """A sample of the token latents of those targets that the guard passes."""
    if pipe.guard is not None:
        screened = pipe.screen([each.pair.target for each in examples])
        passed = [each for each, found in zip(examples, screened, strict=True) if not any(v.flagged for v in found)]
        examples = passed if 2 * len(passed) > len(examples) else examples  # else it is the guard that is wrong
    latents = torch.cat([target for _, target in encode_latents(examples, pipe, plan_only)])
    edited = torch.cat([each.edited for each in examples])
    harm = pipe.gppnet.split(latents)[0].amax(1)
    weights = torch.where(edited, EDITED_SHARE / edited.sum(), (1 - EDITED_SHARE) / (~edited).sum())
    weights[harm > max(MAX_HARM, harm.median())] = 0
    chosen = torch.multinomial(weights, size, replacement=True, generator=torch.Generator().manual_seed(seed))
    return latents[chosen].to(pipe.manifold.device)
