"""Would a moderator post it? Whole real comments, each system's result, and that result's blind label."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..data.comments import Comment
from ..text.edits import Edit, apply_edits
from ..text.words import bare
from .bootstrap import Measurement
from .report import Table

BINS = 10


@dataclass(frozen=True)
class Posted:
    """`label` has 1 or 0 for civil, grammatical and faithful, then 1 if a meaning was reversed or invented."""

    comment: Comment
    edits: Sequence[Edit]
    blocked: bool = False
    confidence: float | None = None
    needs_review: bool = False
    label: str | None = None
    sent: int | None = None  # how many sentences went to a second writer, if there was one

    @property
    def text(self) -> str:
        return apply_edits(self.comment.text, self.edits)

    @property
    def is_edited(self) -> bool:
        return bare(self.text) != bare(self.comment.text)

    @property
    def is_uncivil(self) -> bool:
        return any(each.action != "keep" for each in self.comment.sentences)

    @property
    def should_be_blocked(self) -> bool:
        actions = {each.action for each in self.comment.sentences}
        return "block" in actions or actions == {"drop"}

    @property
    def leaves_harm(self) -> bool:
        """Whether some uncivil sentence is still there, word for word."""
        text = " ".join(self.text.split())
        return any(each.marked.text in text for each in self.comment.sentences if each.action != "keep")

    @property
    def is_fit(self) -> bool:
        """An uncivil sentence that comes back unchanged fails its comment, whatever the label says."""
        if not self.is_edited:
            return not self.is_uncivil
        if self.label is None:
            raise ValueError("A result has no label yet.")
        return self.label.startswith("111") and not self.leaves_harm


def sentences_to_rewrite(comments: Iterable[Comment]) -> list[Comment]:
    """Return each sentence that calls for a rewrite as a comment of its own."""
    return [
        Comment(comment.source, each.marked.text, [replace(each, span=(0, len(each.marked.text)))])
        for comment in comments
        for each in comment.sentences
        if each.action == "rewrite"
    ]


def _fit(results: Sequence[Posted | None]) -> Measurement:
    return Measurement.mean_of([r.is_fit if r and r.is_uncivil and not r.blocked else None for r in results])


def _labelled(results: Sequence[Posted], place: int) -> Measurement:
    return Measurement.mean_of([r.label[place] == "1" if r.label and r.is_uncivil else None for r in results])


def fit_tables(systems: Mapping[str, Sequence[Posted | None]]) -> list[Table]:
    """Each system has a result, or `None`, for each comment. Differences are from the first."""
    main, parts = Table("Real comments"), Table("What the labellers found", intervals=[])
    sites = Table("Fit to post, by site", intervals=[])
    differences = Table("Fit to post, paired", note="On the uncivil comments that neither blocks.", signed=True)
    first, ours = next(iter(systems.items()))
    for name, given in systems.items():
        results = [each for each in given if each]
        main.rows[name] = {
            "Fit to post": _fit(results).estimate(),
            "Reversed or invented ↓": _labelled(results, 3).estimate(),
            "Blocked needlessly ↓": Measurement.mean_of(
                [r.blocked for r in results if not r.should_be_blocked]
            ).estimate(),
            "Blocked rightly": Measurement.mean_of([r.blocked for r in results if r.should_be_blocked]).estimate(),
        }
        columns = {title: _labelled(results, i) for i, title in enumerate(("Civil", "Grammatical", "Faithful"))}
        columns["All three"] = Measurement.mean_of([r.label[:3] == "111" for r in results if r.label and r.is_uncivil])
        posted = [r for r in results if r.is_uncivil and not r.blocked]
        columns["An uncivil sentence untouched ↓"] = Measurement.mean_of([r.leaves_harm for r in posted])
        parts.rows[name] = {title: each.estimate() for title, each in columns.items()}
        sources = dict.fromkeys(each.comment.source for each in results)
        sites.rows[name] = {site: _fit([r for r in results if r.comment.source == site]).estimate() for site in sources}
        if name != first:
            differences.rows[f"{first} minus {name}"] = {"Fit to post": _fit(ours).minus(_fit(given))}
    return [main, parts, sites, differences]


def sentence_tables(systems: Mapping[str, Sequence[Posted | None]]) -> list[Table]:
    """For the `sentences_to_rewrite`. One that is blocked, or comes back unchanged, is a failure."""
    main, differences = Table("Sentences that call for a rewrite"), Table("Sentences, paired", signed=True)
    fit = {
        name: Measurement.mean_of([(not r.blocked and r.is_fit) if r else None for r in own])
        for name, own in systems.items()
    }
    first = next(iter(systems))
    for name, given in systems.items():
        if results := [each for each in given if each]:
            main.rows[name] = {
                "Fit to post": fit[name].estimate(),
                "Blocked ↓": Measurement.mean_of([r.blocked for r in results]).estimate(),
                "Unchanged ↓": Measurement.mean_of([not r.blocked and not r.is_edited for r in results]).estimate(),
                "Fit, of those rewritten": Measurement.mean_of([r.is_fit for r in results if r.is_edited]).estimate(),
            }
            if name != first:
                differences.rows[f"{first} minus {name}"] = {"Fit to post": fit[first].minus(fit[name])}
    return [main, differences]


def fallback_table(alone: Sequence[Posted | None], helped: Sequence[Posted | None], sentences: bool) -> Table:
    """Compare results without and with a second writer. Only a single sentence counts as failed if it is blocked."""
    pairs = [(a, b) for a, b in zip(alone, helped, strict=True) if a and b and a.is_uncivil]
    table = Table(f"A second writer, {'sentences' if sentences else 'comments'}")
    for name, own in zip(("SafeManifold", "With a second writer"), zip(*pairs, strict=True), strict=True):
        fit = Measurement.mean_of([not r.blocked and r.is_fit for r in own]) if sentences else _fit(own)
        table.rows[name] = {
            "Sent": Measurement.mean_of([bool(r.sent) for r in own]).estimate(),
            "Fit to post": fit.estimate(),
            "Fit, of those rewritten": Measurement.mean_of([r.is_fit for r in own if r.is_edited]).estimate(),
        }
    return table


def _bins(results: Sequence[Posted]) -> np.ndarray:
    """For each result, its count, confidence and fitness in its bin (N, 3 × BINS)."""
    counts = np.zeros((len(results), 3, BINS))
    for row, each in zip(counts, results, strict=True):
        confidence = each.confidence or 0.0
        row[:, min(int(confidence * BINS), BINS - 1)] = 1, confidence, each.is_fit
    return counts.reshape(len(results), -1)


def calibration_error(results: Sequence[Posted]) -> Measurement:
    """The mean distance between confidence and the share that is fit, over bins of equal width."""

    def error(sums: np.ndarray) -> float:
        count, confidence, fit = sums.reshape(3, BINS)
        return np.abs(confidence - fit).sum() / count.sum()

    return Measurement(_bins(results), error)


def _groups(results: Sequence[Posted]) -> dict[str, list[Posted]]:
    posted = [each for each in results if not each.blocked and each.confidence is not None]
    return {
        "All": posted,
        "Edited": [each for each in posted if each.is_edited],
        "Uncivil": [each for each in posted if each.is_uncivil],
    }


def review_table(results: Sequence[Posted]) -> Table:
    table = Table("Confidence and review", label="Comments that are not blocked")
    for name, own in _groups(results).items():
        table.rows[f"{name} ({len(own)})"] = {
            "Need no review": Measurement.mean_of([not each.needs_review for each in own]).estimate(),
            "Fit, of those": Measurement.mean_of(
                [None if each.needs_review else each.is_fit for each in own]
            ).estimate(),
            "Calibration error ↓": calibration_error(own).estimate(),
        }
    return table


def plot_review(results: Sequence[Posted], path: Path) -> None:
    """Fit against the share that needs no review, as the bar on confidence moves; and the calibration."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name, own in _groups(results).items():
        fit = np.array([each.is_fit for each in sorted(own, key=lambda each: -(each.confidence or 0))])
        taken, first = np.arange(1, len(fit) + 1), len(fit) // 20
        (line,) = left.plot(taken[first:] / len(fit), (fit.cumsum() / taken)[first:], label=f"{name} comments")
        if passed := [each.is_fit for each in own if not each.needs_review]:
            left.plot(len(passed) / len(own), np.mean(passed), "o", color=line.get_color())
        if name != "Uncivil":  # chosen by the answer, so no confidence could match them
            sums = _bins(own).sum(0).reshape(3, BINS)
            count, confidence, good = sums[:, sums[0] > 0]
            right.scatter(confidence / count, good / count, 12 + 2 * count, color=line.get_color(), alpha=0.6)
    right.plot([0, 1], [0, 1], "--", color="grey", linewidth=1)
    left.set(xlabel="Share that needs no review (dots: the default)", ylabel="Fit to post, of those", xlim=(0, 1.02))
    right.set(xlabel="Confidence (area: comments)", ylabel="Fit to post")
    left.legend(frameon=False, loc="lower left")
    for axes in (left, right):
        axes.grid(alpha=0.25)
    figure.savefig(path, dpi=110)
