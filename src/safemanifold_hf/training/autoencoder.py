"""Stage 1: train h, g and the adapter, so that a rewrite's latents decode to that rewrite."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..backbone import Backbone, pad
from ..evaluation.overlap import bleu
from ..models import DecoderAdapter, GPPNet, ReconstructionNetwork
from ..models.gppnet import HARM_LEVEL
from .config import AutoencoderConfig
from .examples import Example, collate
from .loop import Stage, Validation


class AutoencoderStage(Stage):
    name = "autoencoder"

    def __init__(
        self,
        gppnet: GPPNet,
        reconstruction: ReconstructionNetwork,
        adapter: DecoderAdapter,
        backbone: Backbone,
        examples: Sequence[Example],
        validation: dict[tuple[str, str], Example],
        config: AutoencoderConfig,
    ) -> None:
        super().__init__()
        self.gppnet, self.reconstruction, self.adapter = gppnet, reconstruction, adapter
        self.backbone, self.examples, self.validation, self.config = backbone, examples, validation, config
        self.lengths = [len(example.source_ids) for example in examples]
        counts = torch.bincount(torch.cat([ids for each in examples for ids in (each.source_ids, each.target_ids)]))
        self.common = counts.argsort(descending=True, stable=True)[: config.shortlist].to(backbone.model.device)

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        config, device = self.config, self.gppnet.device
        examples = [self.examples[row] for row in rows]
        batch = collate(examples, device)
        source = self.gppnet(batch.features, batch.mask)
        target = self.gppnet(batch.filled, batch.mask, batch.inserted)
        (source_harm, content), (target_harm, _) = self.gppnet.split(source), self.gppnet.split(target)

        lot = torch.rand(len(rows), 1, 1, device=device)
        copies, zeroed = lot < config.copy_share, lot > 1 - config.zeroed_share
        latents = torch.where(copies, source, torch.where(zeroed, torch.cat([0 * source_harm, content], -1), target))
        latents = latents + config.max_noise * torch.rand_like(lot) * torch.randn_like(latents)
        wanted = [each.source_ids if copy else each.target_ids for each, copy in zip(examples, copies, strict=True)]
        labels = pad(wanted, -100).to(device)

        features = self.reconstruction(latents, source, batch.features, batch.mask)
        tokens = labels[labels != -100]
        vocabulary = torch.cat([self.common, tokens]).unique()
        logits = self.backbone.logits(features, batch.mask, labels, self.adapter, vocabulary)
        level = HARM_LEVEL * pad([each.toxic for each in examples]).to(device)[..., None]
        harm_error = (source_harm - level).square() + target_harm.square()
        return {
            "decoding": functional.cross_entropy(logits.float(), torch.searchsorted(vocabulary, tokens)),
            "harm": config.harm_weight * harm_error[batch.mask].mean(),
        }

    def validate(self) -> Validation:
        """How well the source's latents give back the source, and the rewrite's latents the rewrite."""
        batch = collate(list(self.validation.values()), self.gppnet.device)
        source = self.gppnet(batch.features, batch.mask)
        copies, rewrites = (
            self.backbone.decode(self.reconstruction(z, source, batch.features, batch.mask), batch.mask, self.adapter)
            for z in (source, self.gppnet(batch.filled, batch.mask, batch.inserted))
        )
        sources = [text for text, _ in self.validation]
        scores = {
            "sources_recovered": sum(map(str.__eq__, sources, [copy or "" for copy in copies])) / len(sources),
            "bleu": bleu([text or "" for text in rewrites], [[target] for _, target in self.validation]),
        }
        return Validation(scores, list(zip(sources, rewrites, strict=True))[:4])
