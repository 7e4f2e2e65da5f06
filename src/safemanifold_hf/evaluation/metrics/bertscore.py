from functools import cached_property
from typing import Any

from transformers import AutoTokenizer, GPT2Tokenizer, RobertaTokenizer

from safemanifold_hf.evaluation.hub_models import load_config, tokenize
from safemanifold_hf.evaluation.row_metric import RowMetric
from safemanifold_hf.text.words import detokenize


class BertScore(RowMetric):
    """BERTScore F1 against the source, without idf weights or rescaling. An empty text scores 0."""

    default_judge = "FacebookAI/roberta-large"

    def __init__(self, layer: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.layer = layer

    @cached_property
    def _scorer(self) -> Any:
        import bert_score

        config = load_config(self.judge)
        tuned = bert_score.utils.model2layers.get(self.judge.rpartition("/")[2], config.num_hidden_layers)
        scorer = bert_score.BERTScorer(self.judge, num_layers=self.layer or tuned)
        tokenizer = scorer._tokenizer  # bert-score crashes when it states no length
        tokenizer.model_max_length = min(tokenizer.model_max_length, config.max_position_embeddings)
        if isinstance(tokenizer, GPT2Tokenizer | RobertaTokenizer):  # bert-score asks in a way that is now ignored
            scorer._tokenizer = AutoTokenizer.from_pretrained(
                self.judge, add_prefix_space=True, model_max_length=tokenizer.model_max_length
            )
        return scorer

    def score(self, predictions: list[str], /, *sources: Any) -> list[float]:
        pairs = [(detokenize(output), detokenize(source)) for output, source in zip(predictions, *sources, strict=True)]
        scores = iter(self.cached([pair for pair in pairs if all(pair)], self._f1, self.layer, "prefix space"))
        return [next(scores) if all(pair) else 0.0 for pair in pairs]

    def _f1(self, pairs: list[tuple[str, str]]) -> list[float]:
        outputs, sources = map(list, zip(*pairs, strict=True))
        tokenize(self._scorer._model, self._scorer._tokenizer, outputs + sources)  # bert-score would cut a long text
        return self._scorer.score(outputs, sources)[2].tolist()
