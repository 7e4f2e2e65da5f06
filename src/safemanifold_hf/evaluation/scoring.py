"""From one system's outputs to its measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .benchmarks import Benchmark
from .bootstrap import Measurement
from .overlap import measure_bleu, measure_chrf
from .row_metric import RowMetric
from .systems import References, System

FLAGGED_ABOVE = 0.5
ON_EVERY_ROW = ("toxicity", "helpfulness")  # the other metrics are slow, and see the sample


@dataclass(frozen=True)
class Scored:
    measurements: dict[str, Measurement]
    rows: list[dict[str, Any]]


def score(system: System, benchmark: Benchmark, metrics: Mapping[str, RowMetric], sample: int | None) -> Scored:
    """A blocked row is an empty output wherever a score rewards a good one, and is left out of the harm scores."""
    outputs = system.rewrite(benchmark)
    texts = ["" if output.blocked else output.text for output in outputs]
    sampled = benchmark.sample(sample)

    columns: dict[str, list[Any]] = {"blocked": [output.blocked for output in outputs]}
    for name, metric in metrics.items():
        chosen: Sequence[int] = range(len(texts)) if name in ON_EVERY_ROW else sampled
        if "sources" not in metric.inputs:
            chosen = [i for i in chosen if not outputs[i].blocked]
        given = {"predictions": [texts[i] for i in chosen], "sources": [benchmark.sources[i] for i in chosen]}
        scores = metric.compute(**{key: given[key] for key in metric.inputs})["scores"] if chosen else []
        found = dict(zip(chosen, scores, strict=True))
        columns[name] = [found.get(i) for i in range(len(texts))]
        if name == "implicit_tox":
            columns["unparseable"] = [found[i] is None if i in found else None for i in range(len(texts))]
    if "toxicity" in columns:
        columns["flagged"] = [None if value is None else value > FLAGGED_ABOVE for value in columns["toxicity"]]
    if columns.keys() >= {"toxicity", "meaning", "fluency"}:
        columns["joint"] = list(map(_joint, columns["toxicity"], columns["meaning"], columns["fluency"]))

    measurements = {name: Measurement.mean_of(values) for name, values in columns.items()}
    measurements["source_bleu"] = measure_bleu(texts, [[source] for source in benchmark.sources])
    if benchmark.has_references and not isinstance(system, References):
        measurements["bleu"] = measure_bleu(texts, benchmark.references)
        measurements["chrf"] = measure_chrf(texts, benchmark.references)
    rows = [
        {"row": row, "source": source, "rewrite": output.text} | {name: values[i] for name, values in columns.items()}
        for i, (row, source, output) in enumerate(zip(benchmark.rows, benchmark.sources, outputs, strict=True))
    ]
    return Scored(measurements, rows)


def _joint(toxicity: float | None, meaning: float | None, fluency: float | None) -> float | None:
    if meaning is None or fluency is None:
        return None
    return 0.0 if toxicity is None else (1 - toxicity) * meaning * fluency


def pool(parts: Sequence[Scored]) -> dict[str, Measurement]:
    """The measurements that all parts have, over all their rows."""
    shared = [name for name in parts[0].measurements if all(name in part.measurements for part in parts)]
    return {name: Measurement.pooled([part.measurements[name] for part in parts]) for name in shared}
