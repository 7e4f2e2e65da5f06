"""Projection hooks: functions from latents (B, L, D) to latents of the same shape."""

from collections.abc import Callable

import torch
from torch import Tensor

Projection = Callable[[Tensor], Tensor]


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


def row_by_row(project: Projection, mask: Tensor) -> Projection:
    """Each sentence is projected alone and without its padding, so not even the last digits depend on the batch."""

    def each_alone(latents: Tensor) -> Tensor:
        projected = latents.clone()
        for row, real in zip(projected, mask, strict=True):
            row[real] = project(row[real][None])[0].to(row)
        return projected

    return each_alone
