"""How a model does on a site's own labelled comments, and the thresholds that suit them."""

import math
from collections.abc import Mapping, Sequence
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

Thresholds = float | Mapping[str, float]  # one for all the adjustable categories, or one for each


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
    """A row is flagged if one of its `scores`, by category, is over that category's threshold.

    A `fixed` row always is: it has a threat or a banned term, or it is labelled harmful and is reviewed as distress.
    """

    rows: Sequence[Labelled]
    kinds: Sequence[str]
    scores: Sequence[Mapping[str, float]]
    fixed: Sequence[bool]
    not_english: int

    @classmethod
    def of(cls, rows: Sequence[Labelled], moderator: Moderator) -> Self:
        policy, kinds, scores, fixed = moderator.policy, adjustable(moderator), [], []
        verdicts = moderator.screen([row.text for row in rows])
        for row, own in zip(rows, verdicts, strict=True):
            others = {kind for each in own for kind in policy.objects_to(each.flagged)} - set(kinds)
            fixed.append(bool(others if row.is_harmful else others - {"self_harm"}))
            scores.append({kind: max((each.scores.get(kind, 0.0) for each in own), default=0.0) for kind in kinds})
        return cls(rows, kinds, scores, fixed, sum(not all(each.english for each in own) for own in verdicts))

    def flags(self, thresholds: Thresholds) -> list[bool]:
        bars = thresholds if isinstance(thresholds, Mapping) else dict.fromkeys(self.kinds, thresholds)
        rows = zip(self.fixed, self.scores, strict=True)
        return [is_fixed or any(own[kind] > bars[kind] for kind in own) for is_fixed, own in rows]

    def at(self, thresholds: Thresholds) -> tuple[Share, Share]:
        """Return the catches and the false alarms."""
        flags = [(row.is_harmful, flag) for row, flag in zip(self.rows, self.flags(thresholds), strict=True)]
        caught, alarms = ([flag for label, flag in flags if label == side] for side in (True, False))
        return Share(sum(caught), len(caught)), Share(sum(alarms), len(alarms))

    def thresholds_for(self, max_false_alarms: float, default: float) -> dict[str, float] | None:
        """Return thresholds that catch most within the limit, and that leave the default only as far as that needs.

        One threshold is chosen for all categories. If it is over the default, each category then comes down as far as
        it can with no further false alarm, so that harmless swearing does not let insults through.
        """
        choices = sorted({*THRESHOLDS, default})
        within = {each: own[0] for each in choices if (own := self.at(each))[1].value <= max_false_alarms}
        if not within:
            return None
        shared = max(within, key=lambda each: (within[each].hits, -abs(each - default)))
        rows = zip(self.rows, self.scores, self.flags(shared), strict=True)
        passed = [own for row, own, flag in rows if not (row.is_harmful or flag)]
        floors = {kind: max([min(shared, default), *(own[kind] for own in passed)]) for kind in self.kinds}
        return {kind: next(each for each in choices if each >= floor) for kind, floor in floors.items()}

    def mistakes(self, thresholds: Thresholds, is_harmful: bool) -> list[tuple[float, Labelled]]:
        """Return the harmful rows that are missed, or the harmless ones that are flagged, with the worst first."""
        rows = zip(self.rows, self.scores, self.fixed, self.flags(thresholds), strict=True)
        wrong = [
            (max([float(is_fixed), *own.values()]), row)
            for row, own, is_fixed, flag in rows
            if row.is_harmful == is_harmful != flag
        ]
        return sorted(wrong, reverse=not is_harmful)

    def plot(self, thresholds: Thresholds, path: Path) -> None:
        from matplotlib.figure import Figure
        from matplotlib.ticker import PercentFormatter

        points, figure = list(map(self.at, THRESHOLDS)), Figure(figsize=(6.4, 4.2), layout="constrained")
        axes, alarms = figure.subplots(), [each.value for _, each in points]
        axes.plot(alarms, [caught.value for caught, _ in points], color="#0d9488")
        low, high = zip(*(caught.interval for caught, _ in points), strict=True)
        axes.fill_between(
            alarms, low, high, color="#0d9488", alpha=0.15, linewidth=0, label="95% interval of the catches"
        )
        caught, chosen = self.at(thresholds)
        spread = [[abs(chosen.value - bound)] for bound in chosen.interval]
        axes.errorbar(
            chosen.value, caught.value, xerr=spread, fmt="o", color="#b45309", capsize=4, label="The chosen thresholds"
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
