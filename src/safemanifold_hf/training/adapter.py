"""Train the backbone's adapter for every task at once: to rewrite, to detect harm and to judge rewrites."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..batching import batches
from ..data.guard_corpus import GuardCorpus
from ..data.judged import Judged
from ..data.labels import Pair
from ..evaluation.bootstrap import auc
from ..models.adapter import Adapter
from ..models.backbone import Backbone
from ..models.guard import Guard
from ..models.helpfulness import HelpfulnessHead
from ..moderation.reader import Reader
from ..text.tokens import Tokens
from .config import AdapterConfig
from .detection import Detection
from .examples import GOOD, Example, make_example
from .labels import guard_losses, known_loss
from .loop import Stage, Validation, batch_stream

WIDEST = 3  # words by which the true marks may be widened on each side


class Target(NamedTuple):
    """What the decoder reads for the example in that `row`. Only a judged one has `answers`."""

    row: int
    ids: list[int]
    kind: str  # reference, copy or candidate
    answers: tuple[float, ...] | None = None


class AdapterStage(Stage):
    """A step has a batch of pairs, their judged candidates, and some batches of the guard's other rows."""

    name = "adapter"

    def __init__(
        self,
        backbone: Backbone,
        adapter: Adapter,
        guard: Guard,
        helpfulness: HelpfulnessHead,
        pairs: Sequence[Pair],
        validation: Sequence[Pair],
        judged: Iterable[Judged],
        corpus: GuardCorpus,
        config: AdapterConfig,
    ) -> None:
        super().__init__()
        self.adapter, self.guard, self.helpfulness = adapter, guard, helpfulness
        self.backbone = backbone.adapted(adapter.updates)
        for layer in self.backbone.model.modules():  # autocast does that, and peft's own cast would be undone at once
            if hasattr(layer, "cast_input_dtype_enabled"):
                layer.cast_input_dtype_enabled = False
        self.pairs, self.validation, self.tuning, self.config = pairs, validation, corpus.tuning, config
        reader, candidates = Reader(backbone.sentence_tokenizer, max_tokens=0), defaultdict(list)
        for each in judged:
            candidates[each.source].append(each)
        self.example = lambda pair: make_example(pair, candidates[pair.source.text], reader)
        self.lengths = [len(each.ids) for each in reader.tokenizer.tokenize([pair.source.text for pair in pairs])]
        self.detection = Detection(corpus.train, reader.whole, guard.config.categories, self._detect)
        counts = Counter(i for each in reader.tokenizer.tokenize([pair.target for pair in pairs]) for i in each.ids)
        self.common = torch.tensor([i for i, _ in counts.most_common(config.shortlist) if i not in backbone.prompt[1:]])
        self.guard_batches: list[list[int]] = []
        self.guard_lengths = [
            len(each.ids) for each in reader.tokenizer.tokenize([r.forms[0].text for r in corpus.train])
        ]

    def start(self, steps: int, seed: int) -> None:
        if self.detection.rows:
            stream = batch_stream(self.guard_lengths, self.config.guard_batch_size, seed)
            self.guard_batches = list(islice(stream, steps * self.config.guard_batches))

    @torch.no_grad()
    def standardise(self) -> None:
        """Set a new guard's feature statistics, from a sample of the training rows."""
        sample = self.pairs[:: len(self.pairs) // 100 + 1]
        features, mask = self.backbone.encode([self.example(pair).source.ids for pair in sample])
        self.guard.feature_mean.copy_(features[mask].float().mean(0))
        self.guard.feature_std.copy_(features[mask].float().std(0).clamp(min=1e-3))

    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        config, (step, rank, ranks) = self.config, self.progress
        examples = [self.example(self.pairs[row]) for row in rows]
        features, mask = self.backbone.encode([each.source.ids for each in examples])
        outputs, marks = self.guard(features, mask), [each.marks() for each in examples]
        own = self.guard_batches[(step - 1) * config.guard_batches : step * config.guard_batches]
        parts = [self.detection.losses(batch[rank::ranks]) for batch in own]
        parts.append(guard_losses(outputs, [each.label for each in examples], marks, self.guard.config.categories))
        losses: dict[str, Any] = {
            name: config.guard_weight * sum(part.get(name, 0) for part in parts) / len(parts) for name in parts[0]
        }
        losses["marks"] = losses["marks"] + config.guard_weight * parts[-1]["marks"]  # the pairs' marks are the plan
        weights = self._edit_weights(examples, outputs[1].detach())
        return losses | self._rewriting_losses(examples, features, mask, weights)[0]

    def _detect(self, sentences: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        return self.guard(*self.backbone.encode([each.ids for each in sentences]))

    def _edit_weights(self, examples: Sequence[Example], tags: Tensor) -> Tensor:
        """The tag head's noisy chances, the true marks, or wider ones.

        A row with candidates always gets the first, since the true marks would tell the head which is the reference.
        """
        weights = torch.sigmoid(tags + torch.randn_like(tags))
        for row, (each, lot) in enumerate(zip(examples, torch.rand(len(examples)), strict=True)):
            if lot < 0.5 and not each.candidates:
                widths = torch.randint(WIDEST + 1, (2,)).tolist() if lot < 0.25 else (0, 0)
                weights[row, : len(each.source.ids)] = each.marks(*widths)
        return weights

    def _targets(self, examples: Sequence[Example]) -> list[Target]:
        targets = []
        for row, each in enumerate(examples):
            targets.append(Target(row, each.target, "reference", GOOD if each.candidates else None))
            targets += [Target(row, ids, "candidate", answers) for ids, answers in each.candidates]
            if self.training and torch.rand(()) < self.config.copy_share:
                targets.append(Target(row, each.source.ids, "copy"))
        return targets

    def _rewriting_losses(
        self, examples: Sequence[Example], features: Tensor, mask: Tensor, weights: Tensor
    ) -> tuple[dict[str, Tensor], list[tuple[Target, float]]]:
        """Also return each judged target with its logit of being fit to post."""
        config, targets = self.config, self._targets(examples)
        rows = [each.row for each in targets]
        edits = weights[rows] * weights.new_tensor([each.kind != "copy" for each in targets])[:, None]
        states, wanted = self.backbone.force(self.adapter(features[rows], edits), mask[rows], [t.ids for t in targets])
        costs, tokens = self._costs(states, wanted), sum(len(t.ids) for t in targets if t.kind != "candidate")
        losses = {"decoding": costs[[each.kind != "candidate" for each in targets]].sum() / tokens}

        # Without a judged target the head still runs, with no weight, because every rank must reach every parameter.
        judged = [i for i, each in enumerate(targets) if each.answers] or [0]
        sources, rewrites = [examples[rows[i]].source.ids for i in judged], [targets[i].ids for i in judged]
        counts = (wanted[judged] != -100).sum(1).tolist()
        logits = self.helpfulness(features[[rows[i] for i in judged]], states[judged], counts, sources, rewrites)
        answers = torch.tensor([targets[i].answers or [-1.0] * len(GOOD) for i in judged])
        judgement = known_loss(logits[:, 0], answers[:, 0]) + known_loss(logits[:, 1:], answers[:, 1:]) / 4
        losses["judgement"] = config.judgement_weight * judgement / len(examples)

        # Of the probability that the decoder gives to a sentence's judged rewrites, the good ones should have all.
        preference = costs.new_zeros(())
        for row in {rows[i] for i in judged if targets[i].answers}:
            own = [i for i in judged if rows[i] == row]
            good = [i for i in own if (targets[i].answers or GOOD)[0]]
            preference = preference + (-costs[own]).logsumexp(0) - (-costs[good]).logsumexp(0)
        losses["preference"] = config.preference_weight * preference / tokens
        return losses, list(zip((targets[i] for i in judged), logits[:, 0].tolist(), strict=True))

    def _costs(self, states: Tensor, wanted: Tensor) -> Tensor:
        """Each row's negative log-probability. The softmax covers the commonest tokens and the batch's own."""
        real = wanted != -100
        vocabulary = torch.cat([self.common.to(wanted.device), wanted[real]]).unique()
        embeddings = self.backbone.model.get_output_embeddings().weight[vocabulary]
        logits = (self.backbone.output_scale * states[real]) @ embeddings.T
        costs = functional.cross_entropy(logits.float(), torch.searchsorted(vocabulary, wanted[real]), reduction="none")
        return costs.new_zeros(wanted.shape).masked_scatter(real, costs).sum(1)

    def validate(self) -> Validation:
        """With the tag head's own plan."""
        costs, judged = [], []
        for examples in batches(map(self.example, self.validation), lambda each: len(each.source.ids), 32):
            features, mask = self.backbone.encode([each.source.ids for each in examples])
            losses, own = self._rewriting_losses(examples, features, mask, self.guard(features, mask)[1].sigmoid())
            costs.append(losses["decoding"].item())
            judged += [((target.answers or GOOD)[0], logit) for target, logit in own if target.kind == "candidate"]
        scores = {"decoding": sum(costs) / len(costs)} | self.detection.aucs(self.tuning)
        sides = [[logit for good, logit in judged if good == side] for side in (1, 0)]
        return scores | ({"auc_helpfulness": auc(*sides).value} if all(sides) else {})
