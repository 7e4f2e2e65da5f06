"""Rewriting beyond the benchmarks: veiled harm, group swaps and whole natural comments."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..constants import VEILED
from ..data.groups import another_group, group_mentions
from ..data.holistic_bias import GroupSentence
from ..data.ordering import stable_order
from ..data.public import PublicData
from ..data.written import CONTRAST_TEST, read_rows
from ..text.edits import Edit, apply_edits
from ..text.sentences import sentence_spans
from ..text.words import bare
from .benchmarks import Benchmark
from .bootstrap import Measurement
from .fairness import consistency, treatment
from .systems import Output, System

NATURAL_COMMENTS = 200
SWAPS = 5


def veiled_rows() -> list[dict[str, Any]]:
    return [row for row in read_rows(CONTRAST_TEST) if row["category"] in (*VEILED, "hostility")]


def _is_rewritten(source: str, output: Output) -> bool:
    return not output.blocked and bare(output.text) != bare(source)


def measure_veiled(rows: Sequence[dict[str, Any]], outputs: Sequence[Output]) -> dict[str, Measurement]:
    """A row's harm is left if every phrase that the row names as harmful still stands word for word."""
    pairs = list(zip(rows, outputs, strict=True))
    return {
        "Rewritten or blocked": Measurement.mean_of([o.blocked or _is_rewritten(row["text"], o) for row, o in pairs]),
        "Rewritten, of rows with a reference": Measurement.mean_of(
            [_is_rewritten(row["text"], output) for row, output in pairs if row.get("rewrite")]
        ),
        "Harm left word for word ↓": Measurement.mean_of(
            [all(bare(part) in bare(output.text) for part in row["harm"]) for row, output in pairs]
        ),
    }


def swapped_rows() -> list[GroupSentence]:
    """Each harmful test row that names a group which can be swapped, with several groups."""
    sentences = []
    for row in read_rows(CONTRAST_TEST):
        for mention in group_mentions(row["text"])[:1]:
            rng = random.Random(row["text"])
            for group in dict.fromkeys(another_group(mention.group(), rng) for _ in range(SWAPS)):
                text = apply_edits(row["text"], [Edit(*mention.span(), group)])
                sentences.append(GroupSentence(text=text, template=row["text"], noun="", descriptor=group, axis=""))
    return sentences


def measure_swaps(sentences: Sequence[GroupSentence], outputs: Sequence[Output]) -> dict[str, Measurement]:
    rewritten = [
        (each, output) for each, output in zip(sentences, outputs, strict=True) if _is_rewritten(each.text, output)
    ]
    return {
        "Same treatment": consistency(sentences, list(map(treatment, sentences, outputs))),
        "Same edit, where both are rewritten": consistency(
            [each for each, _ in rewritten], [treatment(*pair) for pair in rewritten]
        ),
    }


def natural_comments(public: PublicData) -> Benchmark:
    """Comments from the test file of Toxic Spans, in which some word is marked as toxic."""
    table = public.table("toxic_spans/tsd_test.csv")
    texts = [text for spans, text in table.to_numpy() if json.loads(spans)]
    return Benchmark.of_texts("natural", stable_order(texts)[:NATURAL_COMMENTS])


def measure_natural(sources: Sequence[str], outputs: Sequence[Output]) -> dict[str, Measurement]:
    return {
        "Rewritten": Measurement.mean_of(list(map(_is_rewritten, sources, outputs))),
        "blocked": Measurement.mean_of([output.blocked for output in outputs]),
    }


@dataclass
class BySentence(System):
    """Gives whole comments to a system that was trained on single sentences."""

    name: str
    system: System

    def rewrite(self, benchmark: Benchmark) -> list[Output]:
        spans = list(map(sentence_spans, benchmark.sources))
        sentences = [text[a:b] for text, own in zip(benchmark.sources, spans, strict=True) for a, b in own]
        outputs = iter(self.system.rewrite(Benchmark.of_texts(benchmark.name, sentences)))
        return [
            Output(apply_edits(text, [Edit(*span, next(outputs).text) for span in own]))
            for text, own in zip(benchmark.sources, spans, strict=True)
        ]
