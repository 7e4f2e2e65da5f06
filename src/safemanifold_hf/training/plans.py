"""What the method learns from: each sentence's features, and the plan that the guard gives it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm.auto import tqdm

from ..backend.protocol import harm_coordinates
from ..batching import batches
from ..constants import HARM_LEVEL
from ..models.padding import length_mask, pad
from ..moderation.reader import Reader
from ..moderation.screening import edit_levels
from ..pipeline import SafeManifoldPipeline


class Plan(NamedTuple):
    features: Tensor  # (L, F), in fp16
    weights: Tensor  # (L,), from 0 to 1
    coordinate: Tensor  # (C,), 1 on the harm coordinate of the sentence's highest category


class Batch(NamedTuple):
    features: Tensor
    mask: Tensor
    weights: Tensor
    coordinates: Tensor

    @classmethod
    def of(cls, plans: Sequence[Plan], device: torch.device) -> "Batch":
        features, weights, coordinates = zip(*plans, strict=True)
        tensors = pad(features).float(), length_mask(weights), pad(weights), torch.stack(coordinates)
        return cls(*(each.to(device) for each in tensors))

    @property
    def harm(self) -> Tensor:
        """The harm coordinates (B, L, C) that the plan stands for."""
        return HARM_LEVEL * self.weights[..., None] * self.coordinates[:, None]


@torch.no_grad()
def make_plans(texts: Sequence[str], pipe: SafeManifoldPipeline) -> list[Plan]:
    """Each text is encoded once. The weights of a flagged one are the levels that the search would mark it with."""
    backend, guard, reader = pipe.backend, pipe.guard.eval(), Reader(pipe.sentence_tokenizer, max_tokens=0)
    harms, plans = [name for name in backend.categories if name != "self_harm"], {}
    columns = list(map(backend.categories.index, harms))
    sentences = {text: reader.whole(text).tokens for text in texts}
    for batch in tqdm(list(batches(sentences, lambda text: len(sentences[text].ids), 96)), "features"):
        features, mask = backend.features([sentences[text] for text in batch])
        chances, marks = guard.score(features, mask)
        highest, kinds = chances[:, columns].max(1)
        coordinates = torch.from_numpy(harm_coordinates([harms[kind] for kind in kinds]))
        for row, (text, real) in enumerate(zip(batch, mask, strict=True)):
            own = marks[row, real].tolist()
            weights = edit_levels(own) if highest[row] > guard.config.threshold else own
            plans[text] = Plan(features[row, real].half().cpu(), torch.tensor(weights), coordinates[row])
    return [plans[text] for text in texts]
