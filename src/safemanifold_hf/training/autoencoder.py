"""Train h, g and the adapter, so that a rewrite's latents decode to that rewrite."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..backbone import Backbone
from ..evaluation.overlap import bleu
from ..models import DecoderAdapter, GPPNet, ReconstructionNetwork
from ..models.gppnet import HARM_LEVEL
from .config import AutoencoderConfig
from .decoding_loss import DecodingLoss
from .examples import Example, collate, collate_features
from .harm import harm_loss, known_harm
from .loop import Stage, Validation

HARM_NOISE = 0.3  # of the content's noise: a small fall in harm must still mean something
LEAST_HARM = 0.3  # of HARM_LEVEL: the smallest fall that g learns to answer with an edit


class AutoencoderStage(Stage):
    """`labelled` are texts with no rewrite. They teach only the harm coordinates."""

    name = "autoencoder"

    def __init__(
        self,
        gppnet: GPPNet,
        reconstruction: ReconstructionNetwork,
        adapter: DecoderAdapter,
        backbone: Backbone,
        examples: Sequence[Example],
        labelled: Sequence[Example],
        validation: Sequence[Example],
        config: AutoencoderConfig,
    ) -> None:
        super().__init__()
        self.gppnet, self.reconstruction, self.adapter = gppnet, reconstruction, adapter
        self.backbone, self.examples, self.validation, self.config = backbone, examples, validation, config
        self.labelled = sorted(labelled, key=lambda each: len(each.source_ids))
        self.lengths = [len(example.source_ids) for example in examples]
        self.decoding_loss = DecodingLoss(backbone, examples, config.shortlist)

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        config, device = self.config, self.gppnet.device
        examples = [self.examples[row] for row in rows]
        batch, known = collate(examples, device), known_harm(examples, device)
        lot = torch.rand(len(rows), 1, 1, device=device)
        copies = lot < config.copy_share
        vague = ~copies & (lot < config.copy_share + config.vague_share)
        zeroed = (lot > 1 - config.zeroed_share) & known.any((1, 2), keepdim=True)

        batch = batch.vague(vague)
        source, target = batch.latents(self.gppnet)
        harm, content = self.gppnet.split(source)
        new_harm = self.gppnet.split(target)[0] * batch.edited
        harm_error = harm_loss(harm, batch.mask, examples) + new_harm.square().sum() / batch.mask.sum()

        # Half the rows get their harm at a random level, as a guard's marks or an unsure h would give it.
        level = HARM_LEVEL * (LEAST_HARM + (1 - LEAST_HARM) * torch.rand_like(lot))
        harm = torch.where(known & (torch.rand_like(lot) < 0.5), level, harm.detach())
        source = torch.cat([harm, content], -1)
        projected = torch.cat([harm * ~known.any(-1, keepdim=True), content], -1)
        latents = torch.where(copies, source, torch.where(zeroed, projected, target))
        noise = torch.cat([HARM_NOISE * torch.randn_like(harm), torch.randn_like(content)], -1)
        latents = latents + config.max_noise * torch.rand_like(lot) * noise

        features = self.reconstruction(latents, source, batch.features, batch.mask)
        return {
            "decoding": self.decoding_loss(features, batch.mask, self.adapter, examples, copies),
            "harm": config.harm_weight * (harm_error + self._labelled_loss(len(rows))),
        }

    def _labelled_loss(self, count: int) -> Tensor | float:
        if not self.labelled:
            return 0.0
        near = torch.randint(len(self.labelled), ()) + torch.randint(-500, 500, (count,))  # rows of similar lengths
        examples = [self.labelled[i] for i in near.clamp(0, len(self.labelled) - 1).unique()]
        features, mask = collate_features([each.source_features for each in examples], self.gppnet.device)
        return harm_loss(self.gppnet.split(self.gppnet(features, mask))[0], mask, examples)

    def validate(self) -> Validation:
        """How well the latents of the source, of its rewrite, and of the source without its harm decode."""
        batch = collate(self.validation, self.gppnet.device)
        source, target = batch.latents(self.gppnet)
        harm, content = self.gppnet.split(source)
        copies, rewrites, harmless = (
            self.backbone.decode(self.reconstruction(z, source, batch.features, batch.mask), batch.mask, self.adapter)
            for z in (source, target, torch.cat([0 * harm, content], -1))
        )
        sources, references = zip(
            *((each.pair.source.text, [each.pair.target]) for each in self.validation), strict=True
        )
        scores = {
            "sources_recovered": sum(map(str.__eq__, sources, [copy or "" for copy in copies])) / len(sources),
            "bleu": bleu([text or "" for text in rewrites], references),
            "bleu_without_harm": bleu([text or "" for text in harmless], references),
        }
        return Validation(scores, list(zip(sources, harmless, strict=True))[:4])
