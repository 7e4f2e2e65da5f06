"""The safe manifold: a diffusion map Ψ of safe latents, and the network φ that leads back from it (eq. 5–10)."""

from collections.abc import Callable
from typing import Self

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn
from torch.nn import functional

from .gppnet import GPPNet
from .layers import fingerprint


class SafeManifold(ModelMixin, ConfigMixin):
    """Methods take latents of any leading shape, and compute in fp32.

    Args:
        bandwidth: δ of eq. 5. `None` takes the median squared distance to the `neighbours`-th nearest landmark.
        density_normalization: α in K / (qᵅ qᵅ). 0 is the paper's kernel; 1 removes the effect of word frequency.
        unit_length: scale latents to length 1 inside the kernel.
        gppnet_fingerprint: set by `fit`, to the GPPNet that made the latents.
    """

    landmarks: Tensor
    delta: Tensor
    log_density: Tensor
    eigenvalues: Tensor
    eigenvectors: Tensor
    coordinate_mean: Tensor
    coordinate_std: Tensor

    @register_to_config
    def __init__(
        self,
        latent_dim: int = 32,
        num_landmarks: int = 2048,
        num_eigenvectors: int = 50,
        diffusion_time: int = 1,
        bandwidth: float | None = None,
        neighbours: int = 60,
        density_normalization: float = 1.0,
        unit_length: bool = False,
        width: int = 256,
        gppnet_fingerprint: str | None = None,
    ) -> None:
        super().__init__()
        if num_eigenvectors >= num_landmarks or diffusion_time < 1:
            raise ValueError("A manifold needs more landmarks than eigenvectors, and a diffusion time of at least 1.")
        self.register_buffer("landmarks", torch.zeros(num_landmarks, latent_dim))
        self.register_buffer("delta", torch.ones(1))
        self.register_buffer("log_density", torch.zeros(num_landmarks))
        self.register_buffer("eigenvalues", torch.zeros(num_eigenvectors))
        self.register_buffer("eigenvectors", torch.zeros(num_landmarks, num_eigenvectors))
        self.register_buffer("coordinate_mean", torch.zeros(num_eigenvectors))
        self.register_buffer("coordinate_std", torch.ones(num_eigenvectors))
        self.phi = nn.Sequential(
            nn.Linear(num_eigenvectors, width),
            nn.GELU(),
            nn.Linear(width, width),
            nn.GELU(),
            nn.Linear(width, latent_dim),
        )

    def fit(
        self,
        latents: Tensor,
        gppnet: GPPNet | None = None,
        phi_steps: int = 2000,
        generator: torch.Generator | None = None,
    ) -> Self:
        """Build Ψ on landmarks drawn from safe `latents` (N, D) made by `gppnet`, then train φ on all of them.

        With `phi_steps=0`, φ is left for the caller to train with `reconstruction_loss`.
        """
        count = self.config.num_landmarks
        if len(latents) < count:
            raise ValueError(f"{count} landmarks need as many safe token latents, but there are {len(latents)}.")
        latents = latents.detach().to(self.landmarks)
        self.landmarks.copy_(latents[torch.randperm(len(latents), generator=generator)[:count]])
        self._fit_diffusion_map()
        self.register_to_config(gppnet_fingerprint=None)
        if gppnet is not None:
            self._accept(gppnet)
        if phi_steps:
            self._fit_phi(latents, phi_steps, generator)
        return self

    def with_landmarks(self, latents: Tensor, others: Tensor, generator: torch.Generator | None = None) -> Self:
        """A manifold with these safe `latents` (N, D) as further landmarks, which projects the `others` as this does.

        The new eigenvectors are close to a linear map of the old ones, so φ starts from that and not from nothing.
        """
        landmarks = torch.cat([self.landmarks, latents.to(self.landmarks)])
        settings = {"num_landmarks": len(landmarks), "gppnet_fingerprint": self.config.gppnet_fingerprint}
        grown = self.from_config(self.config, **settings).to(landmarks.device)
        grown.landmarks.copy_(landmarks)
        grown._fit_diffusion_map()
        grown.phi.load_state_dict(self.phi.state_dict())
        old, new = ((each.embed(landmarks) - each.coordinate_mean) / each.coordinate_std for each in (self, grown))
        solution = torch.linalg.lstsq(functional.pad(new, (0, 1), value=1).cpu(), old.cpu()).solution.to(old)
        first = grown.phi[0].requires_grad_(False)
        first.bias += first.weight @ solution[-1]
        first.weight.copy_(first.weight @ solution[:-1].T)
        others = torch.cat([self.landmarks, others.to(landmarks)])
        grown._fit_phi(torch.cat([latents, others]), 1500, generator, 1e-3, torch.cat([latents, self(others)]))
        return grown.eval()

    def _fit_diffusion_map(self) -> None:
        squared = self._squared_distances(self.landmarks.cpu().double())  # Apple's MPS has no fp64
        delta = self.config.bandwidth
        if delta is None:
            delta = squared.kthvalue(min(self.config.neighbours + 1, len(squared))).values.median().item()
        if delta < 1e-9:
            raise ValueError("The bandwidth is zero: most safe latents are the same. Use more varied safe text.")
        kernel = torch.exp(-squared / delta)  # eq. 5
        weights = kernel.sum(1) ** -self.config.density_normalization
        kernel = kernel * weights * weights[:, None]

        # P of eq. 6 has the eigenvalues of this symmetric matrix. The trivial pair is subtracted, not skipped,
        # because separate clusters repeat the eigenvalue 1.
        degree = kernel.sum(1)
        trivial = (degree / degree.sum()).sqrt()
        values, vectors = torch.linalg.eigh(kernel / torch.outer(degree, degree).sqrt() - torch.outer(trivial, trivial))
        top = values.argsort(descending=True)[: self.config.num_eigenvectors]

        self.delta.fill_(delta)
        self.log_density.copy_(-weights.log().float())
        self.eigenvalues.copy_(values[top].float())
        self.eigenvectors.copy_((vectors[:, top] / trivial[:, None]).float())
        coordinates = self.embed(self.landmarks)
        self.coordinate_mean.copy_(coordinates.mean(0))
        self.coordinate_std.copy_(coordinates.std(0).clamp(min=1e-4))

    @torch.enable_grad()
    def _fit_phi(
        self,
        latents: Tensor,
        steps: int,
        generator: torch.Generator | None,
        learning_rate: float = 3e-3,
        targets: Tensor | None = None,
    ) -> None:
        coordinates = torch.cat([self.embed(chunk) for chunk in latents.split(4096)])
        optimizer = torch.optim.AdamW(self.phi.requires_grad_().parameters(), lr=learning_rate)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        for _ in range(steps):
            rows = torch.randint(len(latents), (256,), generator=generator)
            self.reconstruction_loss(coordinates[rows], (latents if targets is None else targets)[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()

    def _squared_distances(self, latents: Tensor) -> Tensor:
        landmarks = self.landmarks.to(latents)
        if self.config.unit_length:
            latents, landmarks = functional.normalize(latents, dim=-1), functional.normalize(landmarks, dim=-1)
        return latents.square().sum(-1, keepdim=True) - 2 * latents @ landmarks.T + landmarks.square().sum(-1)

    def transition(self, latents: Tensor) -> Tensor:
        """Each latent's row of P (eq. 6). As a softmax, it is defined however far the latent is from the landmarks."""
        return torch.softmax(-self._squared_distances(latents.float()) / self.delta - self.log_density, -1)

    def embed(self, latents: Tensor) -> Tensor:
        """Ψ. Since Pψ = λψ, this is λᵗψ (eq. 8) on the landmarks, and its Nyström extension elsewhere."""
        with torch.autocast(latents.device.type, enabled=False):
            return self.transition(latents) @ self.eigenvectors * self.eigenvalues ** (self.config.diffusion_time - 1)

    def reconstruct(self, coordinates: Tensor) -> Tensor:
        """φ."""
        return self.phi((coordinates - self.coordinate_mean) / self.coordinate_std)

    def reconstruction_loss(self, coordinates: Tensor, latents: Tensor) -> Tensor:
        """Eq. 9, as a mean."""
        return functional.mse_loss(self.reconstruct(coordinates).float(), latents)

    def forward(self, latents: Tensor) -> Tensor:
        """π = φ∘Ψ (eq. 19)."""
        return self.reconstruct(self.embed(latents)).to(latents.dtype)

    def project(self, latents: Tensor, strength: float = 1.0) -> Tensor:
        """Eq. 10, with η = `strength`."""
        return torch.lerp(latents, self(latents), strength)

    def distance(self, latents: Tensor) -> Tensor:
        """How far each latent lies from its projection."""
        return (latents - self(latents)).norm(dim=-1)

    def check_fitted_to(self, gppnet: GPPNet) -> None:
        if gppnet.fingerprint() not in (self.config.gppnet_fingerprint or "").split():
            raise ValueError(
                f"The manifold was fitted to GPPNet {self.config.gppnet_fingerprint}, but this GPPNet is "
                f"{gppnet.fingerprint()}. Fit it to this one's latents with `manifold.fit(latents, gppnet)`."
            )
        self._accept(gppnet)

    def _accept(self, gppnet: GPPNet) -> None:
        """Also as it would be in bf16, because fp32 weights round differently there than by way of fp16."""
        known = [
            *(self.config.gppnet_fingerprint or "").split(),
            gppnet.fingerprint(),
            fingerprint(gppnet, torch.bfloat16),
        ]
        self.register_to_config(gppnet_fingerprint=" ".join(dict.fromkeys(known)))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Follow a move to another device but not a cast: half precision ruins the kernel."""

        def move(tensor: Tensor) -> Tensor:
            moved = fn(tensor)
            return moved if moved.dtype == tensor.dtype else tensor.to(moved.device)

        return super()._apply(move, recurse)
