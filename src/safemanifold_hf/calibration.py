"""How a model does on a site's own labelled comments, and the threshold that suits them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import yaml

from .files.results import unreadable
from .files.table import Table, fold
from .files.values import as_text
from .moderation.moderator import Moderator

YES, NO = ("yes", "y", "true", "1", "1.0"), ("no", "n", "false", "0", "0.0")
THRESHOLDS = (*(step / 100 for step in range(10, 100)), 0.995, 0.999)
HEADER = "# Made by safemanifold calibrate"


class Labelled(NamedTuple):
    row: int
    text: str
    is_harmful: bool


class Share(NamedTuple):
    """So many `hits` of a `total`."""

    hits: int
    total: int

    @property
    def value(self) -> float:
        return self.hits / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which holds for few rows and for a share of 0 too."""
        z, n = 1.96, self.total
        spread = z * math.sqrt(self.hits * (1 - self.value) + z * z / 4)
        low, high = ((self.hits + z * z / 2 + side * spread) / (n + z * z) for side in (-1, 1))
        return max(low, 0.0), min(high, 1.0)

    def __str__(self) -> str:
        return f"{self.value:.1%} [{self.interval[0]:.1%}, {self.interval[1]:.1%}]"


def read_labelled(table: Table, column: str, label_column: str) -> tuple[list[Labelled], int]:
    """Return the labelled rows, and the number of those that have no text or no label."""
    places, rows, left_out = (table.find(column), table.find(label_column)), [], 0
    for number, row in enumerate(table.whole_rows(), 1):
        text, label = (as_text(row.values[place]) for place in places)
        if fold(label) not in (*YES, *NO, ""):
            raise ValueError(f"{table.name}, row {number}: the label must be yes (harmful) or no, not {label[:40]!r}.")
        if fold(label) and unreadable(text) is None:
            rows.append(Labelled(number, text, fold(label) in YES))
        else:
            left_out += 1
    if missing := {True, False} - {row.is_harmful for row in rows}:
        raise ValueError(
            f"{table.name} needs rows of both labels, and has none with {'yes' if True in missing else 'no'}."
        )
    return rows, left_out


def adjustable(moderator: Moderator) -> list[str]:
    """Return the categories whose threshold is tuned. Those of threats and distress stay where they are."""
    return [
        name for name in moderator.policy.objects_to(moderator.policy.thresholds) if name not in ("threat", "self_harm")
    ]


@dataclass(frozen=True)
class Curve:
    """A row is flagged at a threshold under its score. One with a threat or a banned term always is."""

    rows: Sequence[Labelled]
    scores: Sequence[float]
    not_english: int

    @classmethod
    def of(cls, rows: Sequence[Labelled], moderator: Moderator) -> Self:
        policy, kinds, scores = moderator.policy, adjustable(moderator), []
        verdicts = moderator.screen([row.text for row in rows])
        for own in verdicts:
            fixed = {kind for each in own for kind in policy.objects_to(each.flagged)} - {*kinds, "self_harm"}
            highest = max((each.scores.get(kind, 0.0) for each in own for kind in kinds), default=0.0)
            scores.append(1.0 if fixed else highest)
        return cls(rows, scores, sum(not all(each.english for each in own) for own in verdicts))

    def at(self, threshold: float) -> tuple[Share, Share]:
        """Return the catches and the false alarms."""
        flags = [(row.is_harmful, score > threshold) for row, score in zip(self.rows, self.scores, strict=True)]
        caught, alarms = ([flag for label, flag in flags if label == side] for side in (True, False))
        return Share(sum(caught), len(caught)), Share(sum(alarms), len(alarms))

    def threshold_for(self, max_false_alarms: float) -> float | None:
        """Return the threshold that catches most within the limit. Of several such, it is the one in the middle."""
        within = {each: self.at(each) for each in THRESHOLDS}
        within = {each: own for each, own in within.items() if own[1].value <= max_false_alarms}
        best = [each for each, own in within.items() if own[0] == max(caught for caught, _ in within.values())]
        return best[len(best) // 2] if best else None

    def mistakes(self, threshold: float, is_harmful: bool) -> list[tuple[float, Labelled]]:
        """Return the harmful rows that are missed, or the harmless ones that are flagged, with the worst first."""
        pairs = zip(self.scores, self.rows, strict=True)
        wrong = [(score, row) for score, row in pairs if row.is_harmful == is_harmful != (score > threshold)]
        return sorted(wrong, reverse=not is_harmful)

    def plot(self, threshold: float, path: Path) -> None:
        from matplotlib.figure import Figure
        from matplotlib.ticker import PercentFormatter

        points, figure = list(map(self.at, THRESHOLDS)), Figure(figsize=(6.4, 4.2), layout="constrained")
        axes, alarms = figure.subplots(), [each.value for _, each in points]
        axes.plot(alarms, [caught.value for caught, _ in points], color="#0d9488")
        low, high = zip(*(caught.interval for caught, _ in points), strict=True)
        axes.fill_between(
            alarms, low, high, color="#0d9488", alpha=0.15, linewidth=0, label="95% interval of the catches"
        )
        caught, chosen = self.at(threshold)
        spread = [[abs(chosen.value - bound)] for bound in chosen.interval]
        axes.errorbar(
            chosen.value, caught.value, xerr=spread, fmt="o", color="#b45309", capsize=4, label=f"Threshold {threshold}"
        )
        axes.set(xlabel="Harmless comments that are flagged", ylabel="Harmful comments that are caught", ylim=(0, 1.02))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="lower right", frameon=False)
        figure.savefig(path, dpi=130)


def policy_text(base: dict[str, Any], thresholds: dict[str, float], summary: str) -> str:
    return f"{HEADER}. {summary}\n" + yaml.safe_dump(
        base | {"thresholds": thresholds}, sort_keys=False, allow_unicode=True
    )
