import math
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from safemanifold_hf.evaluation.hub_models import load_model, tokenize
from safemanifold_hf.evaluation.overlap import normalize
from safemanifold_hf.evaluation.row_metric import RowMetric


class Fluency(RowMetric):
    """The source's perplexity over the output's, capped at 1. Both are lower-cased. An empty text scores 0."""

    default_judge = "openai-community/gpt2"

    def score(self, predictions: list[str], /, *sources: Any) -> list[float]:
        pairs = [(normalize(output), normalize(source)) for output, source in zip(predictions, *sources, strict=True)]
        texts = [text for pair in pairs if all(pair) for text in pair]
        loss = dict(zip(texts, self.cached(texts, self._log_perplexity), strict=True))
        return [math.exp(min(loss[source] - loss[output], 0)) if output and source else 0.0 for output, source in pairs]

    @torch.no_grad()
    def _log_perplexity(self, texts: list[str]) -> list[float]:
        model, tokenizer = load_model(self.judge, AutoModelForCausalLM)
        batch = tokenize(model, tokenizer, texts, add_special_tokens=False, padding_side="right")
        ids, mask = batch["input_ids"], batch["attention_mask"]
        start = torch.full_like(ids[:, :1], tokenizer.bos_token_id)
        logits = model(torch.cat([start, ids[:, :-1]], 1), attention_mask=mask).logits
        losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids.flatten(), reduction="none").view_as(ids)
        return ((losses * mask).sum(1) / mask.sum(1)).tolist()
