"""From the decoder's hidden states to its likeliest tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ..engine.decoder import CONTENDERS


def output_scale(model: PreTrainedModel) -> float:
    """The first T5 scales its hidden states down before its output layer."""
    return model.config.d_model**-0.5 if getattr(model.config, "scale_decoder_outputs", False) else 1.0


class Vocabulary:
    """All of the model's tokens, or for each row those on its own of the `shortlists`."""

    def __init__(self, model: PreTrainedModel, shortlists: Sequence[Tensor] | None = None) -> None:
        self.embeddings, self.scale = model.get_output_embeddings().weight, output_scale(model)
        self.ids, self.allowed = torch.arange(len(self.embeddings), device=self.embeddings.device), None
        if shortlists is not None:
            self.ids = torch.cat(list(shortlists)).unique().to(self.ids.device)
            self.allowed = torch.stack([torch.isin(self.ids, own.to(self.ids.device)) for own in shortlists])
            self.embeddings = self.embeddings[self.ids]

    def likeliest(self, hidden: Tensor, rows: list[int]) -> list[tuple[int, float]]:
        """For each `hidden` state (N, F) of these `rows`, a token and its log-probability among the contenders."""
        logits = (hidden * self.scale) @ self.embeddings.T
        if self.allowed is not None:
            logits.masked_fill_(~self.allowed[rows], -torch.inf)
        logits, contenders = logits.topk(CONTENDERS)
        best = logits.float().log_softmax(-1).max(-1, keepdim=True)
        return list(
            zip(self.ids[contenders.gather(1, best.indices)[:, 0]].tolist(), best.values[:, 0].tolist(), strict=True)
        )
