"""The cosine noise schedule (eq. 1), and reverse steps that a projection constrains (eq. 10)."""

import math
from collections.abc import Callable

import torch
from diffusers import ConfigMixin, SchedulerMixin
from diffusers.configuration_utils import register_to_config
from diffusers.schedulers.scheduling_ddim import DDIMSchedulerOutput, betas_for_alpha_bar
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

Projection = Callable[[Tensor], Tensor]  # from latents (B, L, D) to latents of the same shape


class SafeManifoldScheduler(SchedulerMixin, ConfigMixin):
    """For a model that predicts the clean sample. Any number of steps runs from pure noise to no noise.

    Args:
        sampler: `"deterministic"` (DDIM) or `"ancestral"` (DDPM's posterior).
        projection_target: project the predicted `"clean"` latent, or the `"noisy"` state as the paper does.
    """

    order = 1
    init_noise_sigma = 1.0

    @register_to_config
    def __init__(
        self, num_train_timesteps: int = 1000, sampler: str = "deterministic", projection_target: str = "clean"
    ) -> None:
        if sampler not in ("deterministic", "ancestral"):
            raise ValueError(f"sampler must be 'deterministic' or 'ancestral', not {sampler!r}.")
        if projection_target not in ("clean", "noisy"):
            raise ValueError(f"projection_target must be 'clean' or 'noisy', not {projection_target!r}.")
        with torch.device("cpu"):
            self.alphas_cumprod = torch.cumprod(1 - betas_for_alpha_bar(num_train_timesteps), 0)
        self._levels = self.alphas_cumprod.tolist()  # a step reads no tensor's value, so it can be exported
        self.set_timesteps(num_train_timesteps)

    def set_timesteps(self, num_inference_steps: int, device: str | torch.device | None = None) -> None:
        total = self.config.num_train_timesteps
        if not isinstance(num_inference_steps, int) or not 1 <= num_inference_steps <= total:
            raise ValueError(f"num_inference_steps must be from 1 to {total}, not {num_inference_steps!r}.")
        self.num_inference_steps = num_inference_steps
        self.schedule = [round(total * left / num_inference_steps) - 1 for left in range(num_inference_steps, 0, -1)]
        self.timesteps = torch.tensor(self.schedule, device=device)

    def alpha_bar(self, timesteps: Tensor) -> Tensor:
        """The share of signal left at each timestep."""
        return self.alphas_cumprod.to(timesteps.device)[timesteps]

    def add_noise(self, original_samples: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        """Eq. 1."""
        alpha_bar = self.alpha_bar(timesteps).reshape(-1, *[1] * (noise.dim() - 1))
        return (alpha_bar.sqrt() * original_samples + (1 - alpha_bar).sqrt() * noise).to(original_samples.dtype)

    def step(
        self,
        model_output: Tensor,
        timestep: int | Tensor,
        sample: Tensor,
        projection: Projection | None = None,
        projection_strength: float = 1.0,
        projection_interval: int = 1,
        generator: torch.Generator | None = None,
        variance_noise: Tensor | None = None,
        return_dict: bool = True,
    ) -> DDIMSchedulerOutput | tuple[Tensor, Tensor]:
        """One reverse step. `projection` acts on every `projection_interval`-th step, and on the last."""
        done = self.schedule.index(int(timestep)) + 1
        last = done == len(self.schedule)
        now = self._levels[int(timestep)]
        after = 1.0 if last else self._levels[self.schedule[done]]

        def constrain(latents: Tensor, target: str) -> Tensor:
            due = target == self.config.projection_target and (last or done % projection_interval == 0)
            if projection is None or not due:
                return latents
            projected = projection(latents)
            if not isinstance(projected, Tensor) or projected.shape != latents.shape:
                raise ValueError(f"A projection must return a tensor of the latents' shape, {tuple(latents.shape)}.")
            return torch.lerp(latents, projected.to(latents), projection_strength)

        clean = constrain(model_output, "clean")
        noise = (sample - math.sqrt(now) * clean) / math.sqrt(1 - now)
        variance = (1 - after) / (1 - now) * (1 - now / after) if self.config.sampler == "ancestral" else 0.0
        previous = math.sqrt(after) * clean + math.sqrt(max(1 - after - variance, 0)) * noise
        if variance:
            if variance_noise is None:
                variance_noise = randn_tensor(sample.shape, generator, sample.device, sample.dtype)
            previous = previous + math.sqrt(variance) * variance_noise
        previous = constrain(previous, "noisy")
        return DDIMSchedulerOutput(previous, clean) if return_dict else (previous, clean)
