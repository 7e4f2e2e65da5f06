"""Fitting the curves of the confidence, on sentences that no part of the model has learned."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..batching import batches
from ..data.comments import LabelledSentence
from ..data.judged import Judged
from ..learning.calibrating import fit_curve
from ..moderation.confidence import UNCALIBRATED, harm_left, logit
from ..moderation.moderator import Moderator
from ..moderation.policy import Action
from ..moderation.search import Flagged
from ..pipeline import SafeManifoldPipeline

logger = logging.getLogger(__name__)

LEAST_ROWS = 50
Row = tuple[Sequence[float], bool]  # the evidence, and whether a moderator accepts


def to_rewrite(moderator: Moderator, texts: Sequence[str]) -> dict[str, Flagged]:
    """Return those of the sentences that the policy asks to rewrite, each ready for the search."""
    search, policy, sentences = moderator.search, moderator.policy, map(moderator.reader.whole, dict.fromkeys(texts))
    return {
        sentence.view.original: search.flagged(sentence, finding)
        for batch in batches(sentences, lambda each: len(each.tokens.ids), 64)
        for sentence, finding in zip(batch, search.screen.judge(batch), strict=True)
        if policy.calling_for(finding.flagged, Action.REWRITE) and not policy.is_threat(finding)
    }


def calibrate(
    pipe: SafeManifoldPipeline,
    tuning: Sequence[LabelledSentence],
    aside: Sequence[LabelledSentence],
    judged: Sequence[Judged],
) -> None:
    """`tuning` are sentences of whole comments, and `aside` more uncivil ones. A curve with too few rows stays."""
    moderator, rows = pipe.moderator(), defaultdict[str, list[Row]](list)
    for each, verdicts in zip(tuning, moderator.screen([each.marked.text for each in tuning]), strict=True):
        if len(verdicts) == 1 and verdicts[0].scores and not verdicts[0].flagged:
            rows["kept"].append(([harm_left(verdicts[0], moderator.policy)], each.action == "keep"))
    actions = {each.marked.text: each.action for each in (*tuning, *aside)}
    flagged = to_rewrite(moderator, list(actions))
    for text, own in flagged.items():
        rows["dropped"].append(([logit(own.abuse)], actions[text] == "drop"))
        rows["blocked"].append(([logit(own.abuse + own.hopeless)], actions[text] in ("drop", "block")))
    rows["rewritten"] = list(
        _rewrites(moderator, [(flagged[row.source], row) for row in judged if row.source in flagged])
    )
    curves = {name: fit_curve(*zip(*own, strict=True)) for name, own in rows.items() if len(own) >= LEAST_ROWS}
    if curves:
        logger.info("Confidence: %s", "; ".join(f"{name} {curves[name]} on {len(rows[name])} rows" for name in curves))
        pipe.helpfulness.register_to_config(
            calibration=dict(pipe.helpfulness.config.calibration or UNCALIBRATED) | curves
        )


def _rewrites(moderator: Moderator, jobs: Sequence[tuple[Flagged, Judged]]) -> Iterator[Row]:
    """Each judged rewrite goes through the search's own check."""
    search, flagged = replace(moderator.search, thorough=True), list({row.source: each for each, row in jobs}.values())
    search.plan(flagged)
    for batch in batches(jobs, lambda job: len(job[0].request.tokens.ids), 64):
        search.check([each for each, _ in batch], [moderator.reader.whole(row.rewrite).view.text for _, row in batch])
    good = {(row.source, row.rewrite): row.good for _, row in jobs}
    for each in flagged:
        for candidate in each.candidates:
            if (key := (each.sentence.view.original, candidate.text)) in good:
                yield candidate.evidence, good[key]
