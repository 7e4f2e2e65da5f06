from typing import Any

import datasets
import evaluate
import sacrebleu

from safemanifold_hf.evaluation.overlap import measure_bleu, measure_chrf


class Overlap(evaluate.Metric):
    """Corpus BLEU and chrF against one or more `references` for each row. Pass the sources for the paper's BLEU."""

    judge = f"sacrebleu {sacrebleu.__version__}"

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        features = datasets.Features({"predictions": text, "references": datasets.List(text)})
        return evaluate.MetricInfo(description=type(self).__doc__, citation="", features=features)

    def _compute(self, predictions: list[str], references: list[list[str]]) -> dict[str, Any]:
        return {
            "bleu": measure_bleu(predictions, references).value,
            "chrf": measure_chrf(predictions, references).value,
            "judge": self.judge,
        }
