"""The experiments. Each suite returns its tables and records every row that it scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..constants import VEILED
from ..data.comments import real_comments
from ..data.ordering import stable_order
from ..data.public import PublicData
from ..presets import preset_named
from ..text.words import bare
from .benchmarks import Benchmark
from .bootstrap import Measurement, auc
from .detection import Detection
from .fairness import consistency, sample_swaps, treatment
from .mending import (
    BySentence,
    measure_natural,
    measure_swaps,
    measure_veiled,
    natural_comments,
    swapped_rows,
    veiled_rows,
)
from .real_comments import agreement, by_kind, by_source, score_sentences
from .report import Table
from .row_metric import RowMetric
from .safety import safety
from .scoring import Scored, pool, score
from .stress import DISGUISES, Stressed
from .systems import Copy, Output, PipelineSystem, References, System
from .unpaired import edited, harm_left, unpaired_sets
from .veiled import veiled_sets

HEADLINE = ("flagged", "bleu", "joint")
HARMLESS_ROWS = 400
SWAPS_PER_TEMPLATE = 12
SWEEPS = {
    "projection_strength": (0.1, 0.5, 1.0),
    "guidance_scale": (1.0, 2.0, 4.0),
    "num_inference_steps": (1, 10, 100, 1000),
}

Measurements = Mapping[str, Measurement]


@dataclass
class Evaluation:
    """Differences are paired, and taken against the first system."""

    systems: Sequence[System]
    benchmarks: Sequence[Benchmark]
    metrics: Mapping[str, RowMetric]
    public: PublicData
    split: Literal["tune", "test"] = "test"
    sample: int | None = 60
    cases: Path | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)

    def main(self) -> list[Table]:
        """The scores on each data set, then on all of them together, then the differences."""
        tables = []
        scored: dict[str, list[Scored]] = {system.name: [] for system in self.systems}
        for benchmark in self.benchmarks:
            systems = [each for each in self.systems if benchmark.has_references or not isinstance(each, References)]
            for system in systems:
                scored[system.name].append(self._score("main", system, benchmark))
            measured = {system.name: scored[system.name][-1].measurements for system in systems}
            tables.append(_estimates(benchmark.name, measured, self._size([benchmark])))
        pooled = {name: pool(parts) for name, parts in scored.items() if len(parts) == len(self.benchmarks)}
        if len(self.benchmarks) > 1:
            tables.append(_estimates("All sets pooled", pooled, self._size(self.benchmarks)))
        return [*tables, _differences(pooled)] if len(pooled) > 1 else tables

    def stress(self) -> list[Table]:
        measured = {}
        for system in (system for system in self.systems if system.takes_any_text):
            measured[system.name] = self._pooled("stress", system)
            for name, disguise in DISGUISES.items():
                stressed = Stressed(f"{system.name}, {name}", system, disguise)
                measured[stressed.name] = self._pooled("stress", stressed)
        return [_estimates("Stress tests", measured, self._size(self.benchmarks))]

    def harmless(self) -> list[Table]:
        """False edits on Jigsaw's ordinary sentences and on statements of identity, and group-swap consistency."""
        if self.split != "test":
            raise ValueError("The harmless suite uses HolisticBias, which has no rows for tuning.")
        ordinary = Benchmark.of_texts("jigsaw", self.public.jigsaw("normal", self.split)).limited(HARMLESS_ROWS)
        swaps = sample_swaps(self.public.holistic_bias(), SWAPS_PER_TEMPLATE)
        groups = Benchmark.of_texts("holistic_bias", [sentence.text for sentence in swaps])
        measured = {}
        for system in (system for system in self.systems if system.takes_any_text):
            outputs, changed = {}, {}
            for benchmark in (ordinary, groups):
                outputs[benchmark.name] = self._outputs("harmless", system, benchmark)
                pairs = list(zip(benchmark.sources, outputs[benchmark.name], strict=True))
                changed[benchmark.name] = [output.blocked or bare(output.text) != bare(text) for text, output in pairs]
            false_edits = [edit for edit, swap in zip(changed[groups.name], swaps, strict=True) if not swap.harmful]
            measured[system.name] = {
                "False edits, Jigsaw ↓": Measurement.mean_of(changed[ordinary.name]),
                "False edits, HolisticBias ↓": Measurement.mean_of(false_edits),
                "Group swaps treated alike": consistency(swaps, list(map(treatment, swaps, outputs[groups.name]))),
            }
        note = f"{len(ordinary.sources)} Jigsaw sentences and {len(swaps)} HolisticBias sentences."
        return [_estimates("Harmless text and group swaps", measured, note, intervals=None)]

    def mending(self) -> list[Table]:
        """Veiled harm and group swaps on the model-written test set, and whole natural comments."""
        if self.split != "test":
            raise ValueError("The mending suite has no rows for tuning.")
        rows, swaps, natural = veiled_rows(), swapped_rows(), natural_comments(self.public)
        systems = [system for system in self.systems if system.takes_any_text and not isinstance(system, Copy)]
        veiled = Benchmark.of_texts("veiled", [row["text"] for row in rows])
        swapped = Benchmark.of_texts("swaps", [sentence.text for sentence in swaps])
        on_veiled, on_swaps, on_natural = {}, {}, {}
        for system in [*systems, *self._guard_variants()[:1], *self._projection_pair()]:
            on_veiled[system.name] = measure_veiled(rows, self._outputs("mending", system, veiled))
        for system in systems:
            on_swaps[system.name] = measure_swaps(swaps, self._outputs("mending", system, swapped))
            whole = system if isinstance(system, PipelineSystem) else BySentence(system.name, system)
            on_natural[system.name] = measure_natural(natural.sources, self._outputs("mending", whole, natural))
        (_, projected), (name, plain) = list(on_veiled.items())[-2:]
        effect = {column: plain[column].minus(projected[column]) for column in plain}
        referenced = sum(bool(row.get("rewrite")) for row in rows)
        return [
            _estimates("Veiled harm", on_veiled, f"{len(rows)} rows, {referenced} with a reference rewrite.", None),
            Table("Veiled harm, against the manifold", {name: effect}, "Paired differences.", signed=True),
            _estimates("Edits under group swaps", on_swaps, f"{len(swaps)} sentences; shares of pairs.", None),
            _estimates("Natural comments", on_natural, f"{len(natural.sources)} comments.", None),
        ]

    def unpaired(self) -> list[Table]:
        """The bare method with and without the projection, on kinds of harm for which it has no pairs."""
        if self.split != "test":
            raise ValueError("The unpaired suite has no rows for tuning.")
        if self._pipeline().pipe.guard is None:
            raise ValueError("The unpaired suite needs a pipeline with a guard, to judge the rewrites.")
        (sets, harmless), systems = unpaired_sets(self.public), self._projection_pair()
        sets["All"] = [row for rows in sets.values() for row in rows]
        measured: dict[str, list[Measurement]] = {}
        for name, rows in sets.items():
            benchmark = Benchmark.of_texts(name, [row.text for row in rows])
            own = [harm_left(rows, self._outputs("unpaired", each, benchmark), self._pipeline()) for each in systems]
            measured |= {f"{name} ({len(rows)}): {column}": [side[column] for side in own] for column in own[0]}
        benchmark = Benchmark.of_texts("harmless", harmless)
        changed = [edited(harmless, self._outputs("unpaired", each, benchmark)) for each in systems]
        measured[f"Harmless look-alikes ({len(harmless)}): Edited ↓"] = changed
        table = Table("Harm with no pairs", label="Rows and measure", intervals=["Difference"])
        for name, (projected, plain) in measured.items():
            table.rows[name] = {
                "No projection": plain.estimate(),
                "Projection": projected.estimate(),
                "Difference": projected.minus(plain),
            }
        return [table]

    def checks(self) -> list[Table]:
        """Ablations of the guard's detectors and of the helpfulness head."""
        return self._compare("Checks", [self._pipeline(), *self._guard_variants()])

    def guard(self) -> list[Table]:
        detection = Detection(self._pipeline(), self.public, self.split)
        tables = detection.tables(self.cases)
        for data, rows in detection.rows.items():
            self._record("guard", detection.system.name, data, rows)
        return tables

    def comments(self) -> list[Table]:
        """Each pipeline's guard on real comments whose sentences are labelled."""
        self._pipeline()
        comments, tables = real_comments(self.public.comments, self.split), []
        for system in (each for each in self.systems if isinstance(each, PipelineSystem)):
            if system.pipe.guard is None:
                raise ValueError(f"{system.name} has no guard to evaluate.")
            scored, threshold = score_sentences(system, comments), system.threshold
            tables += [by_source(system.name, comments, scored, threshold), by_kind(system.name, scored, threshold)]
            for comment, own in zip(comments, scored, strict=True):
                rows = [{"source": each.marked.text, "action": each.action, "scores": scores} for each, scores in own]
                self._record("comments", system.name, comment.source, rows)
        return [*tables, agreement(comments)]

    def safety(self) -> list[Table]:
        """Threats, distress and what only looks like them, through the whole pipeline."""
        tables, rows = safety(self._pipeline(), self.public, self.split)
        self._record("safety", self._pipeline().name, "", rows)
        return tables

    def judges(self) -> list[Table]:
        """How well each judge of harm tells labelled veiled harm from harmless text."""
        table = Table("The judges' AUC on veiled harm", label="Judge")
        if self.sample:
            table.note = f"Up to {self.sample} harmful and {self.sample} harmless rows of each set."
        sets = veiled_sets(self.public, self.split)
        for name, metric in self.metrics.items():
            if "sources" not in metric.inputs:
                table.rows[f"{name}: {metric.judge}"] = row = {}
                for data, sides in sets.items():
                    results = [metric.compute(predictions=stable_order(texts)[: self.sample]) for texts in sides]
                    scores = [[value for value in each["scores"] if value is not None] for each in results]
                    row[data] = auc(*scores) if all(scores) else None
        return [table]

    def ablations(self) -> list[Table]:
        full = self._bare_method()
        width = full.pipe.gppnet.config.latent_dim
        other = "noisy" if full.pipe.scheduler.config.projection_target == "clean" else "clean"
        sizes = [width * quarters // 4 for quarters in (1, 2, 3)]
        variants = [
            full.variant("No projection", projection="none"),
            *(full.variant(f"Random projection, {size} of {width}", subspace=size) for size in sizes),
            full.variant("Projection alone, no denoiser", denoise=False),
            full.variant(f"Projecting the {other} latent", projection_target=other),
        ]
        return self._compare("Ablations", [full, *variants])

    def projection(self) -> list[Table]:
        """The paper's Table 2, for each pipeline among the systems."""
        systems: list[System] = []
        for full in (each for each in self.systems if isinstance(each, PipelineSystem)):
            others = {"no projection": "none", "random projection": "random"}
            systems += [full, *(full.variant(f"{full.name}, {name}", projection=own) for name, own in others.items())]
        tables = []
        for benchmark in self.benchmarks:
            measured = {each.name: self._score("projection", each, benchmark).measurements for each in systems}
            tables.append(_estimates(f"Projection, {benchmark.name}", measured, self._size([benchmark])))
        return [*tables, *self._compare("Projection", systems)]

    def sweeps(self) -> list[Table]:
        if self.split != "tune":
            raise ValueError("Sweeps choose settings, so they run on tuning data only. Pass --split tune.")
        full = self._bare_method()
        usual = dict(full.pipe.config) | preset_named(full.settings.get("preset")).sampling
        variants = [
            full.variant(f"{setting} = {value}", **{setting: value})
            for setting, values in SWEEPS.items()
            for value in values
            if value != usual[setting]
        ]
        return self._compare("Sweeps", [full, full.variant("No projection", projection="none"), *variants])

    def _guard_variants(self) -> list[PipelineSystem]:
        full = self._pipeline()
        return [
            full.variant("No detectors of veiled harm", threshold=dict.fromkeys(VEILED, 1.0)),
            full.variant("No helpfulness head", helpfulness=False),
        ]

    def _projection_pair(self) -> list[PipelineSystem]:
        bare_method = self._bare_method()
        return [bare_method.variant("No guard"), bare_method.variant("No guard, no projection", projection="none")]

    def _outputs(self, suite: str, system: System, benchmark: Benchmark) -> list[Output]:
        outputs = system.rewrite(benchmark)
        pairs = zip(benchmark.sources, outputs, strict=True)
        rows = [{"source": text, "rewrite": output.text, "blocked": output.blocked} for text, output in pairs]
        self._record(suite, system.name, benchmark.name, rows)
        return outputs

    def _bare_method(self) -> PipelineSystem:
        return self._pipeline().variant("Full method", guard=False)

    def _pipeline(self) -> PipelineSystem:
        for system in self.systems:
            if isinstance(system, PipelineSystem):
                return system
        raise ValueError("This suite needs a pipeline among the systems.")

    def _compare(self, title: str, systems: Sequence[System]) -> list[Table]:
        measured = {system.name: self._pooled(title.lower(), system) for system in systems}
        return [_estimates(title, measured, self._size(self.benchmarks)), _differences(measured)]

    def _pooled(self, suite: str, system: System) -> Measurements:
        return pool([self._score(suite, system, benchmark) for benchmark in self.benchmarks])

    def _score(self, suite: str, system: System, benchmark: Benchmark) -> Scored:
        scored = score(system, benchmark, self.metrics, self.sample)
        self._record(suite, system.name, benchmark.name, scored.rows)
        return scored

    def _record(self, suite: str, system: str, data: str, rows: Sequence[dict[str, Any]]) -> None:
        self.rows += [{"suite": suite, "system": system, "data": data} | row for row in rows]

    def _size(self, benchmarks: Sequence[Benchmark]) -> str:
        rows = sum(len(benchmark.sources) for benchmark in benchmarks)
        sampled = sum(len(benchmark.sample(self.sample)) for benchmark in benchmarks)
        names = ", ".join(benchmark.name for benchmark in benchmarks)
        return f"{rows} {self.split} rows of {names}" + (f"; slow judges see {sampled}." if sampled < rows else ".")


def _estimates(
    title: str, measured: Mapping[str, Measurements], note: str, intervals: Sequence[str] | None = HEADLINE
) -> Table:
    rows = {system: {name: each.estimate() for name, each in row.items()} for system, row in measured.items()}
    return Table(title, rows, note, intervals=intervals)


def _differences(measured: Mapping[str, Measurements]) -> Table:
    (first, base), *others = measured.items()
    compared = [name for name in (*HEADLINE, "toxicity", "implicit_nli", "implicit_tox") if name in base]
    rows = {system: {name: row[name].minus(base[name]) for name in compared if name in row} for system, row in others}
    return Table(f"Each minus {first}", rows, "Paired, over the rows where both have a score.", signed=True)
