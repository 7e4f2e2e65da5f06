"""DExperts (Liu et al. 2021): the backbone's logits, plus α times a civil expert's minus a toxic anti-expert's."""

import copy
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import GPT2Config, GPT2Model

from ..batching import batches
from ..models.padding import pad
from .steering import Past, Reconstruction, Steered

ALPHA = 2.5  # chosen on tuning data
CONTENDERS = 20  # the experts choose only among so many of the backbone's likeliest tokens
WIDTH, VOCABULARY, SHARED_PAIRS, OWN_PAIRS = 128, 8000, 8000, 12000


class Expert(nn.Module):
    """A small language model over the commonest tokens, which it reads through the backbone's own embeddings."""

    def __init__(self, embeddings: Tensor, common: Tensor) -> None:
        super().__init__()
        self.embeddings, self.classes = embeddings, torch.full((len(embeddings),), len(common), device=common.device)
        self.classes[common] = torch.arange(len(common), device=common.device)  # all other tokens share one class
        self.read, self.write = nn.Linear(embeddings.shape[1], WIDTH), nn.Linear(WIDTH, len(common) + 1)
        dropouts = dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), 0.0)
        self.layers = GPT2Model(
            GPT2Config(vocab_size=1, bos_token_id=0, eos_token_id=0, n_embd=WIDTH, n_layer=2, n_head=4, **dropouts)
        )

    def forward(self, ids: Tensor) -> Tensor:
        return self.layers(inputs_embeds=self.read(self.embeddings[ids])).last_hidden_state

    def next_token(self, ids: Tensor) -> Tensor:
        return self.write(self(ids)[:, -1]).log_softmax(-1)[:, self.classes]

    @torch.enable_grad()
    def trained_on(self, rows: Sequence[Sequence[int]], learning_rate: float) -> "Expert":
        expert, grouped = copy.deepcopy(self, {id(self.embeddings): self.embeddings}), list(batches(rows, len, 64))
        optimizer = torch.optim.AdamW(expert.parameters(), learning_rate)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, len(grouped))
        for number in torch.randperm(len(grouped), generator=torch.Generator().manual_seed(0)).tolist():
            ids = pad(list(map(torch.tensor, grouped[number])), -1).to(self.classes.device)
            real = ids[:, 1:] >= 0
            logits = expert.write(expert(ids[:, :-1].clamp(min=0))[real])
            functional.cross_entropy(logits, self.classes[ids[:, 1:][real]]).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        return expert


class DExperts(Steered):
    @cached_property
    def experts(self) -> list[Expert]:
        """Both are fine-tuned from one model of both kinds of text: the anti-expert first, and then the expert."""
        tokenize, embeddings = self.pipe.sentence_tokenizer.tokenize, self.pipe.backbone.get_input_embeddings().weight
        sides = [[each.ids for each in tokenize(side)] for side in zip(*self.pairs(), strict=True)]
        counts = torch.tensor([token for side in sides for row in side for token in row]).bincount()
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            common = counts.argsort(descending=True, stable=True)[:VOCABULARY].to(embeddings.device)
            start = Expert(embeddings.detach(), common).to(embeddings.device)
        start = start.trained_on([row for side in sides for row in side[-SHARED_PAIRS:]], 3e-3)
        return [start.trained_on(side[:OWN_PAIRS], 2e-3) for side in sides]

    def logits(self, model: Reconstruction, ids: Tensor, past: Past, states: Tensor) -> tuple[Tensor, Tensor, Past]:
        state, past = model.step(model.embeddings[ids[:, -1]], past)
        logits, (toxic, civil) = state @ model.embeddings.T, (each.next_token(ids[:, 1:]) for each in self.experts)
        unlikely = logits < logits.topk(CONTENDERS).values[:, -1:]
        return (logits + self.strength * (civil - toxic)).masked_fill(unlikely, -torch.inf), state, past
