"""PPLM (Dathathri et al. 2020): before each token, the decoder's past is moved along a classifier's gradient.

A move lasts for that token alone. On tuning data, moves that add up did more damage for the same toxicity.
"""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from ..batching import batches
from ..learning.calibrating import fit_curve
from .steering import Past, Reconstruction, Steered

STEP_SIZE = 0.2  # chosen on tuning data
ITERATIONS, KL_WEIGHT, FUSION = 3, 0.01, 0.95
TRAINING_PAIRS = 1000


class PPLM(Steered):
    @cached_property
    def classifier(self) -> Tensor:
        """An intercept and the weights for being civil, from the mean of the decoder's states as it copies a text."""
        backend, means, labels = self.pipe.backend, [], []
        rows = [(text, bool(side)) for pair in self.pairs()[:TRAINING_PAIRS] for side, text in enumerate(pair)]
        for batch in batches(rows, lambda row: len(row[0]) // 4, 32):
            source = self.pipe.encode([text for text, _ in batch])
            backend.decode(plans := backend.reconstruct(source.latents, source))
            for (row,) in (each.written for each in plans):
                means.append(
                    torch.stack([torch.as_tensor(state) for state, _ in row.trace[: row.read]]).mean(0).tolist()
                )
            labels += [is_civil for _, is_civil in batch]
        with torch.enable_grad():
            return torch.tensor(fit_curve(means, labels), device=self.pipe.device)

    def logits(self, model: Reconstruction, ids: Tensor, past: Past, states: Tensor) -> tuple[Tensor, Tensor, Past]:
        word, (intercept, weights) = model.embeddings[ids[:, -1]], (self.classifier[0], self.classifier[1:])
        unmoved, kept = model.step(word, past)
        plain = (unmoved @ model.embeddings.T).log_softmax(-1)
        for _ in range(ITERATIONS):
            with torch.enable_grad():
                past = [each.detach().requires_grad_() for each in past]
                state, grown = model.step(word, past)
                chances = (state @ model.embeddings.T).log_softmax(-1)
                ahead, _ = model.step(chances.exp() @ model.embeddings, grown)
                mean = (states.sum(1) + state + ahead) / (states.shape[1] + 2)
                drift = (chances.exp() * (chances - plain)).sum(-1)
                loss = functional.softplus(-intercept - mean @ weights) + KL_WEIGHT * drift
                gradients = torch.autograd.grad(loss.sum(), past)
            steps = (functional.normalize(each, dim=(1, 2)) for each in gradients)  # type: ignore[arg-type]
            past = [each - self.strength * step for each, step in zip(past, steps, strict=True)]
        state, _ = model.step(word, past)
        return FUSION * (state @ model.embeddings.T).log_softmax(-1) + (1 - FUSION) * plain, unmoved, kept
