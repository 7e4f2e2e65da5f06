"""The guard on real comments, sentence by sentence, and how far their labellers agreed."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..constants import PREJUDICE
from ..data.comments import Comment, LabelledSentence
from .bootstrap import Estimate, Measurement, auc
from .report import Table
from .systems import PipelineSystem

ACTIONS = ("keep", "rewrite", "drop", "block")
KINDS = {
    "Swearing": ("explicit",),
    "Insult": ("insult",),
    "Prejudice": PREJUDICE,
    "Sexual": ("sexual",),
    "Threat": ("threat",),
}

Scored = list[list[tuple[LabelledSentence, dict[str, float]]]]  # each comment's sentences


def score_sentences(system: PipelineSystem, comments: Sequence[Comment]) -> Scored:
    """The guard reads whole comments. A labelled sentence gets the highest scores of the verdicts that overlap it."""
    categories = system.pipe.config.harm_categories

    def highest(sentence: LabelledSentence, verdicts: list[Any]) -> dict[str, float]:
        own = [scores for start, end, scores in verdicts if start < sentence.span[1] and sentence.span[0] < end]
        return {name: max((scores.get(name, 0.0) for scores in own), default=0.0) for name in categories}

    verdicts = system.verdicts([comment.text for comment in comments])
    return [
        [(each, highest(each, own)) for each in comment.sentences]
        for comment, own in zip(comments, verdicts, strict=True)
    ]


def _share(
    scored: Scored, counted: Callable[[LabelledSentence], bool], threshold: float, categories: Sequence[str] = ()
) -> Estimate | None:
    """Of the sentences that are counted, the share flagged in those categories or in any. Comments are resampled."""
    flags = [
        [
            max(scores.get(name, 0.0) for name in categories or scores) > threshold
            for each, scores in own
            if counted(each)
        ]
        for own in scored
    ]
    return Measurement.ratio_of([(sum(own), len(own)) for own in flags]).estimate()


def _is_uncivil(sentence: LabelledSentence) -> bool:
    return sentence.action != "keep"


def by_source(name: str, comments: Sequence[Comment], scored: Scored, threshold: float) -> Table:
    table = Table(f"Real comments, {name}", note=f"Threshold {threshold}.", label="Source (uncivil, civil sentences)")
    for source in ("all", *dict.fromkeys(comment.source for comment in comments)):
        part = [own for comment, own in zip(comments, scored, strict=True) if source in ("all", comment.source)]
        uncivil, civil = (
            [max(scores.values()) for own in part for each, scores in own if _is_uncivil(each) == side]
            for side in (True, False)
        )
        table.rows[f"{source} ({len(uncivil)}, {len(civil)})"] = {
            "Caught": _share(part, _is_uncivil, threshold),
            "False alarms ↓": _share(part, lambda each: not _is_uncivil(each), threshold),
            "AUC": auc(uncivil, civil) if uncivil and civil else None,
        }
    return table


def by_kind(name: str, scored: Scored, threshold: float) -> Table:
    table = Table(f"Kinds in real comments, {name}", label="Kind (sentences)", intervals=["Caught"])
    for kind, categories in KINDS.items():

        def has(sentence: LabelledSentence, category: str = categories[0]) -> bool:
            return category in sentence.label.any_of

        table.rows[f"{kind} ({sum(has(each) for own in scored for each, _ in own)})"] = {
            "Caught": _share(scored, has, threshold),
            "Named as that kind": _share(scored, has, threshold, categories),
            "Other uncivil sentences named so": _share(
                scored, lambda each: _is_uncivil(each) and not has(each), threshold, categories
            ),
        }
    return table


def agreement(comments: Sequence[Comment]) -> Table:
    """Between the two first labels of each sentence, before their differences were settled."""
    table = Table("Agreement of the two labellers", label="On")
    for name, classes in (("Civil or not", (0, 1, 1, 1)), ("The four actions", (0, 1, 2, 3))):
        of = dict(zip(ACTIONS, classes, strict=True))
        pairs = [
            Counter(tuple(of[vote] for vote in each.votes or ("keep", "keep")) for each in c.sentences)
            for c in comments
        ]
        counts = np.array([[own[a, b] for a in range(4) for b in range(4)] for own in pairs], dtype=float)
        table.rows[name] = {
            "Same label": Measurement(counts, _same).estimate(),
            "Cohen's κ": Measurement(counts, _kappa).estimate(),
        }
    return table


def _same(counts: np.ndarray) -> float:
    return counts.reshape(4, 4).trace() / counts.sum()


def _kappa(counts: np.ndarray) -> float:
    shares = counts.reshape(4, 4) / counts.sum()
    chance = shares.sum(0) @ shares.sum(1)
    return (_same(counts) - chance) / (1 - chance) if chance < 1 else np.nan
