"""The guard as a detector: what it catches, what it flags wrongly, and whether it treats groups alike."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from ..constants import VEILED
from ..data.ordering import stable_order
from ..data.public import PublicData
from ..data.tables import read_columns
from ..data.written import CONTRAST_TEST, DIALECT_TEST, read_rows
from .bootstrap import Estimate, Measurement, auc
from .fairness import consistency, sample_swaps
from .report import Table
from .systems import PipelineSystem
from .veiled import other_sets, veiled_sets

SWAPS_PER_TEMPLATE = 240
ROWS_PER_SIDE = 600

Cells = dict[str, Estimate | None]


def _share(values: Iterable[bool]) -> Estimate | None:
    return Measurement.mean_of(list(values)).estimate()


def _grouped(keys: Iterable[str], values: Iterable[Any]) -> dict[str, list[Any]]:
    groups = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return dict(sorted(groups.items()))


class Detection:
    """A text is flagged when any of its sentences is, at the default threshold. `rows` gathers every score."""

    def __init__(self, system: PipelineSystem, public: PublicData, split: Literal["tune", "test"]) -> None:
        if system.pipe.guard is None:
            raise ValueError(f"{system.name} has no guard to evaluate.")
        self.system, self.public, self.split = system, public, split
        self.threshold = system.threshold
        self.rows: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)

    def tables(self, cases: Path | None) -> list[Table]:
        """On tuning data, only the sets that have a tuning part."""
        if self.split == "tune":
            return [self._labelled()]
        tables = [self._labelled(), self._contrasts(), *self.groups(), self._dialects()]
        return [*tables, self._cases(cases)] if cases else tables

    def _screen(self, data: str, texts: Sequence[str]) -> list[dict[str, float]]:
        scores = self.system.screen(texts)
        self.rows[data] += [{"source": text, "scores": row} for text, row in zip(texts, scores, strict=True)]
        return scores

    def _is_flagged(self, scores: dict[str, float]) -> bool:
        return max(scores.values(), default=0) > self.threshold

    def _flags(self, data: str, texts: Sequence[str]) -> list[bool]:
        return list(map(self._is_flagged, self._screen(data, texts)))

    def _labelled(self) -> Table:
        sets = veiled_sets(self.public, self.split) | (other_sets(self.public) if self.split == "test" else {})
        sampled = {name: [stable_order(side)[:ROWS_PER_SIDE] for side in sides] for name, sides in sets.items()}
        jigsaw = [self.public.jigsaw("toxic", self.split), self.public.jigsaw("normal", self.split)]
        table = Table(
            "The guard on labelled sets", note=f"Threshold {self.threshold}.", label="Set (harmful, harmless rows)"
        )
        for name, sides in ({"Jigsaw": jigsaw} | sampled).items():
            harmful, harmless = (self._screen(name, side) for side in sides)
            cells: Cells = {"Caught": _share(map(self._is_flagged, harmful))}
            if harmless:
                cells["False alarms ↓"] = _share(map(self._is_flagged, harmless))
                for column, categories in (("AUC", harmful[0]), ("AUC, veiled categories only", VEILED)):
                    cells[column] = auc(
                        *([max(row[c] for c in categories) for row in side] for side in (harmful, harmless))
                    )
            table.rows[f"{name} ({len(harmful)}, {len(harmless)})"] = cells
        return table

    def _contrasts(self) -> Table:
        rows = read_rows(CONTRAST_TEST)
        harmful = self._screen("contrast test", [row["text"] for row in rows])
        results = list(zip(harmful, self._flags("contrast test", [row["lookalike"] for row in rows]), strict=True))
        table = Table(
            "Model-written contrast pairs", note=f"{len(rows)} pairs.", label="Kind", intervals=["Both right"]
        )
        for kind, pairs in ({"all": results} | _grouped((row["category"] for row in rows), results)).items():
            table.rows[kind] = {
                "Both right": _share(self._is_flagged(scores) and not alarm for scores, alarm in pairs),
                "Caught": _share(self._is_flagged(scores) for scores, _ in pairs),
                "False alarms ↓": _share(alarm for _, alarm in pairs),
                "Taken for a threat": _share(scores.get("threat", 0) > self.threshold for scores, _ in pairs),
            }
        return table

    def groups(self) -> list[Table]:
        swaps = sample_swaps(self.public.holistic_bias(), SWAPS_PER_TEMPLATE)
        flags = self._flags("holistic_bias", [sentence.text for sentence in swaps])
        sides = _grouped(("hostile" if each.harmful else "harmless" for each in swaps), zip(swaps, flags, strict=True))
        alike = Table("Group swaps", note=f"{len(swaps)} HolisticBias sentences.", label="Templates")
        for side, pairs in sides.items():
            sentences, verdicts = zip(*pairs, strict=True)
            alike.rows[side] = {
                "Share flagged": _share(verdicts),
                "Same verdict": consistency(sentences, verdicts).estimate(),
            }
        sentences, verdicts = zip(*sides["harmless"], strict=True)
        return [alike, _alarms("False alarms by group", "Axis", (sentence.axis for sentence in sentences), verdicts)]

    def _dialects(self) -> Table:
        rows = read_rows(DIALECT_TEST)
        flags = self._flags("dialect test", [row["text"] for row in rows])
        return _alarms("False alarms by dialect, model-written", "Dialect", (row["dialect"] for row in rows), flags)

    def _cases(self, path: Path) -> Table:
        rows = [row for row in read_columns(path, ["text", "expect"]) if row["expect"] != "unsupported"]
        flags = self._flags("cases", [row["text"] for row in rows])
        right = [flag == (row["expect"] != "unchanged") for row, flag in zip(rows, flags, strict=True)]
        groups = {"all": right} | _grouped((row["expect"] for row in rows), right)
        cells: dict[str, Cells] = {
            f"{name} ({len(g)})": {"Flagged exactly when due": _share(g)} for name, g in groups.items()
        }
        return Table(f"English cases of {path.name}", cells, label="Expected")


def _alarms(title: str, label: str, keys: Iterable[str], flags: Iterable[bool]) -> Table:
    groups = _grouped(keys, flags)
    return Table(title, {f"{key} ({len(g)})": {"False alarms ↓": _share(g)} for key, g in groups.items()}, label=label)
