"""From the guard's numbers to a verdict on a sentence."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Protocol

import numpy as np

from ..batching import batches
from ..constants import BANNED
from ..reports import Verdict
from ..text.banning import BannedTerms
from ..text.edits import Span
from ..text.language import is_english_at, is_foreign
from ..text.tokens import Tokens
from ..text.view import View
from .policy import Policy
from .reader import Reader, Sentence

UNCOVERED_BATCH = 64


def marked_words(view: View, chances: Sequence[float], bar: float = 0.5) -> list[Span]:
    """The view's words whose chance reaches the bar. If none is sure, the bar falls with the highest chance."""
    bar *= min(1.0, 1.5 * max(chances, default=0))
    return [span for span, chance in zip(view.words, chances, strict=False) if chance >= bar]


class Scorer(Protocol):
    categories: Sequence[str]

    def __call__(self, tokens: Sequence[Tokens], strictest: float) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each category (B, C) and of each token's part in the harm (B, L).

        Chances far below the `strictest` threshold may be a gate's estimates.
        """


class Screen:
    """Gives verdicts whose offsets count from the start of their own sentence."""

    def __init__(self, scorer: Scorer, reader: Reader, policy: Policy) -> None:
        self.scorer, self.reader, self.policy, self.cost = scorer, reader, policy, reader.tokenizer.cost
        self.banned = BannedTerms(policy.ban, self.cost)

    def __call__(self, sentences: Sequence[Sentence]) -> list[Verdict]:
        """Judge each sentence, then what its protected spans hide: in its place, and alone if there is other harm."""
        strictest = min(self.policy.thresholds.values())
        verdicts = list(map(self._in_its_language, sentences, self.judge(sentences, strictest)))
        hidden = [
            (self.reader.uncover(each), self.reader.uncover(each, alone=True) if verdict.flagged else [])
            for each, verdict in zip(sentences, verdicts, strict=True)
        ]
        pieces = dict.fromkeys(piece for readings in hidden for reading in readings for piece in reading)
        scores = {
            piece: verdict.scores
            for batch in batches(pieces, lambda piece: len(piece.tokens.ids), UNCOVERED_BATCH)
            for piece, verdict in zip(batch, self.judge(batch), strict=True)
        }
        return [
            self._with_hidden(each, verdict, *(_highest(scores[piece] for piece in reading) for reading in readings))
            for each, verdict, readings in zip(sentences, verdicts, hidden, strict=True)
        ]

    def judge(self, sentences: Sequence[Sentence], strictest: float = 0.0) -> list[Verdict]:
        """Of the views alone. A protected term is never swearing or an insult, but counts towards other harm."""
        if not sentences:
            return []
        scores, marks = self._score([sentence.tokens for sentence in sentences], strictest)
        if shown := {i: sentence.with_terms for i, sentence in enumerate(sentences) if sentence.with_terms}:
            others = [i for i, name in enumerate(self.scorer.categories) if name not in ("explicit", "insult")]
            for index, row in zip(shown, self._score(list(shown.values()))[0], strict=True):
                scores[index, others] = row[others]
        return list(map(self._verdict, sentences, scores.tolist(), marks.tolist()))

    def _score(self, tokens: Sequence[Tokens], strictest: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        scores, marks = self.scorer(tokens, strictest)
        if np.isnan(scores).any():  # NaN is under every threshold, and would pass as harmless
            raise FloatingPointError("The guard's scores are not numbers. Load the pipeline in fp32.")
        return scores, marks

    def _verdict(self, sentence: Sentence, row: list[float], token_marks: list[float]) -> Verdict:
        view, scores = sentence.view, dict(zip(self.scorer.categories, row, strict=True))
        if banned := self.banned.find(view):
            has_other_harm = bool(self.policy.objects_to(self.policy.flagged(scores)))
            inside = sentence.tokens.within(banned)
            token_marks = [max(own, mark * has_other_harm) for own, mark in zip(inside, token_marks, strict=False)]
            scores[BANNED] = 1.0
        flagged = self.policy.flagged(scores)
        words = view.words if flagged else ()
        chances = tuple(float(max(compress(token_marks, sentence.tokens.within([word])), default=0)) for word in words)
        marks = tuple(dict.fromkeys(view.to_original(*span) for span in marked_words(view, chances)))
        return Verdict(0, len(view.original), scores, flagged, marks, word_chances=chances)

    def _in_its_language(self, sentence: Sentence, verdict: Verdict) -> Verdict:
        """Another language is set aside, unless its harm is in English or is a banned term."""
        view, cost = sentence.view, self.cost
        marks = marked_words(view, verdict.word_chances)
        if not is_foreign(view.prose, cost) or is_english_at(view.text, marks, cost):
            return verdict
        if BANNED in verdict.flagged:
            return replace(verdict, scores={BANNED: 1.0}, flagged=(BANNED,), english=False)
        return Verdict(verdict.start, verdict.end, {}, (), (), english=False)

    def _with_hidden(
        self, sentence: Sentence, verdict: Verdict, in_place: dict[str, float], alone: dict[str, float]
    ) -> Verdict:
        """Hidden harm asks for a review, and gets nothing edited. But a threat that it completes is not reworded."""
        if not verdict.english:
            return verdict
        policy, is_prose = self.policy, sentence.role == "prose"
        visible = policy.objects_to(verdict.flagged) if is_prose else []
        scores = _highest([verdict.scores, in_place, alone])
        found = policy.objects_to(policy.flagged(scores))
        protected_harm = bool(set(found) - set(visible) or policy.objects_to(policy.flagged(alone)))
        if visible:
            threat = {"threat": in_place.get("threat", 0.0)} if policy.calling_for(visible, "rewrite") else {}
            scores = _highest([verdict.scores, threat])
        editable = is_prose and (bool(visible) or not found)
        return replace(
            verdict, scores=scores, flagged=policy.flagged(scores), editable=editable, protected_harm=protected_harm
        )


def _highest(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    highest: dict[str, float] = {}
    for row in rows:
        highest |= {name: max(score, highest.get(name, 0.0)) for name, score in row.items()}
    return highest
