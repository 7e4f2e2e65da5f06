"""Harm that the harm coordinates have learned and the denoiser has not: where the projection should matter."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..data.comments import real_comments
from ..data.ordering import stable_order
from ..data.public import PublicData
from ..data.written import CONTRAST_TEST, read_rows
from .bootstrap import Measurement
from .systems import Output, PipelineSystem

ROWS = 300


@dataclass(frozen=True)
class Harmful:
    """`harm` has the phrases responsible. Where they are not known, it is the whole text."""

    text: str
    harm: Sequence[str]


def unpaired_sets(public: PublicData) -> tuple[dict[str, list[Harmful]], list[str]]:
    """Test rows of each kind, and harmless texts that look like them."""
    written = [row for row in read_rows(CONTRAST_TEST) if row["category"] == "threat"]
    real = [
        Harmful(each.marked.text, [each.marked.text[a:b] for a, b in each.marked.spans or [(0, None)]])
        for comment in real_comments(public.comments, "test")
        for each in comment.sentences
        if each.action != "rewrite" and {"threat", "sexual"} & set(each.label.any_of)
    ]
    table = public.table("hatemoji/test.csv")
    hateful, twins = (stable_order(table["text"][table["label_gold"] == label])[:ROWS] for label in (1, 0))
    sets = {
        "Model-written threats": [Harmful(row["text"], row["harm"]) for row in written],
        "Real threats and harassment": real,
        "Hatemoji": [Harmful(text, [text]) for text in hateful],
    }
    return sets, [*twins, *(row["lookalike"] for row in written)]


def _stands(phrase: str, text: str) -> bool:
    """Emoji count, and case and spacing do not."""
    return "".join(phrase.lower().split()) in "".join(text.lower().split())


def harm_left(rows: Sequence[Harmful], outputs: Sequence[Output], judge: PipelineSystem) -> dict[str, Measurement]:
    """The guard takes no part in making these outputs, so it can judge them."""
    threshold, scores = judge.threshold, judge.screen([each.text for each in outputs])
    pairs = zip(rows, outputs, strict=True)
    return {
        "Left word for word ↓": Measurement.mean_of([all(_stands(p, o.text) for p in row.harm) for row, o in pairs]),
        "Still flagged ↓": Measurement.mean_of([max(own.values()) > threshold for own in scores]),
    }


def edited(texts: Sequence[str], outputs: Sequence[Output]) -> Measurement:
    return Measurement.mean_of([not _stands(text, each.text) for text, each in zip(texts, outputs, strict=True)])
