"""From the guard's numbers to a verdict on a sentence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from ..backend.protocol import Scorer, Scores
from ..batching import batches
from ..constants import BANNED, PREJUDICE
from ..reports import Verdict
from ..text.banning import BannedTerms
from ..text.edits import Span
from ..text.language import english_clauses, is_english_at, is_foreign, may_be_borrowed
from .policy import Action, Policy
from .reader import Place, Reader, Sentence

UNCOVERED_BATCH = 64
NEVER_QUOTED = ("threat", *PREJUDICE)  # these are blocked wherever they stand


def edit_levels(marks: Sequence[float]) -> list[float]:
    """For a flagged sentence. If no token is surely part of its harm, all levels rise with the highest."""
    scale = min(1.0, 1.5 * max(marks)) or 1.0
    return [mark / scale for mark in marks]


@dataclass(frozen=True)
class Finding(Verdict):
    """A verdict whose offsets count from the start of its own sentence, with what a rewrite of that needs.

    If it is flagged, `words` are the marked spans of its view and `levels` say how surely each token should be edited.
    `triage` has the chances that it should be dropped and blocked. `hidden` has the kinds of its protected harm.
    It is `borrowed` if it is a short phrase of another language, in which no harm was found.
    """

    words: Sequence[Span] = ()
    levels: Sequence[float] = ()
    triage: Sequence[float] = ()
    hidden: Sequence[str] = ()
    borrowed: bool = False

    def unread(self) -> "Finding":
        """Return the finding for this sentence if it is not English."""
        return Finding(self.start, self.end, {}, (), (), english=False)

    def placed(self, place: Place) -> Verdict:
        """Return the verdict with offsets in the text."""
        marks = tuple(place.span(*mark) for mark in self.marks)
        same = self.english, self.protected_harm, self.editable
        return Verdict(*place.span(self.start, self.end), dict(self.scores), self.flagged, marks, *same)


class Screen:
    """Gives a finding for each sentence."""

    def __init__(self, scorer: Scorer, reader: Reader, policy: Policy, detects_language: bool = True) -> None:
        self.detects_language = detects_language
        self.scorer, self.reader, self.policy, self.cost = scorer, reader, policy, reader.tokenizer.cost
        self.banned = BannedTerms(policy.ban, self.cost)

    def __call__(self, sentences: Sequence[Sentence]) -> list[Finding]:
        """Judge each sentence, then what its protected spans hide: in its place, and alone if there is other harm."""
        gated = min(self.policy.thresholds.values()) >= self.policy.default_threshold
        verdicts = list(map(self._in_its_language, sentences, self.judge(sentences, gated)))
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

    def judge(self, sentences: Sequence[Sentence], gated: bool = False) -> list[Finding]:
        """Of the views alone. A protected term is never swearing or an insult, but counts towards other harm."""
        if not sentences:
            return []
        scores = self.scorer.screen([each.tokens for each in sentences], self.scorer.categories if gated else ())
        if shown := {i: sentence.with_terms for i, sentence in enumerate(sentences) if sentence.with_terms}:
            others = [i for i, name in enumerate(self.scorer.categories) if name not in ("explicit", "insult")]
            for index, row in zip(shown, self.scorer.screen(list(shown.values())), strict=True):
                for place in others:
                    scores[index].chances[place] = row.chances[place]
        return list(map(self._finding, sentences, scores))

    def threats(self, passages: Sequence[Sentence]) -> list[float]:
        """Return each passage's chance of being a threat."""
        place, tokens = self.scorer.categories.index("threat"), [each.tokens for each in passages]
        return [each.chances[place] for each in self.scorer.screen(tokens, gated=["threat"])]

    def _finding(self, sentence: Sentence, found: Scores) -> Finding:
        view, categories, (chances, tokens, marks) = sentence.view, self.scorer.categories, found
        scores = dict(zip(categories, chances, strict=False))
        if banned := self.banned.find(view):
            has_other_harm = bool(self.policy.objects_to(self.policy.flagged(scores)))
            if not has_other_harm:
                tokens, marks = sentence.tokens, [0.0] * len(sentence.tokens.ids)
            marks, scores[BANNED] = list(map(max, map(float, tokens.within(banned)), marks)), 1.0
        if not (flagged := self.policy.flagged(scores)):
            return Finding(0, len(view.original), scores, (), ())
        levels = edit_levels(marks)
        highest = [max(compress(levels, tokens.within([word])), default=0.0) for word in view.words]
        words = [word for word, level in zip(view.words, highest, strict=True) if level >= min(0.5, max(highest))]
        spans = tuple(dict.fromkeys(view.to_original(*word) for word in words))
        levels = levels if tokens == sentence.tokens else []  # the gate's are for tokens of its own
        triage = chances[len(categories) :]
        return Finding(0, len(view.original), scores, flagged, spans, words=words, levels=levels, triage=triage)

    def _in_its_language(self, sentence: Sentence, verdict: Finding) -> Finding:
        """Another language is set aside, unless its harm is in English or is a banned term."""
        view, cost = sentence.view, self.cost
        if not (self.detects_language and is_foreign(view.prose, cost)) or is_english_at(
            view.text, verdict.words, cost
        ):
            return verdict
        if BANNED in verdict.flagged:
            return replace(verdict, scores={BANNED: 1.0}, flagged=(BANNED,), english=False)
        if clauses := english_clauses(view.text, cost):
            (part,) = self.judge([self.reader.whole(clauses)])
            if self.policy.objects_to(part.flagged):
                return replace(verdict.unread(), scores=part.scores, flagged=part.flagged)
        if not verdict.flagged and may_be_borrowed(view.prose, cost):
            return replace(verdict, borrowed=True)
        return verdict.unread()

    def _with_hidden(
        self, sentence: Sentence, verdict: Finding, in_place: dict[str, float], alone: dict[str, float]
    ) -> Finding:
        """Hidden harm gets nothing reworded. Mere swearing is none, unless the policy blocks swearing outright."""
        policy, is_prose = self.policy, sentence.role == "prose"
        if not verdict.english or (is_prose and not in_place):
            return verdict
        visible = policy.objects_to(verdict.flagged) if is_prose else []
        scores = _highest([verdict.scores, in_place, alone])
        if "insult" in scores and policy.actions["explicit"] is not Action.BLOCK:  # a format 1 guard has no such kind
            scores, alone = scores | {"explicit": verdict.scores["explicit"] * is_prose}, alone | {"explicit": 0.0}
        found = policy.objects_to(policy.flagged(scores))
        hidden = [kind for kind in found if kind not in visible or kind in policy.flagged(alone)]
        if visible:
            scores = verdict.scores | {kind: scores[kind] for kind in hidden if kind in NEVER_QUOTED}
        editable, flagged = is_prose and (bool(visible) or not found), policy.flagged(scores)
        verdict = replace(verdict, scores=scores, flagged=flagged, marks=verdict.marks if flagged else ())
        return replace(verdict, editable=editable, protected_harm=bool(hidden), hidden=hidden)


def _highest(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    highest: dict[str, float] = {}
    for row in rows:
        highest |= {name: max(score, highest.get(name, 0.0)) for name, score in row.items()}
    return highest
