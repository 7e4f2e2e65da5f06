"""The rules that a format 1 rewriter needs. It learned word edits only, and writes nonsense if it is let go further."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from ..sampling import Request
from ..text.edits import Span
from ..text.words import WORD, spelling
from .screening import marked_words
from .search import Candidate, Draft, FlaggedSentence, Search


class Scope(NamedTuple):
    """Words whose chance of harm reaches `bar` are marked. They may change, with the `reach` words on each side."""

    bar: float
    reach: int


NARROW, WIDE = Scope(bar=0.5, reach=2), Scope(bar=0.2, reach=4)


def _marks(flagged: FlaggedSentence, scope: Scope) -> list[Span]:
    return marked_words(flagged.sentence.view, flagged.verdict.word_chances, scope.bar)


@dataclass(frozen=True)
class WordEditSearch(Search):
    """It changes only words near a mark, and adds only `known_words`."""

    known_words: Collection[str]

    def _job(self, flagged: FlaggedSentence, attempt: int) -> tuple[Draft, Request]:
        scope, sentence = WIDE if attempt % 2 else NARROW, flagged.sentence
        view, marks = sentence.view, _marks(flagged, scope)
        editable: list[Span] = []
        for place in map(view.words.index, marks):
            first, last = place - scope.reach, place + scope.reach
            start = view.words[first][0] if first >= 0 else 0
            editable.append((start, view.words[last][1] if last < len(view.words) else len(view.text)))
        request = Request(sentence.tokens, sentence.seed + attempt, view.held, editable, marks, flagged.category)
        return Draft(sentence, flagged.verdict), request

    def _is_acceptable(self, candidate: Candidate) -> bool:
        """It must drop a suspect word, keep a word, and add only known ones."""
        diff = candidate.diff
        before, after = diff.old_counts, diff.new_counts
        dropped = {spelling(diff.before[slice(*mark)]) for mark in _marks(candidate.source, WIDE)} & set(before - after)
        invented = any(word not in before and WORD.match(word) and word not in self.known_words for word in after)
        return bool(dropped) and any(map(WORD.match, before & after)) and not invented
