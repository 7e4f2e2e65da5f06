"""Greedy decoding, sped up by a draft. A rewrite mostly copies, so one pass can confirm many tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from ..text.tokens import Ids

CONTENDERS = 8  # a token's probability is taken among so many of the likeliest
TOKENS_PER_PASS = 8  # below about this many, a pass costs little more than reading the weights
LOOK_AHEAD = 5


class Stretch(NamedTuple):
    """A row's `ids`, of which those before `start` went through an earlier pass."""

    row: int
    ids: list[int]
    start: int


Contenders = list[tuple[int, float]]  # tokens with their log-probabilities, the likeliest first
Predict = Callable[[Sequence[Stretch]], list[Contenders]]  # what may follow each new token


@dataclass
class Row:
    """`draft` has the tokens still expected, with `None` where an edit is.

    Each of the `forks` is a token that was passed over: how much less likely it was, its place, and the token.
    """

    ids: list[int]
    draft: list[int | None]
    limit: int
    read: int = 0  # how many of the ids the decoder has read
    on_track: bool = True  # the last token was the draft's
    forks: list[tuple[float, int, int]] = field(default_factory=list)
    trace: list[tuple[Any, Contenders]] = field(default_factory=list)  # the state after each token that was read

    def guess(self, free: int) -> list[int]:
        """Return the draft up to its next edit, or at least the `free` tokens that cost nothing."""
        sure = [*self.draft, None].index(None) if self.on_track else 0
        return [token for token in self.draft if token is not None][: max(sure, free)]

    def accept(self, token: int) -> None:
        self.ids.append(token)
        self.on_track = token in [each for each in self.draft if each is not None][:LOOK_AHEAD]
        if self.on_track:
            del self.draft[: self.draft.index(token) + 1]

    def beginnings(self, count: int) -> list[Ids]:
        """Return the likeliest ways to leave this row's path."""
        return [[*self.ids[:place], token] for _, place, token in sorted(self.forks)[:count]]


def greedy(predict: Predict, rows: Sequence[Row], end: int) -> None:
    """Extend each row to the token `end` or to its limit. Drafts change only the speed."""

    def has_ended(row: Row) -> bool:
        return len(row.ids) > 1 and (row.ids[-1] == end or len(row.ids) > row.limit)

    while going := [(index, row) for index, row in enumerate(rows) if not has_ended(row)]:
        free = TOKENS_PER_PASS // len(going)
        guesses = [[token for token in row.guess(free) if token != end] for _, row in going]
        jobs = list(zip(going, guesses, strict=True))
        found = iter(predict([Stretch(index, row.ids + guess, row.read) for (index, row), guess in jobs]))
        for (_, row), guess in jobs:
            own = list(islice(found, len(row.ids) + len(guess) - row.read))[-len(guess) - 1 :]
            for ((token, best), *others), guessed in zip(own, [*guess, None], strict=True):
                row.forks += [(best - chance, len(row.ids), other) for other, chance in others]
                row.accept(token)
                if token != guessed or has_ended(row):
                    break
            row.read = len(row.ids) - 1
