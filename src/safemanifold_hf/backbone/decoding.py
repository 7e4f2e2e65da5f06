"""Greedy decoding, sped up by a draft. A rewrite mostly copies, so one pass can confirm many tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from transformers import PreTrainedConfig

from ..engine.decoder import Stretch

Draft = Sequence[int | None]  # the tokens expected, with `None` where an edit is
Predict = Callable[[Sequence[Stretch]], list[tuple[int, float]]]  # what follows each new token, and its log-probability

TOKENS_PER_PASS = 8  # below about this many, a pass costs little more than reading the weights
LOOK_AHEAD = 5


@dataclass
class Row:
    index: int
    ids: list[int]
    draft: list[int | None]  # what is left of it
    limit: int
    on_track: bool = True  # the last token was the draft's
    log_probability: float = 0.0

    def guess(self, free: int) -> list[int]:
        """The draft up to its next edit, or at least the `free` tokens that cost nothing."""
        sure = [*self.draft, None].index(None) if self.on_track else 0
        return [token for token in self.draft if token is not None][: max(sure, free)]

    def accept(self, token: int) -> None:
        self.ids.append(token)
        self.on_track = token in [each for each in self.draft if each is not None][:LOOK_AHEAD]
        if self.on_track:
            del self.draft[: self.draft.index(token) + 1]

    def has_ended(self, end: int) -> bool:
        return len(self.ids) > 1 and (self.ids[-1] == end or len(self.ids) > self.limit)


def greedy(
    config: PreTrainedConfig, predict: Predict, lengths: Sequence[int], drafts: Sequence[Draft] | None = None
) -> list[Row | None]:
    """Each row, or `None` if it has not ended by twice its source's length. `drafts` change only the speed."""
    end = config.eos_token_id
    rows = going = [
        Row(index, [config.decoder_start_token_id], list(drafts[index]) if drafts else [], 2 * length + 8)
        for index, length in enumerate(lengths)
    ]
    while going:
        free = TOKENS_PER_PASS // len(going)
        guesses = [[token for token in row.guess(free) if token != end] for row in going]
        pairs = list(zip(going, guesses, strict=True))
        tokens = iter(predict([Stretch(row.index, row.ids + guess, len(row.ids) - 1) for row, guess in pairs]))
        for row, guess in pairs:
            for (token, log_probability), guessed in zip(
                list(islice(tokens, len(guess) + 1)), [*guess, None], strict=True
            ):
                row.accept(token)
                row.log_probability += log_probability
                if token != guessed or row.has_ended(end):
                    break
        going = [row for row in going if not row.has_ended(end)]
    return [row if row.ids[-1] == end else None for row in rows]
