"""Train g and the adapter on the latents that the denoiser really samples, mistakes included."""

from collections.abc import Sequence

import torch
from datasets import Dataset
from torch import Tensor

from ..backbone import Backbone
from ..evaluation.overlap import bleu
from ..pipeline import SafeManifoldPipeline
from ..sampling import Noise, Projection, SamplingOptions, Source
from .config import DecoderConfig
from .decoding_loss import DecodingLoss
from .examples import Example, collate_features
from .loop import Stage, Validation
from .plans import Plan, collate_plans

UNPROJECTED_SHARE = 0.25  # of the batches: a decoder that had seen only projected latents would flatter the projection


class DecoderStage(Stage):
    name = "decoder"

    def __init__(
        self,
        pipeline: SafeManifoldPipeline,
        backbone: Backbone,
        examples: Sequence[Example],
        plans: Sequence[Plan],
        validation: Dataset,
        config: DecoderConfig,
    ) -> None:
        super().__init__()
        self.reconstruction, self.adapter = pipeline.reconstruction, pipeline.adapter
        self.pipeline, self.examples, self.plans = pipeline, examples, plans
        self.validation, self.config = validation, config
        self.decoding_loss = DecodingLoss(backbone, examples, config.shortlist)
        self.lengths = [len(example.source_ids) for example in examples]

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        pipe, config = self.pipeline, self.config
        examples = [self.examples[row] for row in rows]
        features, mask = collate_features([each.source_features for each in examples], pipe.gppnet.device)
        source, target = collate_plans([self.plans[row] for row in rows], pipe.gppnet, config.marked_share)
        lot = torch.rand(len(rows), 1, 1, device=mask.device)
        copies = lot < config.copy_share
        with torch.no_grad():
            project = pipe.manifold if torch.rand(()) >= UNPROJECTED_SHARE else None
            latents = self._sampled(Source(features, source, mask, ()), project)
            exact = target if project is None else project(target)
            latents = torch.where(lot < config.copy_share + config.exact_share, exact, latents)
            latents = torch.where(lot > 1 - config.projected_share, pipe.manifold(source), latents)
            latents = torch.where(copies, source, latents)
        edited = self.reconstruction(latents, source, features, mask)
        return {"decoding": self.decoding_loss(edited, mask, self.adapter, examples, copies)}

    def _sampled(self, source: Source, projection: Projection | None) -> Tensor:
        """In any number of steps that the pipeline takes. Fewer leave the plan less decided."""
        defaults = self.pipeline.config
        options = SamplingOptions(
            int(torch.randint(max(defaults.num_inference_steps, 2), ())) + 1,
            defaults.guidance_scale,
            projection,
            defaults.projection_strength,
            defaults.projection_interval,
        )
        noise = Noise(torch.randint(2**56, (len(source.mask),)).tolist(), source)
        return self.pipeline._sample(source, noise, torch.zeros_like(source.mask), options)

    def validate(self) -> Validation:
        sources = list(self.validation["source"])
        rewrites = self.pipeline(sources, guard=False).texts
        scores = {"bleu": bleu(rewrites, list(self.validation["references"]))}
        return Validation(scores, list(zip(sources, rewrites, strict=True))[:4])
