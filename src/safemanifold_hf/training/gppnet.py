"""Train h: its harm coordinates follow the guard's marks, and its content keeps the angles between features."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..models import GPPNet
from .loop import Stage
from .plans import Batch, Plan

COMPARED_TOKENS = 512


class GPPNetStage(Stage):
    name = "gppnet"

    def __init__(self, gppnet: GPPNet, plans: Sequence[Plan]) -> None:
        super().__init__()
        self.gppnet, self.plans, self.lengths = gppnet, plans, [len(each.weights) for each in plans]

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        batch = Batch.of([self.plans[row] for row in rows], self.gppnet.device)
        harm, content = self.gppnet.split(self.gppnet(batch.features, batch.mask)[batch.mask].float())
        features, chosen = batch.features[batch.mask], torch.randperm(len(content))[:COMPARED_TOKENS]
        ours, theirs = (functional.normalize(each[chosen]) for each in (content, features - features.mean(0)))
        return {
            "harm": (harm - batch.harm[batch.mask]).square().sum(1).mean(),
            "geometry": 10 * functional.mse_loss((ours @ ours.T).float(), (theirs @ theirs.T).float()),
        }
